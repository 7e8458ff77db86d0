import json
import sys

import pytest

from pinledger.testing import check_ledger

LEDGER = "version: 1\nsources: {svc: a.env}\nrules:\n  - use: %s\n    with: {used: svc.N}\n"
MODULE = """
from pinledger.api import Expression, RuleParameters

class Parameters(RuleParameters):
    used: Expression
    limit: Expression = "8"

def build(ledger, given):
    doubled = ledger.value("doubled", 2 * given.used)
    ledger.guard("within", doubled <= given.limit, message="{by} too many")
"""


@pytest.fixture
def site(repo):
    return repo.write({"envs/a/ledger.yaml": LEDGER % "mine", "envs/a/a.env": "N=5\n", "rules/mine.py": MODULE})


def test_a_module_is_found_upwards_and_its_guards_get_fixes(site):
    (finding,) = site.findings()
    assert (finding["message"], finding["fixes"]) == ("2 too many", [{"knob": "N", "value": "4"}])


def test_an_edit_is_seen_at_once_and_nothing_is_left_behind(site):
    path = list(sys.path)
    assert site.rules() == ["within"]
    assert site.edit("rules/mine.py", "2 *", "1 *").rules() == []
    assert (list(site.root.rglob("__pycache__")), sys.path) == ([], path)


def test_the_repositorys_module_wins_over_a_shipped_one(site):
    site.write({"envs/a/ledger.yaml": LEDGER % "pinned_memory", "rules/pinned_memory.py": MODULE})
    assert site.rules() == ["within"]


def test_a_module_is_used_twice_under_two_prefixes(site):
    again = "  - use: mine\n    with: {used: 1}\n"
    site.write({"envs/a/ledger.yaml": LEDGER % "mine" + again})
    assert "ledger-invalid" in site.rules()
    site.write({"envs/a/ledger.yaml": LEDGER % "mine" + again + "    as: b\nguards: {g: b.doubled == 2}\n"})
    assert {id: g["verdict"] for id, g in site.ledger()["guards"].items()} == {
        "g": "holds",
        "within": "fails",
        "b-within": "holds",
    }


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("    raise KeyError('x')", 10),
        ("    raise SystemExit(0)", 10),
        ("    if doubled > 1: pass", 10),
        (
            "    from pinledger.api import computed\n    ledger.guard('late', computed('f', lambda n: 1 / 0, doubled))",
            11,
        ),
        ("  def (", 10),
        ("    helper()\ndef helper():\n    raise KeyError('x')", 12),
        ("del build", 1),
        ("    yield", 1),
        ("    ledger.guard('h', given.used > 9, severity='warn')", 10),
        ("async def build(ledger, given): pass", 1),
        ("async def build(ledger, given): yield", 1),
    ],
)
def test_a_module_that_raises_exits_2_at_its_line_and_hides_no_other_ledger(site, code, line):
    site.write(
        {"envs/a/a.env": "N=1", "rules/mine.py": MODULE + code, "b/ledger.yaml": "version: 1\nguards: {g: 1 > 2}\n"}
    )
    found = [(finding["rule"], finding["path"], finding["line"]) for finding in site.findings()]
    assert found == [("g", "b/ledger.yaml", 2), ("rule-crashed", "rules/mine.py", line)]
    assert site.run("check").code == 2


def test_what_a_module_prints_stays_out_of_the_report(site):
    result = site.write({"rules/mine.py": MODULE + "    print('debug')"}).run("check", "--format", "json")
    assert (json.loads(result.out)["version"], result.err) == (1, "debug\n")


def test_scan_runs_no_module(site):
    assert site.write({"rules/mine.py": "raise SystemExit(9)"}).run("scan").code == 0


def test_the_testing_api_tries_other_files_without_writing(site):
    ledger = site.root / "envs/a/ledger.yaml"
    failing, holding = check_ledger(ledger), check_ledger(ledger, {"a.env": "N=4"})
    assert (failing.exit_code, failing.verdicts, failing.findings[0]["rule"]) == (1, {"within": "fails"}, "within")
    assert (holding.exit_code, holding.values["doubled"], site.read("envs/a/a.env")) == (0, "8", "N=5\n")
    invented = check_ledger(site.root / "new/ledger.yaml", {"ledger.yaml": LEDGER % "mine", "a.env": "N=1"})
    assert invented.verdicts == {"within": "holds"}


def test_the_testing_api_refuses_a_file_that_nothing_reads(site):
    with pytest.raises(ValueError, match=r"nothing reads envs/a/a\.env"):
        check_ledger(site.root / "envs/a/ledger.yaml", {"envs/a/a.env": "N=4"})


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("mine\n    as: a-b", "could not use the name a-b"),
        ("mind", "did you mean mine?"),
        ("kv_pol", "did you mean kv_pool?"),
    ],
)
def test_a_wrong_use_is_refused(site, use, said):
    (finding,) = site.write({"envs/a/ledger.yaml": LEDGER % use}).findings()
    assert said in f"{finding['message']} {finding['remedy']}"


def test_a_module_runs_once_for_all_its_ledgers(site):
    site.write({"envs/b/ledger.yaml": LEDGER % "mine", "envs/b/a.env": "N=1", "rules/mine.py": MODULE + "print('ran')"})
    assert site.run("check").err == "ran\n"


@pytest.mark.parametrize(
    "code",
    [
        "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass Row:\n    size: int",
        "class Row:\n    size: int\nassert Row.__annotations__['size'] is int",
    ],
)
def test_a_module_runs_as_if_it_were_imported(site, code):
    assert site.write({"rules/mine.py": code + MODULE}).rules() == ["within"]


def with_line(site, code):
    return site.write({"envs/a/a.env": "N=1", "rules/mine.py": f"from pinledger.api import *{MODULE}    {code}\n"})


@pytest.mark.parametrize(
    "arguments",
    [
        "n, 'any object is true'",
        "False, 'no', 'one line'",
        "False, 'no', fixes=[None]",
        "False, 'no', fixes=[Fix('N', 4)]",
        "False, 'no', span=ledger.entries('svc.N')[0]",
    ],
)
def test_a_malformed_judgement_is_blamed_on_the_modules_line(site, arguments):
    code = f"ledger.guard('h', computed('f', lambda n: Judgement({arguments}), doubled))"
    (finding,) = with_line(site, code).findings()
    assert (finding["rule"], finding["path"], finding["line"]) == ("rule-crashed", "rules/mine.py", 11)
    assert "a Judgement's" in finding["message"]


@pytest.mark.parametrize(("result", "kind"), [("n.low * 2", "int"), ("None", "NoneType")])
def test_a_computed_function_must_return_a_value(site, result, kind):
    (finding,) = with_line(site, f"ledger.value('v', computed('f', lambda n: {result}, doubled))").findings()
    assert finding["rule"] == "formula-invalid"
    assert finding["message"].endswith(f"returned a Python {kind}")


def test_a_quantity_takes_a_float_and_an_unknown_the_name_of_a_unit(site):
    size = "ledger.value('v', Quantity.of(0.1, 'GB'))"
    ledger = with_line(site, f"ledger.guard('h', {size} < Unknown('not measured', 'measure it', 'GiB'))").ledger()
    assert (ledger["values"]["v"]["low"], ledger["guards"]["h"]["verdict"]) == (100_000_000, "unproven")
