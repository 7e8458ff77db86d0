"""Defines the formula tree. Formula text and Python operators both build it, and `evaluator` gives it meaning."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple, NoReturn

from msgspec import Struct

from pinledger.core.quantities import PLAIN, Number, Quantity, Unit, format_number
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Origin, Text
from pinledger.formulas.values import Table, Unknown, Value, show

COMPARISONS = ("<=", ">=", "<", ">", "==", "!=")
PRECEDENCE = {"or": 1, "and": 2, "not": 3, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "neg": 7}


class Formula:
    """A node of a formula. Combine nodes with `+ - * /`, comparisons, `&`, `|` and `~`.

    None has a truth value until it is evaluated.
    """

    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"the formula `{self}` has no truth value yet: use &, | and ~ for and, or and not, "
            "minimum() and maximum() for min and max, and cases() for if"
        )

    __hash__ = object.__hash__

    def __add__(self, other: Operand) -> Formula:
        return apply("+", self, other)

    def __radd__(self, other: Operand) -> Formula:
        return apply("+", other, self)

    def __sub__(self, other: Operand) -> Formula:
        return apply("-", self, other)

    def __rsub__(self, other: Operand) -> Formula:
        return apply("-", other, self)

    def __mul__(self, other: Operand) -> Formula:
        return apply("*", self, other)

    def __rmul__(self, other: Operand) -> Formula:
        return apply("*", other, self)

    def __truediv__(self, other: Operand) -> Formula:
        return apply("/", self, other)

    def __rtruediv__(self, other: Operand) -> Formula:
        return apply("/", other, self)

    def __neg__(self) -> Formula:
        return apply("neg", self)

    def __le__(self, other: Operand) -> Formula:
        return apply("<=", self, other)

    def __lt__(self, other: Operand) -> Formula:
        return apply("<", self, other)

    def __ge__(self, other: Operand) -> Formula:
        return apply(">=", self, other)

    def __gt__(self, other: Operand) -> Formula:
        return apply(">", self, other)

    def __eq__(self, other: Operand) -> Formula:  # type: ignore[override]
        return apply("==", self, other)

    def __ne__(self, other: Operand) -> Formula:  # type: ignore[override]
        return apply("!=", self, other)

    def __and__(self, other: Operand) -> Formula:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Formula:
        return apply("or", self, other)

    def __invert__(self) -> Formula:
        return apply("not", self)


Operand = Formula | Quantity | Unknown | Table | Fraction | int | float | str | bool


class Constant(Formula, Struct, eq=False):
    """A value that is written in the formula itself."""

    value: Value

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return json.dumps(self.value, ensure_ascii=False)
        return show(self.value, precise=True).replace(",", "")


class Match(NamedTuple):
    """The step `[key="value"]`: the one item of a list whose `key` is `value`."""

    key: str
    value: str


class Every(NamedTuple):
    """The step `[*]`."""


Step = str | int | Match | Every


def spell_path(steps: Iterable[Step]) -> str:
    """Return the one spelling of a name, as a formula would write it."""
    text = ""
    for step in steps:
        if isinstance(step, str) and step.isidentifier():
            text += f".{step}" if text else step
        elif isinstance(step, Match):
            text += f"[{step.key}={json.dumps(step.value, ensure_ascii=False)}]"
        elif isinstance(step, Every):
            text += "[*]"
        else:
            text += f"[{json.dumps(step, ensure_ascii=False)}]"
    return text


class Name(Formula, Struct, eq=False):
    """A reference that the ledger resolves when the formula is evaluated."""

    steps: tuple[Step, ...]
    text: str = ""
    is_list: bool = False

    def __post_init__(self) -> None:
        self.text = spell_path(self.steps)
        self.is_list = Every() in self.steps

    def __str__(self) -> str:
        return self.text


class KnobFormat(Struct, frozen=True):
    """The settings that a knob takes, and how they are typed. Its numbers are in `unit`."""

    name: str
    """What a fix calls it, and `set` accepts."""
    unit: Unit = PLAIN
    suffix: str = ""
    """The text that is typed after the number, such as Kubernetes' `Gi`."""
    grain: Number = 1
    """The finest change that is worth suggesting."""
    step: Number | None = None
    """Suggestions are rounded to a multiple of this."""
    minimum: Number = 0
    maximum: Number | None = None
    choices: Sequence[Number | str] = ()

    def spell(self, setting: Number | str) -> str:
        """Return `setting` as it would be typed in the knob's file."""
        return setting if isinstance(setting, str) else format_number(setting, 12, grouped=False) + self.suffix


