"""What SGLang requires of expert parallelism and of the kernels for mixtures of experts."""

from __future__ import annotations

from pinledger.core.findings import joined_with_or
from pinledger.engines.conditions import Condition, count, family, term
from pinledger.engines.constraints import Facts, known
from pinledger.engines.rows import bounded, excludes, needs
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    ATTENTION_CP,
    DP_ATTENTION,
    EXPERT_PARALLEL,
    OVERLAP,
    SPECULATION,
    V1,
    algorithm,
    algorithm_other_than,
    all_to_all,
    graph,
    group_count,
    ranks,
    runner,
    switch,
    whole_variable,
)
from pinledger.engines.sglang.constraints.model_kinds import MINIMAX_NVFP4, PLAIN_ATTENTION, UNQUANTIZED, stored_as
from pinledger.engines.sglang.constraints.platforms import BLACKWELL, HOPPER, SM120

_KERNELS, _A2A = "arg_groups/moe_hook.py handle_moe_kernel_config", "arg_groups/moe_hook.py handle_a2a_moe"
_DISPATCH = "arg_groups/moe_hook.py handle_flashinfer_a2a_dispatch_type"
_MEGAMOE_AT = "arg_groups/moe_hook.py validate_flashinfer_megamoe_model, validate_flashinfer_megamoe_envs"
_BALANCE = "arg_groups/parallel_hook.py handle_eplb_and_dispatch"
_MODELOPT = ("modelopt_fp4", "modelopt_fp8", "modelopt_mixed")


def _quantized_other_than(*names: str) -> Condition:
    others = term(f"quantization!={'|'.join(names)}|unquant|modelopt")
    return others.named(f"a --quantization other than {joined_with_or(names)}")


def _has_small_megamoe_buffer(s: Facts) -> bool:
    most, decode = (
        whole_variable(s, f"SGLANG_FLASHINFER_MEGAMOE_{phase}MAX_TOKENS_PER_RANK", 0) for phase in ("", "DECODE_")
    )
    return decode < 0 or 0 < most <= decode


_SOME_EXPERT_RANKS = Condition(
    "an --ep-size that is neither 1 nor the tensor parallel size",
    lambda s: count(s, "ep_size", 1) not in (1, ranks(s)),
    ("ep_size",),
)
_UNEVEN_EXPERT_RANKS = Condition(
    "an --ep-size that does not divide --tp-size", lambda s: ranks(s) % known(count(s, "ep_size") or None) != 0
)
_ONE_GROUP_A_RANK = Condition(
    "DP attention with a group for each rank", lambda s: DP_ATTENTION(s) and group_count(s) == ranks(s)
)
_NEMOTRON_ON_CUTLASS = (family("NemotronHForCausalLM") & HOPPER & UNQUANTIZED).unless(
    "moe_runner_backend quantization" | ALL_TO_ALL
)
_NEMOTRON_ON_CUTLASS = _NEMOTRON_ON_CUTLASS.named("Nemotron-H's default MoE runner")
_CUTEDSL, _ONE_SIDED = runner("flashinfer_cutedsl"), all_to_all("flashinfer_nvlink_one_sided")
_MEGAMOE, _DEEPEP_V2 = all_to_all("flashinfer_megamoe"), all_to_all("deepep_v2")
_W4A16 = switch("SGLANG_FLASHINFER_CUTEDSL_NVFP4_W4A16")
_NO_FP4 = (UNQUANTIZED | stored_as("an AWQ or GPTQ checkpoint", "awq", "gptq")).unless("quantization")
_COMBINE = "SGLANG_FLASHINFER_MEGAMOE_COMBINE_DTYPE"
_MEGAMOE_MODELS = family(
    *(
        "BeamFor",
        "DeepseekV2For",
        "DeepseekV3",
        "DeepseekV4",
        "Glm4MoeFor",
        "GlmMoeDsa",
        "NemotronH",
        "Qwen2MoeFor",
        "Qwen3MoeFor",
        "KimiK3",
    )
).named("a model that it is validated for")
_DEEPEP_V2_MODELS = family("DeepseekV3For", "DeepseekV4", "ErgoFor", "Qwen3MoeFor", "Glm5Next", "GlmMoeDsa", "MiMoV2")
_NVFP4_RUNNERS = "auto|flashinfer_trtllm|flashinfer_trtllm_routed|flashinfer_cutedsl|flashinfer_megamoe|megamoe"
_ASCEND = term("moe_a2a_backend=ascend_ops")
_EXPERT_PACK = term("load_format=expert_pack")

