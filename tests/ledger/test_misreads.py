"""Ledgers that would pass, or be refused, on a figure other than the one that their author meant."""

import json

import pytest

from pinledger.core.secrets import mask
from pinledger.formulas.parser import parse_formula

COMPOSE = """
services:
  llm:
    image: vllm/vllm-openai:v0.22.0
    command: org/m --max-model-len ${LEN:-4096}
"""


def ledger(repo, files=(), **sections):
    return repo.write({**dict(files), "ledger.yaml": json.dumps({"version": 1, **sections})})


def on_env(repo, env, schema=None, **sections):
    source = {"file": "s.env", "as": "env:bash", **({"schema": "s.json"} if schema else {})}
    return ledger(repo, {"s.env": env, "s.json": json.dumps(schema)}, sources={"s": source}, **sections)


def verdict(repo):
    return repo.ledger()["guards"]["g"]["verdict"]


def fixes(repo):
    return {fix["knob"]: fix["value"] for finding in repo.findings() for fix in finding["fixes"]}


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("-5 .. 5%", -0.05, 0.05),
        ("-1 KiB .. 2 KiB", -1024, 2048),
        ("-3.5..-1", -3.5, -1),
        ("-(2 .. 3)", -3, -2),
        ("10 - 2 .. 3", 7, 8),
        ("0.5 + 10%", 0.6, 0.6),
        ("1 + 10%", 1.1, 1.1),
        ("s.TOKENS_PER_GIB * 2 + 1", 8001, 8001),
    ],
)
def test_a_formula_has_the_value_that_it_appears_to_have(repo, formula, low, high):
    value = on_env(repo, "TOKENS_PER_GIB=4000", values={"v": formula}).ledger()["values"]["v"]
    assert (value["low"], value["high"]) == (low, high)


def test_a_negated_range_is_pinned_apart_from_one_that_starts_below_zero():
    assert [str(parse_formula(text)) for text in ("-(2 .. 3)", "-2 .. 3")] == ["-(2 .. 3)", "-2 .. 3"]


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("32768 - 10%", "multiply"),
        ("4 + 25%", "multiply"),
        ("8 GiB - 10%", "multiply"),
        ("s.A % 2", "mod(a, b)"),
        ("s.A // 2", "floor(a / b)"),
        ('s.A == "yes" or s.FLAG == true', "text in quotes"),
    ],
)
def test_a_habit_from_elsewhere_is_refused_with_what_to_write(repo, formula, remedy):
    (finding,) = on_env(repo, "A=7\nFLAG=yes", values={"v": formula}).findings()
    assert remedy in finding["remedy"]


@pytest.mark.parametrize(
    ("value", "guard", "expected"),
    [
        ("", "s.A != 0", "unproven"),
        ("'${B}'", "s.A != 0", "unproven"),
        ("auto", "s.A != 0", "holds"),
        ("5", 's.A != ""', "holds"),
        ("5", 's.A != "v1"', "holds"),
        ("1.10", 's.A == "1.10"', "holds"),
        ("1.1", 's.A == "1.10"', "fails"),
        ("32000", 's.A != "32k"', "unproven"),
        ("0.22.0", "s.A == release", "holds"),
        ("70b", "lookup(sizes, s.A) == 2", "holds"),
        ("8B", "lookup(sizes, s.A) == 1", "holds"),
    ],
)
def test_text_against_a_number(repo, value, guard, expected):
    facts = {"release": "0.22.0", "sizes": {"table": {"8B": 1, "70b": 2}}}
    assert verdict(on_env(repo, f"A={value}", facts=facts, guards={"g": guard})) == expected


