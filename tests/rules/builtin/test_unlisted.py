import json

import pytest
from check_samples import deployment, found, notes, vllm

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
    assert [note["message"] for note in notes(repo, files)] == ["new uses a GPU, and is counted on no card"]