CONSTRAINTS = (
    needs("paged_experts_enable_disk paged_experts_host_memory_gb?", "enable_paged_experts", _KERNELS),
    bounded("paged_experts_host_memory_gb", "above 0", _KERNELS),
    excludes("quantization=nvfp4_online", f"moe_runner_backend!={_NVFP4_RUNNERS}", "arg_groups/overrides.py"),
    excludes(runner("flashinfer_cutlass"), _quantized_other_than(*_MODELOPT), _KERNELS, since=(0, 5, 13)),
    excludes(runner("flashinfer_cutlass"), _SOME_EXPERT_RANKS, _KERNELS),
    excludes(_SOME_EXPERT_RANKS, _NEMOTRON_ON_CUTLASS, _KERNELS, since=(0, 5, 13), before=(0, 5, 22)),
    excludes(_SOME_EXPERT_RANKS, _NEMOTRON_ON_CUTLASS.unless("lora_backend=triton_v2"), _KERNELS, since=V1),
    excludes(_CUTEDSL, "quantization=fp8|awq|gptq|w8a8_int8", _KERNELS, since=(0, 5, 11), before=(0, 5, 14)),
    excludes(_CUTEDSL, _NO_FP4 | "quantization=awq|gptq|w8a8_int8", _KERNELS, since=(0, 5, 13)),
    excludes(
        _CUTEDSL, all_to_all("mooncake", "nixl", "mori", "pplx", "megamoe", "deepep_v2"), _KERNELS, since=(0, 5, 13)
    ),
    excludes(_CUTEDSL, _SOME_EXPERT_RANKS, _KERNELS, since=(0, 5, 11), before=(0, 5, 14)),
    excludes(_CUTEDSL, _UNEVEN_EXPERT_RANKS | (_SOME_EXPERT_RANKS & "moe_a2a_backend!=none"), _KERNELS, since=V1),
    excludes(
        _CUTEDSL & all_to_all("deepep"),
        "quantization=nvfp4_online" | switch("SGLANG_FLASHINFER_NVFP4_PER_TOKEN_ACTIVATION"),
        _KERNELS,
        since=(0, 5, 18),
    ),
    excludes(_CUTEDSL & MINIMAX_NVFP4, "deepep_dispatcher_output_dtype!=auto|nvfp4", _KERNELS, since=V1),
    excludes(
        runner("flashinfer_trtllm", "experimental_sgl_trtllm"),
        _quantized_other_than(*_MODELOPT, "nvfp4_online", "fp8", "mxfp8", "compressed-tensors"),
        _KERNELS,
        since=(0, 5, 13),
    ),
    excludes(
        runner("flashinfer_trtllm_routed"),
        _quantized_other_than("modelopt_fp4", "modelopt_mixed", "nvfp4_online", "fp8", "mxfp8", "minimax_m3_nvfp4"),
        _KERNELS,
        since=(0, 5, 13),
    ),
    excludes("moe_runner_backend=cutlass&quantization=fp8|mxfp8", "ep_size>1", _KERNELS, since=(0, 5, 13)),
    excludes(
        switch("SGLANG_CUTLASS_MOE"), "quantization!=fp8|mxfp8" | _NO_FP4, _KERNELS, since=(0, 5, 10), before=(0, 5, 18)
    ),
    needs(_CUTEDSL & MINIMAX_NVFP4 & ~BLACKWELL, "moe_a2a_backend=deepep", _KERNELS, since=V1),
    needs("flashinfer_a2a_dispatch_type!=auto", "moe_a2a_backend=flashinfer_nvlink_one_sided|flashinfer", _A2A),
    needs(_ONE_SIDED.unless("enable_layernorm_sp"), DP_ATTENTION, _A2A),
    excludes(_ONE_SIDED, runner("triton", "cutlass", "marlin", "aiter") | ATTENTION_CP, _A2A, since=V1),
    needs(_ONE_SIDED & HOPPER & PLAIN_ATTENTION, "moe_runner_backend!=auto quantization", _A2A, since=V1),
    excludes(
        _ONE_SIDED & _CUTEDSL & _W4A16,
        switch("SGLANG_MOE_NVFP4_DISPATCH") | "flashinfer_a2a_dispatch_type=auto|nvfp4",
        _A2A,
    ),
    excludes(_ONE_SIDED & "flashinfer_a2a_dispatch_type", "SGLANG_MOE_NVFP4_DISPATCH?", _DISPATCH),
    excludes(
        _ONE_SIDED & "flashinfer_a2a_dispatch_type=mxfp8",
        _NO_FP4 | "quantization!=mxfp8 moe_runner_backend=cutlass|deep_gemm|flashinfer_cutedsl",
        _DISPATCH,
    ),
    excludes(_ONE_SIDED & "flashinfer_a2a_dispatch_type=nvfp4", _NO_FP4 | "quantization=mxfp8", _DISPATCH),
    needs(all_to_all("flashinfer"), _ONE_GROUP_A_RANK, _A2A, since=(0, 5, 13), before=(0, 5, 14)),
    excludes(
        all_to_all("flashinfer"),
        runner("triton", "deep_gemm", "cutlass", "marlin", "triton_kernel"),
        _A2A,
        since=(0, 5, 13),
        before=(0, 5, 14),
    ),
    needs(
        all_to_all("flashinfer") & HOPPER & PLAIN_ATTENTION,
        "moe_runner_backend!=auto",
        _A2A,
        since=(0, 5, 13),
        before=(0, 5, 14),
    ),
    needs(_MEGAMOE, _ONE_GROUP_A_RANK & _MEGAMOE_MODELS, _MEGAMOE_AT),
    excludes(
        _MEGAMOE,
        _NO_FP4 | term("moe_runner_backend!=auto|flashinfer_megamoe").unless("quantization=mxfp8"),
        _MEGAMOE_AT,
    ),
    excludes(
        _MEGAMOE,
        f"{_COMBINE}!=bf16|mxfp8|nvfp4" | (_W4A16 & "dtype=half|float16|float|float32"),
        _MEGAMOE_AT,
        since=(0, 5, 23),
    ),
    excludes(
        _MEGAMOE & f"{_COMBINE}!=bf16",
        _W4A16 | switch("SGLANG_FLASHINFER_MEGAMOE_IN_KERNEL_FC2_REDUCE"),
        _MEGAMOE_AT,
        since=(0, 5, 23),
    ),
    excludes(
        _MEGAMOE,
        Condition("a token limit for decode that is not below the one for all", _has_small_megamoe_buffer),
        _MEGAMOE_AT,
        since=V1,
    ),
    excludes(
        _MEGAMOE & SM120,
        "quantization=mxfp8|modelopt_fp4 enable_eplb" | SPECULATION.unless("speculative_moe_runner_backend"),
        _MEGAMOE_AT,
        since=V1,
    ),
    excludes(all_to_all("deepep") & _CUTEDSL, "deepep_mode=normal", _A2A, since=(0, 5, 17)),
    excludes(all_to_all("deepep_v2", "pplx"), "moe_runner_backend!=auto|deep_gemm", _A2A),
    excludes(
        _DEEPEP_V2,
        OVERLAP | "enforce_shared_experts_fusion" | Condition("a model without experts", lambda s: s.model.is_dense),
        _A2A,
    ),
    needs(_DEEPEP_V2, _DEEPEP_V2_MODELS.named("a model that it is validated for"), _A2A, since=V1),
    needs("speculative_moe_a2a_backend=deepep_v2", algorithm("DSPARK"), _A2A, since=()),
    excludes(_DEEPEP_V2.unless("speculative_moe_a2a_backend"), algorithm_other_than("NGRAM", "DSPARK"), _A2A, since=()),
    excludes(all_to_all("pplx"), "deepep_mode=normal", _A2A),
    needs(all_to_all("pplx"), DP_ATTENTION, _A2A),
    needs("moe_ascend_ops_config", _ASCEND | "speculative_moe_a2a_backend=ascend_ops", _A2A),
    needs("speculative_moe_a2a_backend=ascend_ops", _ASCEND, _A2A),
    excludes(
        _ASCEND,
        "enable_waterfill moe_ascend_ops_config.prefill!=allgather|alltoallv|fused_op "
        "moe_ascend_ops_config.decode!=low_latency|fused_op",
        _A2A,
    ),
    excludes(all_to_all("ascend_fuseep"), "SGLANG_NPU_FUSED_MOE_MODE!=1|2", _A2A, since=(0, 5, 10), before=(0, 5, 16)),
    needs(
        all_to_all("ascend_fuseep") & "SGLANG_NPU_FUSED_MOE_MODE=2",
        "quantization=modelslim",
        _A2A,
        since=(0, 5, 10),
        before=(0, 5, 16),
    ),
    excludes(
        "moe_a2a_backend=megamoe moe_runner_backend=megamoe", OVERLAP, "arg_groups/mega_moe_hook.py", since=(0, 5, 21)
    ),
    needs(term("enable_eplb").unless("elastic_ep_join_mode"), EXPERT_PARALLEL, _BALANCE, since=(0, 5, 1)),
    excludes("enable_eplb", "expert_distribution_recorder_mode=per_pass|per_token", _BALANCE, since=V1),
    needs("ep_dispatch_algorithm=static|lp", ALL_TO_ALL, _BALANCE, since=(0, 5, 17)),
    excludes(
        _EXPERT_PACK,
        "tp_size>1 dp_size>1 attn_dp_size>1 ep_size>1 enforce_shared_experts_fusion enable_waterfill",
        "arg_groups/expert_pack_hook.py",
    ),
    excludes(
        _EXPERT_PACK,
        graph("decode", "full|breakable") | graph("prefill", "full|breakable"),
        "arg_groups/expert_pack_hook.py",
    ),
)