@pytest.mark.parametrize(("setting", "expected"), [(1, "holds"), (2, "unproven")])
@pytest.mark.parametrize("guard", ["v == 3", "above == 5", "host.ram > 0"])
def test_a_fact_lapses_with_the_facts_that_it_holds_under(repo, setting, expected, guard):
    facts = {"above": {"value": 5, "under": {"v": 3}}, "below": {"value": 3, "under": {"s.X": 1}}}
    host = {"ram": {"value": "64 GiB", "under": {"v": 3}}}
    on_env(repo, f"X={setting}", host=host, facts=facts, values={"v": "below"}, guards={"g": guard})
    assert verdict(repo) == expected


@pytest.mark.parametrize(
    ("typed", "stated", "expected"),
    [("16Gi", "16Gi", "holds"), ("16Gi", "16 GiB", "holds"), ("24Gi", "16Gi", "unproven"), ("16Mi", "16", "unproven")],
)
def test_under_takes_a_setting_as_it_is_typed(repo, typed, stated, expected):
    on_env(repo, f"M={typed}", facts={"f": {"value": 1, "under": {"s.M": stated}}}, guards={"g": "f == 1"})
    assert verdict(repo) == expected
    assert "formula-invalid" not in repo.rules()


@pytest.mark.parametrize("source", [{"file": "compose.yaml", "server": "*"}, {"file": "comp*.yaml", "server": "llm"}])
@pytest.mark.parametrize("extra", [{"env_files": "prod.env"}, {"overrides": "big.yaml"}])
def test_gathered_servers_take_their_overrides_and_env_files(repo, source, extra):
    files = {"compose.yaml": COMPOSE, "prod.env": "LEN=9000", "big.yaml": COMPOSE.replace("4096", "9000")}
    ledger(repo, files, sources={"s": source | extra}, values={"v": "max(s[*].window)"})
    assert repo.ledger()["values"]["v"]["low"] == 9000


def test_no_source_reads_a_ledgers_own_files(repo):
    ledger(repo, {"a.yaml": "n: 1", "b.yaml": "n: 2"}, sources={"s": "*.yaml"}, guards={"g": "sum(s[*].n) == 3"})
    assert [repo.run(command).code for command in ("update", "check")] == [0, 0]
    ledger(repo, sources={"s": "ledger.pins.yaml"}, guards={"g": "s.version == 1"})
    assert repo.rules() == ["source-not-found"]


def test_a_star_does_not_pass_over_a_lone_value(repo):
    files = {"m.yaml": "a: {ctx: [1, 2]}\nb: {ctx: 900}"}
    assert ledger(repo, files, sources={"s": "m.yaml"}, guards={"g": "max(s[*].ctx[*]) < 9"}).rules() == [
        "unknown-name"
    ]


def test_a_misspelt_keyword_draws_a_warning_and_an_annotation_does_not(repo):
    a = {"type": "integer", "maximun": 5, "x-units": "MiB", "x-pattern": "", "example": 1, "default": {"minimun": 1}}
    found = on_env(repo, "A=9", {"properties": {"A": a, "typ": {}}, "requried": ["B"]}).findings()
    assert {finding["severity"] for finding in found} == {"warning"}
    assert sorted(finding["message"].split()[0] for finding in found) == ["maximun", "requried", "x-units"]


def test_a_knob_with_two_units_is_unknown(repo):
    then, otherwise = ({"properties": {"A": {"x-unit": unit}}} for unit in ("GiB", "MiB"))
    schema = {"if": {"required": ["B"]}, "then": then, "else": otherwise}
    assert verdict(on_env(repo, "A=100", schema, guards={"g": "s.A >= 50 GiB"})) == "unproven"


def test_a_schema_gives_units_to_an_unknown_engines_flags(repo):
    files = {
        "compose.yaml": "services: {llm: {image: me/mine, command: serve --cache 4000}}",
        "s.json": '{"properties": {"cache": {"x-unit": "MiB"}}}',
    }
    source = {"file": "compose.yaml", "server": "llm", "schema": "s.json"}
    assert fixes(ledger(repo, files, sources={"s": source}, guards={"g": "s.cache <= 3 GiB"})) == {"cache": "3072"}


