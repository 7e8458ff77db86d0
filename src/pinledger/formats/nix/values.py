"""The values that a Nix file spells out, and a stand-in for those that only Nix could work out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from pinledger.core import limits
from pinledger.core.source import Span
from pinledger.core.text import Origin, Text
from pinledger.formats.shell.values import Spread

PLAIN_PRIORITY, PLAIN_ORDER = 100, 1000
"""The module system's ranks for a definition that states none. The lowest priority wins, and the lowest order leads."""
NOT_EVALUATED = "only Nix can work it out"
_HEAD = re.compile(r"[A-Za-z_][\w.'-]{0,80}")


class Atom(Struct, eq=False):
    """A number, a truth value or null."""

    value: int | float | bool | None
    span: Span
    is_bound: bool = False
    """Whether it is reached through a name."""

    @property
    def text(self) -> Text:
        """The value as a command would get it. A number stays as typed, so that it can be edited."""
        origin: Origin = "variable" if self.is_bound else "literal"
        if isinstance(self.value, float):
            is_as_typed = re.fullmatch(r"-?[0-9]+\.[0-9]{1,6}", self.span.text)
            return Text.placed(self.span.text if is_as_typed else f"{self.value:f}", self.span, origin)
        return Text.placed(str(self.value).lower(), self.span, origin)


class Items(Struct, eq=False):
    """A list. An item that is a `Spread` stands for any number of items."""

    items: list[Value]
    span: Span


class Attributes(Struct, eq=False):
    """An attribute set."""

    entries: dict[str, Lazy]
    key_spans: dict[str, Span]
    span: Span
    rest: Opaque | None = None
    """What may add attributes beyond `entries`."""


class Opaque(Struct, eq=False):
    """An expression whose value is not known, such as a function, its argument or its result."""

    span: Span
    name: str = ""
    """The dotted name that it is, or that it calls, such as `pkgs.ollama`."""
    arguments: tuple[Lazy, ...] = ()
    body: Lazy | None = None
    """A function's result, with its parameters unknown."""

    @property
    def text(self) -> Text:
        head = _HEAD.match(self.span.file.text, self.span.start, self.span.end)
        return Text.unresolved(self.span, NOT_EVALUATED, f"<{head[0] if head else 'expression'}>")


class Definition(NamedTuple):
    """A value, with what `mkIf`, `if`, `mkForce` and their kin say of it."""

    value: Value
    conditions: frozenset[str] = frozenset()
    """The text of each undecided condition that must hold for it to count."""
    priority: int = PLAIN_PRIORITY
    order: int = PLAIN_ORDER


class Definitions(Struct, eq=False):
    """A value that is made of several definitions, or of one that is conditional or ranked."""

    parts: list[Definition]
    span: Span


Value = Text | Atom | Items | Attributes | Opaque | Definitions


class Lazy:
    """A value that is worked out when it is first needed. One that needs itself is unknown."""

    def __init__(self, make: Callable[[], Value], span: Span) -> None:
        self._make, self.span = make, span
        self._value: Value | None = None

    @classmethod
    def of(cls, value: Value) -> Lazy:
        return cls(lambda: value, value.span)

    def get(self) -> Value:
        if self._value is None:
            self._value = Opaque(self.span)
            self._value = self._make()
        return self._value


def only_if(condition: str, value: Value) -> Definitions:
    """Return `value` under an undecided condition."""
    return Definitions([Definition(value, frozenset({condition}))], value.span)


def flattened(definition: Definition, work: limits.Work) -> Iterator[Definition]:
    """Yield the plain values under a definition, each with all the conditions and the nearest ranks above it."""
    pending = [definition]
    while pending:
        value, conditions, priority, order = outer = pending.pop()
        work.spend(1 + len(conditions) // 8, value.span)
        if not isinstance(value, Definitions):
            yield outer
            continue
        pending += [
            Definition(
                part.value,
                conditions | part.conditions,
                priority if part.priority == PLAIN_PRIORITY else part.priority,
                order if part.order == PLAIN_ORDER else part.order,
            )
            for part in reversed(value.parts)
        ]


def unknown_items(value: Value) -> Spread:
    """Return the list item that stands for all of a list that is not known."""
    return Spread(Opaque(value.span).text.pieces)
