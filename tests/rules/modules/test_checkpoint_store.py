import json
import random

import pytest
from module_checks import Checked

HOUR = 3600


def store(repo, scenario, policy="checkpoint-boost", facts=None, env="", guards=None, **given):
    given = {"policy": policy, "budget": "4164 B", "scenarios": {"s": scenario}} | given
    given = {key: value for key, value in given.items() if value is not None}
    ledger = {"version": 1, "facts": facts or {}, "rules": [{"use": "checkpoint_store", "with": given}]}
    ledger |= {"sources": {"svc": "a.env"}, "guards": guards or {}}
    return Checked(repo.write({"ledger.yaml": json.dumps(ledger, indent=1), "a.env": env or "A=1"}))


def file(reason, tokens=1024, size=4148, **more):
    return {"reason": reason, "tokens": tokens, "size": f"{size} B"} | more


def pair(kept, rival):
    return {"files": {"kept": kept, "rival": rival}, "keeps": "kept"}


ONE_PREFILL = {
    "files": {"kept": file("cold")},
    "keeps": "kept",
    "prefills": {"p": {"tokens": 10, "tokens_per_second": 1}},
}


def survives(repo, scenario, policy="checkpoint-boost", **given):
    return {"holds": True, "fails": False}[store(repo, scenario, policy, **given).verdicts["keeps-s"]]


@pytest.mark.parametrize("reason", ["cold", "evict", "shutdown"])
@pytest.mark.parametrize(
    ("policy", "score", "verdict"),
    [("density", 0.247, "fails"), ("checkpoint-boost", 0.987, "holds"), ("superseded-discount", 0.494, "holds")],
)
def test_with_room_for_one_file_a_checkpoint_meets_a_denser_snapshot(repo, reason, policy, score, verdict):
    checked = store(repo, pair(file(reason), file("continued", 1200)), policy)
    assert checked.verdicts["keeps-s"] == verdict
    assert [round(checked.numbers[f"score.s.{name}"], 3) for name in ("kept", "rival")] == [score, 0.289]


def test_an_agents_file_is_not_deliberate(repo):
    assert not survives(repo, pair(file("agent-session"), file("continued", 1200)))


@pytest.mark.parametrize(
    ("policy", "figures"),
    [
        ("density", ["0", "1", "39.86 h"]),
        ("checkpoint-boost", ["3", "4", "2.49 h"]),
        ("superseded-discount", ["1", "2", "6.00 h"]),
        ({"score": "tokens"}, ["0", "none", "none"]),
        ({"score": "cases(deliberate, 1, 2)"}, ["0", "0", "for ever"]),
        ({"score": "hits + cases(deliberate, 100, 0)"}, ["100", "none", "none"]),
        ({"score": "hits + cases(deliberate, 101, 0)"}, ["none", "none", "none"]),
        ({"score": "hits + (1 .. 2)"}, ["unknown", "unknown", "unknown"]),
    ],
)
def test_the_hits_that_tie_and_win(repo, policy, figures):
    values = store(repo, pair(file("cold"), file("continued")), policy).values
    assert [values[name] for name in ("hits_to_tie", "hits_to_win", "win_lasts")] == figures


@pytest.mark.parametrize(
    ("hits", "idle", "checkpoint_idle", "kept"),
    [
        (2, 0, 1, True),
        (3, 0, 1, False),  # a tie, and the checkpoint is the older
        (3, 1, 2, True),  # one second of decay ends the tie
        (4, 0, 0, False),
        (4, int(2.49 * HOUR), 0, False),
        (4, int(2.5 * HOUR), 0, True),
        (3, 1, 1000 * HOUR, True),  # only hits decay: the boost never does
    ],
)
def test_three_hits_tie_and_four_win(repo, hits, idle, checkpoint_idle, kept):
    scenario = pair(file("cold", idle=f"{checkpoint_idle} s"), file("continued", hits=hits, idle=f"{idle} s"))
    assert survives(repo, scenario) is kept


