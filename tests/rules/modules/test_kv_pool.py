import random

import pytest
from module_checks import Checked, slack

VLLM = "{image: 'vllm/vllm-openai:v0.11.0', command: --model org/m --max-num-seqs 4 %s}"
SGLANG = "{image: lmsysorg/sglang, command: python -m sglang.launch_server --model-path org/m --context-length 9000}"


def deploy(repo, service, given="source: llm", source="{file: compose.yaml, server: llm}"):
    ledger = f"version: 1\nsources:\n  llm: {source}\nrules:\n  - {{use: kv_pool, with: {{{given}}}}}\n"
    return repo.write({"compose.yaml": f"services:\n  llm: {service}\n", "ledger.yaml": ledger})


def fits(repo):
    return repo.ledger()["guards"]["one-request-fits"]["verdict"]


def test_the_concurrency_decides_for_a_hybrid_model(repo):
    deploy(repo, VLLM % "--max-model-len 90000")
    repo.run("observe", "llm", stdin="GPU KV cache size: 50,000 tokens\n")
    assert fits(repo) == "owed"
    log = "GPU KV cache size: 50,000 tokens\nMaximum concurrency for 90,000 tokens per request: 2.10x\n"
    repo.run("observe", "llm", stdin=log)
    assert fits(repo) == "holds"


@pytest.mark.parametrize(("pool", "verdict"), [(9000, "holds"), (8999, "fails")])
def test_the_pool_decides_where_there_is_no_concurrency_line(repo, pool, verdict):
    deploy(repo, SGLANG).run("observe", "llm", stdin=f"max_total_num_tokens={pool}, context_len=9000")
    assert fits(repo) == verdict


def test_a_window_that_is_not_set_is_the_observed_one(repo):
    log = "GPU KV cache size: 16,000 tokens, Maximum concurrency for 8,000 tokens per request: 2.00x"
    deploy(repo, VLLM % "").run("observe", "llm", stdin=log)
    assert repo.ledger()["values"]["over_commit"]["low"] == 2


def test_over_commit_alone_is_no_fault(repo):
    log = "GPU KV cache size: 9,000 tokens, Maximum concurrency for 8,000 tokens per request: 1.12x"
    deploy(repo, VLLM % "--max-model-len 8000").run("observe", "llm", stdin=log)
    assert repo.findings() == []


def test_an_env_file_needs_its_window_and_slots_named(repo):
    repo.write({"a.env": "LEN=8000\nSEQS=2\n"})
    assert "has no window" in deploy(repo, "{}", source="a.env").findings()[0]["message"]
    deploy(repo, "{}", "source: llm, window: llm.LEN, slots: llm.SEQS", "a.env")
    repo.run("observe", "llm", stdin="GPU KV cache size: 7,000 tokens")
    assert (fits(repo), repo.rules()) == ("fails", ["one-request-fits"])


def test_a_data_file_cannot_pass_a_number_off_as_observed(repo):
    repo.write({"a.yaml": "{window: 1, slots: 1, observed: {kv_pool: 9, concurrency: 9}}"})
    (finding,) = deploy(repo, "{}", source="a.yaml").findings()
    assert "cannot be stated" in finding["message"]


def test_a_misspelt_parameter_is_not_taken_for_a_wrong_source(repo):
    (finding,) = deploy(repo, VLLM % "", "source: llm, cache_formt: fp8").findings()
    assert finding["remedy"] == "did you mean cache_format?"


def booted(repo, window, slots, pool, at_least, limit, preempted=0, allowed=0):
    given = f"source: llm, window: {window}, slots: {slots}, at_least: {at_least}, over_commit_limit: {limit}"
    repo.write({"a.env": "A=1\n"})
    deploy(repo, "{}", f"{given}, preemptions_limit: {allowed}", "a.env")
    for report in (f"GPU KV cache size: {pool:,} tokens", f'vllm:num_preemptions_total{{engine="0"}} {preempted}.0'):
        assert repo.run("observe", "llm", stdin=report).code == 0
    return repo


def test_each_limit_may_be_met_exactly(repo):
    booted(repo, window=8000, slots=2, pool=8000, at_least=8000, limit=2, preempted=3, allowed=3)
    assert list(Checked(repo).verdicts.values()) == ["holds"] * 4


