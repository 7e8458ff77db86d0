"""Exact quantities and ranges, with bytes and time as checked dimensions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct

NUMBER_DIGITS = 40
"""The most digits that a number may be typed with."""
Number = int | Fraction
_EXACT = (int, Fraction)
Dimension = tuple[int, int]
"""The powers of bytes and of seconds."""

COUNT: Dimension = (0, 0)
SIZE: Dimension = (1, 0)
TIME: Dimension = (0, 1)


class Unit(Struct, frozen=True):
    """A unit of measure. Its `scale` is in the base unit of its dimension."""

    name: str
    scale: Number
    dimension: Dimension


PLAIN = Unit("", 1, COUNT)
UNITS: dict[str, Unit] = {
    unit.name: unit
    for unit in (
        Unit("B", 1, SIZE),
        *(Unit(f"{prefix}B", 1000**power, SIZE) for power, prefix in enumerate("kMGTP", 1)),
        *(Unit(f"{prefix}iB", 1024**power, SIZE) for power, prefix in enumerate("KMGTP", 1)),
        Unit("pages", 4096, SIZE),
        Unit("ms", Fraction(1, 1000), TIME),
        Unit("s", 1, TIME),
        Unit("min", 60, TIME),
        Unit("h", 3600, TIME),
        Unit("%", Fraction(1, 100), COUNT),
        *(Unit(name, 1, COUNT) for name in ("tokens", "slots", "ranks")),
    )
}
# `_MB` and `_GB` are left out on purpose: programs disagree on whether they are decimal.
_UNIT_BY_NAME_ENDING = {
    **{name.lower(): UNITS[name] for name in ("KiB", "MiB", "GiB", "TiB", "ms")},
    "bytes": UNITS["B"],
    "seconds": UNITS["s"],
    "secs": UNITS["s"],
    "minutes": UNITS["min"],
    "hours": UNITS["h"],
}
_SHOWN_AS_GIVEN = frozenset({"", "tokens", "MiB", "GiB"})
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")


def exact(number: Number) -> Number:
    """Return a whole number as an `int`, which is many times faster than a `Fraction`."""
    return number if type(number) is int or number.denominator != 1 else number.numerator


def parse_number(text: str) -> Number | None:
    """Parse a plain decimal number in ASCII digits, or return None."""
    if len(text) > NUMBER_DIGITS:
        return None
    if text.isascii() and text.isdigit():
        return int(text)
    return exact(Fraction(text)) if _DECIMAL.fullmatch(text) else None


def unit_of_name(name: str) -> Unit:
    """Return the unit that a name such as `HOST_POOL_MIB` declares. `TOKENS_PER_GIB` is not a size."""
    head, _, ending = name.replace("-", "_").rpartition("_")
    unit = _UNIT_BY_NAME_ENDING.get(ending.lower(), PLAIN) if head else PLAIN
    return PLAIN if unit is PLAIN or head.rpartition("_")[2].lower() == "per" else unit


def describe_dimension(dimension: Dimension) -> str:
    """Return a dimension in words, such as "a size"."""
    names = {COUNT: "a plain number", SIZE: "a size", TIME: "a time"}
    return names.get(dimension) or f"a quantity in {_base_unit(dimension).name}"


def _base_unit(dimension: Dimension) -> Unit:
    powers = [(name, power) for name, power in zip(("B", "s"), dimension, strict=True) if power]
    above, below = (
        " ".join(name if abs(power) == 1 else f"{name}^{abs(power)}" for name, power in powers if power * sign > 0)
        for sign in (1, -1)
    )
    return Unit(f"{above}/{below}" if below else above, 1, dimension)


def format_number(number: Number, places: int = 2, grouped: bool = True) -> str:
    """Format a number exactly if `places` decimals are enough, and otherwise rounded, though never to zero."""
    group = "," if grouped else ""
    if number.denominator == 1:
        return f"{number.numerator:{group}}"
    while places < NUMBER_DIGITS and round(abs(number) * 10**places) == 0:
        places += 2
    whole, part = divmod(round(abs(number) * 10**places), 10**places)
    decimals = f"{part:0{places}}"
    if (number * 10**places).denominator == 1:
        decimals = decimals.rstrip("0")
    return f"{'-' if number < 0 else ''}{whole:{group}}.{decimals}"


class Quantity(Struct, frozen=True, gc=False):
    """A closed range in base units (bytes, seconds). `unit` is how it is shown, and carries the dimension.

    It compares with numbers and other quantities by amount, so that 1 GiB equals 1,024 MiB.
    """

    low: Number
    high: Number
    unit: Unit = PLAIN

    @classmethod
    def of(cls, number: Number | float, unit: Unit | str = PLAIN) -> Quantity:
        """Return an exact quantity. A float is taken as the decimal that it prints as."""
        if not isinstance(number, _EXACT):
            number = Fraction(str(number))
        if isinstance(unit, str):
            unit = UNITS[unit]
        scaled = exact(number if unit.scale == 1 else number * unit.scale)
        return cls(scaled, scaled, unit)

    @classmethod
    def in_base_units(cls, low: Number, high: Number, dimension: Dimension) -> Quantity:
        return cls(low, high, _base_unit(dimension))

    @property
    def is_exact(self) -> bool:
        return self.low == self.high

    def shown_in(self, unit: Unit | str) -> Quantity:
        """Return the same amount, to be shown in another unit."""
        unit = UNITS[unit] if isinstance(unit, str) else unit
        return self if unit is self.unit else Quantity(self.low, self.high, unit)

    def text(self, precise: bool = False) -> str:
        """Format it as `161,848 MiB` or `14.50 .. 14.60 GiB`. `precise` keeps every decimal that an input can have."""
        low, high, unit = self.low, self.high, self.unit
        if type(low) is int and low == high and unit.name in _SHOWN_AS_GIVEN and low % unit.scale == 0:
            return f"{low // unit.scale:,} {unit.name}".rstrip()
        if unit.dimension == SIZE and unit.scale < 2**20 and unit.name != "pages" and not precise:
            largest = max(-low, high)
            unit = UNITS["GiB"] if largest >= 2**30 else UNITS["MiB"] if largest >= 2**20 else unit
        ends = [_format_in(low, unit, precise)]
        if high != low and (upper := _format_in(high, unit, precise)) != ends[0]:
            ends.append(upper)
        return " .. ".join(ends) + (unit.name if unit.name in ("", "%") else f" {unit.name}")

    def __str__(self) -> str:
        return self.text()

    def __hash__(self) -> int:
        # Equal to the hash of the int or float that it equals, so that it finds its key in a rule module's dict.
        is_decimal = self.low.denominator != 1 and -(2**53) < self.low < 2**53
        return hash(float(self.low) if is_decimal else self.low)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Quantity):
            is_same_kind = self.unit.dimension == other.unit.dimension
            return is_same_kind and self.low == other.low and self.high == other.high
        if not isinstance(other, int | float | Fraction):
            return NotImplemented
        if self.is_exact:
            return self._compare(other, operator.eq)
        if self._compare(other, operator.lt) or self._compare(other, operator.gt):
            return False
        raise TypeError(f"{self} against {other} could go either way: compare its `low` or its `high`")

    def __ne__(self, other: object) -> bool:
        return not self == other if isinstance(other, Quantity | int | float | Fraction) else NotImplemented

    def __lt__(self, other: Quantity | Number | float) -> bool:
        return self._compare(other, operator.lt)

    def __le__(self, other: Quantity | Number | float) -> bool:
        return self._compare(other, operator.le)

    def __gt__(self, other: Quantity | Number | float) -> bool:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Quantity | Number | float) -> bool:
        return self._compare(other, operator.ge)

    def _compare(self, other: object, holds: Callable[[Number, Number], bool]) -> bool:
        """Compare as a formula does. Raises TypeError where units differ, or where a range could go either way."""
        if isinstance(other, int | float | Fraction):
            other = Quantity.of(other)
        if not isinstance(other, Quantity):
            return NotImplemented  # type: ignore[no-any-return]
        has_plain_zero = any(one.unit == PLAIN and one.low == one.high == 0 for one in (self, other))
        if self.unit.dimension != other.unit.dimension and not has_plain_zero:
            raise TypeError(f'cannot compare {self} with {other}: give both a unit, as in `Quantity.of(3, "GiB")`')
        answers = {holds(mine, theirs) for mine in (self.low, self.high) for theirs in (other.low, other.high)}
        if len(answers) > 1:
            raise TypeError(f"{self} against {other} could go either way: compare its `low` or its `high`")
        return answers.pop()


@lru_cache(maxsize=1024)
def _format_in(number: Number, unit: Unit, precise: bool) -> str:
    scale = unit.scale
    if type(number) is int and type(scale) is int and number % scale == 0:
        return f"{number // scale:,}"
    scaled = Fraction(number) / scale
    is_measure = unit.dimension != COUNT
    text = format_number(scaled, 12 if precise else 2 if is_measure or abs(scaled) >= 100 else 4)
    return f"{text}0" if is_measure and text[-2:-1] == "." else text