def test_a_full_tie_takes_the_older_and_then_the_first(repo):
    assert survives(repo, pair(file("cold"), file("cold", idle="1 s")))
    assert not survives(repo, pair(file("cold"), file("cold")))


@pytest.mark.parametrize(("idle", "kept"), [("39 h", True), ("40 h", False)])
def test_a_hit_that_has_decayed_below_a_hundredth_is_none(repo, idle, kept):
    assert survives(repo, pair(file("cold", hits=1, idle=idle), file("cold")), "density") is kept


def test_a_new_file_is_protected_for_one_round_only(repo):
    files = {"dense": file("continued", 9000, 2000), "kept": file("cold", 10, 3000, written_at="1 s")}
    files["later"] = file("continued", 9000, 2000, written_at="61 s")
    assert survives(repo, {"files": files, "keeps": "kept", "for": "59 s"})
    checked = store(repo, {"files": files, "keeps": "kept", "for": "1 min"})
    assert "is evicted at 1m01s" in checked.findings["keeps-s"]["message"]


@pytest.mark.parametrize("policy", ["density", "superseded-discount"])
def test_a_write_needs_one_percent_more_than_its_size(repo, policy):
    scenario = {"files": {"kept": file("cold", written_at="0 s")}, "keeps": "kept"}
    checked = store(repo, scenario, policy, budget="4189 B")
    assert "refused as too large" in checked.findings["keeps-s"]["message"]
    assert checked.values["least_budget.s"] == "4,190 B"
    assert survives(repo, scenario, policy, budget="4190 B")


def test_more_room_can_lose_what_less_room_keeps(repo):
    scenario = pair(file("cold", size=1000), file("continued", size=4000, written_at="1 s"))
    assert [survives(repo, scenario, budget=f"{size} B") for size in (4039, 4040, 4999, 5000)] == [1, 0, 0, 1]
    assert store(repo, scenario).values["least_budget.s"] == "1,000 B"


@pytest.mark.parametrize(("conversation", "kept"), [("same", True), ("other", False)])
def test_a_superseded_snapshot_is_discounted(repo, conversation, kept):
    files = {"kept": file("continued", 100, 1500), "old": file("continued", 1000, 1500, conversation="same")}
    files["new"] = file("continued", 2000, 1500, conversation=conversation, written_at="1 s")
    assert survives(repo, {"files": files, "keeps": "kept"}, "superseded-discount") is kept


def test_a_load_adds_a_hit_or_deletes_a_long_file(repo):
    files = {"kept": file("continued", 1000, 1500), "rival": file("continued", 1200, 1500)}
    scenario = {"files": files | {"new": file("cold", 1, 1500, written_at="9 s")}, "keeps": "kept"}
    assert not survives(repo, scenario)
    files["kept"]["loaded_at"] = ["5 s"]
    assert survives(repo, scenario, cold_max=1000)
    checked = store(repo, scenario, cold_max=999)
    assert "deleted by its own load at 0m05s" in checked.findings["keeps-s"]["message"]
    assert checked.values["least_budget.s"] == "none"


