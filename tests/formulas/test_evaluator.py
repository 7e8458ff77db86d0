import pytest

from pinledger.core.findings import InputError
from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.source import File, Span
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.tree import Constant, Input, KnobFormat, Named, Operation, computed
from pinledger.formulas.values import Judgement, Table, Unknown, show

MIB = UNITS["MiB"]
PLACE = Span(File("a.env", "WORD=4k"), 5, 7)
KNOB = Input("knob", Quantity.of(2, MIB), format=KnobFormat("knob", MIB))
INPUTS = [
    KNOB,
    Input("fixed", Quantity.of(3)),
    Input("seen", Quantity.of(7, MIB), kind="observation", tied_to=frozenset({KNOB.key})),
    Input("stated", "fp8", kind="fact", tied_to=frozenset({KNOB.key})),
    Input("unmeasured", Unknown("not observed", unit=MIB, awaits_boot=True)),
    Input("unresolved", Unknown("set by a launcher")),
    Input("faulty", Unknown("has an error", reported=True)),
    Input("yes", True, PLACE),
    Input("word", "4k", PLACE),
    Input("quantized", "q8"),
    Input("phrases", Table([("two words", Quantity.of(2))])),
    Input("ruling", Judgement(False, "it is odd")),
    Input("rows", Table([(Quantity.of(2), Quantity.of(1, MIB)), ("auto", Quantity.of(5, MIB))])),
]
NAMES = {leaf.name: leaf for leaf in INPUTS}
NAMES |= {"copy": Named("copy", parse_formula("word")), "again": Named("again", parse_formula("copy"))}
NAMES |= {"twice": Named("twice", parse_formula("knob + knob"))}
NAMES["items[*]"] = Operation("list", (Constant(Quantity.of(1)), Constant(Quantity.of(2))))
NAMES["nothing[*]"] = Operation("list", ())


def evaluator():
    return Evaluator(lambda name: NAMES[name.text])


def value(text):
    return evaluator().value(parse_formula(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(items[*], fixed, 2 * 2)", "10"),
        ("max(items[*], 1 + 2)", "3"),
        ("ruling or ruling", "false"),
        ("ruling and yes", "false"),
        ('word == "4k"', "true"),
        ('word == "8k"', "false"),
        ('yes == "True"', "true"),
        ('"false" == yes', "false"),
        ("yes == (1 > 2)", "false"),
        ('"fp8" != stated', "false"),
        ("stated == 8", "false"),
        ("not ruling", "true"),
        ("not unresolved > 1", "unknown"),
        ("1 > 2 or 2 > 3", "false"),
        ('cases((1 .. 3) > 2, "a", "a")', "a"),
        ('cases((1 .. 3) > 2, "a", "b")', "unknown"),
        ('cases((1 .. 3) > 2, 1, "b")', "unknown"),
        ('cases((1 .. 3) > 2, "a", 1)', "unknown"),
        ("cases((1 .. 3) > 2, 1 / 0, 1)", "unknown"),
        ("cases(unresolved > 2, 1, 1)", "unknown"),
        ("cases(2 > 1, 1, 1 / 0)", "1"),
        ('lookup(rows, "auto")', "5 MiB"),
        ("quantized == 8", "false"),
        ('lookup(phrases, "two words")', "2"),
    ],
)
def test_values(text, expected):
    assert show(value(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("items[*] + 1", "selects several values"),
        ("yes == 1", "cannot compare true or false"),
        ("rows == 1", "rows cannot be compared"),
        ("1 != ruling", "ruling cannot be compared"),
        ('"-1" == 1', "not a number"),
        ("rows + 1", "a table, not a number"),
        ("word and yes", "not a condition"),
        ("unmeasured == 1", "cannot compare a size and a plain number"),
        ("unmeasured and yes", "not a condition"),
        ("unmeasured + 1", "cannot add a size and a plain number"),
        ("lookup(rows, unresolved) + 1", "cannot add a size and a plain number"),
        ("lookup(rows, 3) + 1", "cannot add a size and a plain number"),
        ("lookup(rows, 2 MiB)", "cannot look up"),
        ("lookup(rows)", "takes a table and a key"),
        ("cases(yes)", "pairs of a condition"),
        ("cases(yes, 1, yes, 2)", "pairs of a condition"),
        ("cases(1 > 2, 1, 1 / 0)", "division by zero"),
        ("yes + 1", "'true', not a number"),
        ("sum(nothing[*])", "takes one or more"),
        ('fixed == "3"', "not a number"),
        ('"1x" == 1', "not a number"),
    ],
)
def test_invalid_formulas(text, cause):
    with pytest.raises(InputError, match=cause):
        value(text)


