"""Holds vLLM's and SGLang's floors against public boot logs. `pytest -s` prints the gaps that docs/floors.md gives."""

import csv
from pathlib import Path
from statistics import median

import pytest
from check_samples import sglang, vllm
from floor_samples import GIB, floor_in_gib

from pinledger.engines.sglang.floor import OVERHEAD as SGLANG_OVERHEAD
from pinledger.engines.vllm.floor import OVERHEAD as VLLM_OVERHEAD

HERE = Path(__file__).parent
BOOTS = list(csv.DictReader(line for line in (HERE / "boot_figures.csv").read_text().splitlines() if line[0] != "#"))
ROUNDING = 0.005


def test_a_floor_is_never_above_what_was_measured_and_not_far_below(repo):
    entries = (HERE / "boot_models.yaml").read_text().split("  hf://shape/")
    locks = {name: f"{entries[0]}  hf://org/m:{body}" for name, body in (e.split(":", 1) for e in entries[1:])}
    gaps = {(engine, part): [] for engine in ("vllm", "sglang") for part in ("weights", "cache")}
    for boot in (boot for boot in BOOTS if boot["model"]):
        service = vllm(boot["flags"], boot["version"]) if boot["engine"] == "vllm" else sglang(boot["flags"])
        floor = floor_in_gib(repo, service, {"models.lock.yaml": locks[boot["model"]]})
        if boot["weights"]:
            assert floor["gpu_weights"] <= float(boot["weights"]) + ROUNDING, boot
            gaps[boot["engine"], "weights"].append((1 - floor["gpu_weights"] / float(boot["weights"]), boot["model"]))
        if boot["pool"]:
            cache, pool, requests = (
                floor.get("window_cache", floor["gpu_cache"]),
                float(boot["pool"]),
                float(boot["requests"]),
            )
            assert cache <= (pool + ROUNDING) / (requests if requests == 1 else requests - ROUNDING), boot
            gaps[boot["engine"], "cache"].append((1 - cache * requests / pool, boot["model"]))
    for (engine, part), found in gaps.items():
        middle, (widest, model) = median(gap for gap, _ in found), max(found)
        print(f"{engine} {part}: {len(found)} logs, median {middle:.1%} below, at most {widest:.1%} ({model})")
        assert middle < 0.02 and widest < 0.25


@pytest.mark.parametrize(("engine", "overhead"), [("vllm", VLLM_OVERHEAD), ("sglang", SGLANG_OVERHEAD)])
def test_the_overhead_is_just_below_the_least_that_was_logged(engine, overhead):
    least = min(float(boot["overhead"]) for boot in BOOTS if boot["overhead"] and boot["engine"] == engine)
    assert least - 0.125 < overhead.low / GIB <= least
