"""Conditions on a server that can describe themselves, and the short terms in which they are written.

| Term | Holds when the deployment sets the knob, or `knob.key` of its JSON |
|---|---|
| `knob` | to anything but false, zero or nothing |
| `knob?` | to anything |
| `!knob` | to false |
| `knob=a\\|b`, `knob!=a\\|b` | to one of these values, or to none of them, in either case |
| `knob>1`, `knob<1` | to a number above or below that |

`a&b` holds when both do, and `a b` when either does. A part that is undecided leaves the whole undecided only if the
other parts do not settle it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

from msgspec import Struct

from pinledger.core.findings import joined_with_or
from pinledger.core.quantities import Quantity
from pinledger.engines.constraints import Facts, UndecidedError, known
from pinledger.formats.document import items_at, string_at

_TERM = re.compile(r"(!?)(\w+)((?:\.\w+)*)(?:(!=|[=<>?])(.*))?")
Predicate = Callable[[Facts], bool]
Term: TypeAlias = "Condition | str"


class Condition(Struct, frozen=True):
    """Something that may be true of a server. Calling it with the server's facts tells."""

    text: str
    """How a message names it, such as `--pp-size above 1`."""
    holds: Predicate
    knobs: tuple[str, ...] = ()
    """It can hold only if the deployment sets one of these. With none, it can hold for any server."""
    parts: tuple[Condition, ...] = ()
    """What it is made of, so that a message can name only the parts that hold."""

    def __call__(self, s: Facts) -> bool:
        return self.holds(s)

    def __and__(self, other: Term) -> Condition:
        return _all_of([self, term(other)])

    def __rand__(self, other: str) -> Condition:
        return _all_of([term(other), self])

    def __or__(self, other: Term) -> Condition:
        return _any_of([self, term(other)])

    def __ror__(self, other: str) -> Condition:
        return _any_of([term(other), self])

    def __invert__(self) -> Condition:
        return Condition(f"anything but {self.text}", lambda s: not self.holds(s))

    def unless(self, other: Term) -> Condition:
        """Return this condition, under its own name, for the servers of which `other` is not true."""
        return Condition(self.text, (self & ~term(other)).holds, self.knobs, self.parts)

    def named(self, text: str) -> Condition:
        return Condition(text, self.holds, self.knobs)

    def describe(self, s: Facts) -> str:
        """Return the words for a condition that holds, without the alternatives that do not."""
        words = (part.describe(s) for part in self.parts if _decide(part, s))
        return " and ".join(dict.fromkeys(filter(None, words))) or self.text


def _decide(condition: Condition, s: Facts) -> bool | None:
    try:
        return condition.holds(s)
    except UndecidedError:
        return None


def _all_of(parts: list[Condition]) -> Condition:
    def holds(s: Facts) -> bool:
        is_open = False
        for part in parts:
            if (answer := _decide(part, s)) is False:
                return False
            is_open |= answer is None
        return known(None if is_open else True)

    knobs = next((part.knobs for part in parts if part.knobs), ())
    return Condition(" and ".join(part.text for part in parts if part.text), holds, knobs, tuple(parts))


def _any_of(parts: list[Condition]) -> Condition:
    def holds(s: Facts) -> bool:
        first, is_open = len(s.consulted), False
        for part in parts:
            own = len(s.consulted)
            if answer := _decide(part, s):
                del s.consulted[first:own]  # a finding does not point at the alternatives that do not hold
                return True
            is_open |= answer is None
        return known(None if is_open else False)

    knobs = _distinct(knob for part in parts for knob in part.knobs) if all(part.knobs for part in parts) else ()
    return Condition(joined_with_or(part.text for part in parts), holds, knobs, tuple(parts))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def term(words: Term) -> Condition:
    """Return the condition that some terms state."""
    return _parsed(words) if isinstance(words, str) else words


