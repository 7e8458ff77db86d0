import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from pinledger.ledger.spec import LedgerSpec

PROJECT = Path(__file__).parents[2]
HEAD = "version: 1\nsources:\n  svc: a.env\n"


def only(repo, text, env="N=4\nPOOL_MIB=10\n"):
    (finding,) = repo.write({"ledger.yaml": text, "a.env": env}).findings()
    return finding


@pytest.mark.parametrize(
    ("text", "rule", "line", "said"),
    [
        (HEAD + "gaurds:\n  g: svc.N > 1\n", "ledger-invalid", 4, "did you mean guards?"),
        (HEAD + "guards:\n  g: {taht: svc.N > 1}\n", "ledger-invalid", 5, "did you mean that?"),
        (HEAD + "guards:\n  g: {that: svc.N > 1, settle: later}\n", "ledger-invalid", 5, "after-boot"),
        (HEAD + "guards:\n  g: {that: max(svc.N, 2) > 1}\n", "ledger-invalid", 5, "quote"),
        (HEAD + "guards:\n  - svc.N > 1\n", "ledger-invalid", 4, "mapping"),
        (HEAD + "guards:\n  g:\n", "ledger-invalid", 5, "guards.g"),
        (HEAD + "guards:\n  pins-g: svc.N > 1\n", "ledger-invalid", 5, "may not start with pins-"),
        (HEAD + "guards:\n  g: svc.N > 1\n  g: svc.N > 9\n", "duplicate-key", 6, "twice"),
        (HEAD + "guards:\n  g: svc.M > 1\n", "unknown-name", 5, "svc has no key M"),
        (HEAD + "guards:\n  g: N > 1\n", "unknown-name", 5, "did you mean svc.N?"),
        (HEAD + "guards:\n  g: cases(true, 1, svc.M) > 0\n", "unknown-name", 5, "svc has no key M"),
        (HEAD + "guards:\n  g: host.ram > 1 GiB\n", "unknown-name", 5, "host has no key ram"),
        (HEAD + "guards:\n  g: svc.POOL_MIB > 1\n", "formula-invalid", 5, "a size and a plain number"),
        (HEAD + "guards:\n  g: svc.N\n", "formula-invalid", 5, "not a condition"),
        (HEAD + "guards:\n  g: >\n    svc.N >\n    1 +* 2\n", "formula-invalid", 7, "found `*`"),
        (HEAD + "values:\n  a: b\n  b: a\nguards:\n  g: a > 1\n", "formula-invalid", 5, "a -> b -> a"),
        (HEAD + "values:\n  a: 1 / (svc.N - 4)\nguards:\n  g: a > 1\n", "formula-invalid", 5, "division by zero"),
        (HEAD + "facts:\n  a: 49,152\nguards:\n  g: a > 1\n", "formula-invalid", 5, "comma"),
        (HEAD + "facts:\n  a: two\nguards:\n  g: a > 1\n", "not-a-number", 5, "must be a number"),
        (HEAD + "facts:\n  a: 1\nvalues:\n  a: 2\nguards:\n  g: a > 0\n", "ledger-invalid", 7, "is taken"),
        (HEAD + "facts:\n  my-fact: 1\n", "ledger-invalid", 5, "could not use the name"),
        (HEAD + "host: {ram: 246}\n", "ledger-invalid", 4, "must be a size"),
        (HEAD + "host:\n  gpus:\n    a: {memory: 1 GiB, runs: [scv]}\n", "ledger-invalid", 6, "no source scv"),
        (HEAD + "rules:\n  - use: pinned_memry\n", "ledger-invalid", 5, "did you mean pinned_memory?"),
        (
            HEAD + "rules:\n  - use: checkpoint_slots\n    with: {slots: 1, size: 1 MiB, per_slto: 1}\n",
            "ledger-invalid",
            6,
            "per_slot?",
        ),
        (
            HEAD + "rules:\n  - use: checkpoint_slots\n    with: {slots: 1 +, size: 1 MiB, per_slot: 1}\n",
            "formula-invalid",
            6,
            "expected",
        ),
        ("version: 1\nsources:\n  svc: b.env\nguards:\n  g: svc.N > 1\n", "file-unreadable", 3, "does not exist"),
        ("version: 1\nsources:\n  svc: ../../a.env\nguards:\n  g: svc.N > 1\n", "file-unreadable", 3, "outside"),
        ("version: 2\nnovel: 1\n", "ledger-invalid", 1, "upgrade pinledger"),
        ("guards:\n  g: 1 > 0\n", "ledger-invalid", 1, "version: 1"),
        ("", "ledger-invalid", 1, "version: 1"),
        ("- 1\n", "ledger-invalid", 1, "mapping"),
    ],
)
def test_each_mistake_gives_one_error_with_its_line_and_remedy(repo, text, rule, line, said):
    finding = only(repo, text)
    assert (finding["rule"], finding["path"], finding["line"]) == (rule, "ledger.yaml", line)
    assert said in f"{finding['message']} {finding['remedy']}"
    assert repo.run("check").code == 1