@pytest.mark.parametrize(
    ("shape", "guard", "expected"),
    [
        ({"allOf": [{"minimum": 10}, {"minimum": 60}]}, "s.A <= 40", {}),
        ({"multipleOf": 20, "x-step": 25}, "s.A <= 90", {"A": "80"}),
        ({"multipleOf": 5, "exclusiveMaximum": 121}, "s.A >= 118", {"A": "120"}),
        ({"enum": [20, 40, 100], "minimum": 40}, "s.A <= 30", {}),
    ],
)
def test_a_fix_keeps_to_the_whole_schema(repo, shape, guard, expected):
    schema = {"properties": {"A": {"type": "integer", **shape}}}
    assert fixes(on_env(repo, "A=100", schema, guards={"g": guard})) == expected


@pytest.mark.parametrize(("up_to", "expected"), [(6, {}), (7, {"A": "5"})])
@pytest.mark.parametrize("waived", ["s.A >= 12", "s.A == 12", "s.A > 0 and 12 <= s.A"])
def test_a_fix_stays_within_another_guards_waiver(repo, waived, up_to, expected):
    waivers = [{"rule": "h", "reason": "known", "up_to": up_to}]
    assert fixes(on_env(repo, "A=10", guards={"g": "s.A <= 5", "h": waived}, waivers=waivers)) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [("B=${A}0", {}), ("B=$((A*10))", {}), ("C=$A\nB=$((C*10))", {}), ("B=$((10*10))", {"A": "5"})],
)
def test_no_fix_moves_a_knob_that_a_guarded_value_is_computed_from(repo, rest, expected):
    assert fixes(on_env(repo, f"A=10\n{rest}\n", guards={"g": "s.A <= 5", "h": "s.B >= 80"})) == expected


@pytest.mark.parametrize("guard", ["lookup(t, s.HF_TOKEN) > 0", "s.HF_TOKEN == true"])
def test_a_formulas_message_quotes_no_secret(repo, guard):
    on_env(repo, "HF_TOKEN=abcd1234", facts={"t": {"table": {"a": 1}}}, guards={"g": guard})
    result = repo.run("check")
    assert result.code == 1
    assert "abcd1234" not in result.out


def test_masking_a_comparison_hides_only_the_secret():
    assert mask('s.auth == "on" and s.slots <= 5') == "s.auth == *** and s.slots <= 5"


def observed(repo, source, files):
    guards = {"g": {"that": "llm.observed.kv_pool >= 9000", "settle": "after-boot"}}
    ledger(repo, files, sources={"llm": source}, guards=guards)
    log = "GPU KV cache size: 16,384 tokens\nMaximum concurrency for 4,096 tokens per request: 4.00x\n"
    repo.run("observe", "llm", stdin=log)
    assert verdict(repo) == "holds"
    return repo


@pytest.mark.parametrize(
    ("name", "text"),
    [("c.yaml", "host: {pinned: 11}"), ("c.env", "ALLOWED_VRAM_MIB=11"), ("c.env", "LOG_BUFFER_BYTES=11")],
)
def test_a_setting_that_only_looks_incidental_makes_a_reading_stale(repo, name, text):
    assert verdict(observed(repo, name, {name: text}).edit(name, "11", "22")) == "owed"


@pytest.mark.parametrize(("old", "expected"), [("small", "owed"), ("8000", "holds"), ("sesame", "holds")])
def test_an_unknown_engines_model_is_a_condition(repo, old, expected):
    compose = "services: {llm: {image: me/mine, command: serve small --port 8000 --api-key sesame}}"
    observed(repo, {"file": "compose.yaml", "server": "llm"}, {"compose.yaml": compose})
    assert "sesame" not in repo.read("ledger.observed.yaml")
    assert verdict(repo.edit("compose.yaml", old, "9")) == expected


