"""Pairs the files that went with those that came. Git cannot do it, since a moved file may not be staged yet."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher

from pinledger.repo.tree import Tree
from pinledger.runtimes.registry import may_hold_launches

_ALIKE = 0.5
"""The share of their lines that two files must have in common, as in git."""
_MOST_PAIRS = 250_000
"""The number of candidate pairs beyond which only files with the very same lines are paired."""
_MOST_TIES = 50

Lines = frozenset[bytes]


def former_paths(before: Tree, after: Tree, also: Iterable[str] = ()) -> dict[str, str]:
    """Return the earlier path of each renamed file, by its path now. It covers ledgers, server files and `also`."""
    old, new, names = set(before.files()), set(after.files()), set(also)
    gone = _lines_of(before, (path for path in old - new if names or may_hold_launches(path)))
    come = _lines_of(after, (path for path in new - old if path in names or may_hold_launches(path))) if gone else {}
    if len(gone) * len(come) <= _MOST_PAIRS:
        scored = [(_likeness(gone[old], come[new]), old, new) for new in come for old in gone]
    else:
        scored = _identical(gone, come)
    by_new: dict[str, list[tuple[float, float, str, str]]] = defaultdict(list)
    for likeness, old_path, new_path in sorted(scored, reverse=True):
        if likeness >= _ALIKE and len(by_new[new_path]) < _MOST_TIES:
            by_new[new_path].append((-likeness, -SequenceMatcher(None, old_path, new_path).ratio(), old_path, new_path))
    former: dict[str, str] = {}
    taken = set()
    for *_, old_path, new_path in sorted(pair for pairs in by_new.values() for pair in pairs):
        if new_path not in former and old_path not in taken:
            former[new_path] = old_path
            taken.add(old_path)
    return former


def _lines_of(tree: Tree, paths: Iterable[str]) -> dict[str, Lines]:
    found = {}
    for path in sorted(paths):
        try:
            found[path] = frozenset(line.strip() for line in tree.read(path).splitlines()) - {b""}
        except OSError:
            continue
    return found


def _likeness(one: Lines, other: Lines) -> float:
    return len(one & other) / max(len(one), len(other), 1)


def _identical(gone: dict[str, Lines], come: dict[str, Lines]) -> list[tuple[float, str, str]]:
    """Pair files with the same lines, name and folder name, since a fleet's ledgers may all have the same lines."""

    def key(path: str, lines: Lines) -> tuple[Lines, str, str]:
        return lines, posixpath.basename(path), posixpath.basename(posixpath.dirname(path))

    old = {key(path, lines): path for path, lines in gone.items()}
    return [(1.0, old[key(path, lines)], path) for path, lines in come.items() if key(path, lines) in old]
