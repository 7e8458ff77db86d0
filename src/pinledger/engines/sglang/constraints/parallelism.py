"""What SGLang requires of its parallel sizes."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.engines.conditions import Condition, Term, count, term, text
from pinledger.engines.constraints import NOT_DIVISIBLE, Constraint, Facts, Versions, divides, known
from pinledger.engines.flags import Version
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    ATTENTION_CP,
    DECODE_CP,
    DECODE_ONLY,
    DETERMINISTIC,
    DP_ATTENTION,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    SPECULATION,
    V1,
    all_to_all,
    attention_ranks,
    graph,
    group_count,
    ranks,
)
from pinledger.engines.sglang.constraints.model_kinds import ERGO, KIMI_K3, V4
from pinledger.engines.sglang.ranks import attention_groups
from pinledger.formulas.tree import Formula

_CHECK = "arg_groups/validation_hook.py check_server_args"
_OVERLAP_AT = "arg_groups/validation_hook.py check_two_batch_overlap"
_DATA = "arg_groups/parallel_hook.py handle_data_parallelism"
_HEAD = "arg_groups/overrides.py _dp_lm_head_validation"
_CONTEXT = "arg_groups/parallel_hook.py handle_context_parallelism"
_DCP = "arg_groups/parallel_hook.py handle_decode_context_parallelism"
_DWDP_AT = "arg_groups/parallel_hook.py handle_dwdp, _validate_dwdp"
_SHARED = "arg_groups/parallel_hook.py handle_shared_experts_tp"
_VOCABULARY = "arg_groups/parallel_hook.py handle_lm_head_vp"

_MOE_DP, _DWDP, _TWO_BATCHES = term("moe_dp_size>1"), term("dwdp_size>1"), term("enable_two_batch_overlap")
# A node that joins a running server, and prefill CP, have sizes of their own.
_RESIZED = term(
    "elastic_ep_join_mode dwdp_size>1 enable_prefill_cp enable_prefill_context_parallel "
    "enable_dsa_prefill_context_parallel enable_nsa_prefill_context_parallel"
)
_OTHER_MOE_RANKS = "ep_size>1" & Condition(
    "a --tp-size other than their product", lambda s: count(s, "ep_size") * count(s, "moe_dp_size") != ranks(s)
)
_GROUPED = Condition("", lambda s: attention_groups(s.settings) is not None, ("attn_dp_size", "enable_dp_attention"))
_DENSE_DWDP, _SHARED_DWDP = term("dense_dwdp_size? kda_dwdp_size?"), term("shared_experts_dwdp_size?")
_SHARED_SIZE = term("shared_experts_tp_size?")
_NOT_WITH_DWDP = term(
    "attn_cp_size>1 pp_size>1 load_format=sharded_state|presharded|remote|remote_instance weight_cache_mode!=off "
    "dense_dwdp_size<2 shared_experts_dwdp_size<2"
)
_EXPERT_EXCHANGE = all_to_all(
    "deepep", "megamoe", "flashinfer_megamoe", "mooncake", "ascend_ops", "ascend_fuseep", "mori"
)


def _times_groups(s: Facts, size: Formula) -> Formula:
    groups = attention_groups(s.settings)
    return size if groups is None else size * groups


def _divides_ranks(
    this: Term, part: Callable[[Facts], Formula], what: str, upstream: str, since: Version | None = None
) -> Constraint:
    """Return the row which says that, when `this` holds, `part` must divide the tensor parallel size."""
    return Constraint(
        knobs=term(this).knobs,
        when=term(this),
        requires=lambda s: divides(part(s), s["tp_size"]),
        message=f"{what} must divide the tensor parallel size",
        fix=NOT_DIVISIBLE.remedy,
        upstream=upstream,
        versions=None if since is None else Versions(since),
        rule=NOT_DIVISIBLE,
        group="attention groups",
    )


def _divides(words: str, knob: str, whole: Callable[[Facts], int]) -> Condition:
    return Condition(words, lambda s: count(s, knob) > 0 and whole(s) % count(s, knob) == 0)


def _nests_in_groups(s: Facts) -> bool:
    sizes = count(s, "lm_head_vp_size"), known(ranks(s) // group_count(s) or None)
    return max(sizes) % min(sizes) == 0


CONSTRAINTS = (
    Constraint(
        knobs=("nnodes",),
        when=lambda s: s.is_several("nnodes") and not s.has("elastic_ep_join_mode"),
        requires=lambda s: divides(s["nnodes"], s["tp_size"] * s["pp_size"]),
        message="the ranks cannot be shared evenly among the nodes",
        fix=NOT_DIVISIBLE.remedy,
        upstream=_CHECK,
        rule=NOT_DIVISIBLE,
    ),
    refuses(
        term("dp_size>1&nnodes>1").unless("enable_dp_attention" | _RESIZED),
        "to spread the replicas of --dp-size over several nodes",
        "run a server on each node behind a router, or use DP attention",
        _CHECK,
    ),
    refuses(
        term("moe_dense_tp_size!=1").unless(_RESIZED),
        "a --moe-dense-tp-size that is neither 1 nor the tensor parallel size",
        "set it to 1, or remove it",
        _CHECK,
        when=lambda s: count(s, "moe_dense_tp_size") != ranks(s),
    ),
    excludes(PIPELINE, "scheduler_recv_interval>1", _CHECK, since=V1),
    excludes(PIPELINE, "min_free_slots_delay?", _CHECK, since=(0, 5, 18)),
    excludes(_TWO_BATCHES, "enforce_shared_experts_fusion", _OVERLAP_AT, since=(0, 5, 12), before=(0, 5, 14)),
    needs(_TWO_BATCHES & DP_ATTENTION, ALL_TO_ALL, _OVERLAP_AT, since=(0, 5, 7), before=(0, 5, 14)),
    needs(_TWO_BATCHES.unless(_RESIZED), ALL_TO_ALL | DP_ATTENTION, _OVERLAP_AT, since=(0, 5, 7)),
    _divides_ranks(
        _GROUPED.unless(_DWDP),
        lambda s: known(attention_groups(s.settings)),
        "with DP attention, the data parallel size",
        _DATA,
        (0, 4, 3),
    ),
    excludes(term("attn_dp_size>1").unless("enable_dp_attention" | _DWDP), "dp_size>1", _DATA),
    needs(term("enable_dp_lm_head&dp_size>1").unless(_RESIZED), DP_ATTENTION, _HEAD),
    needs("enable_tp_lm_head_all_to_all", DP_ATTENTION, _HEAD),
    excludes("enable_tp_lm_head_all_to_all", "enable_dp_lm_head attn_cp_size>1", _HEAD),
    excludes(
        "enable_tp_lm_head_all_to_all" & DP_ATTENTION,
        Condition("several ranks in a group", lambda s: attention_ranks(s) > 1),
        _HEAD,
    ),
    refuses(
        term("moe_dp_size<1").unless(_RESIZED), "--moe-dp-size {value}", "use 1 or more", _CONTEXT, since=(0, 5, 11)
    ),
    excludes(_MOE_DP.unless(_RESIZED | ALL_TO_ALL), _OTHER_MOE_RANKS, _CONTEXT, since=(0, 5, 9)),
    _divides_ranks(
        ATTENTION_CP.unless(_RESIZED),
        lambda s: _times_groups(s, s["attn_cp_size"]),
        "--attn-cp-size, times the groups of DP attention,",
        _CONTEXT,
    ),
    _divides_ranks(
        DECODE_CP.unless(_RESIZED),
        lambda s: _times_groups(s, s["dcp_size"] * s["attn_cp_size"] if ATTENTION_CP(s) else s["dcp_size"]),
        "--dcp-size, times the groups of attention,",
        _CONTEXT,
        V1,
    ),
    _divides_ranks(_MOE_DP.unless(_RESIZED), lambda s: s["moe_dp_size"], "--moe-dp-size", _CONTEXT),
    excludes(_MOE_DP.unless(_RESIZED), PIPELINE, _CONTEXT),
    excludes((_MOE_DP | ATTENTION_CP).unless(_RESIZED | DETERMINISTIC), "enable_aiter_allreduce_fusion", _CONTEXT),
    needs(
        _MOE_DP.unless(_RESIZED),
        Condition("an equal --attn-cp-size", lambda s: count(s, "attn_cp_size", 1) == count(s, "moe_dp_size")),
        _CONTEXT,
        since=(0, 5, 11),
    ),
    excludes(DECODE_CP, PREFILL_CP, _DCP, since=(0, 5, 22)),
    needs("dcp_comm_backend=a2a|fi_a2a dcp_replicate_q_proj", DECODE_CP, _DCP),
    excludes("dcp_replicate_q_proj", "dcp_comm_backend=ag_rs", _DCP),
    needs(_DWDP, Condition("an equal --tp-size", lambda s: count(s, "dwdp_size") == ranks(s)), _DWDP_AT),
    excludes(_DWDP, DECODE_ONLY | SPECULATION | "enable_eplb pp_size>1 enable_two_batch_overlap", _DWDP_AT),
    needs(_DENSE_DWDP | _SHARED_DWDP, PREFILL_ONLY & KIMI_K3, _DWDP_AT, since=V1),
    excludes(
        _DENSE_DWDP | _SHARED_DWDP,
        _NOT_WITH_DWDP | graph("prefill", "full") | graph("decode", "full"),
        _DWDP_AT,
        since=V1,
    ),
    needs("dense_dwdp_size?", _divides("a multiple of it as --attn-dp-size", "dense_dwdp_size", group_count), _DWDP_AT),
    excludes(_SHARED_DWDP, _DENSE_DWDP | "attn_dp_size>1 shared_experts_tp_size>1", _DWDP_AT),
    needs(
        _SHARED_DWDP,
        ALL_TO_ALL & _divides("a multiple of it as --tp-size", "shared_experts_dwdp_size", ranks),
        _DWDP_AT,
    ),
    needs(_SHARED_SIZE, KIMI_K3 | ERGO, _SHARED, since=()),
    needs(
        _SHARED_SIZE & KIMI_K3,
        _EXPERT_EXCHANGE.named("an all-to-all back end that exchanges experts")
        | "enable_waterfill moe_runner_backend=megamoe",
        _SHARED,
        since=V1,
    ),
    needs(
        _SHARED_SIZE,
        _divides(
            "a multiple of it in each group of attention",
            "shared_experts_tp_size",
            lambda s: ranks(s) // group_count(s),
        ),
        _SHARED,
        since=V1,
    ),
    needs(
        "shared_experts_tp_size!=1" & ERGO,
        Condition("as many attention ranks", lambda s: count(s, "shared_experts_tp_size") == attention_ranks(s)),
        _SHARED,
        since=V1,
    ),
    needs("lm_head_vp_size!=1", V4, _VOCABULARY, since=()),
    bounded("lm_head_vp_size", "at least 1", _VOCABULARY),
    _divides_ranks("lm_head_vp_size>1", lambda s: s["lm_head_vp_size"], "--lm-head-vp-size", _VOCABULARY),
    needs(
        "lm_head_vp_size>1",
        Condition("groups of attention that it divides, or that divide it", _nests_in_groups),
        _VOCABULARY,
    ),
    excludes(
        _DENSE_DWDP | _SHARED_DWDP | all_to_all("deepep_v2"),
        Condition("a model from another instance", lambda s: text(s, "model_path").startswith("instance://")),
        _DWDP_AT,
    ),
    needs(
        (ATTENTION_CP & "dp_size>1").unless(_RESIZED | "enable_dp_attention"),
        Condition(
            "a --tp-size that their product divides",
            lambda s: ranks(s) % (count(s, "dp_size") * count(s, "attn_cp_size")) == 0,
        ),
        _CONTEXT,
        since=(0, 5, 10),
        before=(0, 5, 22),
    ),
)
