import random

import pytest
from module_checks import Checked, slack

GIB = 2**30
GUARD = "cache-holds-file-set"
LEDGER = """
    version: 1
    sources: {{svc: service.env}}
    facts:
      measured: {cache}
      weights: {weights} GiB
    values:
      buffers: svc.BATCH * {row} MiB
    rules:
      - use: page_cache
        with:
          files: {{weights: weights - svc.HELD_GIB, buffers: buffers}}
          margin: {margin} GiB
          cache: {measure}
          budget: {budget}
          knob: {knob}
          choices: {choices}
          {more}
"""
USUAL = {"cache": "{value: 10 .. 11 GiB, under: {svc.HELD_GIB: 4}}", "weights": 10, "row": 1, "margin": 1, "more": ""}
USUAL |= {"measure": "measured", "budget": "svc.HELD_GIB", "knob": "svc.BATCH", "choices": "[1024, 4096, 2048]"}


def check(repo, batch=2048, held=4, **changes):
    env = f"BATCH={batch}\nHELD_GIB={held}\nOTHER=1\n"
    return Checked(repo.write({"ledger.yaml": LEDGER.format(**USUAL | changes), "service.env": env}))


@pytest.mark.parametrize(("batch", "verdict"), [(3072, "holds"), (3073, "unproven"), (4097, "fails")])
def test_the_whole_range_must_hold(repo, batch, verdict):
    assert check(repo, batch).verdicts[GUARD] == verdict


def test_the_fix_turns_the_knob_and_never_the_budget(repo):
    assert check(repo, 8192, cache="{value: 10 GiB, under: {svc.HELD_GIB: 4}}").fixes(GUARD) == {"BATCH": "3072"}
    assert "listed choices that holds is 2,048" in repo.run("check").out


@pytest.mark.parametrize(("margin", "largest"), [(0, "4,096"), (2, "2,048"), (3, "1,024"), (9, "none")])
def test_the_largest_choice_that_holds(repo, margin, largest):
    assert check(repo, margin=margin).values["largest_choice"] == largest


def test_a_fact_holds_only_under_its_budget(repo):
    checked = check(repo, held=8)
    assert (checked.verdicts[GUARD], checked.values["largest_choice"]) == ("unproven", "unknown")


def test_a_cache_that_was_measured_at_one_choice_says_nothing_of_the_others(repo):
    values = check(repo, cache="{value: 10 GiB, under: {svc.HELD_GIB: 4, svc.BATCH: 2048}}").values
    assert [values[f"cache_spare_at[{batch}]"] for batch in (1024, 2048)] == ["unknown", "2 GiB"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"cache": "10 GiB"}, "not tied to svc.HELD_GIB"),
        ({"measure": "10 GiB"}, "not tied to svc.HELD_GIB"),
        ({"cache": "{value: 10 GiB, under: {svc.OTHER: 1}}"}, "not tied to svc.HELD_GIB"),
        ({"measure": "host.observed.page_cache"}, "cannot be tied to svc.HELD_GIB"),
        ({"budget": "4 GiB"}, "must be read from a knob"),
        ({"measure": "svc.observed.mem_available - 1 GiB"}, "is MemAvailable"),
        ({"cache": "{value: 10 GiB, source: MemAvailable when warm, under: {svc.HELD_GIB: 4}}"}, "is MemAvailable"),
        ({"knob": "svc.OTHER"}, "does not depend on `svc.OTHER`"),
        ({"choices": "[]"}, "give knob and choices together"),
        ({"choices": "[1 .. 2]"}, "is not one number"),
        ({"choices": "['\"auto\"']"}, "is not one number"),
        ({"budget": "4 GiB / (0 .. 1)"}, "must be read from a knob"),
        ({"choices": list(range(1, 66))}, "64"),
    ],
)
def test_what_is_refused(repo, changes, said):
    checked = check(repo, **changes)
    assert checked.errors == ["ledger-invalid"]
    assert said in checked.findings["ledger-invalid"]["message"]


def test_a_source_may_say_that_it_is_not_mem_available(repo):
    cache = '{value: 10 GiB, source: "memory.stat, not MemAvailable", under: {svc.HELD_GIB: 4}}'
    assert check(repo, cache=cache).errors == []


def test_an_observed_cache_goes_stale_with_the_budget_and_the_knobs_that_are_listed(repo):
    observed = {"measure": "svc.observed.page_cache"}
    assert check(repo, **observed).verdicts[GUARD] == "unproven"
    assert check(repo, **observed, more="settle: after-boot").verdicts[GUARD] == "owed"
    assert repo.run("observe", "svc", stdin=f"file {10 * GIB}\n").code == 0
    assert check(repo, 1024, **observed).verdicts[GUARD] == "holds"
    assert check(repo, 1024, **observed, more="also_under: [svc.BATCH]").verdicts[GUARD] == "unproven"
    assert check(repo, held=5, **observed).verdicts[GUARD] == "unproven"


@pytest.mark.parametrize("seed", range(5))
def test_moving_any_input_moves_the_slack(repo, seed):
    draw = random.Random(seed).randint
    now = {
        "size": draw(5, 90),
        "weights": draw(20, 40),
        "margin": draw(0, 4),
        "batch": draw(1, 999),
        "held": draw(1, 9),
    }

    def room():
        cache = f"{{value: {now['size']} GiB, under: {{svc.HELD_GIB: {now['held']}}}}}"
        check(repo, **now, cache=cache)
        return slack(repo, "ledger.yaml", GUARD)

    before = room()
    for name, worth in {"size": GIB, "weights": -GIB, "margin": -GIB, "batch": -(2**20), "held": GIB}.items():
        now[name] += (step := draw(1, 9))
        assert room() == (before := before + step * worth)


def test_one_file_and_no_choices_are_enough(repo):
    check(repo)
    for line in ("knob: svc.BATCH", "choices: [1024, 4096, 2048]", ", buffers: buffers"):
        repo.edit("ledger.yaml", line, "")
    checked = Checked(repo)
    assert (checked.errors, checked.values["cache_spare"]) == ([], "4 .. 5 GiB")


def test_a_budget_whose_source_is_missing_is_reported_once(repo):
    check(repo)
    assert Checked(repo.edit("ledger.yaml", "service.env", "gone.env")).errors == ["file-unreadable"]