@pytest.mark.parametrize(("concurrency", "verdict"), [("1.00", "holds"), ("0.99", "fails")])
def test_a_concurrency_of_one_is_enough(repo, concurrency, verdict):
    log = f"GPU KV cache size: 8,000 tokens, Maximum concurrency for 8,000 tokens per request: {concurrency}x"
    deploy(repo, VLLM % "--max-model-len 8000").run("observe", "llm", stdin=log)
    assert fits(repo) == verdict


@pytest.mark.parametrize("seed", range(2))
def test_moving_any_input_moves_the_slack(repo, seed):
    fit, order, over, preempt = (
        "one-request-fits",
        "pool-meets-minimum",
        "over-commit-within-limit",
        "preemptions-within-limit",
    )
    moves = {
        "window": {fit: -1, over: -1},
        "slots": {over: -1},
        "pool": {fit: 1, order: 1, over: 1},
        "at_least": {order: -1},
        "limit": {over: 1},
        "preempted": {preempt: -1},
        "allowed": {preempt: 1},
    }
    draw = random.Random(seed).randint
    now = {name: draw(1000, 9000) for name in moves}

    def room():
        booted(repo, **now)
        return {id: slack(repo, "ledger.yaml", id) for id in (fit, order, over, preempt)}

    after = room()
    for name, signs in moves.items():
        now[name] += draw(1, 99)
        before, after = after, room()
        assert {id: 1 if after[id] > before[id] else -1 for id in after if after[id] != before[id]} == signs


def test_a_window_that_is_given_is_never_replaced_by_the_observed_one(repo):
    log = "GPU KV cache size: 16,000 tokens, Maximum concurrency for 8,000 tokens per request: 2.00x"
    deploy(repo, VLLM % "", "source: llm, window: llm.window").run("observe", "llm", stdin=log)
    assert Checked(repo).values["kv_demand"] == "unknown"


def test_a_servers_own_window_counts_before_any_boot(repo):
    assert Checked(deploy(repo, VLLM % "--max-model-len 8000")).numbers["kv_demand"] == 32000


def test_a_concurrency_line_decides_for_a_source_of_no_known_engine(repo):
    log = "GPU KV cache size: 7,000 tokens, Maximum concurrency for 8,000 tokens per request: 2.00x"
    repo.write({"a.env": "LEN=8000\n"})
    deploy(repo, "{}", "source: llm, window: llm.LEN, slots: 1", "a.env").run("observe", "llm", stdin=log)
    assert fits(repo) == "holds"


@pytest.mark.parametrize(
    ("given", "said"),
    [("pool: 9", "cannot be stated"), ("num_gpu_blocks: 9", "blocks"), ("size: num_gpu_blocks", "blocks")],
)
def test_no_parameter_stands_in_for_the_pool(repo, given, said):
    (finding,) = deploy(repo, VLLM % "", f"source: llm, {given}").findings()
    assert said in finding["message"].partition(given.partition(":")[0])[2]


def test_a_part_of_a_source_cannot_be_observed(repo):
    repo.write({"a.yaml": "{part: {window: 1, slots: 1}}"})
    (finding,) = deploy(repo, "{}", "source: llm.part", "a.yaml").findings()
    assert "is not a source that can be observed" in finding["message"]


def test_a_knob_that_is_named_as_the_source_is_told_why_it_gives_no_pool(repo):
    (finding,) = deploy(repo, VLLM % "", "source: llm.gpu_memory_utilization").findings()
    assert "weights, activations and graphs" in finding["message"]


@pytest.mark.parametrize("given", ["at_least: 500000", "over_commit_limit: 1", "at_least: llm.slots * llm.window"])
def test_a_longer_window_is_never_the_fix_for_a_short_pool(repo, given):
    deploy(repo, VLLM % "--max-model-len 90000", f"source: llm, {given}")
    repo.run("observe", "llm", stdin="GPU KV cache size: 100,000 tokens\n")
    errors = [finding for finding in repo.findings() if finding["severity"] == "error"]
    assert errors
    assert not [
        fix for error in errors for fix in error["fixes"] if "len" in fix["knob"] and int(fix["value"]) > 90_000
    ]
