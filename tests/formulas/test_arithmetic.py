"""Results over ranges are as narrow as they can be, and not merely sound."""

import operator
from fractions import Fraction
from itertools import combinations_with_replacement, product

import pytest

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.quantities import UNITS, Quantity
from pinledger.formulas import arithmetic
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.values import FormulaError, Unknown, show

RANGES = [Quantity(*ends) for ends in combinations_with_replacement((-3, -1, 0, 1, 2), 2)]
COMPARISONS = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
    "==": operator.eq,
    "!=": operator.ne,
}
BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": Fraction, "min": min, "max": max}


def points(quantity):
    return range(quantity.low, quantity.high + 1)


def value(text):
    return Evaluator().value(parse_formula(text))


@pytest.mark.parametrize(("name", "plain"), [*BINARY.items(), ("neg", operator.neg), ("abs", abs)])
def test_a_result_runs_from_the_least_outcome_to_the_greatest(name, plain):
    count, calculate = arithmetic.OPERATORS[name]
    for operands in product(RANGES, repeat=1 if count == 1 else 2):
        if name != "/" or 0 not in points(operands[1]):
            outcomes = [plain(*numbers) for numbers in product(*map(points, operands))]
            assert calculate(*operands) == Quantity(min(outcomes), max(outcomes)), operands


@pytest.mark.parametrize(("name", "plain"), COMPARISONS.items())
def test_a_comparison_is_decided_exactly_when_every_point_agrees(name, plain):
    for left, right in product(RANGES, repeat=2):
        outcomes = {plain(a, b) for a in points(left) for b in points(right)}
        result = arithmetic.OPERATORS[name][1](left, right)
        assert result is outcomes.pop() if len(outcomes) == 1 else result.from_range, (left, right)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("floor(1.5 .. 3.5)", "1 .. 3"),
        ("ceil(1.5 .. 3.5)", "2 .. 4"),
        ("round_up(5 .. 9, 4)", "8 .. 12"),
        ("round_up(5 .. 9, 2 .. 4)", "5 .. 13"),
        ("round_up(0.6, 0.5)", "1"),
        ("mod(0 .. 2, 3 .. 5)", "0 .. 2"),
        ("mod(1 .. 3, 3 .. 5)", "0 .. 5"),
        ("mod(5 .. 6, 4)", "1 .. 2"),
        ("mod(3 .. 5, 4)", "0 .. 4"),
        ("mod(4, 4)", "0"),
        ("mod(-1, 4)", "3"),
        ("mod((0 .. 2) - 1, 4)", "0 .. 4"),
        ("mod(7, 4 .. 5)", "0 .. 5"),
        ("log2(2 .. 8)", "1 .. 3"),
        ("log2(0.25)", "-2"),
        ("floor(1000 * log2(1 / 3))", "-1,585"),
        ("floor(log2(1024 - 1e-20))", "9"),
        ("ceil(log2(1024 + 1e-20))", "11"),
        ("cases((1 .. 3) > 2, 1 .. 5, 3 .. 9)", "1 .. 9"),
        ("0 + 1 GiB", "1 GiB"),
        ("1 + 2 tokens", "3 tokens"),
        ("1 GiB + 1024 MiB", "2 GiB"),
        ("1 GiB + 1 MiB", "1,025 MiB"),
        ("1 h + 1 min", "61 min"),
        ("1 min + 1 s", "1.02 min"),
        ("3 GiB * 2 slots", "6 GiB"),
        ("2 GiB + 1 GiB + 1024 MiB", "4 GiB"),
        ("0.5 GiB + 1024 MiB", "1,536 MiB"),
        ("1 MiB + 0.5 B + 0.5 B", "1.00 MiB"),
        ("2 * 3 tokens", "6 tokens"),
        ("6 tokens / 2", "3 tokens"),
        ("6 / 2 tokens", "3"),
        ("2 slots * 3 tokens", "6"),
        ("50 % * 6 tokens", "3 tokens"),
        ("6 tokens / 2 slots", "3"),
        ("6 / 2 s", "3 /s"),
        ("2 s * 3 s", "6 s^2"),
        ("sum(1 GiB)", "1 GiB"),
        ("1 h - 30 min", "30 min"),
    ],
)
def test_values(text, expected):
    assert show(value(text)) == expected


@pytest.mark.parametrize(
    "text", ["1 / (0 .. 1)", "1 / -(0 .. 1)", "mod(1, 0 .. 1)", "round_up(1, 0 .. 1)", "log2(0 .. 1)"]
)
def test_a_range_that_may_be_zero_leaves_a_doubt_that_narrowing_settles(text):
    assert isinstance(doubt := value(text), Unknown) and doubt.from_range


@pytest.mark.parametrize(
    ("text", "cause", "needs_a_unit"),
    [
        ("1 GiB + (0 .. 1)", "cannot add a size and a plain number", True),
        ("-(0 .. 1) + 1 GiB", "cannot add a plain number and a size", True),
        ("0 s + 1 GiB", "cannot add a time and a size", False),
        ("log2(1 GiB)", "needs a plain number", False),
        ("mod(1, 0)", "must be above zero", False),
        ("(10 .. 11) + 10%", "a percentage and a count", False),
        ("2 - 10%", "a percentage and a count", False),
        ("1 B + 10%", "a percentage and a size", False),
    ],
)
def test_what_is_refused(text, cause, needs_a_unit):
    with pytest.raises(InputError, match=cause) as raised:
        value(text)
    assert (raised.value.findings[0].remedy == arithmetic.UNIT_REMEDY) is needs_a_unit


def test_either_end_of_a_range_is_bounded_in_size_and_in_fineness():
    most, nothing = 2**limits.NUMBER_BITS - 1, Quantity(0, 0, UNITS["B"])
    for fits, too_much in ((most, most + 1), (Fraction(1, most), Fraction(1, most + 1))):
        assert arithmetic.add(Quantity.of(fits, "B"), nothing).low == fits
        for ends in ((0, too_much), (-too_much, 0)):
            with pytest.raises(FormulaError, match="bits"):
                arithmetic.add(Quantity(*ends, UNITS["B"]), nothing)


@pytest.mark.parametrize("text", ["1.5 + 10% == 1.6", "(2 .. 20) + 10% >= 2.1", "2000% + 0.5 == 20.5", "20 > 10%"])
def test_a_percentage_goes_with_what_may_be_a_share(text):
    assert value(text) is True
