"""rules/radiance.py, on round figures that can be worked out on paper."""

import json
import random
from pathlib import Path

import pytest
from module_checks import Checked, slack

MIB = 2**20
MODULE = (Path(__file__).parents[2] / "rules/radiance.py").read_bytes()
COUNTS = {"slots": 4, "window": 1000}
SIZES = {"host_pool": 7000, "experts": 10000, "elastic": 9000, "token_cost": 1, "sequence_state": 100}


def check(repo, **changes):
    figures = COUNTS | SIZES | changes
    given = {name: str(figure) if name in COUNTS else f"{figure} MiB" for name, figure in figures.items()}
    use = {"use": "radiance", "with": {"source": "svc", **given}}
    ledger = {"version": 1, "sources": {"svc": "a.env"}, "rules": [use], "guards": {"order": "forecast_pool >= 1"}}
    return Checked(repo.write({"ledger.yaml": json.dumps(ledger), "a.env": "A=1\n", "rules/radiance.py": MODULE}))


@pytest.mark.parametrize(
    ("changes", "floor", "funded", "in_vram", "pool"),
    [
        ({}, 3000, 4400, 4600, 4000),
        ({"largest_unit": 1000}, 5000, 4000, 5000, 3600),
        ({"host_pool": 0, "largest_unit": 1000}, 10000, 1100, 7900, 700),  # one sequence is always funded
        ({"host_pool": 20000, "elastic": 30000}, 0, 4400, 10000, 4000),
        ({"host_pool": 0, "slots": 20}, 10000, 1100, 7900, 0),
        ({"token_cost": 3}, 3000, 6000, 3000, 1866),
    ],
)
def test_how_vram_is_split(repo, changes, floor, funded, in_vram, pool):
    numbers = check(repo, **changes).numbers
    assert [numbers[name] / MIB for name in ("expert_floor", "kv_funded", "experts_in_vram")] == [
        floor,
        funded,
        in_vram,
    ]
    assert numbers["forecast_pool"] == pool


@pytest.mark.parametrize(
    ("window", "count"), [(1, 2), (5119, 2), (5120, 3), (9215, 4), (9216, 6), (17407, 6), (17408, 7)]
)
def test_a_short_window_keeps_every_checkpoint_and_a_long_one_a_ladder(repo, window, count):
    assert check(repo, window=window).numbers["checkpoints_per_slot"] == count


@pytest.mark.parametrize("seed", range(3))
def test_moving_any_input_moves_the_slack(repo, seed):
    draw = random.Random(seed).randint
    short = {"window": draw(3000, 4000), "largest_unit": draw(1, 99)}
    signs = {"host_pool": 1, "elastic": 1, "experts": -1, "largest_unit": -1}
    signs |= {"slots": -1, "sequence_state": -1, "token_cost": -1}
    # Once the whole demand is funded, the demand alone sets the pool.
    for start, moves in ((short, signs), ({"elastic": draw(20000, 30000)}, {"slots": 1, "window": 1})):
        check(repo, **start)
        before = slack(repo, "ledger.yaml", "order")
        for name, sign in moves.items():
            check(repo, **start | {name: (COUNTS | SIZES | start)[name] + draw(1, 9)})
            assert (slack(repo, "ledger.yaml", "order") - before) * sign > 0, name
