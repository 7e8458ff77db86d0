import json

import pytest
from check_samples import deployment, found, skipped, vllm

CARD = {"memory": "24 GiB", "runs": ["llm"]}
OVER = ["warning card-over-committed"]


def beside(new, cards, is_named=False):
    services = {"llm": vllm("--gpu-memory-utilization 0.6", deploy=ALL_GPUS), "new": new}
    files = deployment(services, host={"gpus": cards})
    ledger = json.loads(files["ledger.yaml"])
    if not is_named:
        del ledger["sources"]["new"]
    return files | {"ledger.yaml": json.dumps(ledger)}


ALL_GPUS = {"resources": {"reservations": {"devices": [{"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}]}}}


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (vllm("--gpu-memory-utilization 0.6", deploy=ALL_GPUS), OVER),
        (vllm("--gpu-memory-utilization 0.6", gpus=[0]), OVER),
        (vllm("--gpu-memory-utilization 0.6") | {"gpus": "all"}, OVER),
        (vllm("--gpu-memory-utilization 0.3", deploy=ALL_GPUS), []),
        (vllm("--gpu-memory-utilization 0.6"), []),
        (vllm("--gpu-memory-utilization 0.6", gpus=[0], replicas=0), []),
    ],
)
def test_a_gpu_server_that_no_card_lists_is_counted_on_the_only_card(repo, new, expected, is_named):
    assert found(repo, beside(new, {"card0": CARD}, is_named)) == expected


def test_with_several_cards_it_is_reported(repo):
    files = beside(vllm(deploy=ALL_GPUS), {"card0": CARD, "card1": {"memory": "24 GiB"}})
    assert [note["message"] for note in skipped(repo, files)] == ["new uses a GPU, and is counted on no card"]


def gpu_service(name, more=""):
    return f"services:\n  {name}: {{image: 'vllm/vllm-openai:v0.22.0', gpus: all, command: org/{name}{more}}}\n"


def card_ledger(file, server):
    host = "host: {gpus: {card0: {memory: 24 GiB, runs: [llm]}}}"
    return f"version: 1\nsources: {{llm: {{file: {file}, server: {server}}}}}\n{host}\n"


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"compose.b.yaml": gpu_service("b")}, "warning"),
        ({"b.service": "[Service]\nExecStart=/usr/bin/vllm serve org/b\n"}, "warning"),
        ({"compose.big.yaml": gpu_service("a")}, "note"),
        ({"compose.b.yaml": gpu_service("b", ", ports: ['80:8000']")}, "note"),
        ({"b.sh": "vllm serve org/b\n"}, "note"),
        ({"compose.b.yaml": gpu_service("b"), "b.ledger.yaml": card_ledger("compose.b.yaml", "b")}, None),
        ({"other/compose.yaml": gpu_service("b")}, None),
    ],
)
def test_a_server_in_a_new_file_beside_the_ledger_is_counted_or_noted(repo, files, severity):
    own = {"compose.yaml": gpu_service("a", ", ports: ['80:8000']"), "ledger.yaml": card_ledger("compose.yaml", "a")}
    findings = repo.write(own | files).json("check")["findings"]
    said = [f["severity"] for f in findings if "no card" in f["message"]]
    assert said == ([severity] if severity else [])


def test_a_comment_in_the_ledger_hides_no_file_beside_it(repo):
    ledger = card_ledger("compose.yaml", "a") + "# extra.yaml is new\n"
    repo.write({"compose.yaml": gpu_service("a"), "extra.yaml": gpu_service("b"), "ledger.yaml": ledger})
    assert [f["severity"] for f in repo.json("check")["findings"] if "no card" in f["message"]] == ["warning"]
