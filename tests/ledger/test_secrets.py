import pytest

SOURCE = """
    n: 1
    env:
      - name: HF_TOKEN
        value: hunter2a
    args: ["--api-key", "hunter2b", "--port", "8000"]
    api_keys: {team: hunter2c}
    clients: [{name: c, api_key: hunter2-same-but-for-d}]
    servers: [{name: s, api_key: hunter2-same-but-for-e}]
"""
LEDGER = """
    version: 1
    sources: {a: a.yaml}
    facts:
      rate: {value: 3, under: {"a.servers[0].api_key": old}}
    values: {token: "a.env[0].value", key: "a.args[1]", port: "a.args[3]", team: a.api_keys.team}
    guards: {fast: rate > 1}
    links:
      keys:
        each: {c: "a.clients[*]"}
        partner: {s: "a.servers[*]"}
        by: c.api_key == s.api_key
        that: c.name != s.name
"""


@pytest.fixture
def rotated(repo):
    repo.write({"a.yaml": SOURCE, "ledger.yaml": LEDGER}).commit()
    return repo.edit("a.yaml", "hunter2", "hunter3").edit("a.yaml", "8000", "8001")


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("command", ["check", "diff HEAD", "explain token", "explain key", "explain team"])
def test_a_secret_that_only_its_surroundings_give_away_is_not_printed(rotated, command, form):
    result = rotated.run(*command.split(), "--format", form)
    assert "***" in result.out
    assert "hunter" not in result.out


def test_its_neighbours_are_still_shown(rotated):
    assert rotated.ledger()["values"]["port"]["text"] == "8,001"


def test_it_is_not_recorded_with_an_observation(rotated):
    assert rotated.run("observe", "a", stdin="GPU KV cache size: 131,072 tokens\n").code == 0
    assert "8001" in rotated.read("ledger.observed.yaml")
    assert "hunter" not in rotated.read("ledger.observed.yaml")


def test_a_schema_violation_does_not_quote_it(rotated):
    rotated.write({"a.schema.json": '{"properties": {"args": {"items": {"pattern": "^[-8]"}}}}'})
    result = rotated.edit("ledger.yaml", "{a: a.yaml}", "{a: {file: a.yaml, schema: a.schema.json}}").run("check")
    assert "args[1] must match" in result.out
    assert "hunter" not in result.out
