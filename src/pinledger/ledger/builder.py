"""A rule module's view of the ledger that uses it."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NoReturn

from pydantic import ConfigDict, PlainValidator

from pinledger.core.findings import InputError
from pinledger.core.formulas import Formula, Name, Named, Operand, lift
from pinledger.core.guards import Guard
from pinledger.core.parsing import parse_formula
from pinledger.core.quantities import UNITS
from pinledger.core.source import Span
from pinledger.core.values import FormulaError, Value
from pinledger.ledger.entries import Broken, Entry
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.spec import Strict
from pinledger.ledger.validation import INVALID_LEDGER


def _as_formula(given: Any) -> Formula:
    if not isinstance(given, str | Formula):
        raise ValueError("it must be a formula, such as `svc.MAX_SEQS * 110 MiB`")
    return parse_formula(given) if isinstance(given, str) else given


Expression = Annotated[Formula, PlainValidator(_as_formula)]
"""A parameter that the ledger gives as formula text."""


class RuleParameters(Strict):
    """The base of a rule module's `Parameters`, and of any model inside it. It is a pydantic model."""

    model_config = ConfigDict(validate_default=True)


class Builder:
    def __init__(self, ledger: Ledger, prefix: str, used_at: Span) -> None:
        self._ledger = ledger
        self._prefix = prefix
        self._used_at = used_at

    def formula(self, text: str) -> Formula:
        """Formula text, as a ledger would write it."""
        return parse_formula(text)

    def value(self, name: str, formula: Operand, *, unit: str | None = None, note: str = "") -> Formula:
        """Adds a value to the report and the pins, and gives it back for use in further formulas.

        With `unit` it is shown in that unit, and must be of that kind.
        """
        name = f"{self._prefix}.{name}" if self._prefix else name
        value = Named(name, lift(formula), self._used_at, UNITS[unit] if unit else None, note)
        self._ledger.define(value)
        return value

    def guard(
        self,
        id: str,
        that: Operand,
        *,
        message: str = "",
        remedy: str = "",
        after_boot: bool = False,
        severity: Literal["error", "warning"] = "error",
    ) -> None:
        """In `message`, `{by}` is the shortfall, and `{left}` and `{right}` are the values compared."""
        id = f"{self._prefix}-{id}" if self._prefix else id
        self._ledger.require(Guard(id, lift(that), self._used_at, message, remedy, after_boot, severity))

    def evaluate(self, formula: Operand) -> Value:
        """Its value now, for deciding which values and guards to add. Keep all arithmetic in formulas."""
        return self._ledger.evaluator.value(lift(formula), self._used_at)

    def entries(self, path: Formula | str) -> list[Entry]:
        """What a path such as `serves.serve[*]` selects. Under a `[*]`, an item that lacks a key is left out."""
        name = parse_formula(path) if isinstance(path, str) else path
        if not isinstance(name, Name):
            self.refuse(f"`{name}` is not a path into a source", "write it as `source.key[*]`")
        try:
            found = self._ledger.entries(name.steps, strict=False) or self._ledger.entries(name.steps)
        except FormulaError as error:
            raise InputError(self._ledger.unknown_name(name, error)) from None
        if any(isinstance(entry, Broken) for entry in found):
            raise InputError  # the source has a finding of its own
        return found

    def refuse(self, message: str, remedy: str, at: Entry | None = None) -> NoReturn:
        """Stops with an error about the ledger's input, at an entry's line or else at the `use:` line."""
        raise INVALID_LEDGER.error((at and at.span) or self._used_at, message, remedy)
