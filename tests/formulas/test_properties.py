"""The evaluator is sound over ranges, and the solver agrees with brute force."""

from fractions import Fraction

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pinledger.core.findings import InputError
from pinledger.core.quantities import Quantity
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard, judge
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.solver import headroom, suggest
from pinledger.formulas.tree import COMPARISONS, Input, KnobFormat, Name, apply, lift
from pinledger.formulas.values import Unknown

seeded = settings(
    max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
X, Y = Name(("x",)), Name(("y",))


def grown(parts):
    condition = st.builds(apply, st.sampled_from(COMPARISONS), parts, parts)
    return st.one_of(
        st.builds(apply, st.sampled_from(["+", "-", "*", "/", "min", "max", "sum", "round_up", "mod"]), parts, parts),
        st.builds(apply, st.sampled_from(["neg", "floor", "ceil", "abs"]), parts),
        st.builds(lambda part: apply("floor", apply("log2", part)), parts),
        st.builds(apply, st.just("cases"), condition, parts, parts),
    )


numbers = st.recursive(st.sampled_from([X, Y, X]) | st.integers(0, 12).map(lift), grown, max_leaves=6)
comparisons = st.builds(apply, st.sampled_from(COMPARISONS), numbers, numbers)
conditions = st.one_of(
    comparisons,
    st.builds(apply, st.sampled_from(["and", "or"]), comparisons, comparisons),
    st.builds(apply, st.just("not"), comparisons),
)
fractions = st.fractions(-20, 20, max_denominator=4)
points_in_ranges = st.lists(fractions, min_size=3, max_size=3).map(sorted)


def value(formula, **inputs):
    leaves = {name: Input(name, quantity) for name, quantity in inputs.items()}
    try:
        return Evaluator(lambda name: leaves[name.text]).value(formula)
    except InputError:
        return None


@seeded
@given(numbers | conditions, points_in_ranges, points_in_ranges)
def test_the_result_over_ranges_holds_the_result_at_every_point(formula, x, y):
    over_ranges = value(formula, x=Quantity(x[0], x[2]), y=Quantity(y[0], y[2]))
    at_point = value(formula, x=Quantity.of(x[1]), y=Quantity.of(y[1]))
    assume(None not in (over_ranges, at_point) and not isinstance(over_ranges, Unknown))
    if isinstance(at_point, Quantity):
        assert over_ranges.low <= at_point.low == at_point.high <= over_ranges.high
    else:
        assert over_ranges is at_point


@seeded
@given(numbers | conditions, fractions, fractions)
def test_a_formula_reads_back_from_its_own_text(formula, x, y):
    again = parse_formula(str(formula))
    assert str(again) == str(formula)
    assert value(again, x=Quantity.of(x), y=Quantity.of(y)) == value(formula, x=Quantity.of(x), y=Quantity.of(y))


@seeded
@given(st.fractions(Fraction(1, 1000), 10**12))
def test_log2_is_enclosed_and_its_floor_is_exact(x):
    enclosure, whole = (
        value(apply("log2", X), x=Quantity.of(x)),
        value(parse_formula("floor(log2(x))"), x=Quantity.of(x)),
    )
    assert whole.is_exact
    assert Fraction(2) ** whole.low <= x < Fraction(2) ** (whole.low + 1)
    assert 2 ** float(enclosure.low) <= x * (1 + 1e-13) and x * (1 - 1e-13) <= 2 ** float(enclosure.high)


def turnable(present, y, step=None):
    leaves = {"x": Input("x", Quantity.of(present), format=KnobFormat("x", step=step, minimum=1, maximum=60))}
    leaves["y"] = Input("y", Quantity.of(y))
    return leaves["x"], Evaluator(lambda name: leaves[name.text])


def holds(condition, x, y):
    return value(condition, x=Quantity.of(x), y=Quantity.of(y)) is True


@seeded
@given(conditions, conditions, st.integers(1, 60), st.integers(1, 20), st.sampled_from([None, 4, 7]))
def test_the_solver_agrees_with_brute_force(target, other, present, y, step):
    verdicts = [value(condition, x=Quantity.of(present), y=Quantity.of(y)) for condition in (target, other)]
    assume(None not in verdicts)
    target, other = (~target if verdicts[0] else target), (other if verdicts[1] else ~other)
    knob, evaluator = turnable(present, y, step)
    guards = [Guard("target", target), Guard("other", other)]

    found = suggest(knob, guards[:1], [judge(guard, evaluator) for guard in guards], evaluator)

    good = [x for x in range(1, 61) if holds(target, x, y) and holds(other, x, y)]
    on_step = [x for x in good if step and x % step == 0] or good
    assert (found and found.setting) == min(on_step, key=lambda x: (abs(x - present), x), default=None)


@seeded
@given(conditions, st.integers(1, 60), st.integers(1, 20))
def test_headroom_agrees_with_brute_force(condition, present, y):
    verdict = value(condition, x=Quantity.of(present), y=Quantity.of(y))
    assume(verdict is not None)
    condition = condition if verdict else ~condition
    knob, evaluator = turnable(present, y)

    found = headroom(knob, [judge(Guard("g", condition), evaluator)], evaluator, upwards=True)

    first_bad = next((x for x in range(present, 61) if not holds(condition, x, y)), None)
    assert (found and found[0]) == (first_bad and first_bad - 1)
