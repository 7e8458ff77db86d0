"""rules/strata.py, on round figures that can be worked out on paper."""

import json
import random
from pathlib import Path

import pytest
from module_checks import Checked, slack

MIB = 2**20
MODULE = (Path(__file__).parents[2] / "rules/strata.py").read_bytes()
LENT = "lent-slots-kept-in-ram"
SIZES = {"slot_size": 2, "experts_off_gpu": 1000, "budget": 900}


def check(repo, prefill="auto", auto_chunk=2048, row=100, **sizes):
    given = {name: f"{size} MiB" for name, size in (SIZES | sizes).items()}
    given |= {"source": "svc", "prefill": "svc.PREFILL", "auto_chunk": auto_chunk, "slots_by_chunk": "rows"}
    ledger = {"version": 1, "sources": {"svc": "a.env"}, "facts": {"rows": {"table": {2048: row, 4096: 300}}}}
    ledger["rules"] = [{"use": "strata", "with": given}]
    files = {"ledger.yaml": json.dumps(ledger), "a.env": f"PREFILL={prefill}\n", "rules/strata.py": MODULE}
    return Checked(repo.write(files))


@pytest.mark.parametrize(
    ("changes", "lent", "unheld", "severity"),
    [
        ({}, 200, 100, "warning"),
        ({"prefill": 4096}, 600, 100, "warning"),
        ({"budget": 1199}, 200, 0, "warning"),
        ({"budget": 1200}, 200, 0, "note"),
    ],
)
def test_what_is_lent_and_what_is_unheld(repo, changes, lent, unheld, severity):
    checked = check(repo, **changes)
    assert [checked.numbers[name] / MIB for name in ("lent_experts", "unheld_experts")] == [lent, unheld]
    assert checked.severities[LENT] == severity


@pytest.mark.parametrize("seed", range(3))
def test_moving_any_input_moves_the_slack(repo, seed):
    draw = random.Random(seed).randint
    now = {"slot_size": draw(1, 9), "experts_off_gpu": draw(1000, 2000), "budget": draw(1, 900), "row": draw(1, 200)}

    def room(**more):
        check(repo, **now, **more)
        return slack(repo, "ledger.yaml", LENT) / MIB

    for name in now:
        now[name] += draw(1, 50)
        assert room() == now["budget"] - now["experts_off_gpu"] - now["row"] * now["slot_size"]
    assert room(prefill=4096) == room(auto_chunk=4096) == room() - (300 - now["row"]) * now["slot_size"]