def test_a_ledger_that_checks_nothing_cannot_run(repo):
    assert only(repo, HEAD + "guards:\n")["rule"] == "nothing-to-check"
    assert repo.run("check").code == 2


def test_a_fact_holds_only_under_its_knobs(repo):
    text = HEAD + "facts:\n  cache: {value: 14 GiB, under: {svc.POOL_MIB: 10}}\nguards:\n  g: cache > 1 GiB\n"
    assert repo.write({"ledger.yaml": text, "a.env": "POOL_MIB=10"}).rules() == []
    assert "svc.POOL_MIB = 10 MiB, which is now 18 MiB" in only(repo, text, "POOL_MIB=18")["message"]


def test_no_fix_moves_a_knob_that_a_fact_holds_under(repo):
    text = (
        HEAD
        + "facts:\n  cache: {value: 9 MiB, under: {svc.POOL_MIB: 10}}\nguards:\n  g: svc.POOL_MIB * svc.N <= cache * 2\n"
    )
    assert only(repo, text)["fixes"] == [{"knob": "N", "value": "1"}]


def test_a_table_is_never_interpolated_and_offers_its_rows(repo):
    text = (
        HEAD + "facts:\n  cost: {table: {2: 1 GiB, 4: 3 GiB, 8: 9 GiB}}\nguards:\n  g: lookup(cost, svc.N) <= 4 GiB\n"
    )
    assert only(repo, text, "N=8")["fixes"] == [{"knob": "N", "value": "4"}]
    assert only(repo, text, "N=3")["message"].startswith("unproven")


DATA = {
    "d.yaml": "a:\n  odd-key: 4\n  list:\n    - {name: x, size_mib: 1_000}\n    - {name: y, size_mib: 24}\n  limit: 1Gi\n",
    "d.json": '{"a": {"odd-key": 4, // why\n "list": [{"name": "x", "size_mib": 1000}, {"name": "y", "size_mib": 24},], "limit": "1Gi"}}',
    "d.toml": '[a]\nodd-key = 4\nlimit = "1Gi"\n[[a.list]]\nname = "x"\nsize_mib = 1_000\n[[a.list]]\nname = "y"\nsize_mib = 24\n',
}


@pytest.mark.parametrize("name", DATA)
def test_selectors_read_every_data_format_alike(repo, name):
    formulas = ['d.a["odd-key"]', "d.a.list[1].size_mib", 'd.a.list[name="x"].size_mib', "sum(d.a.list[*].size_mib)"]
    values = "".join(f"  v{index}: {formula}\n" for index, formula in enumerate(formulas))
    repo.write(
        {
            name: DATA[name],
            "ledger.yaml": f"version: 1\nsources: {{d: {name}}}\nvalues:\n{values}guards:\n  g: v3 == d.a.limit\n",
        }
    )
    ledger = repo.ledger()
    assert [ledger["values"][f"v{index}"]["text"] for index in range(4)] == ["4", "24 MiB", "1,000 MiB", "1,024 MiB"]
    assert ledger["guards"]["g"]["verdict"] == "holds"


def test_dialects_that_differ_matter_only_on_a_key_in_use(repo):
    text = HEAD + "guards:\n  g: svc.N > 1\n"
    assert repo.write({"ledger.yaml": text, "a.env": "N=4\nOTHER=1 # note\n"}).rules() == []
    repo.write({"a.env": "N=4 # was 2\n"})
    assert repo.run("check").code == 1
    assert "systemd" in repo.run("check").out
    assert repo.edit("ledger.yaml", "a.env", '{file: a.env, as: "env:compose"}').rules() == []