@pytest.mark.parametrize(
    ("prefill", "given", "writes"),
    [
        ({"tokens": 35000}, {}, ["10240 (continued", "20480 (continued", "30720 (continued"]),
        ({"tokens": 25000}, {}, ["10240 (continued", "20480 (continued", "24576 (cold"]),
        ({"tokens": 20600}, {}, ["10240 (continued", "20480 (cold"]),
        ({"tokens": 25000, "cached": 10240}, {}, ["20480 (continued"]),
        ({"tokens": 35000}, {"interval": 0}, []),
        ({"tokens": 35000}, {"min_tokens": 20480}, ["20480 (continued", "30720 (continued"]),
        ({"tokens": 35000}, {"min_tokens": 20481}, ["30720 (continued"]),
        ({"tokens": 30720}, {"min_tokens": 20481}, ["30720 (continued"]),
        ({"tokens": 30719}, {"min_tokens": 20481}, []),
        ({"tokens": 24600}, {"interval": 0}, ["22528 (cold"]),  # the trim takes it below a boundary
        ({"tokens": 30000}, {"interval": 0}, ["28672 (cold"]),
        ({"tokens": 30001}, {"interval": 0}, []),
        ({"tokens": 1000}, {}, ["1000 (cold"]),
        ({"tokens": 3000}, {"min_tokens": 2049}, ["3000 (cold"]),
        ({"tokens": 3000}, {"min_tokens": 3000}, ["3000 (cold"]),
        ({"tokens": 3000}, {"min_tokens": 3001}, []),
        ({"tokens": 2081}, {"min_tokens": 2048}, ["2048 (cold"]),
        ({"tokens": 2080}, {"min_tokens": 2048}, ["2080 (cold"]),
        ({"tokens": 1001}, {"align": 0}, ["969 (cold"]),
        ({"tokens": 33}, {"align": 0, "interval": 20}, ["1 (cold", "20 (continued"]),
    ],
)
def test_what_a_prefill_writes(repo, prefill, given, writes):
    files = {"kept": file("cold", 40000, loaded_at=["1 h"])}
    scenario = {"files": files, "keeps": "kept", "prefills": {"p": prefill | {"tokens_per_second": 100}}}
    flags = {"budget": "1 GiB", "token_size": "1 B", "interval": 10000, "align": 2048, "trim": 32, "cold_max": 30000}
    store(repo, scenario, **flags | given)
    assert [part.partition(",")[0] for part in repo.run("check").out.split("write p@")[1:]] == writes


def test_a_policy_of_ones_own(repo):
    scenario = pair(file("continued", 1), file("cold", 9000, idle="1 min"))
    assert survives(repo, scenario, {"score": "-idle / 1 s"})
    by_fact = {"score": 'cases(reason == "continued", weight, 1)'}
    assert [survives(repo, scenario, by_fact, facts={"weight": weight}) for weight in (2, 0.5)] == [True, False]


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ({"policy": "lru"}, "ledger-invalid"),
        ({"policy": {"score": "hits > 1"}}, "ledger-invalid"),
        ({"policy": {"score": "hit + 1"}}, "unknown-name"),
        ({"policy": {"score": "1 / hits"}}, "formula-invalid"),
        ({"budget": "4096"}, "ledger-invalid"),
        ({"budget": "-1 B"}, "ledger-invalid"),
        ({"half_life": "6 GiB"}, "ledger-invalid"),
        ({"server": "nobody"}, "unknown-name"),
        ({"server": "no body"}, "ledger-invalid"),
        ({"server": "svc"}, "ledger-invalid"),
        ({"budget": None}, "ledger-invalid"),
        ({"budget": '"lots"'}, "ledger-invalid"),
        ({"budget": "(0 .. 2 B) - 1 B"}, "ledger-invalid"),
        ({"scenarios": {"s": pair(file("cold", hits=1, written_at="1 s"), file("cold"))}}, "ledger-invalid"),
        ({"scenarios": {"s": pair(file("cold", idle="1 s", written_at="1 s"), file("cold"))}}, "ledger-invalid"),
        ({"scenarios": {"s": ONE_PREFILL}, "interval": 10}, "ledger-invalid"),
        ({"scenarios": {"s": ONE_PREFILL}, "token_size": "1 B"}, "ledger-invalid"),
        ({"scenarios": {"s": {"files": {"a": file("cold")}, "keeps": "b"}}}, "ledger-invalid"),
        ({"scenarios": {"s": {"files": {"a": file("cold", size=0)}, "keeps": "a"}}}, "ledger-invalid"),
        ({"scenarios": {"s": {"files": {"a": {"reason": "cold", "tokens": 1}}, "keeps": "a"}}}, "ledger-invalid"),
    ],
)
def test_bad_parameters_are_refused(repo, given, rule):
    assert set(store(repo, pair(file("cold"), file("continued")), **given).errors) == {rule}


