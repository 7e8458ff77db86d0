import json

import pytest

from pinledger.ledger.loader import load_ledger
from pinledger.ledger.server_cards import cards_of
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

PRODUCT = "nvidia.com/gpu.product"
L4 = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}


def deploy(repo, pod=None, host="{}", resource="nvidia.com/gpu"):
    container = {
        "name": "s",
        "image": "vllm/vllm-openai:v0.22.0",
        "args": ["m"],
        "resources": {"limits": {resource: 1}},
    }
    spec = {"containers": [container], **(pod or {})}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "llm"}, "spec": spec}
    sources = "{llm: {file: pod.yaml, server: llm}, other: {file: pod.yaml, server: llm}}"
    return repo.write(
        {"pod.yaml": json.dumps(manifest), "ledger.yaml": f"version: 1\nsources: {sources}\nhost: {host}\n"}
    )


def found(repo):
    ledger = load_ledger(Workspace(WorkTree(str(repo.root))), "ledger.yaml")
    return cards_of(ledger.servers[0], ledger)


def summary(repo):
    cards = found(repo)
    return cards and (
        cards.origin,
        [[card.memory.value.low / 2**20 for card in option] for option in cards.alternatives],
    )


def affinity(*terms):
    listed = [{"matchExpressions": [{"key": key, "operator": how, "values": values}]} for key, how, values in terms]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}}
    }


@pytest.mark.parametrize(
    ("pod", "host", "expected"),
    [
        (L4, "{gpus: {a: {product: RTX 5090, runs: llm}, b: {memory: 1 GiB}}}", ("runs", [[32_607]])),
        (L4, "{gpus: {a: {product: RTX 5090}}}", ("selector", [[24_576]])),
        (None, "{gpus: {a: {product: RTX 5090}, b: {memory: 1 GiB}}}", ("host", [[32_607, 1024]])),
        (None, "{gpus: {a: {product: RTX 5090, runs: other}}}", None),
        (None, "{}", None),
        (affinity((PRODUCT, "In", ["NVIDIA-L4", "NVIDIA-H200"])), "{}", ("selector", [[24_576], [143_771]])),
        (
            affinity((PRODUCT, "In", ["NVIDIA-L4"]), (PRODUCT, "In", ["Tesla-T4"])),
            "{}",
            ("selector", [[24_576], [16_384]]),
        ),
        (affinity((PRODUCT, "In", ["NVIDIA-L4"]), ("zone", "In", ["a"])), "{}", None),
        (affinity((PRODUCT, "NotIn", ["Tesla-T4"])), "{}", None),
    ],
)
def test_the_first_source_that_gives_every_card_wins(repo, pod, host, expected):
    assert summary(deploy(repo, pod, host)) == expected


def test_a_selected_cards_memory_points_at_the_selector(repo):
    ((card,),) = found(deploy(repo, L4)).alternatives
    assert (card.memory.span.path, card.memory.span.text.strip('"')) == ("pod.yaml", "nvidia-l4")
    assert card.products[0].compute_capability == (8, 9)


@pytest.mark.parametrize("pod", [None, {"nodeSelector": {PRODUCT: "NVIDIA-A100-SXM4-80GB"}}])
def test_a_mig_resource_gives_its_slice(repo, pod):
    assert summary(deploy(repo, pod, resource="nvidia.com/mig-2g.20gb")) == ("selector", [[20_480]])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("NVIDIA L4, 23034 MiB\nNVIDIA X9000, 1000 MiB", ("observed", [[23_034, 1000]])),
        ("NVIDIA L4, 23034 MiB\nNVIDIA GB10, [N/A]", ("observed", [[23_034, 131_072]])),
        ("NVIDIA L4, 23034 MiB\nNVIDIA X9000, [N/A]", None),
    ],
)
def test_an_observed_report_gives_the_hosts_cards(repo, rows, expected):
    assert deploy(repo).run("observe", "host", stdin=f"name, memory.total [MiB]\n{rows}\n").code == 0
    assert summary(repo) == expected