MOUNTING = {
    "compose.yaml": """
        services:
          llm:
            image: vllm/vllm-openai:v0.22.0
            build: {context: ., args: [CUDA=cu11, HF_TOKEN=sesame]}
            command: /m/weights
            volumes: ["/models/small:/m", "/var/cache:/root/.cache"]
        """,
    "llm.sh": "docker run -v /models/small:/m -v /var/cache:/root/.cache vllm/vllm-openai:v0.22.0 /m",
    "pod.yaml": """
        {apiVersion: v1, kind: Pod, metadata: {name: llm}, spec: {
          containers: [{name: llm, image: "vllm/vllm-openai:v0.22.0", args: [/m], volumeMounts: [
            {name: a, mountPath: /m, subPath: first}, {name: b, mountPath: /root/.cache}]}],
          volumes: [{name: a, persistentVolumeClaim: {claimName: small}}, {name: b, hostPath: {path: /var/cache}}]}}
        """,
}


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        *((name, "small", "owed") for name in MOUNTING),
        *((name, "/var/cache", "holds") for name in MOUNTING),
        ("compose.yaml", "cu11", "owed"),
        ("compose.yaml", "sesame", "holds"),
        ("pod.yaml", "first", "owed"),
    ],
)
def test_the_models_volume_and_the_build_are_conditions(repo, name, old, expected):
    observed(repo, {"file": name, "server": "llm"}, {name: MOUNTING[name]})
    assert "sesame" not in repo.read("ledger.observed.yaml")
    assert verdict(repo.edit(name, old, "/other")) == expected


def test_a_search_and_replace_does_not_carry_a_reading_to_another_window(repo):
    observed(repo, {"file": "compose.yaml", "server": "llm"}, {"compose.yaml": COMPOSE})
    assert verdict(repo.edit("compose.yaml", "4096", "8192").edit("ledger.observed.yaml", "4096", "8192")) == "owed"


def test_yaml_does_not_swallow_a_negation(repo):
    repo.write({"ledger.yaml": "version: 1\nguards:\n  g: ! 9 == 9\n"})
    assert repo.rules() == ["ledger-invalid"]


@pytest.mark.parametrize(("tag", "expected"), [("!double", "unproven"), ("!override", "holds"), ("!!int", "holds")])
def test_a_value_under_a_programs_own_tag_is_unknown(repo, tag, expected):
    assert (
        verdict(ledger(repo, {"c.yaml": f"n: {tag} 4"}, sources={"s": "c.yaml"}, guards={"g": "s.n == 4"})) == expected
    )


@pytest.mark.parametrize(
    ("value", "rules"), [("3", []), ("2.5", []), ("4", ["schema-violation"]), ("3.5", ["schema-violation"])]
)
def test_a_bound_without_a_type_applies_to_an_env_file(repo, value, rules):
    assert on_env(repo, f"A={value}", {"properties": {"A": {"maximum": 3}}}).rules() == rules


@pytest.mark.parametrize(
    ("key", "rules"),
    [
        ("max_model_len", ["schema-violation"]),
        ("max-model-len", ["schema-invalid"]),
        ("window", ["schema-invalid"]),
        ("seed", []),
    ],
)
def test_a_servers_schema_is_not_silent_on_a_knob_by_another_name(repo, key, rules):
    files = {"compose.yaml": COMPOSE, "s.json": json.dumps({"properties": {key: {"maximum": 100}}})}
    source = {"file": "compose.yaml", "server": "llm", "schema": "s.json"}
    assert ledger(repo, files, sources={"s": source}).rules() == rules


def test_an_unproven_guard_names_the_knob_that_is_not_set(repo):
    sources = {"llm": {"file": "compose.yaml", "server": "llm"}}
    (finding,) = ledger(repo, {"compose.yaml": COMPOSE}, sources=sources, guards={"g": "llm.slots < 9"}).findings()
    assert finding["message"].startswith("unproven: llm.max_num_seqs is not set")
