"""Finds the top of the repository, which bounds what may be read and where rules/ is looked for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

_MARKS_WITHOUT_GIT = (".pinledgerignore", "models.lock.yaml", "noxfile.py", "pyproject.toml", "rules", "schemas")


def locate(places: Sequence[str], here: str) -> str:
    """Return the root for a run over `places`, which are absolute, from the working folder `here`."""
    shared = os.path.commonpath([place if os.path.isdir(place) else os.path.dirname(place) for place in places])
    return _project_around(shared) or (here if os.path.commonpath([here, shared]) == here else shared)


def _project_around(start: str) -> str | None:
    """Return the git work tree around `start`, or else the nearest folder that looks like the top of a project."""
    folders = list(_upwards(start))
    for folder in folders:
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
    for folder in folders:
        # A shared folder such as /tmp is not a project: anyone could put a rule module there.
        if folder != start and os.name == "posix" and os.path.isdir(folder) and os.stat(folder).st_mode & 0o002:
            return None
        if any(os.path.exists(os.path.join(folder, mark)) for mark in _MARKS_WITHOUT_GIT):
            return folder
    return None


def _upwards(folder: str) -> Iterator[str]:
    while True:
        yield folder
        if folder == (folder := os.path.dirname(folder)):
            return
