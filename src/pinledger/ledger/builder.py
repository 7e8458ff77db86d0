"""Gives a rule module its view of the ledger that uses it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NoReturn

from pydantic import ConfigDict, PlainValidator

from pinledger.core.findings import InputError
from pinledger.core.quantities import UNITS
from pinledger.core.source import Span
from pinledger.formats import document
from pinledger.formulas.guards import Guard
from pinledger.formulas.parser import FormulaSyntaxError, parse_formula
from pinledger.formulas.tree import Formula, Name, Named, Operand, lift, spell_path
from pinledger.formulas.values import FormulaError, Value
from pinledger.ledger.entries import Broken, Entry
from pinledger.ledger.inputs import InputEntry
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.pins import FIRST_EDITION
from pinledger.ledger.spec import Strict
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.ledger.what_if import supposing


def _as_formula(given: Any) -> Formula:
    if not isinstance(given, (str, Formula)):
        raise ValueError("it must be a formula, such as `svc.MAX_SEQS * 110 MiB`")
    return parse_formula(given) if isinstance(given, str) else given


Expression = Annotated[Formula, PlainValidator(_as_formula)]
"""A parameter that the ledger gives as formula text."""
Place = Entry | tuple[str | int, ...] | None
"""An entry of a source, a path to one of the module's own parameters, or None for its `use:` line."""


class RuleParameters(Strict):
    """The pydantic base of a rule module's `Parameters`, and of any model inside it. An unknown key is an error."""

    model_config = ConfigDict(validate_default=True)


class Builder:
    """Adds a rule module's values and guards to a ledger, and reads its sources. `build` is given one."""

    def __init__(self, ledger: Ledger, prefix: str, used_at: Span, edition: int = FIRST_EDITION) -> None:
        self._ledger = ledger
        self._prefix = prefix
        self._used_at = used_at
        self._edition = edition

    def since(self, edition: int) -> Builder:
        """Return a builder whose values and guards are left out of pin files older than `edition`.

        It is for shipped modules only, so that what a release adds to one does not outdate its users' pins.
        """
        return Builder(self._ledger, self._prefix, self._used_at, edition)

    def formula(self, text: str) -> Formula:
        """Parse formula text, written as it would be in a ledger.

        Text that is no formula stops the module with an error about the ledger, whose parameters usually go into it.
        """
        try:
            return parse_formula(text)
        except FormulaSyntaxError as error:
            self.refuse(f"`{text}` is not a formula: {error}", error.remedy or "correct the module's parameters")

    def value(
        self,
        name: str | tuple[str | int, ...],
        formula: Operand,
        *,
        unit: str | None = None,
        note: str = "",
        amount: bool = False,
    ) -> Formula:
        """Add a value to the report and the pins, and return it for use in further formulas.

        With `unit` it is shown in that unit, and must be of that kind. A name in parts, such as `("free", "gpu-0")`, is
        spelt so that a formula can use it: `free["gpu-0"]`. An `amount` may not be below zero, so that a knob's -1 for
        "no limit" cannot lower a sum.
        """
        name = name if isinstance(name, str) else spell_path(name)
        name = f"{self._prefix}.{name}" if self._prefix else name
        value = Named(name, lift(formula), self._used_at, UNITS[unit] if unit else None, note, amount)
        self._ledger.define(value)
        self._ledger.editions[value] = self._edition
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
        at: Place = None,
    ) -> None:
        """Add a guard that `that` must hold.

        In `message`, `{by}` is the shortfall, and `{left}` and `{right}` are the values compared. With `after_boot` it
        may be owed until the server is observed. A finding that has no knob to point at points `at` this place.
        """
        if severity not in ("error", "warning"):
            raise ValueError(f'severity must be "error" or "warning", not {severity!r}')
        id = f"{self._prefix}-{id}" if self._prefix else id
        guard = Guard(id, lift(that), self._span(at), message, remedy, after_boot, severity)
        self._ledger.require(guard)
        self._ledger.editions[guard] = self._edition

    def evaluate(self, formula: Operand) -> Value:
        """Return the formula's value now, for deciding which values and guards to add. Keep arithmetic in formulas."""
        value = self._ledger.evaluator.value(lifted := lift(formula), self._used_at)
        self._ledger.consulted.append(lifted)
        return value

    def inputs(self, formula: Formula) -> list[InputEntry]:
        """Return the knobs, facts and observations that `formula` rests on. Its values must be defined by now."""
        return [InputEntry(leaf) for leaf in self._ledger.evaluator.inputs(formula)]

    def supposing(self, formula: Formula, settings: Mapping[str, Operand]) -> Formula:
        """Return `formula` with these names replaced, inside the values that it uses too. They need not be defined."""
        return supposing(formula, settings, self._ledger, self._used_at)

    def servers_on(self, card: str) -> list[Entry]:
        """Return the servers that `host.gpus.CARD.runs` lists."""
        return [server for known in self._ledger.host.cards if known.name == card for server in known.runs]

    def entries(self, path: Formula | str) -> list[Entry]:
        """Return what a path such as `serves.serve[*]` selects. Under a `[*]`, an item that lacks a key is left out.

        A path that is not there stops the module with an error about the ledger.
        """
        name = self.formula(path) if isinstance(path, str) else path
        if not isinstance(name, Name):
            self.refuse(f"`{name}` is not a path into a source", "write it as `source.key[*]`")
        try:
            found = self._ledger.entries(name.steps, strict=False) or self._ledger.entries(name.steps)
        except FormulaError as error:
            raise InputError(self._ledger.unknown_name(name, error)) from None
        if any(isinstance(entry, Broken) for entry in found):
            raise InputError  # the source has a finding of its own
        return found

    def refuse(self, message: str, remedy: str, at: Place = None) -> NoReturn:
        """Stop the module with an error about the ledger's input."""
        raise INVALID_LEDGER.error(self._span(at), message, remedy)

    def _span(self, at: Place) -> Span:
        if not isinstance(at, tuple):
            return (at and at.span) or self._used_at
        uses = (("rules", index) for index in range(len(self._ledger.spec.rules)))
        use = next(use for use in uses if self._ledger.node(*use, "use").span == self._used_at)
        parent = self._ledger.node(*use, "with", *at[:-1])
        key = parent.key_spans.get(str(at[-1])) if isinstance(parent, document.Mapping) else None
        return key or self._ledger.node(*use, "with", *at).span
