"""How an engine reads its flags and variables: their table, their defaults and their parsers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.core.quantities import PLAIN, Number, Unit
from pinledger.engines.flags import History, Version, load_history
from pinledger.formulas.values import Unknown

Plain = Number | str | bool | Unknown | None
"""A knob's value in its own unit. None is unset."""

FROM_THE_MODEL = Unknown("it is not set, so the model's own limit applies", "set it, or name the model's config", PLAIN)


class KnobSpec(NamedTuple):
    """What is known of a knob beyond its row in the table."""

    default: Plain | dict[Version, Plain] = None
    """One value, or the value from each version on, oldest first."""
    unit: Unit = PLAIN
    minimum: Number | None = None
    maximum: Number | None = None
    """The engine refuses a value outside these."""
    grain: Number = 1
    unchecked: tuple[Version, Version | None] | None = None
    """From the first version and before the second, the engine may start with a value that is out of range."""

    def is_checked_in(self, version: Version | None) -> bool:
        """Return whether a value that is out of range is sure to stop `version`, or the newest if it is None."""
        if self.unchecked is None:
            return True
        since, before = self.unchecked
        if version is None:
            return before is not None
        return version < since or (before is not None and version >= before)

    def default_in(self, version: Version | None) -> Plain:
        if not isinstance(self.default, dict):
            return self.default
        return next((v for since, v in reversed(self.default.items()) if version is None or version >= since), None)


def share(default: Plain | dict[Version, Plain]) -> KnobSpec:
    """Return the spec of a fraction of a card, above 0 and at most 1."""
    return KnobSpec(default, minimum=Fraction(1, 10**6), maximum=1, grain=Fraction(1, 100))


class ParsedValue(Struct, frozen=True):
    """What an engine makes of a value's text."""

    value: Plain
    fault: str = ""
    """Completes "X refuses it: ", or "X reads it as VALUE: " when it is only misread."""
    remedy: str = ""
    is_refused: bool = True


Parser = Callable[[str], ParsedValue]


class Grammar(Struct, eq=False):
    """The flags and variables of an engine, and how its parser reads them."""

    table: Path | History
    """A generated `flags.txt`, which is read when it is first needed, or the flags themselves."""
    knobs: Mapping[str, KnobSpec]
    parsers: Mapping[str, Parser]
    """By kind of flag, or by `kind:knob` for one knob. A kind that is not here is kept as text."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The flag or variable for `window`, `slots`, `gpu_fraction` and `ranks`, to offer for another engine's."""
    prefixes: tuple[str, ...] = ()
    """Of its variables."""
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """Remedies for settings that people put in a variable, by what follows the prefix, in lower case."""
    argparse: bool = False
    """Takes `--flag=value` and abbreviations, and never takes a flag as the value of another."""
    underscores: bool = False
    """Reads `--a_b` as `--a-b`."""
    dotted: bool = False
    """Reads `--flag.key value` as JSON."""
    forks: str = ""
    """A pattern for the image or the path of a fork that keeps the program's name."""
    plugins: tuple[str, ...] = ()
    """The flags and variables that load code which may lift any of its refusals."""
    reads_variables: bool = False
    """Whether a variable can set a knob that has a default."""
    checks_each_range: bool = False
    """Whether it refuses a number that is out of range as it reads it, even if a later flag replaces it."""
    parsed_later: tuple[str, ...] = ()
    """The knobs that its parser takes as text, so that only their last value has to be well formed."""

    @property
    def is_forked(self) -> bool:
        """Whether forks keep its name and change its flags, and its floating tags follow every commit."""
        return bool(self.forks)

    @property
    def history(self) -> History:
        return _history_of(self)


@cache
def _history_of(grammar: Grammar) -> History:
    return load_history(grammar.table) if isinstance(grammar.table, Path) else grammar.table