def test_two_servers_keep_their_knobs_apart(repo):
    services = "".join(
        f"  {n}:\n    image: vllm/vllm-openai:v0.22.0\n    command: m --max-model-len {w}\n"
        for n, w in (("a", 8), ("b", "1k"))
    )
    ledger = "version: 1\nsources:\n  x: {file: compose.yaml, server: a}\n  y: {file: compose.yaml, server: b}\n"
    values = repo.write({"compose.yaml": f"services:\n{services}", "ledger.yaml": ledger}).ledger()["values"]
    assert (values["x.window"]["low"], values["y.max_model_len"]["low"]) == (8, 1000)
    repo.edit("ledger.yaml", "server: b", "server: c")
    assert repo.rules() == ["source-not-found"]


def test_the_editors_schema_is_generated_from_the_models(file_regression):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **LedgerSpec.model_json_schema()}
    file_regression.check(json.dumps(schema, indent=2) + "\n", fullpath=PROJECT / "schemas/ledger.schema.json")


@pytest.mark.parametrize("path", sorted(PROJECT.glob("envs/*/ledger.yaml")), ids=lambda path: path.parent.name)
def test_the_editors_schema_accepts_our_ledgers_and_no_misspelt_key(path):
    validator = jsonschema.Draft202012Validator(LedgerSpec.model_json_schema())
    ledger = json.loads(json.dumps(yaml.safe_load(path.read_text())))
    validator.validate(ledger)
    assert not validator.is_valid({**ledger, "gaurds": {}})


def test_a_fix_clears_the_whole_range_of_a_fact(repo):
    text = HEAD + "facts:\n  cache: 10 .. 19 GiB\nguards:\n  g: svc.POOL_MIB <= cache\n"
    assert only(repo, text, "POOL_MIB=20000")["fixes"] == [{"knob": "POOL_MIB", "value": "10240"}]


def test_a_fix_takes_as_many_decimals_as_an_equality_needs(repo):
    text = HEAD + "guards:\n  g: abs(svc.UTIL - 14336 / 32607) <= 0.0001\n"
    assert only(repo, text, "UTIL=0.51")["fixes"] == [{"knob": "UTIL", "value": "0.4397"}]


def test_a_misnamed_ledger_is_never_passed_over(repo):
    repo.write({"ledger.yaml": "version: 1\nguards: {g: 1 < 2}\n", "b/ledger.yml": "version: 1\nguards: {g: 1 > 2}\n"})
    assert (repo.rules(), repo.run("check").code) == (["ledger-not-read"], 1)


def test_a_flood_of_failures_is_all_reported_and_only_the_first_get_fixes(repo):
    guards = "".join(f"  g{index}: svc.N > {index + 10}\n" for index in range(300))
    found = repo.write({"ledger.yaml": f"{HEAD}guards:\n{guards}", "a.env": "N=4"}).findings()
    assert (len(found), sum(bool(finding["fixes"]) for finding in found)) == (300, 20)


def test_a_flood_of_unknown_names_blocks_and_is_cut_short(repo):
    guards = "".join(f"  g{index}: missing{index} > 1\n" for index in range(300))
    assert repo.write({"ledger.yaml": f"{HEAD}guards:\n{guards}", "a.env": "N=4"}).rules() == ["unknown-name"] * 20
    assert {guard["verdict"] for guard in repo.ledger()["guards"].values()} == {"unproven"}


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("140000-150000", "looks like a range"),
        ("14.5-14.6 GiB", "looks like a range"),
        ("14 GiB - 15 GiB", "looks like a range"),
        ("{table: {1 GiB: 1, 1024 MiB: 2}}", "the same figure"),
    ],
)
def test_a_fact_that_would_be_misread_is_refused(repo, fact, said):
    (finding,) = repo.write({"ledger.yaml": f"version: 1\nfacts:\n  x: {fact}\nguards: {{g: 2 > 1}}\n"}).findings()
    assert (finding["rule"], said in finding["message"]) == ("ledger-invalid", True)


def test_a_fact_may_be_a_difference(repo):
    repo.write({"ledger.yaml": "version: 1\nfacts: {x: 24 GiB - 512 MiB}\nguards: {g: x == 23.5 GiB}\n"})
    assert repo.ledger()["guards"]["g"]["verdict"] == "holds"
