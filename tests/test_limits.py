"""Input past each limit is refused, naming the file, and the manual's figures are the code's."""

import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from pinledger.core.secrets import MASK, mask

SERVICE = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - name: a\n    image: vllm/vllm-openai\n"
NESTED_LISTS = {"$defs": {"r": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/r"}}] * 2}}}
BACKTRACKS = "^(a+)+$"


def numbered(line, count):
    """`line` that many times, with @ as its number and ~ as the number before."""
    return "".join(line.replace("@", str(index)).replace("~", str(index - 1)) for index in range(1, count + 1))


def aliased(levels, width, leaf="1"):
    return f"x-0: &a0 {leaf}\n" + numbered(f"x-@: &a@ [{', '.join(['*a~'] * width)}]\n", levels)


def guarded(name, text, guard="s.a <= 4", more="", schema=None):
    source = {"file": name, "schema": "s.json"} if schema else {"file": name}
    ledger = f"version: 1\nsources:\n  s: {json.dumps(source)}\nguards:\n  g: {json.dumps(guard)}\n{more}"
    return {"ledger.yaml": ledger, name: text, "s.json": json.dumps(schema)}


def script(text):
    return {"serve.sh": f"#!/bin/bash\n{text}\nvllm serve m\n"}


def shared_by_services(settings):
    return {
        "compose.yaml": f"x-a: &a\n  image: vllm/vllm-openai\n  {settings}\nservices:\n" + numbered("  s@: *a\n", 400)
    }


def chain_of_references(length):
    definitions = {f"d{index}": {"$ref": f"#/$defs/d{index + 1}"} for index in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": {**definitions, f"d{length}": {"type": "string"}}}


# fmt: off
PAST_A_LIMIT = {
    "file size": ("ledger.yaml", "a.env: it is larger", lambda: guarded("a.env", "#" * (8 * 2**20 + 1))),
    "lines": ("compose.yaml", "500,000 lines", lambda: {"compose.yaml": SERVICE + "\n" * 500_001}),
    "YAML nesting": ("a.yaml", "levels deep", lambda: guarded("a.yaml", "[" * 102 + "]" * 102)),
    "JSON nesting": ("a.json", "levels deep", lambda: guarded("a.json", "[" * 100_000)),
    "JSON values": ("a.json", "500,000 values", lambda: guarded("a.json", "[" + '{"a": 1.5},' * 170_000 + "1]")),
    "TOML nesting": ("a.toml", "levels deep", lambda: guarded("a.toml", "a = " + "[" * 10_000)),
    "TOML key in a table": ("a.toml", "levels deep", lambda: guarded("a.toml", "a = {" + '"!".' * 40_000 + "a = 1}")),
    "TOML values": ("a.toml", "50,000 values", lambda: guarded("a.toml", numbered("k@" + ".a" * 90 + " = 1\n", 600))),
    "INI lines": ("a.ini", "50,000 lines", lambda: guarded("a.ini", "#\n" * 50_001)),
    "INI value": ("a.ini", "continued past", lambda: guarded("a.ini", "a = 1\n" + f" {'x' * 100}\n" * 1_000)),
    "plain env lines": ("a.env", "10,000 lines", lambda: guarded("a.env", numbered("K@=1\n", 10_001))),
    "kernel words": ("a.cmdline", "kernel parameters", lambda: guarded("a.cmdline", numbered("k@=1 ", 10_002))),
    "aliases": ("compose.yaml", "aliases expanded", lambda: {"compose.yaml": aliased(30, 9) + SERVICE}),
    "aliases of long text": ("a.yaml", "aliases expanded", lambda: {"a.yaml": aliased(1, 9_000, "x" * 2**20) + POD + "    args: *a1\n"}),
    "aliases times variables": ("compose.yaml", "300,000 values", lambda: {"compose.yaml": aliased(1, 9_000, "$A$A") + SERVICE + "    command: *a1\n", ".env": "A=" + "x" * 100_000}),
    "aliases under [*]": ("ledger.yaml", "10,000 items", lambda: guarded("a.yaml", aliased(2, 200) + "a: *a2", "sum(s.a[*][*]) > 4")),
    "doubling variables": (".env", "expand to more", lambda: {"compose.yaml": SERVICE, ".env": "A0=xx\n" + numbered("A@=$A~$A~\n", 40)}),
    "nested defaults": ("compose.yaml", "levels deep", lambda: {"compose.yaml": SERVICE + "    command: " + "${A:-" * 200 + "}" * 200}),
    "includes": ("c32.yaml", "32 deep", lambda: {"compose.yaml": "include: [c1.yaml]\n" + SERVICE, **{f"c{n}.yaml": f"include: [c{n + 1}.yaml]" for n in range(1, 40)}}),
    "services": ("compose.yaml", "300,000 values", lambda: {"compose.yaml": SERVICE + numbered("  s@: {image: a}\n", 3_000)}),
    "arguments": ("a.yaml", "10,000 arguments", lambda: {"a.yaml": POD + "    args: [m" + ", --enforce-eager" * 10_000 + "]"}),
    "services times words": ("compose.yaml", "200,000 steps", lambda: shared_by_services("command: m --served-model-name" + " a" * 500)),
    "services times loops": ("compose.yaml", "200,000 steps", lambda: shared_by_services("entrypoint: [sh, -c, 'for i in {1..60}; do : {1..200}; done; vllm serve m']")),
    "unit size": ("a.service", "131,072 characters", lambda: {"a.service": "[Service]\nExecStart=/bin/llama-server\n" + "#" * 2**17}),
    "env files of a unit": ("a.service", "16 env files", lambda: {"a.service": "[Service]\nExecStart=/bin/llama-server\n" + "EnvironmentFile=/a\n" * 17}),
    "macros": ("c.yaml", "macros expand", lambda: {"c.yaml": f"macros:\n  m: {'a ' * 9_000}\nmodels:\n" + numbered("  m@:\n    cmd: llama-server ${m}\n", 20)}),
    "presets": ("a.ini", "500 sections", lambda: {"a.ini": "# for\nLLAMA_ARG_X = llama-server\n" + numbered("[m@]\nctx-size = 4\n", 502)}),
    "pod variables": ("a.yaml", "too large", lambda: {"a.yaml": POD + "    env:\n    - {name: A, value: xx}\n" + "    - {name: A, value: $(A)$(A)}\n" * 60}),
    "ledger size": ("ledger.yaml", "131,072 characters", lambda: guarded("a.env", "a=1", more=numbered("  g@: s.a <= 4\n", 10_000))),
    "formula size": ("ledger.yaml", "4,000 characters", lambda: guarded("a.env", "a=1", "1 + " * 1_000 + "1 < 2")),
    "formula nesting": ("ledger.yaml", "100 deep", lambda: guarded("a.env", "a=1", "(" * 1_900 + "1" + ")" * 1_900 + " < 2")),
    "typed number": ("a.env", "40 digits", lambda: guarded("a.env", "a=" + "9" * 100_000)),
    "computed number": ("ledger.yaml", "2,048 bits", lambda: guarded("a.env", "a=3", "v60 < 2", "values:\n  v0: s.a\n" + numbered("  v@: v~ * v~\n", 60))),
    "chain of $ref": ("s.json", "100 others", lambda: guarded("a.yaml", "a: 1", schema=chain_of_references(600))),
    "branching schema": ("a.yaml", "50,000 steps", lambda: guarded("a.yaml", "a: " + "[" * 30 + "1" + "]" * 30, schema={**NESTED_LISTS, "properties": {"a": {"$ref": "#/$defs/r"}}})),
}
SHELL_PAST_A_LIMIT = {
    "length": "#" + "x" * 2**17,
    "one line of commands": "run;" * 2**20,
    "nesting": "$(" * 1_000,
    "calls": numbered("f@() { f~; }\n", 100) + "f100",
    "eval": """A='eval "$A"; eval "$A"'; eval "$A" """,
    "doubling": "A=xx\n" + "A=$A$A\n" * 60,
    "one wide word": "A=xx\n" + "A=$A$A\n" * 18 + "B=" + "$A" * 9_000,
    "splitting": f"A='{'x ' * 30_000}'\n" + "echo $A\n" * 5_000,
    "braces": "echo " + "{a,b}" * 30,
}
# fmt: on


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_is_an_error_in_the_file(repo, name):
    path, words, files = PAST_A_LIMIT[name]
    found = [(f["path"], f["message"]) for f in repo.write(files()).findings() if f["severity"] == "error"]
    assert any(at == path and words in message for at, message in found), found


@pytest.mark.parametrize("name", SHELL_PAST_A_LIMIT)
def test_script_past_a_limit_is_noted(repo, name):
    findings = repo.write(script(SHELL_PAST_A_LIMIT[name])).json("check")["findings"]
    assert ("input-over-limit", "note", "serve.sh") in [(f["rule"], f["severity"], f["path"]) for f in findings]


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        (f"a: 1\nb: {'a' * 60}!", {"properties": {"b": {"pattern": BACKTRACKS}}}),
        (f"{'a' * 60}!: 1\na: 1", {"patternProperties": {BACKTRACKS: {}}, "additionalProperties": False}),
    ],
)
def test_schema_pattern_does_not_backtrack(repo, text, schema):
    assert repo.write(guarded("a.yaml", text, schema=schema)).rules() == ["schema-violation"]


@pytest.mark.parametrize("text", ["f() { f; f; }; f", "source ./serve.sh"])
def test_script_that_calls_itself_is_read_to_its_end(repo, text):
    assert [server["engine"] for server in repo.write(script(text)).json("scan")["servers"]] == ["vllm"]


def test_file_past_a_limit_that_only_mentions_an_engine_is_noted(repo):
    repo.write({"a.yaml": "title: vllm\n" + "\n" * 500_001})
    assert ("input-over-limit", "note") in [(f["rule"], f["severity"]) for f in repo.json("check")["findings"]]


def test_rendered_stream_of_a_thousand_servers_reaches_no_limit(repo):
    env = "    env:\n" + numbered("    - {name: K@, value: x}\n", 20)
    command = f"    command: [sh, -c, 'vllm serve m --served-model-name{' a' * 24}']\n"
    labels = "x-labels: [" + "a, " * 240 + "]\n"
    repo.write({"a.yaml": numbered("---\n" + POD.replace("{name: a}", "{name: a@}") + env + command + labels, 1_000)})
    assert repo.run("check").out.startswith("1,000 servers: no errors\n")


def test_marks_inside_json_strings_are_not_values(repo):
    repo.write(guarded("a.json", json.dumps({"a": 1, "b": '",:[{' * 200_000})))
    assert repo.rules() == []


def test_only_the_first_faults_of_a_file_are_listed(repo):
    repo.write(guarded("a.yaml", "a: 1\n" + numbered("k@: 1\n", 5_000), schema={"additionalProperties": {"const": 2}}))
    assert len(repo.findings()) == 100
    repo.write({"ledger.yaml": "", "compose.yaml": SERVICE + numbered("    unheard@: 1\n", 5_000)})
    assert repo.rules().count("compose-refused") == 100


def test_ignore_pattern_that_would_backtrack_is_passed_over(repo):
    repo.write({".gitignore": "*a" * 30 + "b\n", "a" * 100: "", "compose.yaml": SERVICE})
    assert repo.run("check").code == 0


@pytest.mark.parametrize("filler", ["\n", "a=", "-", "://a:", "pass:\n", "a=[", " "], ids=repr)
def test_secret_is_masked_in_long_text(filler):
    text = filler * 100_000
    assert mask(f"{text}\nHF_TOKEN=example") == f"{text}\nHF_TOKEN={MASK}"


def test_figures_in_the_manual_are_the_constants():
    page = (Path(__file__).parent.parent / "docs/limits.md").read_text(encoding="utf-8")
    table = page.partition("## Limits on input")[2].partition("\n## ")[0]
    rows = [line for line in table.splitlines() if line.startswith("| ") and "| Limit |" not in line]
    stated = {}
    for row in rows:
        figure, module, constant = re.search(r"\| ([\d,]+) <!-- ([\w.]+)\.(\w+) -->", row).groups()
        stated[module, constant] = int(figure.replace(",", ""))
    assert stated
    assert stated == {key: getattr(import_module(f"pinledger.{key[0]}"), key[1]) for key in stated}