class Input(Formula, Struct, eq=False):
    """A leaf that was read from somewhere: a knob, a stated fact or an observation."""

    name: str
    value: Value
    span: Span | None = None
    kind: Literal["knob", "fact", "observation"] = "knob"
    origin: Origin = "literal"
    typed: Text | None = None
    """The text that the runtime receives. None for an engine's default."""
    format: KnobFormat | None = None
    """The settings that it takes, or None if no fix may suggest moving it."""
    note: str = ""
    """Where a fact came from, or what an observation was read from."""
    tied_to: frozenset[Hashable] = frozenset()
    """The keys of the knobs that it holds under. It is unknown once any of them moves."""
    is_hidden: bool = False
    """Whether it is a secret that its own name does not give away, such as the item after `--api-key` in a list."""

    @property
    def is_secret(self) -> bool:
        return self.is_hidden or is_secret(self.name) or self.is_from_secret

    @property
    def is_from_secret(self) -> bool:
        """Whether it takes text from a variable with a secret's name."""
        return self.typed is not None and self.typed.is_from_secret

    @property
    def is_composed(self) -> bool:
        """Whether it is computed or put together, so that there is no one place to type a setting."""
        return self.typed is not None and self.typed.editable is None

    @property
    def key(self) -> Hashable:
        """An identity that inputs share when they are read from the same characters, so that they move together."""
        span = self.typed.editable if self.typed is not None else None
        return (span.path, span.start, span.end) if span else id(self)

    def __str__(self) -> str:
        return self.name


class Named(Formula, Struct, eq=False):
    """A value: a formula under a name, evaluated once and shown as one term."""

    name: str
    formula: Formula
    span: Span | None = None
    unit: Unit | None = None
    """The unit to show it in."""
    note: str = ""
    is_amount: bool = False
    """Whether a value below zero is an error."""

    def __str__(self) -> str:
        return self.name


class Operation(Formula, Struct, eq=False):
    """An operator or a built-in function, applied to its operands."""

    operator: str
    operands: tuple[Formula, ...]
    _text: str = ""

    def __str__(self) -> str:
        self._text = self._text or spell_operation(self, str)
        return self._text


class Computed(Formula, Struct, eq=False):
    """A call of plain Python on exact values, for an algorithm that no formula expresses."""

    name: str
    function: Callable[..., Value]
    operands: tuple[Formula, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.operands))})"


def spell_operation(operation: Operation, spell: Callable[[Formula], str]) -> str:
    """Return `operation` as formula text, with `spell` for its operands and no more brackets than it needs."""
    operator, operands = operation.operator, operation.operands
    if operator not in PRECEDENCE:
        return f"{operator}({', '.join(map(spell, operands))})"

    def bracketed(operand: Formula, least: int) -> str:
        binds_loosely = type(operand) is Operation and PRECEDENCE.get(operand.operator, 9) < least
        return f"({spell(operand)})" if binds_loosely else spell(operand)

    level = PRECEDENCE[operator]
    if len(operands) == 1:
        if operator == "neg" and isinstance(operands[0], Constant) and " .. " in str(operands[0]):
            return f"-({spell(operands[0])})"
        return ("-" if operator == "neg" else "not ") + bracketed(operands[0], level)
    left = bracketed(operands[0], level + (operator in COMPARISONS))
    return f"{left} {operator} {bracketed(operands[1], level + 1)}"


def lift(operand: Operand) -> Formula:
    """Turn a Python value into a formula.

    A string is text, not formula source, and a float is the decimal that it prints as.
    """
    if isinstance(operand, Formula):
        return operand
    if isinstance(operand, (bool, str, Quantity, Unknown, Table)):
        return Constant(operand)
    if isinstance(operand, (int, Fraction, float)):
        return Constant(Quantity.of(operand))
    raise TypeError(f"a formula cannot use {operand!r}")


def apply(operator: str, *operands: Operand) -> Formula:
    """Return the formula that applies `operator` to `operands`."""
    return Operation(operator, tuple(map(lift, operands)))


def minimum(*operands: Operand) -> Formula:
    return apply("min", *operands)


def maximum(*operands: Operand) -> Formula:
    return apply("max", *operands)


def total(operands: Iterable[Operand]) -> Formula:
    """Return the sum, which is zero when there is nothing to add."""
    terms = [lift(operand) for operand in operands]
    return Operation("sum", tuple(terms)) if len(terms) > 1 else terms[0] if terms else lift(0)


def floor(operand: Operand) -> Formula:
    return apply("floor", operand)


def ceil(operand: Operand) -> Formula:
    return apply("ceil", operand)


def round_up(operand: Operand, step: Operand) -> Formula:
    """Return the least multiple of `step` that is not below `operand`."""
    return apply("round_up", operand, step)


def log2(operand: Operand) -> Formula:
    return apply("log2", operand)


def absolute(operand: Operand) -> Formula:
    return apply("abs", operand)


def remainder(operand: Operand, divisor: Operand) -> Formula:
    return apply("mod", operand, divisor)


def cases(*conditions_and_values: Operand) -> Formula:
    """Return the value after the first condition that holds, as in `cases(c1, v1, c2, v2, otherwise)`."""
    return apply("cases", *conditions_and_values)


def lookup(table: Operand, key: Operand) -> Formula:
    """Return the row for exactly `key`, which is unknown where there is none."""
    return apply("lookup", table, key)


def computed(name: str, function: Callable[..., Value], *operands: Operand) -> Formula:
    """Return a formula for `function(*values)`, which is called once every operand is known and exact.

    The function must depend on nothing else that can move.
    """
    return Computed(name, function, tuple(map(lift, operands)))
