"""What SGLang requires of its parallel sizes."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.engines.conditions import (
    Condition,
    Rows,
    above,
    below,
    conflict,
    differs,
    family,
    needs,
    number,
    on,
    one_of,
    refused,
)
from pinledger.engines.constraints import NOT_DIVISIBLE, Constraint, Facts, Versions, divides, known
from pinledger.engines.flags import Version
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
    TWO_BATCH_OVERLAP,
    algorithm,
    enforced_in,
)
from pinledger.engines.sglang.ranks import attention_groups
from pinledger.formulas.tree import Formula

_MOE_DP = above("moe_dp_size", 1)
_DWDP = above("dwdp_size", 1)
_SEQUENCE_PARALLEL = on("enable_layernorm_sp")
# A node that joins a running server, and prefill CP, have sizes of their own.
_RESIZED = on("elastic_ep_join_mode") | PREFILL_CP | on("enable_prefill_context_parallel") | _DWDP
_RESIZED |= on("enable_dsa_prefill_context_parallel") | on("enable_nsa_prefill_context_parallel")
_OTHER_MOE_RANKS = above("ep_size", 1) & Condition(
    "a --tp-size other than their product",
    (),
    lambda s: s.number("ep_size") * s.number("moe_dp_size") != s.number("tp_size"),
)
_GROUPED = Condition("", ("attn_dp_size", "enable_dp_attention"), lambda s: attention_groups(s.settings) is not None)


def _times_groups(s: Facts, size: Formula) -> Formula:
    groups = attention_groups(s.settings)
    return size if groups is None else size * groups


def _divides_ranks(this: Condition, part: Callable[[Facts], Formula], what: str, since: Version | None = None) -> Rows:
    """Return the row which says that, when `this` holds, `part` must divide the tensor parallel size."""
    row = Constraint(
        knobs=this.knobs,
        when=this.holds,
        requires=lambda s: divides(part(s), s["tp_size"]),
        message=f"{what} must divide the tensor parallel size",
        fix=NOT_DIVISIBLE.remedy,
        upstream="",
        versions=None if since is None else Versions(since),
        rule=NOT_DIVISIBLE,
        group="attention groups",
    )
    return [row]


ROWS = [
    *enforced_in(
        "arg_groups/validation_hook.py check_server_args",
        Constraint(
            knobs=("nnodes",),
            when=lambda s: s.is_several("nnodes") and not s.has("elastic_ep_join_mode"),
            requires=lambda s: divides(s["nnodes"], s["tp_size"] * s["pp_size"]),
            message="the ranks cannot be shared evenly among the nodes",
            fix=NOT_DIVISIBLE.remedy,
            upstream="",
            rule=NOT_DIVISIBLE,
        ),
        refused(
            (above("dp_size", 1) & above("nnodes", 1)).unless(on("enable_dp_attention") | _RESIZED),
            "SGLang refuses to spread the replicas of --dp-size over several nodes",
            "run a server on each node behind a router, or use DP attention",
        ),
        refused(
            Condition(
                "", ("moe_dense_tp_size",), lambda s: s.number("moe_dense_tp_size") != s.number("tp_size")
            ).unless(_RESIZED)
            & differs("moe_dense_tp_size", 1),
            "SGLang refuses a --moe-dense-tp-size that is neither 1 nor the tensor parallel size",
            "set it to 1, or remove it",
        ),
        conflict(PIPELINE, above("scheduler_recv_interval", 1), since=(1, 0)),
        conflict(PIPELINE, on("min_free_slots_delay"), since=(0, 5, 18)),
    ),
    *enforced_in(
        "arg_groups/validation_hook.py check_two_batch_overlap",
        conflict(TWO_BATCH_OVERLAP, on("enforce_shared_experts_fusion"), since=(0, 5, 12), before=(0, 5, 14)),
        needs(TWO_BATCH_OVERLAP & DP_ATTENTION, ALL_TO_ALL, since=(0, 5, 7), before=(0, 5, 14)),
        needs(TWO_BATCH_OVERLAP, ALL_TO_ALL | DP_ATTENTION, since=(0, 5, 7)),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_data_parallelism",
        _divides_ranks(
            _GROUPED.unless(_DWDP),
            lambda s: known(attention_groups(s.settings)),
            "with DP attention, the data parallel size",
            since=(0, 4, 3),
        ),
        conflict(above("attn_dp_size", 1).unless(on("enable_dp_attention") | _DWDP), above("dp_size", 1)),
    ),
    *enforced_in(
        "arg_groups/overrides.py _dp_lm_head_validation",
        needs((on("enable_dp_lm_head") & above("dp_size", 1)).unless(_RESIZED), DP_ATTENTION),
        needs(on("enable_tp_lm_head_all_to_all"), DP_ATTENTION),
        conflict(on("enable_tp_lm_head_all_to_all"), on("enable_dp_lm_head"), ATTENTION_CP),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_context_parallelism",
        refused(
            below("moe_dp_size", 1).unless(_RESIZED),
            "SGLang refuses --moe-dp-size {value}",
            "use 1 or more",
            since=(0, 5, 11),
        ),
        conflict(_MOE_DP.unless(_RESIZED | ALL_TO_ALL), _OTHER_MOE_RANKS, since=(0, 5, 9)),
        conflict(
            on("enable_prefill_context_parallel"),
            on("enable_dsa_prefill_context_parallel"),
            since=(0, 5, 13),
            before=(0, 5, 20),
        ),
        needs(PREFILL_CP, on("cp_strategy")),
        _divides_ranks(
            ATTENTION_CP.unless(_RESIZED),
            lambda s: _times_groups(s, s["attn_cp_size"]),
            "--attn-cp-size, times the groups of DP attention,",
        ),
        _divides_ranks(
            DECODE_CP.unless(_RESIZED),
            lambda s: _times_groups(s, s["dcp_size"]),
            "--dcp-size, times the groups of DP attention,",
            since=(1, 0),
        ),
        _divides_ranks(_MOE_DP.unless(_RESIZED), lambda s: s["moe_dp_size"], "--moe-dp-size"),
        conflict(_MOE_DP.unless(_RESIZED), PIPELINE),
        conflict((_MOE_DP | ATTENTION_CP).unless(_RESIZED | DETERMINISTIC), on("enable_aiter_allreduce_fusion")),
        needs(
            _MOE_DP.unless(_RESIZED),
            Condition("an equal --attn-cp-size", (), lambda s: number(s, "attn_cp_size", 1) == s.number("moe_dp_size")),
            since=(0, 5, 11),
        ),
        conflict(ATTENTION_CP, family("NemotronHForCausalLM", "NemotronHPuzzle"), since=(0, 5, 21)),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_decode_context_parallelism",
        conflict(DECODE_CP, PREFILL_CP, since=(0, 5, 20)),
        needs(one_of("dcp_comm_backend", "a2a", "fi_a2a"), DECODE_CP),
        needs(on("dcp_replicate_q_proj"), DECODE_CP),
        conflict(on("dcp_replicate_q_proj"), one_of("dcp_comm_backend", "ag_rs")),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_dwdp",
        needs(_DWDP, Condition("an equal --tp-size", (), lambda s: s.number("dwdp_size") == s.number("tp_size"))),
        conflict(_DWDP, DECODE_ONLY, on("enable_eplb"), SPECULATION, PIPELINE, TWO_BATCH_OVERLAP),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py _validate_dwdp",
        needs(on("dense_dwdp_size") | on("kda_dwdp_size"), PREFILL_ONLY, family("KimiK3"), since=(1, 0)),
        needs(on("shared_experts_dwdp_size"), PREFILL_ONLY, family("KimiK3"), since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_shared_experts_tp",
        needs(on("shared_experts_tp_size"), family("KimiK3", "Ergo"), since=()),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_lm_head_vp",
        needs(differs("lm_head_vp_size", 1), family("DeepseekV4"), since=()),
        _divides_ranks(above("lm_head_vp_size", 1), lambda s: s["lm_head_vp_size"], "--lm-head-vp-size"),
    ),
    *enforced_in(
        "arg_groups/layernorm_sp_hook.py",
        conflict(
            _SEQUENCE_PARALLEL,
            DP_ATTENTION,
            PIPELINE,
            algorithm("EAGLE", "EAGLE3", "NGRAM", "STANDALONE"),
            since=(1, 0),
        ),
        needs(on("enable_megamoe_for_layernorm_sp") | differs("layernorm_sp_min_tokens", 0), _SEQUENCE_PARALLEL),
        needs(_SEQUENCE_PARALLEL, above("tp_size", 1)),
        needs(_SEQUENCE_PARALLEL, family("Qwen3ForCausalLM", "Qwen4Exp", "Glm5Next", "KimiK3", "Muse"), since=()),
    ),
]
