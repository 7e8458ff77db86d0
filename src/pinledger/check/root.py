"""Finds the top of the repository, which bounds what may be read and where rules/ is looked for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from pinledger.repo.letter_case import as_on_disk
from pinledger.repo.tree import WorkTree
from pinledger.rules.workflow import USAGE

_MARKS_WITHOUT_GIT = (".pinledgerignore", "models.lock.yaml", "noxfile.py", "pyproject.toml", "rules", "schemas")


def absolute(name: str | os.PathLike[str]) -> str:
    """Return an absolute path in the disk's own letter case.

    Links are resolved, except in a file's own name, which decides how it is read.
    """
    path = os.path.abspath(name)
    folder, last = os.path.split(path)
    real = os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), last)
    return as_on_disk(real) if os.path.lexists(real) else os.path.join(as_on_disk(os.path.dirname(real)), last)


def locate(places: Sequence[str], here: str) -> str:
    """Return the root for a run over `places` from the working folder `here`, all as `absolute` gives them.

    The root is on the drive of the first place.
    """
    folders = [place if os.path.isdir(place) else os.path.dirname(place) for place in places]
    shared = os.path.commonpath([folder for folder in folders if _drive(folder) == _drive(folders[0])])
    is_below_here = _drive(here) == _drive(shared) and os.path.commonpath([here, shared]) == here
    return _project_around(shared) or (here if is_below_here else shared)


def path_in(tree: WorkTree, place: str) -> str:
    """Return an absolute path as a path of `tree`. Raises InputError if it is on another drive."""
    if _drive(place) != _drive(tree.root):
        message = f"{place} is on another drive than the repository {tree.root}"
        raise USAGE.error(None, message, "name it in a run of its own, from its own repository")
    return tree.path_of(place)


def _drive(path: str) -> str:
    return os.path.splitdrive(path)[0].lower()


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
