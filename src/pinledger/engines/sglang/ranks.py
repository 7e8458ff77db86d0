"""SGLang's parallel sizes, and where it runs their ranks."""

from __future__ import annotations

from pinledger.engines.ranks import SPLIT_KV_HEADS_EVENLY, Placement, Ranks, placed_by_cluster
from pinledger.engines.settings import Settings, is_several, setting
from pinledger.formulas.tree import Formula, Input, ceil, floor, maximum

_SIZES = ("tp_size", "pp_size", "dp_size")


def attention_groups(settings: Settings) -> Input | None:
    """Return the number of groups that DP attention carves out of the tensor-parallel ranks, if it is on."""
    if is_several(settings, "attn_dp_size"):
        return settings.knobs["attn_dp_size"]
    return settings.knobs["dp_size"] if setting(settings, "enable_dp_attention") is True else None


def _attention(settings: Settings) -> Formula | None:
    if setting(settings, "device") == "cpu" or is_several(settings, "attn_cp_size"):
        return None
    ranks, groups = settings.knobs["tp_size"], attention_groups(settings)
    return ranks if groups is None else maximum(floor(ranks / groups), 1)


def _placement(settings: Settings) -> Placement:
    return "elsewhere" if setting(settings, "use_ray") is True else "here"


def _local(settings: Settings) -> Formula:
    ranks = settings.derived["ranks"]
    if not is_several(settings, *_SIZES):
        return ranks
    if _placement(settings) == "elsewhere":
        return placed_by_cluster(settings, ranks)
    return ceil(ranks / settings.knobs["nnodes"]) if is_several(settings, "nnodes") else ranks


RANKS = Ranks(
    sizes=_SIZES,
    local=_local,
    attention=_attention,
    placement=_placement,
    nodes="nnodes",
    device_knobs=("base_gpu_id",),
    strict_kv_heads=SPLIT_KV_HEADS_EVENLY,
)
