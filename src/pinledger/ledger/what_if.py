"""Copies a formula with some names replaced, for a table of choices or a score over a file's own figures."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from pinledger.core.limits import OVER_LIMIT
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.formulas.tree import Computed, Constant, Formula, Input, Name, Named, Operand, Operation, lift
from pinledger.formulas.values import Unknown
from pinledger.ledger.ledger import Ledger

MOST_PARTS = 500
"""The size limit of a copy. Values are written out in it, so a chain that uses each twice doubles at every link."""


def supposing(formula: Formula, settings: Mapping[str, Operand], ledger: Ledger, span: Span) -> Formula:
    """Return `formula` under `settings`. A part that none of them reaches keeps its own name. Raises InputError."""
    copies: dict[int, tuple[Formula, int]] = {}

    def copy(node: Formula) -> tuple[Formula, int]:
        """Return the copy of `node`, with the number of parts that it has when it is written out."""
        if isinstance(node, Name | Named | Input) and str(node) in settings:
            return lift(settings[str(node)]), 1
        if id(node) not in copies:
            copies[id(node)] = node, 1  # a cycle ends here, and the evaluator reports it
            copies[id(node)] = rebuild(node)
        return copies[id(node)]

    def rebuild(node: Formula) -> tuple[Formula, int]:
        if isinstance(node, Name | Named):
            inner = ledger.resolve(node) if isinstance(node, Name) else node.formula
            made, size = copy(inner)
            return (node, 1) if made is inner else (made, size)
        if isinstance(node, Operation | Computed):
            whole = ledger.evaluator.spread(node) if isinstance(node, Operation) else node
            parts = [copy(operand) for operand in whole.operands]
            if all(made is operand for (made, _), operand in zip(parts, whole.operands, strict=True)):
                return node, 1
            if (size := 1 + sum(size for _, size in parts)) > MOST_PARTS:
                raise OVER_LIMIT.error(span, f"`{formula}` has over {MOST_PARTS} parts once written out", "simplify it")
            operands = tuple(made for made, _ in parts)
            if isinstance(whole, Computed):
                return replace(whole, operands=operands), size
            return Operation(whole.operator, operands), size
        if isinstance(node, Input) and node.tied_to and any(_unties(node, *pair, ledger) for pair in settings.items()):
            unit = node.value.unit if isinstance(node.value, Quantity) else None
            return Constant(Unknown(f"{node} holds only under the present knobs", "", unit)), 1
        return node, 1

    try:
        return copy(formula)[0]
    except RecursionError:
        raise OVER_LIMIT.error(span, "values are nested too deeply", "flatten the chain of values") from None


def _unties(measured: Input, name: str, setting: Operand, ledger: Ledger) -> bool:
    knob = ledger.find(name)
    if not (isinstance(knob, Input) and knob.key in measured.tied_to):
        return False
    return ledger.evaluator.value(knob == setting) is not True
