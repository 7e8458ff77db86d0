"""vLLM's parallel sizes, and where it runs their ranks."""

from __future__ import annotations

from pinledger.engines.ranks import SPLIT_KV_HEADS_EVENLY, Placement, Ranks, placed_by_cluster
from pinledger.engines.settings import Settings, figure, given, is_given, is_several, setting
from pinledger.formulas.tree import Formula, ceil, minimum

_SIZES = (
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "data_parallel_size",
    "data_parallel_size_local",
    "prefill_context_parallel_size",
)
_RAY_MUST_BE_NAMED = (0, 13)
"""Before this release, vLLM turns to Ray by itself when the host has too few GPUs."""


def _placement(settings: Settings) -> Placement:
    if (backend := given(settings, "distributed_executor_backend")) is not None:
        return "here" if backend.value in ("mp", "uni") else "elsewhere"
    if setting(settings, "data_parallel_backend") == "ray":
        return "elsewhere"
    if settings.version is not None and settings.version >= _RAY_MUST_BE_NAMED:
        return "here"
    # A group of several pods has no purpose but to spread the ranks, whichever script starts Ray for it.
    size = settings.launch.group_size
    is_in_group = size is not None and figure(size) != 1
    return "elsewhere" if settings.launch.uses_ray or is_in_group else "here-if-they-fit"


def _local(settings: Settings) -> Formula:
    knobs, ranks = settings.knobs, settings.derived["ranks"]
    if not is_several(settings, *_SIZES):
        return ranks
    if is_several(settings, "prefill_context_parallel_size"):
        ranks = ranks * knobs["prefill_context_parallel_size"]
    if _placement(settings) == "elsewhere":
        return placed_by_cluster(settings, ranks)
    if not is_several(settings, "nnodes"):
        return ranks
    is_one_of_many = is_given(settings, "data_parallel_rank", "data_parallel_external_lb")
    if is_several(settings, "data_parallel_size") and not is_one_of_many:
        engine = knobs["tensor_parallel_size"] * knobs["pipeline_parallel_size"]
        return minimum(ranks, ceil(engine * knobs["data_parallel_size"] / knobs["nnodes"]))
    return ceil(ranks / knobs["nnodes"])


def _attention(settings: Settings) -> Formula | None:
    return None if setting(settings, "device") == "cpu" else settings.knobs["tensor_parallel_size"]


RANKS = Ranks(
    sizes=_SIZES,
    local=_local,
    attention=_attention,
    placement=_placement,
    nodes="nnodes",
    device_knobs=("device_ids",),
    gpu_share_variable="VLLM_RAY_PER_WORKER_GPUS",
    strict_kv_heads=SPLIT_KV_HEADS_EVENLY,
)
