"""Tells which of several things of one name a client means: those that are kept nearest to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import takewhile
from typing import Generic, TypeVar

from pinledger.clients.calls import Call
from pinledger.repo.workspace import folders_above

T = TypeVar("T")


def home_folder(path: str) -> str:
    """Return the folder that a file belongs to. A folder such as `.opencode` is part of its parent."""
    return "/".join(takewhile(lambda part: not part.startswith("."), path.split("/")[:-1]))


class NearbyIndex(Generic[T]):
    """Items by a key, and by each folder above the file that defines them."""

    def __init__(self) -> None:
        self._items: dict[tuple[Hashable, str], list[T]] = defaultdict(list)

    def add(self, key: Hashable, path: str, item: T) -> None:
        for place in (path, *folders_above(path)):
            self._items[key, place].append(item)

    def everywhere(self, key: Hashable) -> list[T]:
        return self._items.get((key, ""), [])

    def near(self, key: Hashable, call: Call) -> list[T]:
        """Return the items in the client's own project, or else those under its folder, or else all."""
        path = call.site.project or call.found_in
        return self._items.get((key, path)) or self._items.get((key, home_folder(path))) or self.everywhere(key)
