"""What SGLang requires of elastic expert parallelism, in which ranks fail, rejoin and are added."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, term
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import bounded, excludes, needs
from pinledger.engines.sglang.constraints.features import (
    DISAGGREGATED,
    DP_ATTENTION,
    PIPELINE,
    SPECULATION,
    V1,
    attention_ranks,
    backend,
    graph,
    ranks,
    switch,
)
from pinledger.engines.sglang.constraints.platforms import OTHER_DEVICE, XPU

_AT = "arg_groups/parallel_hook.py handle_elastic_ep"
_SINCE = (0, 5, 16)


def _initial(s: Facts) -> int:
    return count(s, "elastic_ep_initial_size")


def _offset(s: Facts) -> int:
    return count(s, "elastic_ep_join_rank_offset", 0)


def _splits_a_group(s: Facts) -> bool:
    sizes = (count(s, "max_ep_size"), count(s, "elastic_ep_initial_size", 0), _offset(s) if _ADDED(s) else 0)
    return any(size % attention_ranks(s) for size in sizes)


_ELASTIC, _REUSE = term("elastic_ep_backend"), term("elastic_ep_reuse_cuda_graph")
_ROOM = Condition("a --max-ep-size above --tp-size", lambda s: count(s, "max_ep_size", 0) > ranks(s))
_SCALING = (_ELASTIC & _ROOM).named("elastic scaling")
_ADDED = term("elastic_ep_join_mode=scale")
_RECOVERED = term("elastic_ep_join_mode=recover&elastic_ep_join_rank_offset>0")
_JOINER = _ADDED | _RECOVERED
_GROWS = Condition("room to grow", lambda s: count(s, "max_ep_size") > count(s, "elastic_ep_initial_size", ranks(s)))
_MISPLACED = Condition(
    "ranks outside those between --elastic-ep-initial-size and --max-ep-size",
    lambda s: _offset(s) < _initial(s) or _offset(s) + ranks(s) > count(s, "max_ep_size"),
)
_BEYOND_COHORT = Condition("ranks beyond --elastic-ep-initial-size", lambda s: _offset(s) + ranks(s) > _initial(s))
_OTHER_COHORT = Condition("an --elastic-ep-initial-size other than --tp-size", lambda s: _initial(s) != ranks(s))
_WIDE_GROUPS = Condition("attention groups of several ranks", lambda s: attention_ranks(s) > 1)
_NO_DECODE_GRAPH = graph("decode", "disabled") | backend("torch_native", "flex_attention")
_NO_DECODE_GRAPH |= "disable_decode_cuda_graph disable_cuda_graph enable_mis"
_WITH_GRAPH = _SCALING.unless(_NO_DECODE_GRAPH).named("elastic scaling with CUDA graphs for decode")

CONSTRAINTS = (
    excludes(
        _ELASTIC.unless("elastic_ep_backend=none") & "enable_eplb",
        "eplb_algorithm!=auto|elasticity_aware|elasticity_aware_hierarchical",
        _AT,
    ),
    excludes(_ELASTIC, PIPELINE, _AT, since=(0, 5, 11)),
    needs("elastic_ep_join_mode max_ep_size? elastic_ep_reuse_cuda_graph elastic_ep_rejoin", _ELASTIC, _AT),
    bounded("max_ep_size", "above 0", _AT),
    bounded("elastic_ep_initial_size", "above 0", _AT),
    bounded("elastic_ep_join_rank_offset", "at least 0", _AT),
    needs("elastic_ep_join_rank_offset", "elastic_ep_join_mode", _AT),
    needs(_ADDED, "node_rank=1&elastic_ep_join_rank_offset>0", _AT),
    needs(_REUSE, "moe_a2a_backend=nixl", _AT),
    excludes(_REUSE, SPECULATION | "ep_dispatch_algorithm=lp", _AT),
    needs("elastic_ep_initial_size?", _ELASTIC & _ROOM, _AT),
    needs(_JOINER, _ROOM & "elastic_ep_initial_size?", _AT, since=V1),
    excludes(
        "elastic_ep_backend=mooncake&max_ep_size?",
        "enable_symm_mem" | switch("SGLANG_SYNC_TOKEN_IDS_ACROSS_TP"),
        _AT,
        since=V1,
    ),
    excludes("elastic_ep_join_mode=recover&moe_a2a_backend=mooncake", _GROWS, _AT, since=V1),
    excludes(
        _SCALING,
        "tokenizer_worker_num>1 use_ray enable_elastic_expert_backup "
        "elastic_ep_scale_timeout<0 elastic_ep_scale_timeout=0",
        _AT,
        since=_SINCE,
    ),
    excludes(_SCALING, "load_balance_method!=auto|round_robin attn_cp_size>1 moe_dp_size>1", _AT, since=_SINCE),
    excludes(
        _SCALING, DISAGGREGATED | Condition("sizes that split a group of attention", _splits_a_group), _AT, since=V1
    ),
    needs(_SCALING, "elastic_ep_backend=mooncake&enable_dp_lm_head&moe_a2a_backend=nixl|mooncake", _AT, since=_SINCE),
    needs(_SCALING.unless(_JOINER), DP_ATTENTION, _AT, since=_SINCE),
    needs(_SCALING & (_WIDE_GROUPS | _JOINER.unless("tp_size>1")), "moe_dense_tp_size=1", _AT, since=V1),
    excludes(_SCALING & _ADDED, _MISPLACED, _AT, since=_SINCE),
    excludes(_SCALING & _RECOVERED, _BEYOND_COHORT, _AT, since=V1),
    excludes(_SCALING.unless(_JOINER), _OTHER_COHORT, _AT, since=_SINCE),
    excludes(_SCALING, graph("decode", "breakable") | graph("prefill", "full|breakable"), _AT, since=(0, 5, 21)),
    excludes(
        _WITH_GRAPH,
        SPECULATION | OTHER_DEVICE.unless(XPU) | "is_embedding dllm_algorithm encoder_only forward_hooks!=[]",
        _AT,
        since=(0, 5, 21),
    ),
)
