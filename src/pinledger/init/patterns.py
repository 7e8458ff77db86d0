"""Finds a few glob patterns that match a host's files and no other server's."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator


def patterns_for(paths: Iterable[str], is_safe: Callable[[str], bool]) -> Iterator[str]:
    """Yield patterns that between them match each of `paths` once. `is_safe` says whether one may be used."""
    alike: dict[tuple[int, str], list[list[str]]] = {}
    for path in paths:
        alike.setdefault((path.count("/"), posixpath.splitext(path)[1]), []).append(path.split("/"))
    for (_, ending), group in alike.items():
        yield from _widest(group, ending, is_safe)


def _widest(group: list[list[str]], ending: str, is_safe: Callable[[str], bool]) -> Iterator[str]:
    """Yield one pattern for files of one depth and ending, or else split them where their paths first differ."""
    parts = [names[0] if len(set(names)) == 1 else "*" for names in zip(*group, strict=True)]
    pattern = "/".join(parts) + (ending if parts[-1] == "*" else "")
    if len(group) == 1 or (ending and is_safe(pattern)):
        yield pattern
        return
    first = next(index for index, names in enumerate(zip(*group, strict=True)) if len(set(names)) > 1)
    for name in dict.fromkeys(path[first] for path in group):
        yield from _widest([path for path in group if path[first] == name], ending, is_safe)
