"""The recipe of docs/extending.md: an engine that is one module and one registry entry gets the built-in checks."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import asdict, fields, replace
from toy_engine import ENGINE

from pinledger.engines import registry
from pinledger.engines.engine import Engine, Unsupported

ROOT = Path(__file__).parents[2]
MODEL = {"model_type": "llama", "max_position_embeddings": 8192, "num_attention_heads": 12}


@pytest.fixture
def toy():
    registry.ENGINES.append(ENGINE)
    yield ENGINE
    registry.ENGINES.pop()


def findings(repo, flags, **keys):
    service = {"image": "example.org/serving:1", "entrypoint": "toy-server", "command": flags, "ipc": "host"}
    ledger = {"version": 1, "sources": {"llm": {"file": "compose.yaml", "server": "llm", "model": "config.json"}}}
    documents = {"compose.yaml": {"services": {"llm": service | keys}}, "ledger.yaml": ledger, "config.json": MODEL}
    repo.write({name: json.dumps(document, indent=1) for name, document in documents.items()})
    reported = repo.json("check")["findings"]
    return {(found["severity"], found["rule"]): found for found in reported if found["rule"] != "pins-missing"}


def gpus(count):
    return {"resources": {"reservations": {"devices": [{"count": count, "capabilities": ["gpu"]}]}}}


def test_it_gets_the_window_and_rank_checks_with_their_fixes(repo, toy):
    found = findings(repo, "--model m --window 999999 --shards 3", deploy=gpus(1))
    assert {key: [(fix["knob"], fix["value"]) for fix in finding["fixes"]] for key, finding in found.items()} == {
        ("error", "window-above-model"): [("window", "8192")],
        ("error", "ranks-above-gpus"): [("shards", "1"), ("count", "3")],
    }


def test_it_passes_when_it_fits(repo, toy):
    assert findings(repo, "--model m --window 8192 --shards 3", deploy=gpus(3)) == {}


def test_its_ranks_must_divide_the_heads(repo, toy):
    assert [*findings(repo, "--model m --shards 5")] == [("error", "ranks-do-not-divide")]


def test_its_constraints_are_checked(repo, toy):
    assert [*findings(repo, "--model m --window 512 --batch 1024")] == [("error", "flags-conflict")]


@pytest.mark.parametrize(
    ("field", "keys"),
    [
        ("window", {}),
        ("ranks", {"deploy": gpus(1)}),
        ("host_memory", {"mem_limit": "8g"}),
        ("weight_locks", {"ulimits": {"memlock": 2**20}}),
    ],
)
def test_what_it_does_not_support_is_reported_as_skipped(repo, toy, field, keys):
    registry.ENGINES[-1] = replace(toy, **{field: Unsupported("nobody has looked")})
    found = findings(repo, "--model m", **keys)
    assert found["note", "check-skipped"]["message"].endswith("is not checked, as nobody has looked")


@pytest.mark.parametrize("field", [field.name for field in fields(Engine)])
def test_no_declaration_can_be_left_out(toy, field):
    with pytest.raises(TypeError, match=field):
        Engine(**{name: value for name, value in asdict(toy).items() if name != field})


def test_built_in_rules_name_no_engine_and_none_of_its_flags():
    shared = {"model", "window", "host", "port", "device", "config", "parallel"}
    words = [engine.signs.word for engine in registry.ENGINES]
    for engine in registry.ENGINES:
        knobs = {row.knob for rows in engine.grammar.history.rows.values() for row in rows if "_" in row.knob}
        words += [f'"{re.escape(knob)}"' for knob in (knobs | set(engine.grammar.knobs)) - shared]
        words += [re.escape(f"--{knob.replace('_', '-')}") + r"\b" for knob in engine.grammar.knobs]
    named = re.compile("|".join(words), re.IGNORECASE)
    files = sorted((ROOT / "src/pinledger/rules/builtin").glob("*.py"))
    assert files
    assert [(path.name, word) for path in files for word in named.findall(path.read_text("utf-8"))] == []