@cache
def _parsed(words: str) -> Condition:
    if " " in words:
        return _any_of([_parsed(word) for word in words.split()])
    if "&" in words:
        return _all_of([_parsed(word) for word in words.split("&")])
    match = _TERM.fullmatch(words)
    assert match is not None, words
    negated, knob, keys, sign, operand = match.groups("")
    values = operand.lower().split("|")
    tests: dict[str, Callable[[Any], bool]] = {
        "": lambda value: value is False if negated else bool(value) and value != "None",
        "?": lambda value: True,
        "=": lambda value: str(value).lower() in values,
        "!=": lambda value: str(value).lower() not in values,
        ">": lambda value: not isinstance(value, str | list | dict) and value > int(operand),
        "<": lambda value: not isinstance(value, str | list | dict) and value < int(operand),
    }
    name = knob if knob.isupper() else f"--{'no-' if negated and not keys else ''}{knob.replace('_', '-')}{keys}"
    lead = {"=": "=" if knob.isupper() else " ", "!=": " other than ", ">": " above ", "<": " below "}.get(sign, "")
    text = name + (" false" if negated and keys else lead + joined_with_or(operand.split("|")))
    test, path = tests[sign], knob + keys
    return Condition(text, lambda s: (value := read(s, path)) is not None and test(value), (knob,))


def holds(s: Facts, *terms: str) -> bool:
    """Return whether any of the terms holds."""
    return term(" ".join(terms))(s)


def read(s: Facts, path: str) -> Any:
    """Return what the deployment sets a knob or `knob.key` to, as JSON would hold it, or None.

    Raises UndecidedError if the value is unknown, or if something that cannot be seen may set it.
    """
    name, *keys = path.split(".")
    if not s.has(name):
        if s.has_unseen_arguments or (name.isupper() and s.settings.launch.env_is_partial):
            raise UndecidedError
        return None
    value: Any = s.value(name)
    if isinstance(value, Quantity):
        return value.low
    value = parsed(value) if keys else value
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(s: Facts, path: str, default: str = "") -> str:
    """Return what the deployment sets as text, or else `default`."""
    value = read(s, path)
    return default if value is None else str(value)


def count(s: Facts, path: str, default: int | None = None) -> int:
    """Return a whole number that the deployment sets, or else `default`. Raises UndecidedError if there is neither."""
    value = read(s, path)
    return known(default if value is None else value if isinstance(value, int) else None)


def numbers(s: Facts, path: str) -> list[int | float | Fraction]:
    """Return the numbers in a value, which may be one number, a JSON list or a flag's several whole numbers."""
    value = read(s, path)
    if isinstance(value, str):
        return [int(word) for word in value.split() if re.fullmatch(r"-?[0-9]{1,30}", word)]
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) in (int, float, Fraction)]


def entries(s: Facts, path: str) -> dict[str, Any]:
    """Return the JSON object at `path`, or an empty one if something else is there."""
    value = read(s, path)
    value = parsed(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def parsed(text: Any) -> Any:
    """Return what some JSON holds. Raises UndecidedError if it is not JSON, which the flag's own check reports."""
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        raise UndecidedError from None


def variable(s: Facts, name: str) -> str:
    """Return a variable's value, or "". Raises UndecidedError if it is unknown, or may be set from outside."""
    launch = s.settings.launch
    value = launch.env.get(name)
    if value.unknown if value else launch.env_is_partial or not s.settings.is_official:
        raise UndecidedError
    return value.value if value else ""


def architecture(s: Facts) -> str:
    """Return the class that the model's config names first. Raises UndecidedError if that is not known."""
    names = items_at(s.model.top.get("architectures"))
    return known(string_at(names[0]) if names and s.model.unread_override is None else None)


def family(*prefixes: str) -> Condition:
    """Return the condition that the name of the model's architecture starts with one of `prefixes`."""
    words = f"a model of the {joined_with_or(prefixes)} architecture"
    return Condition(words, lambda s: architecture(s).startswith(prefixes))