@pytest.mark.parametrize(
    ("prefill", "reason"),
    [
        ({"tokens": 10**12, "tokens_per_second": 1}, "over 500 files"),
        ({"tokens": 10, "tokens_per_second": 0}, "never advances"),
        ({"tokens": 10, "tokens_per_second": "1 .. 2"}, "needs one figure"),
    ],
)
def test_a_workload_that_cannot_be_simulated_is_unproven(repo, prefill, reason):
    scenario = {"files": {"kept": file("cold")}, "keeps": "kept", "prefills": {"p": prefill}}
    checked = store(repo, scenario, interval=1, token_size="1 B")
    assert checked.verdicts["keeps-s"] == "unproven"
    assert reason in checked.findings["keeps-s"]["message"]


def test_a_search_that_runs_out_leaves_the_loss_certain(repo):
    prefills = {"p": {"tokens": 490, "tokens_per_second": 1}}
    scenario = {"files": {"kept": file("continued", 1, 4100)}, "keeps": "kept", "prefills": prefills}
    checked = store(repo, scenario, interval=1, token_size="1 B")
    assert checked.verdicts["keeps-s"] == "fails"
    assert checked.values["least_budget.s"] == "unknown"


@pytest.mark.parametrize("seed", range(6))
def test_the_least_budget_is_the_first_that_keeps_the_file(repo, seed):
    draw = random.Random(seed)
    files = {
        f"f{index}": file(draw.choice(["cold", "continued"]), draw.randint(1, 9), draw.randint(2, 6))
        | {"written_at": f"{index} s"}
        for index in range(5)
    }
    scenario, policy = {"files": files, "keeps": "f0"}, ["density", "checkpoint-boost", "superseded-discount"][seed % 3]
    first = next(size for size in range(1, 40) if survives(repo, scenario, policy, budget=f"{size} B"))
    assert store(repo, scenario, policy).numbers["least_budget.s"] == first


@pytest.mark.parametrize("seed", range(3))
def test_moving_any_size_moves_the_least_budget(repo, seed):
    """The guard is a simulation, so its slack is the budget less the least budget that keeps the file."""
    draw = random.Random(seed).randint
    now = {"kept": draw(5000, 9000), "token_size": draw(1, 3), "file_overhead": draw(1, 99), "interval": draw(60, 100)}
    now["tokens"] = draw(300, 400)
    for name in now:
        now[name] += draw(1, 3) if name != "tokens" else now["interval"]
        scenario = {"files": {"kept": file("continued", 1, now["kept"])}, "keeps": "kept"}
        scenario["prefills"] = {"p": {"tokens": now["tokens"], "tokens_per_second": 1}}
        sizes = {key: f"{now[key]} B" for key in ("token_size", "file_overhead")}
        snapshots = range(now["interval"], now["tokens"] + 1, now["interval"])
        least = now["kept"] + sum(count * now["token_size"] + now["file_overhead"] for count in snapshots)
        assert store(repo, scenario, interval=now["interval"], **sizes).numbers["least_budget.s"] == least
        verdicts = [
            survives(repo, scenario, interval=now["interval"], budget=f"{least - short} B", **sizes) for short in (0, 1)
        ]
        assert verdicts == [True, False]


@pytest.mark.parametrize(
    ("idle", "half_life", "score"),
    [("0 s", "6 h", 5), ("6 h", "6 h", 3), ("1.5 s", "1 s", 3), ("0 s", "0", 5), ("1 s", "0", 1)],
)
def test_a_files_score_counts_its_hits_as_they_have_decayed(repo, idle, half_life, score):
    scenario = pair(file("continued", 1000, 1000, hits=4, idle=idle), file("cold"))
    assert store(repo, scenario, "density", half_life=half_life).numbers["score.s.kept"] == score


def test_a_fresh_file_is_neither_idle_nor_superseded(repo):
    policy = {"score": "cases(superseded, 0, 7) + idle / 1 s"}
    assert store(repo, pair(file("continued"), file("cold")), policy).numbers["score.s.kept"] == 7


