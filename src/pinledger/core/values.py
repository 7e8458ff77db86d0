"""What a formula can evaluate to."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from pinledger.core.findings import Fix, Rule
from pinledger.core.quantities import Quantity, Unit
from pinledger.core.source import Span

INVALID_FORMULA = Rule(
    "formula-invalid",
    "error",
    "A formula does not parse, mixes units, divides by zero or depends on itself.",
    "correct the formula",
)


class FormulaError(Exception):
    """Raised where the formula's place is not known. The evaluator adds it."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy


class Unknown(Struct, frozen=True):
    """A value that cannot be known here. It is never replaced by a default."""

    reason: str
    remedy: str = ""
    """What would settle it."""
    unit: Unit | None = None
    """Lets units be checked before the figure is there."""
    awaits_boot: bool = False
    """True when an observation would supply it. Only such a gap can be owed."""
    from_range: bool = False
    """True when a narrower range of inputs could settle it."""
    reported: bool = False
    """True when it follows from an error that has a finding of its own."""


class Judgement(Struct, frozen=True):
    """An algorithm's answer to a guard, where a comparison cannot express it."""

    holds: bool
    summary: str
    """One line. It is pinned, and it is the message when the guard fails."""
    details: Sequence[str] = ()
    fixes: Sequence[Fix] = ()
    span: Span | None = None


class Table(Struct, frozen=True):
    """Rows for `lookup`. Nothing is assumed between them."""

    rows: Sequence[tuple[Quantity | str, Value]]


Value = Quantity | str | bool | Unknown | Judgement | Table


def show(value: Value, precise: bool = False) -> str:
    if isinstance(value, Quantity):
        return value.text(precise)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Unknown):
        return "unknown"
    if isinstance(value, Judgement):
        return value.summary
    if isinstance(value, Table):
        return "; ".join(f"{show(key, precise)} -> {show(row, precise)}" for key, row in value.rows)
    return value
