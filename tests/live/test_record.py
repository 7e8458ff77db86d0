"""`verify --record`."""

import pytest
from live_samples import CARDS, compose, container, vllm

LEDGER = "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\nguards:\n  owed: {that: '%s', settle: after-boot}\n"
POOL = "llm.observed.kv_pool >= 100000"


def deploy(repo, machine, guard=POOL, answers=None, log="", **running):
    port = machine.serve(answers or vllm()).port
    repo.write({"compose.yaml": compose(port), "ledger.yaml": LEDGER % guard})
    machine.docker(container(port, **running), log=log)
    card = "0, NVIDIA L4, 23034 MiB, 21000 MiB, 1600 MiB"
    machine.program("nvidia-smi", {"--query-gpu": CARDS + card, "--query-compute-apps": ""})


def is_written(repo):
    return (repo.root / "ledger.observed.yaml").exists()


@pytest.mark.parametrize(
    ("guard", "options", "verdict"),
    [
        (POOL, {}, "holds"),
        (POOL, {"answers": vllm(pool=65536)}, "fails"),
        (POOL, {"answers": vllm() | {"/metrics": None}, "log": "GPU KV cache size: 131,072 tokens"}, "holds"),
        ("host.observed.gpus[0].free >= 1 GiB", {}, "holds"),
    ],
)
def test_it_settles_an_owed_guard(repo, machine, guard, options, verdict):
    deploy(repo, machine, guard, **options)
    assert (repo.run("verify").code, is_written(repo)) == (0, False)
    recorded = repo.json("verify", "--record")
    assert (recorded["written"], recorded["guards"]) == (["ledger.observed.yaml"], {"owed": {"verdict": verdict}})
    assert repo.ledger()["guards"]["owed"]["verdict"] == verdict
    assert ("llm:" in repo.read("ledger.observed.yaml")) == (guard == POOL)
    assert repo.json("verify", "--record")["written"] == []


@pytest.mark.parametrize("guard", [POOL, "host.observed.gpus[0].free >= 1 GiB"])
@pytest.mark.parametrize("options", [{"answers": vllm(window=8192)}, {"image": "vllm/vllm-openai:v0.21.0"}])
def test_nothing_is_recorded_from_a_server_that_differs(repo, machine, guard, options):
    deploy(repo, machine, guard, **options)
    result = repo.run("verify", "--record")
    assert (result.code, "recorded nothing" in result.out, is_written(repo)) == (1, True, False)


def test_nothing_is_recorded_when_the_runtime_fails(repo, machine):
    deploy(repo, machine)
    machine.program("docker", {})
    assert (repo.run("verify", "--record").code, is_written(repo)) == (2, False)


def test_only_the_figure_of_an_answer_is_kept(repo, machine):
    info = {"model_path": "org/model", "api_key": "hunter2", "max_total_num_tokens": 200000}
    server = machine.serve(vllm() | {"/get_server_info": info})
    service = compose(machine.closed_port(), "sglang serve --model-path org/model", "lmsysorg/sglang")
    repo.write({"compose.yaml": service, "ledger.yaml": LEDGER % POOL})
    assert repo.json("verify", "--url", server.url, "--record")["readings"] == {
        "llm.observed.kv_pool": "200,000 tokens"
    }
    assert "hunter2" not in repo.read("ledger.observed.yaml")
