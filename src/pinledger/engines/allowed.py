"""Which values each release of an engine allows for a knob, or for a key inside a knob's JSON.

An engine's `values.txt` lists the releases that it was made from, then what holds over each run of them:

    PATH FIRST LAST PROPERTY WORD...

PATH is a knob, or `knob.key.key`. A dash for LAST stands for the newest release. The properties are:

    choice      the names that are allowed
    folds       what is ignored in comparing a name: `case`, or `dashes` as against underscores
    bound       a limit on a number, such as `>=1`
    type        the JSON types that are allowed: `bool`, `int`, `float`, `text`, `list`, `object`, `null` or `any`
    item        the JSON types that are allowed in a list
    other-keys  what happens to a key that has no rows: `refused` or `ignored`
    plugin      the paths and variables that can add choices. `import` means that a dotted name is imported
    needs       a knob without which the engine never looks at this one. `constraint` leaves the check to one
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from pinledger.engines.flags import History, Version
from pinledger.engines.grammar import Grammar

Allowed = dict[str, list[str]]
"""The words of each property that a path has in one release."""


class ValueTable:
    """An engine's `values.txt`. A knob's rows are parsed only when a server sets it."""

    def __init__(self, text: str) -> None:
        _, heading, *lines = text.splitlines()
        self.history = History(heading.split(), ())
        self._position = {release: index for index, release in enumerate(self.history.releases)}
        self._position["-"] = len(self.history.releases) - 1
        self._lines: dict[str, list[str]] = {}
        for line in lines:
            self._lines.setdefault(line.partition(" ")[0].partition(".")[0], []).append(line)
        self._parsed: dict[tuple[str, int], dict[str, Allowed]] = {}

    def __contains__(self, knob: str) -> bool:
        return knob in self._lines

    def paths(self, knob: str, release: int) -> dict[str, Allowed]:
        """Return what one release, given by its position, allows for a knob and for each key inside it."""
        if (knob, release) not in self._parsed:
            found = self._parsed[knob, release] = {}
            for path, first, last, name, *words in map(str.split, self._lines.get(knob, ())):
                if self._position[first] <= release <= self._position[last]:
                    found.setdefault(path, {}).setdefault(name, []).extend(words)
        return self._parsed[knob, release]

    def at(self, path: str, version: Version | None) -> list[Allowed]:
        """Return what the releases on either side of `version` allow. An unknown version is taken to be the newest."""
        knob = path.partition(".")[0]
        return [self.paths(knob, release).get(path, {}) for release in sorted({*self.history.around(version)})]


@cache
def value_table(grammar: Grammar) -> ValueTable | None:
    """Return the `values.txt` beside an engine's `flags.txt`, if it has one."""
    file = grammar.table.with_name("values.txt") if isinstance(grammar.table, Path) else None
    return ValueTable(file.read_text("utf-8")) if file and file.exists() else None
