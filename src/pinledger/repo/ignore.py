"""Reads ignore files in git's syntax, one to a folder."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from pinledger.core.source import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_LINES = 5_000
IGNORE_STARS = 6
"""The most stars in one pattern, which becomes a regular expression that backtracks."""
_STAR = re.compile(r"\*+")


class Ignores:
    """The ignore files of one name throughout a tree. Folders are written with a trailing slash, and the root as ""."""

    def __init__(self, name: str, read: Callable[[str], bytes]) -> None:
        self.name = name
        self.has_matched = False
        self._read = read
        self._in_force: dict[str, list[tuple[str, GitIgnoreSpec]]] = {}

    def enter(self, folder: str, may_hold_file: bool = True) -> bool:
        """Load a folder's patterns, after its parent's, and return whether any are in force there."""
        if folder not in self._in_force:
            inherited = self._in_force[_parent(folder)] if folder else []
            own = self._load(folder) if may_hold_file else None
            self._in_force[folder] = [(folder, own), *inherited] if own else inherited
        return bool(self._in_force[folder])

    def hides_entry(self, folder: str, path: str) -> bool:
        """Return whether an entry of a folder that has been entered is ignored."""
        for base, patterns in self._in_force[folder]:
            verdict = patterns.check_file(path[len(base) :]).include
            if verdict is not None:
                self.has_matched |= verdict
                return verdict
        return False

    def hides_file(self, path: str) -> bool:
        """Return whether a file, or any folder above it, is ignored."""
        folder = ""
        for step in path.replace("/", "/\0").split("\0"):
            if self.enter(folder) and self.hides_entry(folder, folder + step):
                return True
            folder += step
        return False

    def hides_folder(self, path: str) -> bool:
        """Return whether a folder is ignored, as `name`, `name/` or `name/**` would have it."""
        return self.hides_file(f"{path}/any")

    def _load(self, folder: str) -> GitIgnoreSpec | None:
        try:
            lines = File.decode(self.name, self._read(folder + self.name)).text.splitlines()
        except OSError:
            return None
        from pathspec import GitIgnoreSpec

        patterns = GitIgnoreSpec([])
        for line in lines[:IGNORE_LINES]:
            if len(_STAR.findall(line)) <= IGNORE_STARS:
                with contextlib.suppress(ValueError):  # git passes over a malformed pattern too
                    patterns += GitIgnoreSpec.from_lines([line])
        return patterns


def _parent(folder: str) -> str:
    return folder[: folder.rfind("/", 0, -1) + 1]
