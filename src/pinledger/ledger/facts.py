"""Reads the figures that a ledger's author states, and the formulas that are typed in it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.quantities import PLAIN, Quantity, unit_of_name
from pinledger.core.source import Span
from pinledger.formats.document import Node, Scalar, node_at
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import shown
from pinledger.formulas.guards import definition
from pinledger.formulas.parser import FormulaSyntaxError, parse_formula
from pinledger.formulas.tree import Constant, Formula, Input, Name, Operation
from pinledger.formulas.values import Table, Unknown, Value, show
from pinledger.ledger.validation import INVALID_LEDGER, formula_finding

if TYPE_CHECKING:
    from pinledger.ledger.spec import FactSpec

_VERSION = r"[0-9]+(?:\.[0-9]+){2}[\w.+-]*"


def formula_at(node: Node | None, main_key: str = "") -> tuple[Formula, Span]:
    """Parse the formula in a scalar, or under the main key of its long form. Raises InputError."""
    scalar = node_at(node, main_key) or node
    assert isinstance(scalar, Scalar)
    try:
        return parse_formula(scalar.raw), scalar.span
    except FormulaSyntaxError as error:
        raise InputError(formula_finding(error, scalar, scalar.span)) from None


def figure_at(node: Node | None) -> Value:
    """Return a stated value. What starts like a number is one, and may use arithmetic; anything else is a word."""
    assert isinstance(node, Scalar)
    if node.raw[:1] not in tuple("0123456789.-(\"'") or (node.raw.count(".") > 1 and re.fullmatch(_VERSION, node.raw)):
        return node.value if isinstance(node.value, bool) else node.raw
    formula, span = formula_at(node)
    if _is_range_with_a_dash(formula):
        remedy = "write a range with two dots, as in `14.5 .. 14.6 GiB`"
        raise INVALID_LEDGER.error(span, f"`{node.raw}` looks like a range, and would be read as a subtraction", remedy)
    return formula.value if isinstance(formula, Constant) else Evaluator().value(formula, span)


def _figure_or_text(node: Node) -> Value:
    """Return a value to hold against a knob, which may well be typed as `70b` or `32k`."""
    assert isinstance(node, Scalar)
    try:
        return figure_at(node)
    except InputError:
        if not node.raw.replace(".", "").isalnum():
            raise
        return node.raw


def _is_range_with_a_dash(formula: Formula) -> bool:
    """Tell `90000-95000`, whose smaller figure comes first, from a difference such as `24 GiB - 512 MiB`."""
    if not (isinstance(formula, Operation) and formula.operator == "-"):
        return False
    match [part.value if isinstance(part, Constant) else None for part in formula.operands]:
        case [Quantity() as low, Quantity() as high]:
            return 0 < low.high * (high.unit.scale if low.unit is PLAIN else 1) < high.low
    return False


def read_fact(name: str, spec: FactSpec, node: Node) -> Input:
    """Return a fact's value or table as an input. Raises InputError."""
    if (spec.value is None) == (spec.table is None):
        raise INVALID_LEDGER.error(node.span, f"{name} needs either `value:` or `table:`", "give exactly one of them")
    place = node_at(node, "value") or node_at(node, "table") or node
    if spec.table is None:
        value = _in_unit_of(name, figure_at(place))
    else:
        keys = [_figure_or_text(Scalar(key, key, place.span)) for key in spec.table]
        rows = [_in_unit_of(name, figure_at(node_at(place, key))) for key in spec.table]
        if not all(isinstance(key, str) or (isinstance(key, Quantity) and key.is_exact) for key in keys):
            raise INVALID_LEDGER.error(place.span, f"a row of {name} has a range for its key", "use one figure")
        distinct = {(key.low, key.unit.dimension) if isinstance(key, Quantity) else key for key in keys}
        if len(distinct) < len(keys):
            raise INVALID_LEDGER.error(place.span, f"two rows of {name} are for the same figure", "keep one of them")
        value = Table([(key, row) for key, row in zip(keys, rows, strict=True) if isinstance(key, str | Quantity)])
    return Input(name, value, place.span, "fact", note=spec.source)


def _in_unit_of(name: str, value: Value) -> Value:
    if isinstance(value, Quantity) and value.unit is PLAIN and (unit := unit_of_name(name)) is not PLAIN:
        return Quantity(Quantity.of(value.low, unit).low, Quantity.of(value.high, unit).high, unit)
    return value


def tie_to_knobs(
    fact: Input, spec: FactSpec, node: Node, evaluator: Evaluator, tie_first: Callable[[Input], None]
) -> None:
    """Make `fact` unknown unless each knob in its `under:` has the stated value. Raises InputError.

    `tie_first` is given each input that those rest on, which may be a fact with an `under:` of its own.
    """
    unit = fact.value.unit if isinstance(fact.value, Quantity) else None
    for text, typed in spec.under.items():
        place = node_at(node, "under", text)
        assert place is not None
        knob, _ = formula_at(Scalar(text, text, place.span))
        if not isinstance(knob, Name):
            raise INVALID_LEDGER.error(place.span, f"`{text}` is not a knob's name", "write it as `source.KEY`")
        for leaf in evaluator.inputs(knob):
            tie_first(leaf)
            fact.tied_to |= {leaf.key, *leaf.tied_to}
        now = evaluator.turning({}).value(knob, place.span)  # a copy, which forgets what it made of an untied fact
        then = typed if isinstance(now, str) else _stated(place, now, definition(knob, evaluator))
        if isinstance(now, Unknown):
            fact.value = replace(now, unit=unit)
        elif not _within(now, then):
            reason = f"{fact} holds under {knob} = {show(then, True)}, which is now {shown(knob, evaluator)}"
            fact.value = Unknown(reason, f"measure {fact} again, and update its `under:`", unit)


def _stated(place: Node, now: Value, knob: Formula) -> Value:
    """Read a setting of `under:`, given as the knob is typed, in the knob's fixed unit, or with a unit of its own."""
    assert isinstance(place, Scalar)
    if isinstance(knob, Input) and knob.typed is not None and knob.typed.value == place.raw:
        return now
    then = _figure_or_text(place)
    has_suffix = isinstance(knob, Input) and knob.format is not None and knob.format.suffix
    if isinstance(now, Quantity) and isinstance(then, Quantity) and then.unit is PLAIN and not has_suffix:
        return Quantity(then.low * now.unit.scale, then.high * now.unit.scale, now.unit)
    return then


def _within(now: Value, then: Value) -> bool:
    if isinstance(now, Quantity) and isinstance(then, Quantity):
        return now.unit.dimension == then.unit.dimension and then.low <= now.low and now.high <= then.high
    return type(now) is type(then) and now == then
