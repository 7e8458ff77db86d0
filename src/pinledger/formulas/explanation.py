"""Fills in a formula's figures, as plain data that outlives the evaluator."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, field

from pinledger.core.findings import InputError
from pinledger.core.quantities import Quantity
from pinledger.core.secrets import MASK, mask
from pinledger.core.source import Span
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import deciding_comparison, definition, demand_and_limit
from pinledger.formulas.tree import PRECEDENCE, Computed, Constant, Formula, Input, Named, Operation, spell_operation
from pinledger.formulas.values import Judgement, Table, Unknown, Value, show

_MOST_TERMS = 24
_DEEPEST_TERM = 20
_ORIGINS = {"engine-default": "the engine's default", "default": "the default of a variable that is not set"}


class Term(Struct):
    """One node of an explanation: a name, its value, and the terms that it rests on."""

    name: str
    text: str
    """Its value, fit to print."""
    quantity: Quantity | None
    kind: str
    """One of value, knob, fact and observation."""
    span: Span | None = None
    formula: str = ""
    """Its definition, which is empty for a leaf."""
    note: str = ""
    children: list[Term] = field(default_factory=list)


class Budget(Struct):
    """A comparison, as terms that add up against a limit."""

    total: Term
    terms: list[Term]
    limit: Term


def value_or_unknown(formula: Formula, evaluator: Evaluator) -> Value:
    """Evaluate a part that the verdict may never have reached, giving an Unknown in place of an error."""
    try:
        return evaluator.value(formula)
    except InputError as error:
        return Unknown(str(error), reported=True)


def shown(formula: Formula, evaluator: Evaluator) -> str:
    """Return the value of `formula`, fit to print or to pin: exact for an input, and masked for a secret."""
    return shown_value(evaluator.target(formula), value_or_unknown(formula, evaluator), evaluator)


def shown_value(node: Formula, value: Value, evaluator: Evaluator) -> str:
    """Return a value of `node` that is already worked out, as `shown` would."""
    if isinstance(value, Quantity):
        is_hidden = isinstance(node, Input) and node.kind == "knob" and not value.unit.name and node.is_secret
        return MASK if is_hidden else value.text(precise=isinstance(node, Input))
    if evaluator.is_secret_text(node, value):
        return MASK
    return mask(show(value, precise=True))


def term(formula: Formula, evaluator: Evaluator) -> Term:
    """Return the term for `formula` alone, without children."""
    node = evaluator.target(formula)
    value = value_or_unknown(node, evaluator)
    text = shown(node, evaluator)
    made = Term(str(formula), text, value if isinstance(value, Quantity) and text != MASK else None, "value")
    if isinstance(node, Input):
        made.kind, made.span = node.kind, node.span
        made.note = value.reason if isinstance(value, Unknown) else node.note
        made.note = made.note or _ORIGINS.get(node.origin, "")
    elif isinstance(node, Named):
        made.span, made.formula, made.note = node.span, str(node.formula), node.note
    elif (knob := next((leaf for leaf in evaluator.inputs(node) if leaf.span), None)) is not None:
        made.span = knob.span
    return made


def tree(formula: Formula, evaluator: Evaluator) -> Term:
    """Return the terms of `formula` down to its inputs. A value that is met again is not opened a second time."""
    opened: set[int] = set()

    def grow(part: Formula, depth: int) -> Term:
        node, made = evaluator.target(part), term(part, evaluator)
        if depth == _DEEPEST_TERM and not isinstance(node, Input):
            made.note = "what this rests on is left out; explain it by its own name"
        elif not isinstance(node, Input) and id(node) not in opened:
            opened.add(id(node))
            below = _named_parts(node.formula if isinstance(node, Named) else node, evaluator)
            made.children = [grow(child, depth + 1) for child in {id(child): child for child in below}.values()]
        return made

    return grow(formula, 0)


def _named_parts(formula: Formula, evaluator: Evaluator) -> Iterator[Formula]:
    node = evaluator.target(formula)
    if isinstance(node, Named | Input):
        yield node
    elif isinstance(node, Operation | Computed):
        for operand in node.operands:
            yield from _named_parts(operand, evaluator)


def addends(formula: Formula, evaluator: Evaluator) -> list[Formula]:
    """Return the terms of a sum, opening nested sums while there is room. Anything else is its own single term."""
    terms, index = [formula], 0
    for _ in range(4 * _MOST_TERMS):
        if index == len(terms):
            break
        node = definition(terms[index], evaluator)
        is_sum = isinstance(node, Operation) and node.operator in ("+", "sum")
        parts = evaluator.spread(node).operands if isinstance(node, Operation) and is_sum else ()
        if parts and (len(terms) == 1 or len(terms) + len(parts) <= _MOST_TERMS):
            terms[index : index + 1] = parts
        else:
            index += 1
    return terms


def filled_in(formula: Formula, evaluator: Evaluator) -> str:
    """Return the definition with figures in place of names, such as `40 * 112 MiB`, or "" for a plain figure."""

    def spell(part: Formula) -> str:
        if not isinstance(part, Operation):
            return str(part) if isinstance(value_or_unknown(part, evaluator), Table) else shown(part, evaluator)
        if part.operator == "lookup" and isinstance(part.operands[0], Constant):  # a table with no name to show
            return shown(part, evaluator)
        taken = _branch_taken(part, evaluator)
        if taken is None:
            return spell_operation(part, spell)
        return f"({spell(taken)})" if isinstance(taken, Operation) and taken.operator in PRECEDENCE else spell(taken)

    node = definition(formula, evaluator)
    return spell(node) if isinstance(node, Operation) else ""


def _branch_taken(choice: Operation, evaluator: Evaluator) -> Formula | None:
    if choice.operator != "cases":
        return None
    for condition, branch in zip(choice.operands[:-1:2], choice.operands[1::2], strict=False):
        if (truth := value_or_unknown(condition, evaluator)) is not False:
            return branch if truth is True else None
    return choice.operands[-1]


def budget(condition: Formula, evaluator: Evaluator) -> Budget | None:
    """Return `condition` as a budget, or None unless it holds one known quantity under another."""
    if isinstance(value_or_unknown(condition, evaluator), Judgement):
        return None
    comparison = deciding_comparison(condition, evaluator)
    if comparison is None or comparison.operator == "==":
        return None
    demand, limit = demand_and_limit(comparison)
    terms = [tree(part, evaluator) for part in addends(demand, evaluator)]
    made = Budget(tree(demand, evaluator), terms, tree(limit, evaluator))
    return made if made.total.quantity is not None and made.limit.quantity is not None else None
