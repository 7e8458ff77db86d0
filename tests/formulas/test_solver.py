from fractions import Fraction

import pytest

from pinledger.core import limits
from pinledger.core.quantities import UNITS, Quantity
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard, judge
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.solver import headroom, suggestions
from pinledger.formulas.tree import Input, KnobFormat
from pinledger.formulas.values import Table, Unknown


def knob(name, present, **knob_format):
    knob_format = KnobFormat(name, **knob_format)
    return Input(
        name, present if isinstance(present, str) else Quantity.of(present, knob_format.unit), format=knob_format
    )


def judged(guards, leaves):
    names = {leaf.name: leaf for leaf in leaves}
    evaluator = Evaluator(lambda name: names[name.text])
    guards = [guard if isinstance(guard, Guard) else Guard("g", parse_formula(guard)) for guard in guards]
    return [judge(guard, evaluator) for guard in guards], evaluator


def advice(guards, *leaves):
    """For the first guard."""
    outcomes, evaluator = judged(guards, leaves)
    fixes = [suggestion.fix for suggestion in suggestions(outcomes[0].guard, outcomes, evaluator)]
    return [fix.advice or f"{fix.knob}={fix.value}" for fix in fixes]


def warning(text):
    return Guard("w", parse_formula(text), severity="warning")


@pytest.mark.parametrize(
    ("guards", "knob_format", "expected"),
    [
        (["x >= 13"], {}, ["x at least 13"]),
        (["x <= 7"], {}, ["x at most 7"]),
        (["x >= 13"], {"step": 4}, ["x=16 (at least 13)"]),
        (["x <= 7"], {"step": 4}, ["x=4 (at most 7)"]),
        (["x <= 8 or x >= 11"], {"step": 8}, ["x=8"]),
        (["x == 13"], {}, ["x=13"]),
        (["x * 8 == 83"], {"grain": Fraction(1, 10)}, ["x=10.375"]),
        (["x * 2 == 21"], {}, []),
        (["x >= 12.5"], {"grain": Fraction(1, 2), "maximum": 13}, ["x at least 12.5"]),
        (["x >= 13"], {"step": 4, "maximum": 15}, ["x at least 13"]),
        (["x <= 7"], {"step": 4, "minimum": 5}, ["x at most 7"]),
        (["x == 7"], {}, ["x=7"]),
        (["x <= 7 MiB"], {"unit": UNITS["MiB"]}, ["x at most 7"]),
        (["x >= 13 MiB"], {"unit": UNITS["MiB"]}, ["x at least 13"]),
        (["x >= 13", "1 / (x - 13) < 2"], {}, ["x at least 14"]),
        (["x != 10"], {"minimum": 20}, ["x at least 20"]),
        (["x != 10"], {"maximum": 5}, ["x at most 5"]),
        (["x != 10"], {"choices": ["auto"]}, ["x=auto"]),
        (["x >= 13"], {"maximum": 12}, []),
        (["x <= 7"], {"minimum": 8}, []),
        (["x <= 0"], {}, []),
        (["x <= 0"], {"unit": UNITS["MiB"]}, ["x at most 0"]),
        (["x >= 1000000000"], {}, ["x at least 1,000,000,000"]),
        (["x != 10"], {"choices": [2, 8, 16]}, ["x=8"]),
        (["x != 10"], {"choices": [2, 11, 16]}, ["x=11"]),
        (["x > 16"], {"choices": [2, 16]}, []),
        (["x >= 13", "x <= 12"], {}, []),
        (["x >= 13", warning("x <= 12")], {}, ["x at least 13"]),
        (["x >= 13", "x >= 20"], {}, ["x at least 20"]),
        (["x >= 13", warning("x >= 20")], {}, ["x at least 13"]),
        (["x >= 13", "x <= 5"], {}, ["x at least 13"]),
        (["x >= 13", "1 > 2"], {}, ["x at least 13"]),
        (["x >= 13", "x >= 20", "1 > 2"], {}, ["x at least 20"]),
        (["x >= 13", *["x >= 20"] * limits.MENDED_GUARDS], {}, ["x at least 20"]),
        (["x != 10"], {"choices": ["a", 16]}, ["x=16"]),
    ],
)
def test_the_nearest_setting_that_breaks_nothing_else(guards, knob_format, expected):
    assert advice(guards, knob("x", 10, **knob_format)) == expected


@pytest.mark.parametrize(
    ("y", "need", "knobs"), [(2, 22, ["x", "y"]), (2, 23, ["x"]), (1, 21, ["x"]), (0, 20, ["x", "y"])]
)
def test_a_move_over_three_times_as_far_as_the_smallest_is_left_out(y, need, knobs):
    """About doubling x mends each. From zero, y's move has no ratio to compare."""
    assert [text[0] for text in advice([f"x + y >= {need}"], knob("x", 10), knob("y", y))] == knobs


@pytest.mark.parametrize(("present", "guard", "expected"), [(0, "x != 0", ["x at least 1"]), (1, "x < 1", [])])
def test_a_count_is_never_turned_down_to_zero(present, guard, expected):
    assert advice([guard], knob("x", present)) == expected


