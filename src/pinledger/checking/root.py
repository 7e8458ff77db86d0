"""Finds the top of the repository, which bounds what may be read and where rules/ is looked for."""

from __future__ import annotations

import os
from collections.abc import Iterator

_MARKS_WITHOUT_GIT = (".pinledgerignore", "noxfile.py", "pyproject.toml", "rules", "schemas")


def find_root(start: str) -> str | None:
    """The git work tree around `start`. Without one, the nearest folder that looks like the top of a project."""
    folders = list(_upwards(start))
    for folder in folders:
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
    for folder in folders:
        # A shared folder such as /tmp is not a project: anyone could put a rule module there.
        is_shared = os.name == "posix" and os.stat(folder).st_mode & 0o002 and folder != folders[0]
        if is_shared:
            return None
        if any(os.path.exists(os.path.join(folder, mark)) for mark in _MARKS_WITHOUT_GIT):
            return folder
    return None


def _upwards(path: str) -> Iterator[str]:
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    while True:
        yield folder
        if folder == (folder := os.path.dirname(folder)):
            return
