"""Traces what a piece of work reads, to tell the first of some changes that could alter its result.

Nothing here knows a runtime or a rule. Whatever is read through the workspace or its tree counts, so a new reader is
followed without being declared. Only a cache of its own can hide a read: see `remembered`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from pinledger.core.source import File, Span
from pinledger.history.timeline import Timeline
from pinledger.repo.tree import Overlay, Tree
from pinledger.repo.workspace import Gist, Workspace

T = TypeVar("T")


class _TracedTree(Overlay):
    """A tree that keeps, in `until`, the first change to anything that has been asked of it."""

    def __init__(self, base: Tree, timeline: Timeline) -> None:
        super().__init__(base, {})
        self.timeline, self.until = timeline, timeline.never
        self.listed = base.files()

    def note(self, step: int) -> None:
        if step < self.until:
            self.until = step

    def read(self, path: str) -> bytes:
        self.note(self.timeline.of_file(path))
        return self.base.read(path)

    def is_file(self, path: str) -> bool:
        self.note(self.timeline.of_file(path))
        return self.base.is_file(path)

    def files(self) -> list[str]:
        self.note(self.timeline.of_listing)
        return self.listed


class TracedWorkspace(Workspace):
    """A workspace in which each remembered result passes on, to all who use it, how long it stays true."""

    tree: _TracedTree

    def __init__(self, tree: Tree, timeline: Timeline) -> None:
        super().__init__(_TracedTree(tree, timeline))
        self.timeline = timeline
        self._until: dict[Hashable, int] = {}
        self._folders = Workspace(tree)

    def traced(self, make: Callable[[], T]) -> tuple[T, int]:
        """Return `make()`, and the number of the first change that could alter it."""
        outer, self.tree.until = self.tree.until, self.timeline.end
        try:
            return make(), self.tree.until
        finally:
            self.tree.note(outer)

    def file(self, path: str, named_at: Span | None = None) -> File:
        self.tree.note(self.timeline.of_file(path))
        return super().file(path, named_at)

    def names_in(self, folder: str) -> list[str]:
        self.tree.note(self.timeline.of_folder.get(folder, self.timeline.never))
        return self._folders.names_in(folder)

    def remember(self, key: Hashable, make: Callable[[], T], *, repo_wide: bool = False) -> T:
        def make_and_record() -> T:
            try:
                return make()
            finally:  # a refusal is remembered too
                if self.tree.until < self.timeline.end:
                    self._until[key] = self.tree.until

        self.tree.note(self._until.get(key, self.timeline.never))
        return super().remember(key, lambda: self.traced(make_and_record)[0], repo_wide=repo_wide)

    def rest_on_everything(self) -> None:
        self.tree.note(self.timeline.start)

    def keep(self, attributes: dict[str, Any], name: str, make: Callable[[], T]) -> T:
        # Under its own name it would hide the property, and later uses would go unseen.
        if (key := f"traced {name}") not in attributes:
            attributes[key] = self.traced(make)
        value: T = attributes[key][0]
        self.tree.note(attributes[key][1])
        return value

    def narrowed(self, search: Callable[[], T], gist: Gist) -> T:
        outer, opened = self.tree.until, len(self.open_files)
        found, until = self.traced(search)
        self.tree.until = self.timeline.of_gist(gist, range(until, outer))
        while len(self.open_files) > opened:  # waivers are looked for in open files, which this no longer rests on
            self.open_files.popitem()
        return found
