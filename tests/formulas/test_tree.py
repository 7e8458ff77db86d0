import pytest

from pinledger.core.findings import InputError
from pinledger.core.quantities import UNITS, Quantity
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard, judge
from pinledger.formulas.parser import FormulaSyntaxError, parse_formula
from pinledger.formulas.tree import Input, Name, Named, computed, lookup
from pinledger.formulas.values import Judgement, Table, Unknown, show

LEAVES = {
    "unmeasured": Input("unmeasured", Unknown("not observed", unit=UNITS["tokens"], awaits_boot=True)),
    "unresolved": Input("unresolved", Unknown("set by a launcher")),
    "mode": Input("mode", "auto"),
    "rows": Input("rows", Table([(Quantity.of(2048), Quantity.of(10)), (Quantity.of(4096), Quantity.of(30))])),
}


def evaluator():
    return Evaluator(lambda name: LEAVES[name.text])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * 49_152 MiB + 48824 MiB", "147,128 MiB"),
        ("1 kB / 1 B", "1,000"),
        ("1 KiB / 1 B", "1,024"),
        ("25165824 pages / 1 GiB", "96"),
        ("0.1 + 0.2 == 0.3", "true"),
        ("246 GiB - 161848 MiB", "90,056 MiB"),
        ("67.60 GiB - 49152 MiB", "19.60 GiB"),
        ("14.5 .. 14.6 GiB", "14.50 .. 14.60 GiB"),
        ("(1 .. 2) * (3 .. 4) - 1", "2 .. 7"),
        ("90 % * 10 GiB", "9 GiB"),
        ("2 min / 30 s", "4"),
        ("10 GiB / 2 s * 1 s / 1 GiB", "5"),
        ("round_up(163896 MiB, 1000 MiB)", "164,000 MiB"),
        ("floor(log2(97)) + ceil(1 / 3)", "7"),
        ("ceil(log2(64))", "6"),
        ("mod(40, 3) + abs(-2)", "3"),
        ("max(1 GiB - 2 GiB, 0)", "0 GiB"),
        ("10 - 2 - 3", "5"),
        ("2 + 3 * 4", "14"),
        ("1 <= 2 <= 1", "false"),
        ("not 1 > 2 and 2 > 1", "true"),
        ('cases(mode == "auto", 8192, mode)', "8,192"),
        ("mode == 4096", "false"),
        ("cases(1 > 2, 1, 2 > 3, 2, 3)", "3"),
        ("cases((1 .. 3) > 2, 10, 20)", "10 .. 20"),
        ("lookup(rows, 4096)", "30"),
        ("lookup(rows, 3072)", "unknown"),
        ("1 / (0 .. 1)", "unknown"),
        ("unresolved * 0", "unknown"),
        ("max(unmeasured * 1 MiB, 0)", "unknown"),
        ("1 / 300000", "0.000003"),
    ],
)
def test_values(text, expected):
    assert show(evaluator().value(parse_formula(text))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 GiB + 1", "cannot add a size and a plain number"),
        ("1 GiB <= 5 s", "cannot compare a size and a time"),
        ("unmeasured >= 1 GiB", "cannot compare a plain number and a size"),
        ("floor(1.5 GiB)", "needs a plain number"),
        ("1 / 0", "division by zero"),
        ("log2(0)", "must be above zero"),
        ("mode + 1", "not a number"),
        ('4 == "4"', "not a number"),
        ("floor(1, 2)", "takes 1 argument"),
        ("cases(1 > 2, 1)", "pairs of a condition"),
        ("1 and 2 > 1", "not a condition"),
        ("lookup(3, 4)", "not a table"),
        (" * ".join(["1e99"] * 9), "bits"),
    ],
)
def test_invalid_formulas(text, cause):
    with pytest.raises(InputError, match=cause):
        evaluator().value(parse_formula(text))


