"""The rank and share checks on a card with a `count`."""

import pytest


def deploy(repo, count, *servers):
    """Each server is its ranks, its share, and any more of its service."""
    services = {
        f"s{index}": f"{{image: 'vllm/vllm-openai:v0.22.0', ipc: host, command: m -tp {ranks} --gpu-memory-utilization {share}, {''.join(more)}}}"
        for index, (ranks, share, *more) in enumerate(servers)
    }
    compose = "".join(f"  {name}: {service}\n" for name, service in services.items())
    sources = "".join(f"  {name}: {{file: compose.yaml, server: {name}}}\n" for name in services)
    host = f"host:\n  gpus:\n    cards: {{product: RTX 4090, count: {count}, runs: [{', '.join(services)}]}}\n"
    return repo.write(
        {"compose.yaml": f"services:\n{compose}", "ledger.yaml": f"version: 1\nsources:\n{sources}{host}"}
    )


def on(device):
    return f"deploy: {{resources: {{reservations: {{devices: [{{driver: nvidia, device_ids: ['{device}'], capabilities: [gpu]}}]}}}}}}"


@pytest.mark.parametrize(("count", "rules"), [(4, []), (3, ["ranks-above-gpus"])])
def test_each_rank_needs_one_of_the_cards(repo, count, rules):
    assert deploy(repo, count, (4, 0.9)).rules() == rules


@pytest.mark.parametrize(
    ("count", "servers", "fits"),
    [
        (2, [(1, 0.9), (1, 0.9)], True),
        (2, [(1, 0.9, on(0)), (1, 0.9, on(1))], True),
        (2, [(1, 0.9, on(0)), (1, 0.9, on(0))], False),
        (2, [(2, 0.3), (1, 0.7), (1, 0.7)], True),
        (2, [(2, 0.3), (1, 0.8)], False),
        (2, [(2, 0.6), (2, 0.6)], False),
        (2, [(1, 0.9), (1, 0.5), (1, 0.5)], True),
        (2, [(1, 0.6), (1, 0.6), (1, 0.6)], False),
        (2, [(1, 0.6), (1, 0.6, "ports: ['80:8000']"), (1, 0.6, "ports: ['80:8000']")], True),
        (4, [(2, 0.9), (2, 0.9)], True),
        (4, [(2, 0.9), (2, 0.9), (2, 0.9)], False),
        (2, [(1, 0.9, "deploy: {replicas: 2}")], True),
        (2, [(1, 0.9, "deploy: {replicas: 3}")], False),
        (2, [(1, 0.7), (1, 0.4, "deploy: {replicas: 2}")], True),
    ],
)
def test_shares_are_added_only_where_servers_must_meet(repo, count, servers, fits):
    assert deploy(repo, count, *servers).rules().count("card-over-committed") == (0 if fits else 1)
