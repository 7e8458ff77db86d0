"""A reading cannot be laundered. Every log here is composed."""

import re

import pytest

OBSERVED = "ledger.observed.yaml"
COMPOSE = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: --model org/m --max-model-len 8192 --max-num-seqs 2\n"
LEDGER = """
    version: 1
    sources: {llm: {file: compose.yaml, server: llm}}
    guards:
      pool: {that: llm.observed.kv_pool >= llm.slots * llm.window, settle: after-boot}
"""
POOL = "GPU KV cache size: 16,384 tokens"
CONCURRENCY = "Maximum concurrency for 8,192 tokens per request: 2.00x"
LOG = f"vLLM API server version 0.22.0\n{POOL}\n{CONCURRENCY}\n"


@pytest.fixture
def site(repo):
    repo.write({"compose.yaml": COMPOSE, "ledger.yaml": LEDGER}).run("observe", "llm", stdin=LOG)
    assert state(repo) == ("holds", [])
    return repo


def state(repo):
    return repo.ledger()["guards"]["pool"]["verdict"], repo.rules()


def without_seals(repo):
    return repo.write({OBSERVED: re.sub(r" *seal: .*\n", "", repo.read(OBSERVED))})


def as_version_1(repo):
    return without_seals(repo).edit(OBSERVED, "version: 2", "version: 1")


@pytest.mark.parametrize(("old", "new"), [("0.22.0", "0.24.0"), ("org/m", "org/larger")])
def test_a_search_and_replace_makes_it_stale(site, old, new):
    assert state(site.edit("compose.yaml", old, new).edit(OBSERVED, old, new)) == ("owed", ["observation-edited"])


@pytest.mark.parametrize(("old", "new"), [("16,384", "16,400"), ("        model: org/m\n", "")])
def test_an_edit_by_hand_makes_it_stale_until_it_is_observed_again(site, old, new):
    assert state(site.edit(OBSERVED, old, new)) == ("owed", ["observation-edited"])
    site.run("observe", "llm", stdin=LOG)
    assert state(site) == ("holds", [])


def test_removing_the_seal_is_an_edit(site):
    assert state(without_seals(site)) == ("owed", ["observation-edited"])


def test_observing_something_else_does_not_seal_an_edit(site):
    without_seals(site).run("observe", "host", stdin="MemTotal: 1024 kB\n")
    assert state(site) == ("owed", ["observation-edited"])


def test_an_edited_report_of_gpus_is_stale(site):
    site.edit("ledger.yaml", "llm.observed.kv_pool >= llm.slots * llm.window", "'host.observed.gpus[0].total > 1 MiB'")
    site.run("observe", "host", stdin="memory.total [MiB]\n900 MiB\n")
    assert state(site) == ("holds", [])
    assert state(site.edit(OBSERVED, "900 MiB", "990 MiB")) == ("owed", ["observation-edited"])


@pytest.mark.parametrize("odd", ["'\"#: é 日本語 \\n \t x", "\U0001f600 {a}: [b] &c *d", "x  " * 200])
def test_any_line_reads_back_as_it_was_sealed(site, odd):
    site.run("observe", "llm", stdin=f"{odd} {POOL} {odd}".encode() + b"\xff")
    assert state(site) == ("holds", [])


def test_a_file_of_version_1_holds_and_gets_late_seals(site):
    assert state(as_version_1(site)) == ("holds", [])
    site.run("observe", "host", stdin="MemTotal: 1024 kB\n")
    assert ("seal: late-" in site.read(OBSERVED), state(site)) == (True, ("holds", []))


def test_an_unsealed_record_is_held_to_its_own_version_line(site):
    as_version_1(site).edit("compose.yaml", ":v0.22.0", ":v0.24.0").edit(OBSERVED, ":v0.22.0", ":v0.24.0")
    assert "stale: the log's version is 0.22.0, and llm's is 0.24.0" in site.run("check").out


@pytest.mark.parametrize(
    ("version", "pool", "verdict"),
    [("0.22.0", "26,384", "owed"), ("0.22.0", "16,420", "holds"), ("0.11.0", "66,384", "owed")],
)
@pytest.mark.parametrize("is_sealed_late", [False, True])
def test_an_unsealed_pool_is_held_to_its_concurrency(site, version, pool, verdict, is_sealed_late):
    as_version_1(site).edit("compose.yaml", "0.22.0", version).edit(OBSERVED, "0.22.0", version)
    site.edit(OBSERVED, "16,384", pool)
    if is_sealed_late:
        site.run("observe", "host", stdin="MemTotal: 1024 kB\n")
    assert state(site) == (verdict, ["observation-edited"] if verdict == "owed" else [])


def test_an_older_hybrid_model_may_print_less_than_its_concurrency_implies(site):
    as_version_1(site).edit("compose.yaml", "0.22.0", "0.11.0").edit(OBSERVED, "0.22.0", "0.11.0")
    assert state(site.edit(OBSERVED, "2.00x", "7.50x")) == ("holds", [])


def test_a_renamed_source_orphans_its_records_until_they_follow(site):
    site.edit("ledger.yaml", "{llm: {", "{chat: {").edit("ledger.yaml", "llm.", "chat.")
    assert state(site) == ("owed", ["observation-orphaned"])
    assert state(site.edit(OBSERVED, "  llm:", "  chat:")) == ("holds", [])


def test_an_owed_guard_is_judged_against_the_last_reading(site):
    (finding,) = site.edit("compose.yaml", "seqs 2", "seqs 256").findings()
    assert (finding["rule"], finding["severity"]) == ("fails-on-last-reading", "warning")
    assert "since then, max_num_seqs was 2 and is now 256" in finding["message"]
    assert site.run("update").code == 0
    assert state(site.edit("compose.yaml", "seqs 256", "seqs 1")) == ("owed", [])


def test_a_failed_boot_is_not_forgotten_when_a_setting_moves(site):
    site.run("observe", "llm", stdin="ValueError: No available memory for the cache blocks.\n")
    (finding,) = site.edit("compose.yaml", "seqs 2", "seqs 1").findings()
    assert "the last boot failed (No available memory for the cache blocks); since then" in finding["message"]


@pytest.mark.parametrize(("expected", "rules"), [("llm.window", []), ("4096", ["fails-on-last-reading"])])
def test_a_forecast_that_has_moved_is_not_held_to_the_last_reading(site, expected, rules):
    site.edit("ledger.yaml", "kv_pool >= llm.slots * llm.window", f"window == {expected}")
    assert state(site.edit("compose.yaml", "8192", "4096")) == ("owed", rules)
