"""What SGLang requires of expert parallelism and of the kernels for mixtures of experts."""

from __future__ import annotations

from pinledger.engines.conditions import (
    Condition,
    above,
    conflict,
    differs,
    family,
    needs,
    number,
    on,
    one_of,
    other_than,
)
from pinledger.engines.constraints import Facts
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    DISAGGREGATED,
    DP_ATTENTION,
    EXPERT_PARALLEL,
    HOPPER_CARD,
    PIPELINE,
    TWO_BATCH_OVERLAP,
    algorithm,
    checkpoint_quantization,
    enforced_in,
)

_ELASTIC = on("elastic_ep_backend")
_EPLB = on("enable_eplb")
_OVERLAP = TWO_BATCH_OVERLAP | on("enable_single_batch_overlap")
_SOME_EXPERT_RANKS = Condition(
    "an --ep-size that is neither 1 nor the tensor parallel size",
    ("ep_size",),
    lambda s: number(s, "ep_size", 1) not in (1, s.number("tp_size")),
)


def _has_group_for_each_rank(s: Facts) -> bool:
    return DP_ATTENTION.holds(s) and s.number("tp_size") in (number(s, "attn_dp_size", 1), s.number("dp_size"))


def _runner(*names: str) -> Condition:
    # SGLang replaces a runner that cannot serve MXFP8.
    return one_of("moe_runner_backend", *names).unless(one_of("quantization", "mxfp8"))


def _all_to_all(*names: str) -> Condition:
    replaced = on("enable_waterfill") | on("enable_deepep_waterfill") | above("dwdp_size", 1)
    return one_of("moe_a2a_backend", *names).unless(replaced)


def _quantized_other_than(*names: str) -> Condition:
    others = other_than("quantization", *names, "unquant", "modelopt")
    return others.named(f"a --quantization other than {', '.join(names)}")


_ONE_GROUP_A_RANK = Condition("DP attention with a group for each rank", (), _has_group_for_each_rank)
_NEMOTRON_ON_CUTLASS = (
    (family("NemotronHForCausalLM") & HOPPER_CARD & Condition("", (), lambda s: not checkpoint_quantization(s)))
    .unless(on("moe_runner_backend") | on("quantization") | ALL_TO_ALL)
    .named("Nemotron-H's default MoE runner")
)
_SCALING = _ELASTIC & Condition(
    "a --max-ep-size above --tp-size", (), lambda s: number(s, "max_ep_size", 0) > s.number("tp_size")
)
_MODELOPT = ("modelopt_fp4", "modelopt_fp8", "modelopt_mixed")

