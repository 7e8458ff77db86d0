import json

import pytest

LEDGER = "version: 1\nsources:\n  s: {file: %s, schema: %s}\n"
SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["SEQS", "POOL"],
    "properties": {
        "SEQS": {"type": "integer", "maximum": 8},
        "POOL": {"$ref": "#/$defs/size"},
        "TAG": {"type": "string"},
        "UTIL": {"type": "number", "exclusiveMaximum": 1},
        "EAGER": {"type": "boolean"},
        "MODE": {"enum": ["auto", 2]},
        "HF_TOKEN": {"pattern": "^hf_"},
    },
    "$defs": {"size": {"type": "integer", "x-unit": "GiB", "x-step": 4}},
}


def checked(repo, env, more="", schema=SCHEMA):
    ledger = LEDGER % ("a.env", "s.json") + more
    return repo.write({"app/ledger.yaml": ledger, "app/a.env": env, "schemas/s.json": json.dumps(schema, indent=1)})


def test_every_violation_is_reported_in_one_run_at_its_line(repo):
    found = checked(repo, "SEQS=9\nPOOL=1.5\nUTIL=1\nEAGER=maybe\nMODE=3\nEXTRA=1\n").findings()
    assert [(finding["path"], finding["line"]) for finding in found] == [("app/a.env", line) for line in range(1, 7)]


def test_a_schema_alone_is_something_to_check(repo):
    checked(repo, "SEQS=8\nPOOL=2\nUTIL=0.90\nEAGER=True\nMODE=2\nTAG=1.10\n").run("update")
    assert repo.run("check").code == 0


def test_a_missing_key_is_reported_once(repo):
    (finding,) = checked(repo, "SEQS=8\n", "guards:\n  g: s.POOL > 0\n").findings()
    assert "lacks POOL" in finding["message"]


def test_the_schema_gives_units_steps_bounds_and_text(repo):
    guards = 'guards:\n  tag: s.TAG == "1.10"\n  g: s.POOL * s.SEQS >= 50 GiB\n'
    (finding,) = checked(repo, "SEQS=4\nPOOL=5\nTAG=1.10\n", guards).findings()
    assert finding["fixes"] == [{"knob": "POOL", "value": "16"}]


def test_a_violation_does_not_print_a_secret(repo):
    checked(repo, "SEQS=1\nPOOL=1\nHF_TOKEN=s3cret\n")
    assert repo.rules() == ["schema-violation"]
    assert "s3cret" not in repo.run("check").out + repo.run("check", "--format", "json").out


def test_a_yaml_schema_may_refer_to_another_file_and_validates_nested_data(repo):
    files = {
        "ledger.yaml": LEDGER % ("m.toml", "s.yaml"),
        "schemas/s.yaml": "properties:\n  serve: {type: array, items: {$ref: 'parts/serve.yaml#/$defs/serve'}}\n",
        "schemas/parts/serve.yaml": "$defs:\n  port: {type: integer}\n  serve: {properties: {port: {$ref: '#/$defs/port'}}}\n",
        "m.toml": '[[serve]]\nport = 1\n\n[[serve]]\nport = "2"\n',
    }
    (finding,) = repo.write(files).findings()
    assert (finding["path"], finding["line"]) == ("m.toml", 5)


def test_a_servers_schema_validates_its_knobs(repo):
    compose = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m --max-model-len 32k\n"
    schema = json.dumps({"properties": {"max_model_len": {"maximum": 31999}}})
    repo.write(
        {"compose.yaml": compose, "s.json": schema, "ledger.yaml": LEDGER % ("compose.yaml, server: llm", "s.json")}
    )
    assert [(finding["rule"], finding["line"]) for finding in repo.findings()] == [("schema-violation", 4)]


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"type": "objekt"}, "not a valid schema"),
        ({"$ref": "https://example.invalid/s.json"}, "never fetched"),
        ({"$ref": "#/$defs/none"}, "leads nowhere"),
        ({"allOf": [{"$ref": "#"}]}, "leads back"),
        ({"$schema": "https://example.invalid/meta", "type": "object"}, "not a valid schema"),
        ({"properties": {"A": {"x-unit": "MiBs"}}}, "not a unit"),
        ({"properties": {"A": {"x-step": 0}}}, "above zero"),
        ([], "must be a mapping"),
    ],
)
def test_a_bad_schema_is_an_error_in_the_schema(repo, schema, said):
    (finding,) = checked(repo, "A=1\n", schema=schema).findings()
    assert (finding["rule"], finding["path"]) == ("schema-invalid", "schemas/s.json")
    assert said in finding["message"]


def test_unit_that_is_not_a_name_is_refused(repo):
    ledger = "version: 1\nsources: {s: {file: a.env, schema: s.json}}\nguards: {g: s.A <= 4}"
    repo.write({"ledger.yaml": ledger, "a.env": "A=1\n", "s.json": '{"properties": {"A": {"x-unit": {}}}}'})
    assert repo.rules() == ["schema-invalid"]
