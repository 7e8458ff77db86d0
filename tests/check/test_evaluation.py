import pytest
from check_samples import deployment, vllm

from pinledger.check.evaluation import evaluate
from pinledger.core import limits
from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace


def ledger(repo, text, env="N=4\n"):
    return repo.write({"ledger.yaml": f"version: 1\nsources: {{svc: a.env}}\n{text}", "a.env": env})


@pytest.mark.parametrize(
    ("guard", "usual", "settled"),
    [
        ("{that: svc.observed.kv_pool >= 1}", "error", "error"),
        ("{that: svc.observed.kv_pool >= 1, settle: after-boot}", "note", "error"),
        ("{that: (1 .. 3) <= 2, settle: after-boot}", "error", "error"),
    ],
)
def test_which_verdicts_block(repo, guard, usual, settled):
    ledger(repo, f"guards:\n  g: {guard}\n")
    for options, severity in (((), usual), (("--settled",), settled)):
        found = repo.json("check", *options)["findings"]
        assert [(f["severity"], f["ledger"]) for f in found if f["guard"] == "g"] == [(severity, "ledger.yaml")]


def test_a_faulty_value_is_reported_once_and_passes_no_guard(repo):
    ledger(repo, "values: {bad: svc.N / 0}\nguards: {a: bad <= 1, b: bad >= 1}\n")
    assert repo.rules() == ["formula-invalid"]
    assert {guard["verdict"] for guard in repo.ledger()["guards"].values()} == {"unproven"}


def test_a_faulty_value_that_no_guard_uses_is_reported(repo):
    assert ledger(repo, "values: {bad: svc.N / 0}\nguards: {a: svc.N <= 8}\n").rules() == ["formula-invalid"]


def test_a_wrong_name_in_a_branch_that_is_not_taken_is_reported(repo):
    assert ledger(repo, "guards: {a: svc.N <= 8 or svc.M <= 8}\n").rules() == ["unknown-name"]


def test_a_source_reports_its_own_findings(repo):
    assert ledger(repo, "guards: {a: svc.N <= 8}\n", "N=4\nN=5\n").rules() == ["env-duplicate-key"]


def test_a_ledger_with_only_values_checks_nothing(repo):
    assert ledger(repo, "values: {twice: 2 * svc.N}\n").rules() == ["nothing-to-check"]
    assert repo.run("check").code == 2


@pytest.mark.parametrize(
    "files",
    [
        deployment(vllm(), values={"one": "1"}),
        {
            "ledger.yaml": "version: 1\nsources: {a: {file: a.env, schema: a.json}, b: a.env}\n",
            "a.env": "N=1\n",
            "schemas/a.json": '{"properties": {"N": {"type": "integer"}}}',
        },
        {"ledger.yaml": "version: 1\nsources: {boot: cmdline}\nhost: {kernel: boot}\n", "cmdline": "quiet\n"},
    ],
)
def test_a_server_a_schema_or_a_kernel_is_something_to_check(repo, files):
    assert repo.write(files).rules() == []


def test_a_waived_finding_is_still_listed(repo):
    ledger(repo, "guards: {a: svc.N <= 8}\nwaivers: [{rule: env-duplicate-key, reason: r}]\n", "N=4\nN=5\n")
    assert (repo.rules(), [waived["reason"] for waived in repo.json("check")["waived"]]) == ([], ["r"])


def test_a_guard_with_the_id_of_a_rule_only_fails(repo):
    repo.write({"a.env": "N=1\n", "ledger.yaml": "version: 1\nsources: {a: a.env}\nguards: {usage: a.N > 1}\n"})
    assert repo.run("check").code == 1


@pytest.mark.parametrize("use", ["own", "{use: own}"])
def test_checking_a_rule_module_checks_the_ledgers_that_use_it(repo, use):
    module = "def build(ledger, given):\n    ledger.guard('never', ledger.formula('1 > 2'))\n"
    repo.write({"rules/own.py": module, "a/ledger.yaml": f"version: 1\nrules: [{use}]\n"})
    assert repo.rules("rules") == ["never"]


def test_another_trees_ledger_runs_the_work_trees_modules_and_may_owe_a_guard(repo):
    module = "def build(ledger, given):\n    ledger.guard('g', ledger.formula('svc.observed.kv_pool > 1'), after_boot=True)\n"
    tree = WorkTree(str(ledger(repo, "rules: [own]\n").write({"rules/own.py": module}).root))
    other = Workspace(Overlay(tree, {"rules/own.py": b"raise SystemExit"}))
    assert [(f.rule, f.severity) for f in evaluate(other, "ledger.yaml", Workspace(tree)).findings] == [("g", "note")]


def test_fixes_are_looked_for_on_the_first_failures_only(repo):
    guards = "".join(f"  g{index:02}: svc.N >= 5\n" for index in range(limits.MENDED_GUARDS + 1))
    found = ledger(repo, f"guards:\n{guards}").findings()
    assert [bool(finding["fixes"]) for finding in found] == [True] * limits.MENDED_GUARDS + [False]


def test_a_value_that_is_joined_from_several_places_gets_no_fix(repo):
    files = deployment(vllm("--max-num-seqs ${TENS}0"), guards={"few": "llm.slots <= 8"})
    (finding,) = repo.write(files | {".env": "TENS=1\n"}).findings()
    assert (finding["rule"], finding["fixes"]) == ("few", [])


@pytest.mark.parametrize(
    ("knob", "other", "env", "is_fixed"),
    [
        ("svc.N", "svc.M > 0", f"N=16\nM=$((N * 2))\n#{'x' * 200}\n", False),
        ("svc.N", 'svc.N == "16"', "N=16\n", False),
        ("svc.N", "svc.M > 0", "K=1\nM=${K}0\nN=16\nCOPY=$N\n", True),
        ("svc.N", "svc.M > 0", "N=16\nM=${N}$(more)\n", True),
        ("data.n", "svc.M > 0", "K=1111\nM=${K}0\n", True),
        ("data.n", "svc.M > 0", "K=1\nM=$((K * 2))\n", True),
    ],
)
def test_a_knob_gets_no_fix_only_if_another_guard_would_move_unseen(repo, knob, other, env, is_fixed):
    text = f"version: 1\nsources: {{svc: {{file: a.env, as: 'env:bash'}}, data: a.yaml}}\nguards:\n  few: {knob} <= 8\n  other: {other}\n"
    found = repo.write({"ledger.yaml": text, "a.env": env, "a.yaml": "n: 16\n"}).findings()
    assert [bool(finding["fixes"]) for finding in found if finding["rule"] == "few"] == [is_fixed]
