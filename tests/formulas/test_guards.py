import pytest

from pinledger.core.quantities import Quantity
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard, Outcome, judge, kept_sound, shortfalls_by_part, unmet_parts
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.tree import Input, Named
from pinledger.formulas.values import Unknown

HUGE = " * ".join(["1e20"] * 20)
NAMES = {
    "unmeasured": Input("unmeasured", Unknown("not observed", awaits_boot=True)),
    "yes": Input("yes", True),
    "short": Named("short", parse_formula("5 <= 3")),
    "alias": Named("alias", parse_formula("short")),
}


def guarded(text):
    return Guard("g", parse_formula(text)), Evaluator(lambda name: NAMES[name.text])


@pytest.mark.parametrize(
    ("text", "verdict", "slack"),
    [
        ("unmeasured >= 1", "unproven", None),
        ("alias", "fails", "-2"),
        ("3 == 5", "fails", "-2"),
        ("3 != 5", "holds", None),
        ("5 <= 3 and 1 / 0 <= 1", "fails", "-2"),
        ("(1 .. 3) <= 2 and 9 <= 2", "fails", "-7"),
        ("1 <= 4 and (1 .. 8) <= 9", "holds", "1 .. 8"),
        ("1 <= 4 and 1 MiB <= 2 MiB", "holds", None),
        ("1 <= 4 and 3 != 5", "holds", "3"),
    ],
)
def test_the_slack_is_that_of_the_deciding_comparison(text, verdict, slack):
    outcome = judge(*guarded(text))
    assert (outcome.verdict, outcome.slack and str(outcome.slack)) == (verdict, slack)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("1 <= 2", []),
        ("3 <= 2 and 1 <= 2 and 4 <= 2", [("3 <= 2", "fails"), ("4 <= 2", "fails")]),
        ("short and alias", [("5 <= 3", "fails")]),
        ("short and 1 / 0 <= 1", [("5 <= 3", "fails"), ("1 / 0 <= 1", "unproven")]),
        ("3 <= 2 or 4 <= 2", [("3 <= 2 or 4 <= 2", "fails")]),
        ("unmeasured", [("unmeasured", "unproven")]),
    ],
)
def test_each_unmet_part_is_listed_once_in_order(text, parts):
    assert [(str(part.guard.that), part.verdict) for part in unmet_parts(*guarded(text))] == parts


@pytest.mark.parametrize(
    ("text", "shortfall"), [("(3 .. 5) <= 1", 4), (f"{HUGE} <= 0", 1e300), (f"0 <= {HUGE}", -1e300)]
)
def test_a_shortfall_is_the_worst_that_a_float_can_hold(text, shortfall):
    assert judge(*guarded(text)).shortfall == shortfall


@pytest.mark.parametrize(
    ("text", "parts"), [("5 <= 3", []), ("short and 1 <= 2 and 1 != 1", [("5 <= 3", 2), ("1 != 1", 0)])]
)
def test_only_a_conjunction_has_shortfalls_by_part(text, parts):
    assert shortfalls_by_part(*guarded(text)) == parts


@pytest.mark.parametrize(("accepted", "verdict"), [(2, "holds"), (1, "fails")])
def test_a_waiver_relaxes_only_the_parts_that_have_a_shortfall(accepted, verdict):
    guard, evaluator = guarded("short and 1 != 2 and yes")
    relaxed = kept_sound(Outcome(guard, "waived", accepted=Quantity.of(accepted)), evaluator)
    assert judge(relaxed, evaluator).verdict == verdict


@pytest.mark.parametrize("field", ["{0}", "{1}", "{}", "{bye}"])
def test_other_braces_in_a_message_stay_as_typed(repo, field):
    guard = f"{{that: 3 <= 1, message: '{field} is {{by}} over, {{ ${{HOME}}'}}"
    out = repo.write({"ledger.yaml": f"version: 1\nguards:\n  g: {guard}\n"}).run("check").out
    assert f"error[g]: {field} is 2 over, {{ ${{HOME}}\n" in out
    assert f"= {field} in the message is left as typed" in out
