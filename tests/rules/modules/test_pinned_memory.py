"""`pinned_memory`, and `checkpoint_slots`, whose store is one of its terms."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NAMES = ["ranks", "pool", "shared", "minimum", "target", "ram", "reserve", "slots", "per_slot", "size", "budget"]
FEEDS = {
    "ttm-covers-pins": {"ranks", "pool", "shared", "minimum", "slots", "per_slot", "size"},
    "ttm-target-suffices": {"minimum", "target"},
    "ram-covers-pins": {"ranks", "pool", "shared", "ram", "reserve", "slots", "per_slot", "size"},
    "ram-covers-ttm-target": {"target", "ram", "reserve"},
    "checkpoints-within-budget": {"slots", "per_slot", "size", "budget"},
}
GIVES_ROOM = {
    "ttm-covers-pins": "minimum",
    "ttm-target-suffices": "target",
    "ram-covers-pins": "ram",
    "ram-covers-ttm-target": "ram",
    "checkpoints-within-budget": "budget",
}
RULES = """
rules:
  - use: checkpoint_slots
    with: {slots: slots, per_slot: per_slot, size: size, budget: budget}
  - use: pinned_memory
    with:
      ranks: ranks
      per_rank: {pool: pool}
      per_host: {shared: shared, store: checkpoint_store}
      ttm_minimum: minimum
      ttm_target: target
      ram: ram
      host_reserve: reserve
"""


def slacks(repo, figures):
    facts = "".join(f"  {n}: {v}{'' if n in ('ranks', 'slots', 'per_slot') else ' MiB'}\n" for n, v in figures.items())
    repo.write({"ledger.yaml": f"version: 1\nfacts:\n{facts}{RULES}"})
    found = {}
    for id, guard in repo.ledger()["guards"].items():
        amount = int("".join(filter(str.isdigit, guard["text"])) or 0)
        found[id] = -amount if guard["verdict"] == "fails" else amount
    return found


@settings(max_examples=8, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.fixed_dictionaries({name: st.integers(1, 500) for name in NAMES}), st.integers(1, 50))
def test_each_input_moves_exactly_its_guards_and_the_right_way(repo, figures, step):
    before = slacks(repo, figures)
    for name in NAMES:
        after = slacks(repo, {**figures, name: figures[name] + step})
        direction = {id: (after[id] > before[id]) - (after[id] < before[id]) for id in before}
        assert direction == {id: (1 if GIVES_ROOM[id] == name else -1) * (name in feeds) for id, feeds in FEEDS.items()}


def test_the_engines_cap_bounds_the_store(repo):
    repo.write(
        {
            "ledger.yaml": "version: 1\nrules:\n  - use: checkpoint_slots\n    with: {slots: 4, per_slot: 10, size: 2 MiB, at_most: 8, budget: 16 MiB}\n"
        }
    )
    assert repo.ledger()["values"]["checkpoint_store"]["text"] == "16 MiB"
    assert repo.rules() == []


def test_a_target_alone_must_cover_the_pins(repo):
    repo.write(
        {
            "ledger.yaml": "version: 1\nrules:\n  - use: pinned_memory\n    with: {per_host: {a: 3 GiB}, ttm_target: 2 GiB}\n"
        }
    )
    (finding,) = repo.findings()
    assert (finding["rule"], "1 GiB" in finding["message"]) == ("ttm-target-suffices", True)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("{ram: 1 GiB}", "at least one term"),
        ("{per_rank: {a: 1 GiB}, ram: 1 GiB}", "needs ranks"),
        ("{per_host: {a: 1 GiB}}", "at least one limit"),
        ("{per_host: {a: 1 GiB}, ttm_target: 2 GiB, host_reserve: 1 GiB}", "needs ram"),
        ("{per_host: {a: 4096}, ram: 1 GiB}", "must be a size"),
    ],
)
def test_pinned_memory_refuses_what_it_could_not_check(repo, given, said):
    repo.write({"ledger.yaml": f"version: 1\nrules:\n  - use: pinned_memory\n    with: {given}\n"})
    (finding,) = repo.findings()
    assert said in finding["message"]


@pytest.mark.parametrize(
    ("limit", "guard"),
    [("ttm_minimum: 3 GiB", "ttm-covers-pins"), ("ram: 4 GiB, host_reserve: 1 GiB", "ram-covers-pins")],
)
def test_one_limit_is_enough_and_may_be_met_exactly(repo, limit, guard):
    for size, rules in ((3072, []), (3073, [guard])):
        given = f"{{per_host: {{a: {size} MiB}}, {limit}}}"
        repo.write({"ledger.yaml": f"version: 1\nrules:\n  - use: pinned_memory\n    with: {given}\n"})
        assert repo.rules() == rules


def test_a_formula_can_name_a_term_that_is_no_identifier(repo):
    use = "{use: pinned_memory, with: {per_host: {host-pool: 1 GiB}, ram: 2 GiB}}"
    repo.write({"ledger.yaml": f'version: 1\nrules: [{use}]\nguards:\n  small: pin["host-pool"] < 1 GiB\n'})
    assert repo.rules() == ["small"]


@pytest.mark.parametrize(("pool", "rules"), [("-1", ["formula-invalid"]), ("0", [])])
def test_a_term_below_zero_does_not_lower_the_sum(repo, pool, rules):
    given = "{per_host: {pool: svc.POOL_MIB}, ram: 1 GiB}"
    ledger = f"version: 1\nsources: {{svc: a.env}}\nrules: [{{use: pinned_memory, with: {given}}}]\n"
    assert repo.write({"a.env": f"POOL_MIB={pool}", "ledger.yaml": ledger}).rules() == rules