def test_files_that_differ_only_in_idleness_are_scored_apart(repo):
    assert survives(repo, pair(file("cold", idle="9 s"), file("cold", idle="1 s")), {"score": "idle / 1 s"})


@pytest.mark.parametrize(
    "given",
    [
        {"policy": {"score": "hits + (1 .. 9)"}},
        {"policy": {"score": 'cases(tokens > 1, "high", 1)'}},
        {"budget": "1 B / (0 .. 1)"},
    ],
)
def test_a_score_or_a_budget_that_is_not_one_number_proves_nothing(repo, given):
    checked = store(repo, pair(file("cold", hits=5), file("cold")), **given)
    assert checked.verdicts["keeps-s"] == "unproven"


@pytest.mark.parametrize(("duration", "kept"), [("11 s", True), ("12 s", False)])
def test_a_snapshot_is_written_when_the_prefill_reaches_it(repo, duration, kept):
    """At 10 s + (2,000 - 750) / 100, in whole seconds, which is 12 s after the kept file's write."""
    prefill = {"tokens": 2000, "cached": 750, "tokens_per_second": 100, "starts_at": "10 s"}
    files = {"kept": file("continued", 1, 3000, written_at="10.5 s"), "other": file("cold", 9, 1, written_at="0 s")}
    scenario = {"files": files, "keeps": "kept", "prefills": {"p": prefill}, "for": duration}
    assert survives(repo, scenario, interval=2000, token_size="1 B") is kept


def test_a_prefill_is_followed_only_for_the_scenarios_duration(repo):
    scenario = ONE_PREFILL | {"prefills": {"p": {"tokens": 10**12, "tokens_per_second": 1}}, "for": "3 s"}
    assert survives(repo, scenario, interval=1, token_size="1 B")


def test_a_size_is_rounded_up_to_whole_bytes(repo):
    scenario = ONE_PREFILL | {"files": {"kept": file("continued", 1, 1000.5)}}
    assert store(repo, scenario, interval=10, token_size="0.25 B").numbers["least_budget.s"] == 1001 + 3


@pytest.mark.parametrize(("policy", "kept"), [("after-write", False), ("before-write", True)])
def test_only_a_policy_that_evicts_first_sees_what_the_new_file_supersedes(repo, policy, kept):
    files = {"kept": file("cold", 1, 1500), "old": file("continued", 10, 1500, conversation="c")}
    files["new"] = file("continued", 20, 1500, conversation="c", written_at="1 s")
    policy = {"score": "cases(superseded, 0, tokens)", "evicts": policy}
    assert survives(repo, {"files": files, "keeps": "kept"}, policy) is kept


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"conversation": ""}, {"conversation": ""}),
        ({"tokens": 20}, {}),
        ({"reason": "cold"}, {}),
    ],
)
def test_only_a_shorter_snapshot_of_a_named_conversation_is_superseded(repo, old, new):
    files = {"kept": file("continued", 10, 1500, conversation="c") | old, "rival": file("cold", 1, 1500)}
    files["new"] = file("continued", 20, 1500, conversation="c", written_at="1 s") | new
    assert survives(
        repo, {"files": files, "keeps": "kept"}, {"score": "cases(superseded, 0, tokens)", "evicts": "before-write"}
    )


@pytest.mark.parametrize(("size", "least"), [(2**20 - 2, 2**20 - 1), (2**20, 2 * 2**20)])
def test_the_least_budget_of_a_large_file_is_in_whole_mib(repo, size, least):
    checked = store(repo, pair(file("continued", 1, size), file("cold", 9, 1)))
    assert checked.numbers["least_budget.s"] == least


def test_a_loss_tells_its_story_and_the_budget_that_would_prevent_it(repo):
    scenario = pair(file("continued", 1000, 4000), file("cold", 1000, 2000, written_at="61 s"))
    assert [" ".join(line.split()) for line in store(repo, scenario).findings["keeps-s"]["details"]] == [
        "1m01s write rival (cold, 2,000 B); the store holds 6,000 B",
        "1m01s evict kept, which scores 0.25 and is the only one that may go",
        "the smallest budget that keeps it is 6,000 B",
    ]