def test_a_guard_that_is_unproven_already_does_not_steer_a_fix():
    assert advice(["x >= 13", "x >= need"], knob("x", 10), Input("need", Quantity(5, 20))) == ["x at least 13"]


def test_a_guard_that_may_be_owed_must_not_become_unproven():
    owed = Guard("o", parse_formula("x <= room"), after_boot=True)
    assert advice(["x >= 13", owed], knob("x", 10), Input("room", Quantity(12, 20))) == []


def test_a_fix_must_hold_over_the_whole_of_a_ranged_fact():
    assert advice(["x >= need"], knob("x", 10), Input("need", Quantity(1000, 9_000_000))) == ["x at least 9,000,000"]


@pytest.mark.parametrize(("after_boot", "expected"), [(True, ["x at least 13"]), (False, [])])
def test_a_fix_may_make_an_observation_stale_only_where_its_guard_can_be_owed(after_boot, expected):
    x = knob("x", 10)
    seen = Input("seen", Quantity.of(5), kind="observation", tied_to=frozenset({x.key}))
    assert advice(["x >= 13", Guard("o", parse_formula("seen >= 1"), after_boot=after_boot)], x, seen) == expected
    assert advice([Guard("o", parse_formula("x <= seen"), after_boot=after_boot)], x, seen) == []


def test_a_guard_that_is_owed_must_not_come_to_fail():
    owed = Guard("o", parse_formula("x <= 12 and later > 1"), after_boot=True)
    assert advice(["x >= 13", owed], knob("x", 10), Input("later", Unknown("not observed", awaits_boot=True))) == []


@pytest.mark.parametrize(("present", "expected"), [(80, "x=40"), ("auto", "x=20")])
def test_a_knob_that_picks_a_row_is_given_a_row(present, expected):
    rows = Input(
        "rows", Table([(Quantity.of(key), Quantity.of(row)) for key, row in {10: 1, 20: 5, 40: 3, 80: 9}.items()])
    )
    assert advice(['lookup(rows, cases(x == "auto", 80, x)) <= 6'], knob("x", present), rows) == [expected]


@pytest.mark.parametrize(("upwards", "last", "stop"), [(True, 12, "x <= 12"), (False, 7, "x >= 7")])
def test_headroom_ends_at_the_first_sound_guard_in_the_way(upwards, last, stop):
    x = knob("x", 10)
    outcomes, evaluator = judged(["x <= 20", "x <= 12", "x >= 3", "x >= 7", "x >= 50", "1 < 2"], [x])
    setting, guard = headroom(x, outcomes, evaluator, upwards)
    assert (setting, str(guard.that)) == (last, stop)


def test_a_word_has_no_headroom():
    x = knob("x", "auto")
    assert headroom(x, *judged(['x == "auto"'], [x]), upwards=True) is None


@pytest.mark.parametrize(
    ("x", "guard", "expected"),
    [(knob("x", Fraction(21, 2)), "x >= 11", "x at least 11"), (knob("x", 0, minimum=-1), "x < 0", "x at most -1")],
)
def test_the_search_starts_from_a_setting_off_its_grain_or_at_zero(x, guard, expected):
    assert advice([guard], x) == [expected]


@pytest.mark.parametrize(
    ("guard", "x", "expected"),
    [
        ('lookup(rows, cases(x == "auto", 80 MiB, x)) <= 6', knob("x", "auto", unit=UNITS["MiB"]), "x=30"),
        ("lookup(rows, 2 * x) <= 6", knob("x", 40), "x=15"),
        ("lookup(rows, 30) + x <= 6", knob("x", 40), "x at most 3"),
        ("lookup(rows, x + 0 / (x - 10)) <= 6", knob("x", 80), "x=30"),
    ],
)
def test_only_a_knob_that_is_itself_the_key_is_held_to_the_rows(guard, x, expected):
    rows = [(Quantity.of(key, x.format.unit), Quantity.of(row)) for key, row in {10: 1, 30: 3, 80: 9}.items()]
    assert advice([guard], x, Input("rows", Table(rows))) == [expected]


def test_from_a_word_the_choice_with_the_least_room_at_its_worst_is_taken():
    rows = Input("rows", Table([("auto", Quantity.of(9)), ("narrow", Quantity(3, 4)), ("wide", Quantity(1, 5))]))
    assert advice(["lookup(rows, x) <= 6"], knob("x", "auto"), rows) == ["x=wide"]


def test_headroom_ends_where_a_guard_becomes_unproven():
    x = knob("x", 10)
    assert headroom(x, *judged(["x <= (12 .. 20)"], [x]), upwards=True)[0] == 12


def test_a_search_that_gives_up_names_no_guard():
    x = knob("x", 10)
    last, guard = headroom(x, *judged(["x - x <= 0"], [x]), upwards=True)
    assert (last > 10, guard) == (True, None)


def test_a_range_that_overflows_is_no_limit():
    x = knob("x", 10)
    assert headroom(x, *judged([" * ".join(["x"] * 60) + " > 0 and x <= 50"], [x]), upwards=True)[0] == 50
