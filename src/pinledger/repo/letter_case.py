"""Finds how a path is really spelt, since the disks of macOS and Windows open it in any letter case."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Collection, Iterable


def composed(name: str) -> str:
    """Return a name with its accents joined to their letters, as git records what macOS may store apart."""
    return unicodedata.normalize("NFC", name)


def folded(path: str) -> str:
    """Return the text that all spellings of a path share."""
    return composed(path).casefold()


def spelt_as(name: str, names: Collection[str]) -> str:
    """Return the one of `names` that is `name` in another letter case, unless `name` itself is there, or none is."""
    if name in names:
        return name
    wanted = folded(name)
    return min((other for other in names if folded(other) == wanted), default=name)


def with_folders(paths: Iterable[str]) -> set[str]:
    """Return repository paths, and every folder that holds one."""
    found: set[str] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def names_on_disk(folder: str) -> list[str] | None:
    """Return the names in a folder, or None if it cannot be listed."""
    try:
        return os.listdir(folder or os.curdir)
    except (OSError, ValueError):
        return None


def as_on_disk(path: str) -> str:
    """Return a path with each name in the letter case that its folder lists. A name that is not there stays."""
    folder, name = os.path.split(path)
    if folder == path:
        return path
    folder = as_on_disk(folder)
    path = os.path.join(folder, name)
    # Where only this spelling opens it, it is the right one, and a large folder need not be listed.
    if not name or (os.path.lexists(path) and not os.path.lexists(os.path.join(folder, name.swapcase()))):
        return path
    return os.path.join(folder, spelt_as(name, names_on_disk(folder) or ()))


def case_remedy(meant: str) -> str:
    """Return the remedy for a path in a file, which differs from the repository's `meant` only in letter case."""
    return f"did you mean {meant}? Letter case counts on Linux, and only `git mv` changes it on every system"


def remedy_for_missing(path: str) -> str:
    """Return the remedy for a path on the command line that names nothing."""
    meant = as_on_disk(path)
    return f"did you mean {meant}? Letter case counts here" if os.path.lexists(meant) else "correct the path"