@pytest.mark.parametrize(
    ("text", "marked", "said"),
    [
        ("max(49,152)", "49", "comma"),
        ("a <= 48G", "G", "GiB"),
        ("a <= 010", "010", "leading zero"),
        ("a = b", "=", "`==`"),
        ("a <= ", "", "end of the formula"),
        ("celing(a)", "celing", "ceil"),
        ("3 .. 2", "3", "low to high"),
        ("__import__('os')", "__import__", "no function"),
        ("(" * 200 + "1" + ")" * 200, "(", "nested"),
        ("1+" * 3000 + "1", "1", "longer"),
    ],
)
def test_syntax_errors_point_at_the_cause(text, marked, said):
    with pytest.raises(FormulaSyntaxError) as raised:
        parse_formula(text)
    assert text[raised.value.start : raised.value.end] == marked
    assert said in f"{raised.value} {raised.value.remedy}"


@pytest.mark.parametrize(
    ("text", "after_boot", "verdict", "slack"),
    [
        ("1 MiB <= 3 MiB", False, "holds", "2 MiB"),
        ("3 <= 3", False, "holds", "0"),
        ("3 < 3", False, "fails", "0"),
        ("3 > 3", False, "fails", "0"),
        ("3 >= 5", False, "fails", "-2"),
        ("5 == 3", False, "fails", "-2"),
        ("1 <= 9 and 1 <= 3", False, "holds", "2"),
        ("1 <= 9 and 5 <= 3", False, "fails", "-2"),
        ("(1 .. 3) <= 2", False, "unproven", "-1 .. 1"),
        ("(1 .. 3) <= 2", True, "unproven", "-1 .. 1"),
        ("(3 .. 4) <= 2", True, "fails", "-2 .. -1"),
        ("unmeasured >= 1", False, "unproven", None),
        ("unmeasured >= 1", True, "owed", None),
        ("unmeasured >= unresolved", True, "unproven", None),
        ("unmeasured >= 1 and (1 .. 3) <= 2", True, "unproven", None),
        ("unmeasured >= 1 and 2 <= 1", True, "fails", "-1"),
        ("unresolved >= 1 or 2 >= 1", False, "holds", None),
    ],
)
def test_verdicts(text, after_boot, verdict, slack):
    outcome = judge(Guard("g", parse_formula(text), after_boot=after_boot), evaluator())
    assert (outcome.verdict, outcome.slack and str(outcome.slack)) == (verdict, slack)


@pytest.mark.parametrize("text", ["1 + 1", "mode", "unmeasured + 1"])
def test_a_guard_must_be_a_condition(text):
    with pytest.raises(InputError, match="not a condition"):
        judge(Guard("g", parse_formula(text)), evaluator())


def test_python_operators_build_the_same_tree_as_text():
    a, b = Name(("a",)), Name(("b", "odd key", 0))
    assert str((2 * a + 0.1 <= lookup(b, "x") / -a) & ~(a == 1)) == str(
        parse_formula('2 * a + 0.1 <= lookup(b["odd key"][0], "x") / -a and not a == 1')
    )


def test_a_formula_has_no_truth_value():
    with pytest.raises(TypeError, match="no truth value"):
        min(Name(("a",)), Name(("b",)))


def test_an_algorithm_sees_only_exact_values():
    def decide(number):
        return Judgement(number.low % 2 == 0, "it is even")

    verdicts = [
        judge(Guard("g", computed("even", decide, operand)), evaluator()).verdict
        for operand in (2, 3, Quantity(2, 4), LEAVES["unresolved"])
    ]
    assert verdicts == ["holds", "fails", "unproven", "unproven"]


def test_a_cycle_is_named():
    values = {"a": Named("a", parse_formula("b + 1")), "b": Named("b", parse_formula("a + 1"))}
    with pytest.raises(InputError, match="a -> b -> a"):
        Evaluator(lambda name: values[name.text]).value(values["a"])
