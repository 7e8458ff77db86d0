"""Sizes as Docker and Compose read them: `16g`, `16GB` and `16GiB` are all binary, and a bare number is bytes."""

from __future__ import annotations

import re
from functools import lru_cache

from pinledger.core.findings import Finding, Rule
from pinledger.core.quantities import UNITS, Quantity, Unit, parse_number
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.sizes import SMALLEST_LIKELY, size_format

SIZE_MISREAD = Rule(
    "docker-size",
    "error",
    "Docker refuses a size, or reads it as something other than it seems.",
    "write a number and one of k, m, g or t, such as 16g",
)
_SIZE = re.compile(
    r"([-+]?(?:[0-9.]|(?<=[0-9])_(?=[0-9]))+(?:[eE][-+]?[0-9]+)?)( ?(?:([kmgtp])(?:i?b)?|b)?)", re.IGNORECASE | re.ASCII
)
_KUBERNETES_SIZE = re.compile(r"([0-9.]+) ?([KMGTP])i", re.IGNORECASE)


@lru_cache(maxsize=256)
def parse_size(typed: str) -> tuple[int, Unit, str] | None:
    """Return the bytes, the unit and the suffix as typed, or None when Docker refuses the size."""
    match = _SIZE.fullmatch(typed)
    number = parse_number(match[1].replace("_", "")) if match else None
    if match is None or number is None or number < 0:
        return None
    unit = UNITS[f"{match[3].upper()}iB" if match[3] else "B"]
    return int(number * unit.scale), unit, match[2]


def size_knob(name: str, text: Text, findings: list[Finding]) -> Input:
    """Return a size as a knob called `name`, and add what is wrong with it to `findings`."""
    knob = Input(name, Unknown(text.unknown, unit=UNITS["B"]), text.span, origin=text.origin, typed=text)
    if text.unknown:
        return knob
    parsed = parse_size(text.value)
    if parsed is None:
        message = f"Docker refuses {text.value[:40]!r} as a size for {name}"
        borrowed = _KUBERNETES_SIZE.fullmatch(text.value)
        remedy = f"write {borrowed[1]}{borrowed[2].lower()}, which is binary here too" if borrowed else ""
        findings.append(SIZE_MISREAD.at(text.span, message, remedy))
        knob.value = Unknown(message, unit=UNITS["B"])
        return knob
    size, unit, suffix = parsed
    if not suffix.strip() and 0 < size < SMALLEST_LIKELY:
        message = f"{name} has no suffix, so it is {size:,} bytes"
        remedy = f"write {size}{'g' if size < 512 else 'm'} if that is what is meant"
        findings.append(SIZE_MISREAD.at(text.span, message, remedy, severity="warning"))
    knob.value = Quantity(size, size, unit)
    knob.format = size_format(name, unit, suffix)
    return knob


def memlock_knob(text: Text, number: int | None) -> Input:
    """Return a memlock limit as a knob. `number` is the bytes that `text` spells, if it is a whole number."""
    knob = Input("memlock", "unlimited", text.span, origin=text.origin, typed=text)
    if number is None:
        knob.value = Unknown(text.unknown or "memlock is not a whole number", unit=UNITS["B"])
    elif number >= 0:
        knob.value = Quantity.of(number, "B")
    return knob