@pytest.mark.parametrize(("tokens", "count", "fifth"), [(30, 26, "and 6 more"), (24, 25, "0m05s  write p@6 ")])
def test_a_story_of_over_24_lines_keeps_its_start_and_its_end(repo, tokens, count, fifth):
    prefills = {"p": {"tokens": tokens, "tokens_per_second": 1, "cached": 1}}
    scenario = {"files": {"kept": file("cold", 99, 10, loaded_at=["1 h"])}, "keeps": "kept", "prefills": prefills}
    details = store(repo, scenario, interval=1, token_size="1 B", cold_max=50).findings["keeps-s"]["details"]
    assert (len(details), fifth in details[4], details[-1]) == (count, True, "no budget keeps it")


def test_each_load_is_one_hit_and_deletes_nothing_without_a_cold_maximum(repo):
    files = {"kept": file("continued", 1000, 1500, loaded_at=["5 s"]), "rival": file("continued", 2001, 1500)}
    files["new"] = file("cold", 1, 1500, written_at="5 s")
    assert [line.strip() for line in store(repo, {"files": files, "keeps": "kept"}).findings["keeps-s"]["details"]] == [
        "0m05s  load kept",
        "0m05s  write new (cold, 1,500 B); the store holds 4,500 B",
        "0m05s  evict kept, which scores 1.333 against 1.334 for rival",
        "the smallest budget that keeps it is 4,500 B",
    ]


def test_a_load_deletes_only_its_own_file(repo):
    assert survives(repo, pair(file("cold", size=10), file("cold", size=10, loaded_at=["1 s"])), cold_max=1)
    assert not survives(repo, pair(file("cold", size=10, loaded_at=["1 s"]), file("cold", size=10)), cold_max=1)


def test_an_evicted_file_frees_its_room_for_the_next_write(repo):
    files = {"kept": file("continued", 10, 2000), "poor": file("continued", 1, 2000)}
    files |= {name: file("cold", 999, 1000, written_at=f"{second} s") for second, name in enumerate("ab", 1)}
    files["poor"]["loaded_at"] = ["3 s"]
    scenario = {"files": files | {"c": file("cold", 999, 1000, written_at="4 s")}, "keeps": "kept"}
    story = "\n".join(store(repo, scenario).findings["keeps-s"]["details"])
    assert (story.count("evict poor"), "load poor" in story, "0m04s  evict kept" in story) == (1, False, True)


def test_a_file_is_refused_up_to_the_last_byte_of_its_one_percent(repo):
    scenario = {"files": {"kept": file("cold", size=10100, written_at="0 s")}, "keeps": "kept"}
    assert "it needs a budget of 10,201 B" in store(repo, scenario).findings["keeps-s"]["details"][0]


@pytest.mark.parametrize(
    ("policy", "hits", "seconds"),
    [
        ("density", 1, 143507),  # 6 h x log2(100)
        ("checkpoint-boost", 4, 8964),  # 6 h x log2(4 / 3)
        ("superseded-discount", 2, 6 * HOUR - 1),
        ({"score": "hits - idle / 1 s + cases(deliberate, 2, 0)"}, 3, 0),
        ({"score": "hits - idle / 2 s + cases(deliberate, 2, 0)"}, 3, 1),
    ],
)
def test_a_win_lasts_to_the_second(repo, policy, hits, seconds):
    numbers = store(repo, pair(file("cold"), file("continued")), policy).numbers
    assert (numbers["hits_to_win"], numbers["win_lasts"]) == (hits, seconds)


def test_a_hundredth_of_a_hit_still_counts(repo):
    assert survives(repo, pair(file("cold", hits=0.02, idle="6 h"), file("cold")), "density")


