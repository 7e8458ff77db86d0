"""Conditions on an engine's settings that can describe themselves, and the constraints that are made from them.

A row that is made here is finished by `EngineSource.enforced_in`, which adds the engine's name and the upstream place.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import joined_with_or
from pinledger.core.quantities import Number
from pinledger.engines.constraints import Constraint, Facts, UndecidedError, Versions, known
from pinledger.engines.flags import Version
from pinledger.formats.document import items_at, string_at

Rows = list[Constraint]


class Condition(Struct, frozen=True):
    """Something that may be true of a server."""

    text: str
    """How a message names it, such as `--pp-size above 1`."""
    knobs: tuple[str, ...]
    """It can hold only if the deployment sets one of these."""
    holds: Callable[[Facts], bool]

    def __and__(self, other: Condition) -> Condition:
        return Condition(f"{self.text} and {other.text}", self.knobs, lambda s: self.holds(s) and other.holds(s))

    def __or__(self, other: Condition) -> Condition:
        knobs = self.knobs + other.knobs
        return Condition(f"{self.text} or {other.text}", knobs, lambda s: self.holds(s) or other.holds(s))

    def unless(self, other: Condition) -> Condition:
        """Return this condition, under its own name, for the servers of which `other` is not true."""
        return Condition(self.text, self.knobs, lambda s: self.holds(s) and not other.holds(s))

    def named(self, text: str) -> Condition:
        return replace(self, text=text)


def is_set(s: Facts, knob: str) -> bool:
    """Return whether the deployment sets a knob. Raises UndecidedError if something that was not read may set it."""
    if not s.has(knob) and s.settings.unresolved:
        raise UndecidedError
    return s.has(knob)


def text(s: Facts, knob: str, default: str = "") -> str:
    return str(s.value(knob)) if is_set(s, knob) else default


def number(s: Facts, knob: str, default: Number) -> Number:
    return s.number(knob) if is_set(s, knob) else default


def architecture(s: Facts) -> str:
    """Return the class that the model's config names first. Raises UndecidedError if that is not known."""
    names = items_at(s.model.top.get("architectures"))
    return known(string_at(names[0]) if names and s.model.unread_override is None else None)


def _flag(knob: str) -> str:
    return "--" + knob.replace("_", "-")


def on(knob: str) -> Condition:
    """Return the condition that a switch is on, or that a flag has a value."""
    return Condition(
        _flag(knob), (knob,), lambda s: is_set(s, knob) and s.value(knob) is not False and text(s, knob) != ""
    )


def one_of(knob: str, *values: str, default: str = "") -> Condition:
    return Condition(f"{_flag(knob)} {joined_with_or(values)}", (knob,), lambda s: text(s, knob, default) in values)


def other_than(knob: str, *values: str) -> Condition:
    """Return the condition that a flag is given, with none of `values`."""
    words = f"any {_flag(knob)} but {joined_with_or(values)}"
    return Condition(words, (knob,), lambda s: is_set(s, knob) and text(s, knob) not in values)


def above(knob: str, limit: Number) -> Condition:
    return Condition(f"{_flag(knob)} above {limit}", (knob,), lambda s: number(s, knob, limit) > limit)


def below(knob: str, limit: Number) -> Condition:
    return Condition(f"{_flag(knob)} below {limit}", (knob,), lambda s: number(s, knob, limit) < limit)


def differs(knob: str, value: Number) -> Condition:
    return Condition(f"any {_flag(knob)} but {value}", (knob,), lambda s: number(s, knob, value) != value)


def variable(name: str) -> Condition:
    """Return the condition that a variable is switched on."""

    def holds(s: Facts) -> bool:
        return text(s, name).lower() in ("1", "true", "yes", "y")

    return Condition(f"{name}=1", (name,), holds)


def family(*prefixes: str) -> Condition:
    """Return the condition that the name of the model's architecture starts with one of `prefixes`."""
    return Condition(
        f"a model of the {joined_with_or(prefixes)} architecture", (), lambda s: architecture(s).startswith(prefixes)
    )


def _versions(since: Version | None, before: Version | None) -> Versions | None:
    return None if since is None and before is None else Versions(since or (), before)


def refused(
    this: Condition, message: str, fix: str, *, since: Version | None = None, before: Version | None = None
) -> Rows:
    """Return the row for a condition under which the engine does not start."""
    row = Constraint(
        knobs=this.knobs,
        requires=lambda s: not this.holds(s),
        message=message,
        fix=fix,
        upstream="",
        versions=_versions(since, before),
    )
    return [row]


def conflict(this: Condition, *others: Condition, since: Version | None = None, before: Version | None = None) -> Rows:
    """Return a row for each of `others` that the engine refuses together with `this`."""
    rows = []
    for other in others:
        fix = "change one of them" if other.knobs else f"change or remove {this.text}"
        rows += refused(
            this & other, f"{{engine}} refuses {this.text} with {other.text}", fix, since=since, before=before
        )
    return rows


def needs(this: Condition, *others: Condition, since: Version | None = None, before: Version | None = None) -> Rows:
    """Return a row for each of `others` without which the engine refuses `this`."""
    rows = []
    for other in others:
        fix = f"use {other.text}, or go without {this.text}"
        message = f"{{engine}} refuses {this.text} without {other.text}"
        rows += refused(this.unless(other), message, fix, since=since, before=before)
    return rows


class EngineSource(Struct, frozen=True):
    """An engine's name in messages, and the folder of its source in which upstream places begin."""

    title: str
    root: str

    def enforced_in(self, place: str, *entries: Rows | Constraint) -> Rows:
        """Return the rows of `entries`, with `place` as their upstream and the title in place of `{engine}`."""
        rows = (row for entry in entries for row in (entry if isinstance(entry, list) else [entry]))
        upstream = f"{self.root}/{place}"
        return [replace(row, upstream=upstream, message=row.message.replace("{engine}", self.title)) for row in rows]
