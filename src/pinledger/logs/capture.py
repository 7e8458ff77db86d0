"""The lines of one boot or one report, reduced to those that decide its readings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from pinledger.core.quantities import Quantity
from pinledger.logs.line_class import ARGUMENTS, BOOT_ERROR, KNOB_PREFIX, SERIES, LineClass

MOST_SERIES = 1_024
"""The most series that are kept of one reading, such as a counter for each engine."""


class Line(NamedTuple):
    """A line of output, without its wrapper."""

    position: int
    """Only its order matters."""
    text: str


class Hit(Struct, frozen=True):
    """A line, as one of its classes reads it."""

    line: Line
    line_class: LineClass
    precedence: int
    """Where classes give the same reading, the lowest decides."""
    match: re.Match[str]
    values: dict[str, Quantity | str]


class LoggedValue(Struct, frozen=True):
    """A reading's value, and the lines that decide it."""

    value: Quantity | str
    lines: Sequence[Line]
    line_class: LineClass


def hits_in(line: Line, classes: Sequence[LineClass]) -> Iterator[Hit]:
    """Yield the line as each class that matches it reads it."""
    for precedence, line_class in enumerate(classes):
        if line_class.mark in line.text and (match := line_class.regex.search(line.text)):
            yield Hit(line, line_class, precedence, match, line_class.values(match))


class Capture:
    """The lines of one boot or report that decide its readings."""

    def __init__(self, hits: Iterable[Hit] = ()) -> None:
        self.first_hits: dict[LineClass, Hit] = {}
        self.claims: dict[str, tuple[str, Hit]] = {}
        """What the lines say that knobs were set to, and the arguments that they list."""
        self._deciding: dict[str, dict[str, Hit]] = {}
        for hit in hits:
            self.add(hit)

    def add(self, hit: Hit) -> None:
        """Keep the line for each reading that it decides."""
        self.first_hits.setdefault(hit.line_class, hit)
        for group, text in hit.match.groupdict().items():
            if text and (group == ARGUMENTS or group.startswith(KNOB_PREFIX)):
                self.claims.setdefault(group.removeprefix(KNOB_PREFIX), (text, hit))
        for reading in hit.values:
            kept = self._deciding.setdefault(reading, {})
            precedence = next(iter(kept.values()), hit).precedence
            if hit.precedence < precedence:
                kept.clear()
            if hit.precedence <= precedence:
                _keep(kept, reading, hit)

    @property
    def has_failed(self) -> bool:
        return BOOT_ERROR in self._deciding

    def figure(self, reading: str) -> LoggedValue | None:
        """Return a reading, or None if no line gives it."""
        hits = list(self._deciding.get(reading, {}).values())
        if not hits:
            return None
        values, line_class = [hit.values[reading] for hit in hits], hits[0].line_class
        value, numbers = values[-1], [value for value in values if isinstance(value, Quantity)]
        if numbers:
            lows = [number.low for number in numbers]
            low, high = (sum(lows), sum(lows)) if line_class.choose == "total" else (min(lows), max(lows))
            value = Quantity(low, high, numbers[0].unit)
        return LoggedValue(value, [hit.line for hit in hits], line_class)

    def figures(self) -> dict[str, LoggedValue]:
        """Return every reading, by name."""
        return {reading: figure for reading in self._deciding if (figure := self.figure(reading))}


def _keep(kept: dict[str, Hit], reading: str, hit: Hit) -> None:
    choose, value = hit.line_class.choose, hit.values[reading]
    if choose == "total":
        series = hit.match.groupdict().get(SERIES) or ""
        if series in kept or len(kept) < MOST_SERIES:
            kept[series] = hit
    elif choose == "first":
        kept.setdefault("", hit)
    elif choose == "last" or isinstance(value, str):
        kept[""] = hit
    else:
        for end, sign in (("", 1), ("most", -1)) if choose == "range" else (("", 1),):
            other = kept.setdefault(end, hit).values[reading]
            if isinstance(other, str) or sign * value.low < sign * other.low:
                kept[end] = hit
