"""Tells which of the changes ahead of a commit is the first to alter a file, a folder or the gist of a search."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from pinledger.core.source import File
from pinledger.history.changed_files import ChangedFiles
from pinledger.repo.git_tree import GitTree
from pinledger.repo.workspace import Gist


class Timeline:
    """The changes that lie ahead of a commit, numbered from `start`. `never` is the number after the last."""

    def __init__(self, commit: GitTree, changes: Sequence[ChangedFiles], start: int = 0) -> None:
        self._commit, self._changes, self.start = commit, changes, start
        self.never = len(changes)
        self.end = next((step for step in range(start, self.never) if changes[step].is_unbounded), self.never)
        """The first change that may alter anything. Until then, every link leads where it does in `commit`."""
        self._of_file: dict[str, int] = {}
        self.of_folder: dict[str, int] = {}
        """The first change that adds or removes a file directly in each folder."""
        for step in reversed(range(start, self.end)):
            self._of_file |= dict.fromkeys(changes[step].paths, step)
            self.of_folder |= {posixpath.dirname(path): step for path in changes[step].added_or_removed}
        self.of_listing = min(self.of_folder.values(), default=self.never)
        self._links_to: dict[str, list[str]] = {}
        for link in commit.links():
            self._links_to.setdefault(self._real_path(link), []).append(link)
        self.of_file = cache(self._first_change_to)
        self._versions = cache(self._read_versions)

    def _real_path(self, path: str) -> str:
        with suppress(OSError):
            return self._commit.real_path(path)
        return path

    def _first_change_to(self, path: str) -> int:
        return min(self._of_file.get(path, self.never), self._of_file.get(self._real_path(path), self.never))

    def of_gist(self, gist: Gist, steps: range) -> int:
        """Return the first of `steps` that alters the gist of some file, or else the number after them."""
        for step in range(steps.start, min(steps.stop, self.end)):
            for path, texts in self._versions(step):
                one, other = (text is not None and (gist(path, text) or False) for text in texts)
                if one != other:
                    return step
        return steps.stop

    def _read_versions(self, step: int) -> list[tuple[str, list[str | None]]]:
        """Return the two texts of each file that a change alters, under its own path and that of each link to it."""

        def versions(path: str) -> Iterator[tuple[str, list[str | None]]]:
            texts = [None if data is None else File.decode(path, data).text for data in change.contents(path)]
            return ((name, texts) for name in (path, *self._links_to.get(path, ())))

        change = self._changes[step]
        return [version for path in change.paths for version in versions(path)]