ROWS = [
    *enforced_in(
        "arg_groups/moe_hook.py handle_moe_kernel_config",
        conflict(
            _runner("flashinfer_cutedsl"),
            one_of("quantization", "fp8", "awq", "gptq", "w8a8_int8"),
            since=(0, 5, 11),
            before=(0, 5, 14),
        ),
        needs(on("paged_experts_enable_disk") | on("paged_experts_host_memory_gb"), on("enable_paged_experts")),
        conflict(_runner("flashinfer_cutlass"), _quantized_other_than(*_MODELOPT), since=(0, 5, 13)),
        conflict(_runner("flashinfer_cutlass"), _SOME_EXPERT_RANKS),
        conflict(_SOME_EXPERT_RANKS, _NEMOTRON_ON_CUTLASS, since=(0, 5, 13), before=(0, 5, 22)),
        conflict(
            _runner("flashinfer_trtllm", "experimental_sgl_trtllm", "flashinfer_trtllm_routed"),
            _quantized_other_than(*_MODELOPT, "nvfp4_online", "fp8", "mxfp8", "compressed-tensors"),
            since=(0, 5, 13),
        ),
        conflict(
            _runner("flashinfer_cutedsl"),
            _all_to_all("mooncake", "nixl", "mori", "pplx", "megamoe", "deepep_v2"),
            since=(0, 5, 13),
        ),
        conflict(_runner("cutlass") & one_of("quantization", "fp8"), above("ep_size", 1), since=(0, 5, 13)),
    ),
    *enforced_in(
        "arg_groups/moe_hook.py handle_a2a_moe",
        conflict(_all_to_all("flashinfer_nvlink_one_sided"), _runner("triton", "cutlass"), since=(1, 0)),
        needs(
            other_than("flashinfer_a2a_dispatch_type", "auto"),
            one_of("moe_a2a_backend", "flashinfer_nvlink_one_sided", "flashinfer"),
        ),
        needs(_all_to_all("flashinfer_megamoe"), _ONE_GROUP_A_RANK),
        needs(_all_to_all("flashinfer"), _ONE_GROUP_A_RANK, since=(0, 5, 13), before=(0, 5, 14)),
        conflict(
            _all_to_all("deepep") & _runner("flashinfer_cutedsl"), one_of("deepep_mode", "normal"), since=(0, 5, 17)
        ),
        conflict(_all_to_all("deepep_v2", "pplx"), other_than("moe_runner_backend", "auto", "deep_gemm")),
        conflict(_all_to_all("deepep_v2"), _OVERLAP, on("enforce_shared_experts_fusion")),
        conflict(_all_to_all("deepep_v2"), Condition("a model without experts", (), lambda s: s.model.is_dense)),
        needs(one_of("speculative_moe_a2a_backend", "deepep_v2"), algorithm("DSPARK"), since=()),
        needs(_all_to_all("flashinfer_nvlink_one_sided").unless(on("enable_layernorm_sp")), DP_ATTENTION),
        conflict(_all_to_all("pplx"), one_of("deepep_mode", "normal")),
        needs(_all_to_all("pplx"), DP_ATTENTION),
        needs(
            on("moe_ascend_ops_config"),
            one_of("moe_a2a_backend", "ascend_ops") | one_of("speculative_moe_a2a_backend", "ascend_ops"),
        ),
        needs(one_of("speculative_moe_a2a_backend", "ascend_ops"), one_of("moe_a2a_backend", "ascend_ops")),
    ),
    *enforced_in(
        "arg_groups/mega_moe_hook.py check_mega_moe_compat",
        conflict(one_of("moe_a2a_backend", "megamoe"), _OVERLAP, since=(0, 5, 21)),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_eplb_and_dispatch",
        needs(_EPLB.unless(on("elastic_ep_join_mode")), EXPERT_PARALLEL, since=(0, 5, 1)),
        conflict(_EPLB, one_of("expert_distribution_recorder_mode", "per_pass", "per_token"), since=(1, 0)),
        needs(one_of("ep_dispatch_algorithm", "static", "lp"), ALL_TO_ALL, since=(0, 5, 17)),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_elastic_ep",
        conflict(
            _SCALING,
            above("tokenizer_worker_num", 1),
            on("use_ray"),
            on("enable_elastic_expert_backup"),
            DISAGGREGATED,
            since=(1, 0),
        ),
        needs(
            _SCALING,
            one_of("elastic_ep_backend", "mooncake"),
            on("enable_dp_lm_head"),
            one_of("moe_a2a_backend", "nixl", "mooncake"),
            since=(1, 0),
        ),
        conflict(
            _ELASTIC.unless(one_of("elastic_ep_backend", "none")) & _EPLB,
            other_than("eplb_algorithm", "auto", "elasticity_aware", "elasticity_aware_hierarchical"),
        ),
        conflict(_ELASTIC, PIPELINE, since=(0, 5, 11)),
        needs(on("elastic_ep_join_mode") | on("max_ep_size") | on("elastic_ep_reuse_cuda_graph"), _ELASTIC),
        needs(on("elastic_ep_rejoin"), _ELASTIC),
        needs(differs("elastic_ep_join_rank_offset", 0), on("elastic_ep_join_mode")),
        needs(on("elastic_ep_reuse_cuda_graph"), one_of("moe_a2a_backend", "nixl")),
        needs(on("elastic_ep_initial_size"), _ELASTIC, on("max_ep_size")),
    ),
]