def test_the_fix_is_the_next_larger_budget_that_keeps_the_file(repo):
    """At 2,000 B `wide` is refused, and `rival` lives to get its hit. From 3,000 B, `wide` evicts `rival` alone."""
    files = {"kept": file("continued", 2000, 1000), "rival": file("continued", 1500, 1000, loaded_at=["2 s"])}
    files |= {"wide": file("continued", 1, 2000, written_at="1 s"), "last": file("cold", 9000, 1900, written_at="3 s")}
    checked = store(repo, {"files": files, "keeps": "kept"}, env="ROOM_BYTES=2000", budget="svc.ROOM_BYTES")
    assert (checked.fixes("keeps-s"), checked.numbers["least_budget.s"]) == ({"ROOM_BYTES": "3000"}, 1000)


def test_a_loss_that_no_budget_prevents_has_no_fix(repo):
    scenario = {"files": {"kept": file("cold", loaded_at=["1 s"])}, "keeps": "kept"}
    assert store(repo, scenario, env="ROOM_BYTES=9000", budget="svc.ROOM_BYTES", cold_max=9).fixes("keeps-s") == {}


@pytest.mark.parametrize(("most", "fixes"), [(3, {"WEIGHT": "3"}), (2, {})])
def test_another_guards_fix_never_turns_the_score_against_the_file(repo, most, fixes):
    scenario, policy = pair(file("cold"), file("continued")), {"score": "cases(deliberate, svc.WEIGHT, 2.5)"}
    assert store(repo, scenario, policy, env="WEIGHT=4", guards={"g": f"svc.WEIGHT <= {most}"}).fixes("g") == fixes


def test_all_the_questions_about_a_scenario_share_one_allowance(repo, monkeypatch):
    monkeypatch.setattr("pinledger.rules.modules.checkpoint_store.scenarios._MOST_ASKED", 0)
    checked = store(repo, pair(file("cold"), file("continued", written_at="1 s")))
    assert "too many settings of s" in checked.findings["keeps-s"]["message"]


def test_an_empty_snapshot_scores_nothing_and_a_story_ends_with_the_loss(repo):
    files = {
        "kept": file("continued", 1, 100),
        "a": file("cold", 9000, 4000),
        "b": file("cold", 9000, 4000, written_at="20 s"),
    }
    checked = store(repo, ONE_PREFILL | {"files": files}, interval=10, token_size="0 B")
    assert [line.split("evict ")[1] for line in checked.findings["keeps-s"]["details"] if "evict " in line] == [
        "p@10, which scores 0 against 0.01 for kept",
        "kept, which scores 0.01 against 9 for a",
    ]


@pytest.mark.parametrize(("tokens", "verdict"), [(499, "holds"), (500, "unproven")])
def test_a_scenario_may_have_500_files(repo, tokens, verdict):
    scenario = {
        "files": {"kept": file("cold", 9, 1)},
        "keeps": "kept",
        "prefills": {"p": {"tokens": tokens, "tokens_per_second": 1}},
    }
    assert store(repo, scenario, interval=1, token_size="1 B", budget="1 MiB").verdicts["keeps-s"] == verdict


@pytest.mark.parametrize(("count", "errors"), [(20, []), (21, ["ledger-invalid"])])
def test_a_ledger_may_have_20_scenarios(repo, count, errors):
    scenarios = {f"s{index}": {"files": {"kept": file("cold")}, "keeps": "kept"} for index in range(count)}
    assert store(repo, None, scenarios=scenarios).errors == errors


@pytest.mark.parametrize(("duration", "kept"), [("3 s", True), ("4 s", False)])
def test_the_duration_of_a_file_on_the_disk_runs_from_the_start(repo, duration, kept):
    assert survives(repo, pair(file("cold"), file("cold", size=100, written_at="4 s")) | {"for": duration}) is kept


def test_a_file_is_written_with_no_hits(repo):
    files = {"kept": file("continued", 1000, 1500, written_at="0 s"), "rival": file("continued", 1200, 1500)}
    assert not survives(repo, {"files": files | {"new": file("cold", 1, 1500, written_at="9 s")}, "keeps": "kept"})
