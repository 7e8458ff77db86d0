"""Applies each operator to ranges. A result holds every value that any choice of inputs could give."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from pinledger.core import limits
from pinledger.core.quantities import COUNT, PLAIN, Number, Quantity, Unit, describe_dimension, exact
from pinledger.formulas.values import FormulaError, Unknown

UNIT_REMEDY = "give the plain number a unit: write `2 GiB`, set `x-unit` in its schema, or multiply it by `1 MiB`"
_LARGEST_SHARE = 10


def shared_unit(verb: str, quantities: Sequence[Quantity]) -> Unit:
    """Return the unit for a sum or a comparison, where a plain zero goes with anything. Raises FormulaError."""
    unit = quantities[0].unit
    for quantity in quantities:
        if quantity.unit is not unit:
            break
    else:
        return unit
    if verb in ("add", "subtract") and any(quantity.unit.name == "%" for quantity in quantities):
        _refuse_percentage_of(verb, quantities)
    units = [q.unit for q in quantities if q.unit is not PLAIN or q.low != 0 or q.high != 0]
    for other in units[1:]:
        if other.dimension != units[0].dimension:
            kinds = [describe_dimension(u.dimension) for u in (units[0], other)]
            remedy = UNIT_REMEDY if COUNT in (units[0].dimension, other.dimension) else ""
            raise FormulaError(f"cannot {verb} {kinds[0]} and {kinds[1]}", remedy)
    return next((u for u in units if u.name), PLAIN)


def _refuse_percentage_of(verb: str, quantities: Sequence[Quantity]) -> None:
    """Refuse `window - 10%`, which would take off a tenth of one token. `fraction - 10%` is meant as it stands."""
    for other in quantities:
        is_count = other.low >= _LARGEST_SHARE or (other.is_exact and other.low > 1 and other.low.denominator == 1)
        if other.unit.name != "%" and (is_count or other.unit.dimension != COUNT):
            kind = "a count" if other.unit.dimension == COUNT else describe_dimension(other.unit.dimension)
            remedy = "multiply instead, as in `x * 110%` or `x * 90%`"
            raise FormulaError(f"cannot {verb} a percentage and {kind}", remedy)


def _sum(low: Number, high: Number, verb: str, parts: Sequence[Quantity]) -> Quantity:
    unit = shared_unit(verb, parts)
    if low % unit.scale:
        # 246 GiB - 161,848 MiB reads best in the unit that keeps it whole.
        whole = (p.unit for p in parts if p.unit.scale > 1 and p.unit.dimension == unit.dimension)
        unit = next((candidate for candidate in whole if low % candidate.scale == 0), unit)
    return Quantity(exact(low), exact(high), unit)


def add(*parts: Quantity) -> Quantity:
    low: Number = 0
    high: Number = 0
    for part in parts:
        low += part.low
        high += part.high
    return _bounded(_sum(low, high, "add", parts))


def subtract(left: Quantity, right: Quantity, verb: str = "subtract") -> Quantity:
    return _bounded(_sum(left.low - right.high, left.high - right.low, verb, (left, right)))


def negate(operand: Quantity) -> Quantity:
    return Quantity(-operand.high, -operand.low, operand.unit)


def multiply(left: Quantity, right: Quantity) -> Quantity:
    if left.low == left.high and right.low == right.high:
        low = high = exact(left.low * right.low)
    else:
        corners = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
        low, high = exact(min(corners)), exact(max(corners))
    return _bounded(Quantity(low, high, _product_unit(left.unit, right.unit, 1)))


def divide(left: Quantity, right: Quantity) -> Quantity | Unknown:
    unit = _product_unit(left.unit, right.unit, -1)
    if right.low == right.high == 0:
        raise FormulaError("division by zero", "guard the divisor with cases(), or correct its value")
    if right.low <= 0 <= right.high:
        return Unknown(f"the divisor, {right}, may be zero", "narrow its range", unit, from_range=True)
    corners = [Fraction(a, b) for a in {left.low, left.high} for b in {right.low, right.high}]
    return _bounded(Quantity(exact(min(corners)), exact(max(corners)), unit))


def _product_unit(left: Unit, right: Unit, power: int) -> Unit:
    if right.dimension == COUNT:
        if left.dimension != COUNT:
            return left
        named = [unit for unit in (left, right) if unit.name not in ("", "%")]
        return named[0] if len(named) == 1 and (power == 1 or named[0] is left) else PLAIN
    if left.dimension == COUNT and power == 1:
        return right
    dimension = (left.dimension[0] + power * right.dimension[0], left.dimension[1] + power * right.dimension[1])
    return PLAIN if dimension == COUNT else Quantity.in_base_units(0, 0, dimension).unit


def _bounded(quantity: Quantity) -> Quantity:
    for end in (quantity.low,) if quantity.low is quantity.high else (quantity.low, quantity.high):
        if end.numerator.bit_length() > limits.NUMBER_BITS or end.denominator.bit_length() > limits.NUMBER_BITS:
            raise FormulaError(f"a number needs more than {limits.NUMBER_BITS:,} bits", "check for a runaway product")
    return quantity


def _extreme(pick: Callable[[Sequence[Number]], Number]) -> Callable[..., Quantity]:
    def extreme(*parts: Quantity) -> Quantity:
        return Quantity(pick([p.low for p in parts]), pick([p.high for p in parts]), shared_unit("compare", parts))

    return extreme


def hull(*parts: Quantity) -> Quantity:
    """Return the smallest range that holds all of `parts`."""
    return Quantity(min(p.low for p in parts), max(p.high for p in parts), shared_unit("choose between", parts))


def _require_count(name: str, operand: Quantity) -> None:
    if operand.unit.dimension != COUNT:
        kind = describe_dimension(operand.unit.dimension)
        raise FormulaError(f"{name}() needs a plain number, not {kind}", "divide by a unit first, as in `x / 1 MiB`")


def _rounding(name: str, to_whole: Callable[[Number], int]) -> Callable[[Quantity], Quantity]:
    def rounded(operand: Quantity) -> Quantity:
        _require_count(name, operand)
        return Quantity(to_whole(operand.low), to_whole(operand.high), operand.unit)

    return rounded


def _require_positive(what: str, operand: Quantity, unit: Unit) -> Unknown | None:
    if operand.high <= 0:
        raise FormulaError(f"{what} must be above zero, and is {operand}")
    return (
        Unknown(f"{what}, {operand}, may be zero", "narrow its range", unit, from_range=True)
        if operand.low <= 0
        else None
    )


def round_up(operand: Quantity, step: Quantity) -> Quantity | Unknown:
    unit = shared_unit("round", (step, operand))
    if doubt := _require_positive("the step of round_up()", step, unit):
        return doubt
    if not step.is_exact:
        return Quantity(operand.low, operand.high + step.high, unit)
    low, high = (exact(-(-end // step.low) * step.low) for end in (operand.low, operand.high))
    return Quantity(low, high, unit)


def modulo(operand: Quantity, divisor: Quantity) -> Quantity | Unknown:
    unit = shared_unit("take the remainder of", (operand, divisor))
    if doubt := _require_positive("the divisor of mod()", divisor, unit):
        return doubt
    if operand.low >= 0 and operand.high < divisor.low:
        return operand
    if divisor.is_exact and operand.low // divisor.low == operand.high // divisor.low:
        return Quantity(exact(operand.low % divisor.low), exact(operand.high % divisor.low), unit)
    return Quantity(0, divisor.high, unit)


def log2(operand: Quantity) -> Quantity | Unknown:
    _require_count("log2", operand)
    if doubt := _require_positive("the argument of log2()", operand, PLAIN):
        return doubt
    return Quantity(_log2_bounds(operand.low)[0], _log2_bounds(operand.high)[1])


def _log2_bounds(number: Number) -> tuple[Number, Number]:
    """Return bounds on log2, exact at a power of two and otherwise narrow enough that floor and ceil come out exact."""
    whole = number.numerator.bit_length() - number.denominator.bit_length()
    mantissa = number / Fraction(2) ** whole
    if mantissa < 1:
        whole, mantissa = whole - 1, mantissa * 2
    if mantissa == 1:
        return whole, whole
    estimate, error = Fraction(math.log2(mantissa)), Fraction(1, 2**40)
    # On (1, 2), log2 lies above its chord and below the line of slope 1/2 through (2, 1).
    return whole + max(estimate - error, mantissa - 1), whole + min(estimate + error, mantissa / 2)


def absolute(operand: Quantity) -> Quantity:
    return Quantity(max(operand.low, -operand.high, 0), max(-operand.low, operand.high), operand.unit)


def _comparison(always: Callable[[Quantity], bool], never: Callable[[Quantity], bool]) -> Callable[..., bool | Unknown]:
    def compare(left: Quantity, right: Quantity) -> bool | Unknown:
        shared_unit("compare", (left, right))
        gap = Quantity(right.low - left.high, right.high - left.low)
        if always(gap):
            return True
        if never(gap):
            return False
        return Unknown(f"{left} against {right} could go either way", "narrow the range", from_range=True)

    return compare


def _is_zero(gap: Quantity) -> bool:
    return gap.low == gap.high == 0


def _excludes_zero(gap: Quantity) -> bool:
    return gap.low > 0 or gap.high < 0


ANY_NUMBER = -1
OPERATORS: dict[str, tuple[int, Callable[..., Quantity | bool | Unknown]]] = {
    "+": (2, add),
    "-": (2, subtract),
    "*": (2, multiply),
    "/": (2, divide),
    "neg": (1, negate),
    "<=": (2, _comparison(lambda gap: gap.low >= 0, lambda gap: gap.high < 0)),
    "<": (2, _comparison(lambda gap: gap.low > 0, lambda gap: gap.high <= 0)),
    ">=": (2, _comparison(lambda gap: gap.high <= 0, lambda gap: gap.low > 0)),
    ">": (2, _comparison(lambda gap: gap.high < 0, lambda gap: gap.low >= 0)),
    "==": (2, _comparison(_is_zero, _excludes_zero)),
    "!=": (2, _comparison(_excludes_zero, _is_zero)),
    "sum": (ANY_NUMBER, add),
    "min": (ANY_NUMBER, _extreme(min)),
    "max": (ANY_NUMBER, _extreme(max)),
    "floor": (1, _rounding("floor", math.floor)),
    "ceil": (1, _rounding("ceil", math.ceil)),
    "round_up": (2, round_up),
    "mod": (2, modulo),
    "log2": (1, log2),
    "abs": (1, absolute),
}
"""Each operator on numbers, with how many operands it takes."""
