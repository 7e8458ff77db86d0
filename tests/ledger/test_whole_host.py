"""What lets one short ledger stand for a host: `on_host`, `guess`, `pins: short` and `largest_client`."""

import json

import pytest
import yaml
from floor_samples import lock

LEDGER = """
    version: 1
    pins: short
    sources:
      models: {file: "models/*.yaml", server: "*", on_host: true}
    host:
      ram: 64 GiB
      gpus:
        card0: {product: RTX 4090}
"""
GUESSED = LEDGER.replace("4090", "4090, guess: README.md")


def service(name, flags="--max-model-len 8192", **more):
    spec = {"image": "vllm/vllm-openai:v0.22.0", "ipc": "host", "gpus": "all", "command": f"org/m {flags}", **more}
    return json.dumps({"services": {name: spec}}, indent=1)


@pytest.fixture
def host(repo):
    return repo.write({"ledger.yaml": LEDGER, "models/a.yaml": service("a"), "models/b.yaml": service("b"), **lock()})


def severities(repo):
    return [(finding["severity"], finding["rule"]) for finding in repo.findings()]


def test_a_server_that_is_added_later_is_held_to_the_card(host):
    assert host.rules() == []
    assert host.write({"models/c.yaml": service("c", "--max-model-len 131072")}).rules() == ["cannot-fit"]
    assert host.edit("ledger.yaml", ", on_host: true", "").rules() == ["nothing-to-check"]


def test_gathered_servers_are_added_up_only_within_a_file(host):
    large = {name: json.loads(service(name, "--max-model-len 8192 --kv-offloading-size 40")) for name in "ab"}
    assert host.write({f"models/{name}.yaml": json.dumps(file) for name, file in large.items()}).rules() == []
    large["a"]["services"]["c"] = large["b"]["services"]["b"]
    assert host.write({"models/a.yaml": json.dumps(large["a"])}).rules() == ["host-memory-above-ram"]


def test_short_pins_have_one_line_a_server(host):
    host.run("update")
    pins = yaml.safe_load(host.read("ledger.pins.yaml"))
    assert pins["values"] == dict.fromkeys(
        ("models.a", "models.b"), "window 8,192; gpu_fraction 0.92; ranks 1; memory.gpu 16 GiB"
    )
    assert not {"knobs", "formulas"} & set(pins)
    assert host.edit("models/a.yaml", "v0.22.0", "v0.22.1").run("check").code == 0
    assert host.edit("models/a.yaml", "8192", "16384").run("check").code == 3


def test_what_rests_on_a_guess_only_warns(host):
    guard = "    guards: {fits: models.a.memory.gpu <= host.gpus.card0.memory}\n"
    host.write({"ledger.yaml": GUESSED + guard}).edit("models/a.yaml", "8192", "131072")
    assert severities(host) == [("warning", "fits")]
    assert "note[card-guessed]: ledger.yaml:8: card0 is a guess from README.md" in host.run("check").out
    host.edit("ledger.yaml", ", guess: README.md", "")
    assert severities(host) == [("error", "fits")]


def test_a_guess_softens_no_other_error(host):
    host.write({"ledger.yaml": GUESSED + "    guards: {wide: models.a.window >= 9000}\n"})
    host.edit("models/b.yaml", "8192", "200000")
    assert {rule for severity, rule in severities(host) if severity == "error"} == {"wide", "window-above-model"}


def test_the_largest_client_follows_the_clients_as_they_come(repo):
    def opencode(context):
        models = {"org/m": {"limit": {"context": context, "output": 1024}}}
        return json.dumps({"provider": {"p": {"options": {"baseURL": "http://localhost:8000/v1"}, "models": models}}})

    ledger = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\nvalues: {most: llm.largest_client}\n"
    repo.write({"compose.yaml": service("llm", ports=["8000:8000"]), "ledger.yaml": ledger})
    assert repo.ledger()["values"]["most"]["low"] == 0
    repo.write({"a/opencode.json": opencode(6000), "b/opencode.json": opencode(5000)})
    assert repo.ledger()["values"]["most"]["low"] == 6000