@pytest.mark.parametrize(
    ("text", "reason", "from_range"),
    [
        ("unmeasured + unresolved", "set by a launcher", False),
        ("unresolved + faulty", "has an error", False),
        ("1 / (0 .. 1) + unresolved", "set by a launcher", False),
        ("unresolved == stated", "set by a launcher", False),
        ("unmeasured > 0 and unresolved > 0", "set by a launcher", False),
        ("unresolved > 0 or unmeasured > 0", "not observed", False),
        ("unmeasured > 0 or faulty > 0", "has an error", False),
        ("unresolved > 0 or (1 .. 3) > 2", "set by a launcher", True),
        ("lookup(unmeasured, 2) + 1", "not observed", False),
        ("lookup(rows, 2 .. 3)", "no row", True),
        ("lookup(rows, 1 .. 2)", "no row", True),
        ("lookup(rows, 3 .. 4)", "no row", False),
        ("lookup(rows, 0 .. 1)", "no row", False),
    ],
)
def test_which_gap_is_reported(text, reason, from_range):
    gap = value(text)
    assert (reason in gap.reason, gap.from_range) == (True, from_range)


@pytest.mark.parametrize("text", ["word + 1", "again + 1", "1 == copy"])
def test_a_word_where_a_number_is_needed_is_reported_where_it_was_typed(text):
    with pytest.raises(InputError) as raised:
        value(text)
    assert [(finding.rule, finding.span) for finding in raised.value.findings] == [("not-a-number", PLACE)]


def test_a_value_must_have_its_declared_unit_unless_it_is_zero():
    assert show(Evaluator().value(Named("v", parse_formula("0"), unit=MIB))) == "0 MiB"
    for text in ("1", "0 .. 1", "-(0 .. 1)"):
        with pytest.raises(InputError, match="v: it is a plain number, and must be a size") as raised:
            Evaluator().value(Named("v", parse_formula(text), PLACE, MIB))
        assert raised.value.findings[0].span == PLACE


def test_a_fault_in_a_value_with_no_place_is_reported_where_the_value_is_used():
    with pytest.raises(InputError, match="division by zero") as raised:
        Evaluator().value(Named("v", parse_formula("1 / 0")), PLACE)
    assert raised.value.findings[0].span == PLACE


def test_an_algorithm_that_is_given_a_range_waits_for_a_narrower_one():
    assert Evaluator().value(computed("f", abs, Quantity(1, 2))).from_range


def chain_on(first, length):
    for number in range(length):
        first = Named(f"v{number}", first + 1)
    return first


def test_a_chain_of_values_may_be_of_any_length():
    assert Evaluator().value(chain_on(parse_formula("1"), 5000)) == 5001


def test_a_fault_at_the_far_end_of_a_chain_is_reported():
    with pytest.raises(InputError, match="division by zero"):
        Evaluator().value(chain_on(parse_formula("1 / 0"), 500))


def test_a_long_cycle_is_reported():
    first = Named("first", parse_formula("1"))
    first.formula = chain_on(first, 500)
    with pytest.raises(InputError, match=r"first depends on itself: first -> v499 -> .* -> v0 -> first"):
        Evaluator().value(first)


def test_inputs_are_listed_once_in_reading_order():
    first, second = parse_formula("fixed * twice + seen"), computed("f", max, NAMES["yes"], KNOB, NAMES["word"])
    names = [node.name for node in evaluator().parts(first, second) if isinstance(node, Input)]
    assert names == ["fixed", "knob", "seen", "yes", "word"]


def test_turning_a_knob_keeps_earlier_turns_and_forgets_what_was_tied_to_it():
    turned = evaluator().turning({KNOB.key: (3, 4)}).turning({NAMES["word"].key: "auto", NAMES["fixed"].key: (1, 1)})
    shown = {name: show(turned.value(NAMES[name])) for name in ("twice", "word", "fixed", "yes")}
    assert shown == {"twice": "6 .. 8 MiB", "word": "auto", "fixed": "unknown", "yes": "true"}
    gaps = [turned.value(NAMES[name]) for name in ("seen", "stated")]
    assert [(gap.unit, gap.awaits_boot) for gap in gaps] == [(MIB, True), (None, False)]


def test_an_evaluator_with_no_names_refuses_one():
    with pytest.raises(InputError, match="knob is not defined"):
        Evaluator().value(parse_formula("knob"))
