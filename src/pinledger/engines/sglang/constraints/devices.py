"""The settings that SGLang refuses because of the kind of device that it runs on."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term
from pinledger.engines.constraints import Facts, known
from pinledger.engines.rows import excludes, needs
from pinledger.engines.sglang.constraints.features import (
    DECODE_CP,
    DECODE_ONLY,
    DETERMINISTIC,
    DP_ATTENTION,
    LORA,
    PREFILL_CP,
    PREFILL_ONLY,
    SPECULATION,
    V1,
    algorithm,
    attention_ranks,
    backend,
    backend_other_than,
    for_phase,
    graph,
    ranks,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    CHUNKED_ATTENTION,
    ENCODER_DECODER,
    LATENT_ATTENTION,
    PLAIN_ATTENTION,
    UNQUANTIZED,
    V4,
    size,
)
from pinledger.engines.sglang.constraints.platforms import CUDA, GFX950, NOT_CUDA, OTHER_DEVICE, ROCM, XPU

_VALIDATION, _PLATFORM = "arg_groups/validation_hook.py", "arg_groups/platform_hook.py"
_DRAFTS, _OVERRIDES = "arg_groups/speculative_hook.py", "arg_groups/overrides.py"
_XPU_DCP, _MPS_AT = (
    "arg_groups/attention_hook.py _check_xpu_dcp",
    "arg_groups/validation_hook.py validate_standard_mps_server_args",
)

_GPU, _MLU = CUDA | ROCM, term("device=mlu")
_MPS = term("device=mps").unless("SGLANG_USE_MLX")
_ON_XPU = DECODE_CP & XPU
_MLU_GRAPH = graph("prefill", "breakable")
_MLU_DECODE_GRAPH = Condition(
    "graphs for decode", (~(graph("decode", "disabled") | "disable_decode_cuda_graph" | PREFILL_ONLY)).holds
)
_TWO_BACKENDS = backend("mlu") & backend("triton")
_ON_ROCM = "awq|fp8|gptq|compressed-tensors|w8a8_fp8|petit_nvfp4|quark|mxfp4|auto-round|quark_int4fp8_moe|quark_mxfp4"
_ON_ROCM += "|mxfp8|auto-round-int8|minimax_m3_nvfp4|modelopt|modelopt_fp8|unquant"


def _kv_heads(s: Facts, ranks: int) -> int:
    return max(1, size(s, "num_key_value_heads") // known(ranks or None))


def _query_group(s: Facts) -> int:
    shares, context = attention_ranks(s), count(s, "dcp_size")
    return max(1, size(s, "num_attention_heads") // shares) * context // _kv_heads(s, shares // context)


_UNEVEN_HEADS = Condition("keys and values of different sizes", lambda s: size(s, "v_head_dim") != size(s, "head_dim"))
_SPLIT_KV_HEADS = Condition(
    "more KV heads than --tp-size divided by it",
    lambda s: _kv_heads(s, ranks(s) // count(s, "dcp_size")) != _kv_heads(s, ranks(s)),
).unless(family("Qwen3_5"))
_WIDE_GROUP = Condition("more than 16 query heads for each KV head", lambda s: _query_group(s) > 16)

CONSTRAINTS = (
    excludes("enable_amd_monokernel", CUDA, "kernel_plugins/amd/binding.py", since=()),
    excludes("kv_cache_dtype=int8 indexer_kv_cache_dtype", _GPU, "arg_groups/kv_cache_hook.py", since=()),
    excludes("moe_a2a_backend=ascend_ops", _GPU, "arg_groups/moe_hook.py", since=()),
    excludes("enable_dsa_fp4_indexer", CUDA | (~GFX950).named("this card"), "arg_groups/serving_hook.py", since=()),
    excludes("enable_quant_communications model_impl=mindspore", _GPU, _VALIDATION, since=()),
    excludes("sampling_backend=intel_xpu lora_backend=intel_xpu", _GPU, _VALIDATION, since=()),
    excludes("speculative_dspark_lm_head_dtype=fp8" & algorithm("DSPARK"), CUDA, _DRAFTS),
    excludes("dcp_comm_backend=fi_a2a", NOT_CUDA, "arg_groups/parallel_hook.py"),
    excludes(
        term("mm_feature_transport=cuda_vmm|cuda_ipc").unless("encoder_only"), NOT_CUDA, "arg_groups/serving_hook.py"
    ),
    excludes("enable_watermark load_format=instanttensor", OTHER_DEVICE, _VALIDATION),
    excludes(PREFILL_CP, "device=musa" | ROCM.unless(V4), "arg_groups/parallel_hook.py", since=(0, 5, 22)),
    excludes(
        f"quantization!={_ON_ROCM}",
        ROCM & UNQUANTIZED,
        "configs/model_config.py _verify_quantization",
        since=(0, 5, 13),
    ),
    excludes(DETERMINISTIC & "tp_size>2&disable_custom_all_reduce", ROCM, _OVERRIDES, since=(0, 5, 23)),
    needs(
        switch("SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE")
        & "quantization=modelopt_fp4&speculative_algorithm=EAGLE"
        & ROCM
        & family("DeepseekV3"),
        "ep_size>1 speculative_moe_runner_backend&speculative_moe_a2a_backend",
        _OVERRIDES,
        since=(0, 5, 10),
    ),
    excludes(algorithm("DFLY", "UNO") | "speculative_use_block_verification", OTHER_DEVICE, _DRAFTS),
    excludes(algorithm("DFLASH", "DSPARK"), "device=cpu|hpu|mps|musa", _DRAFTS, since=(0, 5, 21)),
    excludes(algorithm("DFLASH") & DP_ATTENTION, XPU, _DRAFTS, since=(0, 5, 23)),
    excludes(algorithm("NGRAM"), "device=npu|hpu|mps|musa", _DRAFTS, since=(0, 5, 4)),
    excludes(algorithm("NGRAM"), "device=cpu|xpu", _DRAFTS, since=(0, 5, 4), before=(0, 5, 16)),
    excludes(
        "speculative_use_rejection_sampling" & algorithm("EAGLE", "EAGLE3") & DETERMINISTIC, OTHER_DEVICE, _DRAFTS
    ),
    excludes(
        "device=cpu",
        term("torch_compile_max_bs<0").unless(
            "cuda_graph_bs cuda_graph_bs_decode cuda_graph_max_bs_decode? cuda_graph_config?"
        ),
        "arg_groups/memory_hook.py",
        since=(0, 5, 10),
    ),
    excludes(_ON_XPU, backend_other_than("intel_xpu") | SPECULATION | LATENT_ATTENTION, _XPU_DCP, since=(0, 5, 22)),
    excludes(
        _ON_XPU,
        CHUNKED_ATTENTION | ENCODER_DECODER | _UNEVEN_HEADS | _SPLIT_KV_HEADS | _WIDE_GROUP,
        _XPU_DCP,
        since=(0, 5, 22),
    ),
    excludes(
        "SGLANG_MOONCAKE_CUSTOM_MEM_POOL=true|NVLINK|BAREX|INTRA_NODE_NVLINK", "device=xpu", _VALIDATION, since=V1
    ),
    excludes(
        for_phase("prefill", "=intel_xpu"),
        LATENT_ATTENTION.unless(V4),
        "server_args.py",
        since=(0, 5, 11),
        before=(0, 5, 20),
    ),
    excludes(
        (backend("intel_xpu") & "mamba_radix_cache_strategy=no_buffer").unless(
            "page_size? disable_radix_cache" | DECODE_ONLY
        ),
        family("KimiLinear"),
        _OVERRIDES,
        since=V1,
    ),
    excludes(_MLU, SPECULATION | "quantization!=unquant sampling_backend!=pytorch", _PLATFORM, since=V1),
    excludes(_MLU, backend_other_than("mlu", "triton") | _TWO_BACKENDS, _PLATFORM, since=V1),
    excludes(_MLU, graph("decode", "breakable") | graph("prefill", "full"), _PLATFORM, since=V1),
    excludes(
        _MLU & _MLU_DECODE_GRAPH,
        switch("SGLANG_ENABLE_METADATA_GLUE_GRAPH") | switch("SGLANG_ENABLE_CUDA_GRAPH_DEDUP"),
        _PLATFORM,
        since=V1,
    ),
    excludes(_MLU & _MLU_GRAPH, switch("SGLANG_ENABLE_GRAPH_POOL_PRECARVE"), _PLATFORM, since=V1),
    excludes(_MLU & backend("triton") & PLAIN_ATTENTION, switch("SGLANG_USE_HND_KVCACHE"), _PLATFORM, since=V1),
    excludes(
        _MPS, "tp_size>1 pp_size>1 dp_size>1 sampling_backend!=pytorch quantization!=unquant", _MPS_AT, since=(0, 5, 22)
    ),
    excludes(
        _MPS,
        backend_other_than("torch_native", "unlimited_ocr_v2") | (~UNQUANTIZED).named("a quantized checkpoint"),
        _MPS_AT,
        since=(0, 5, 22),
    ),
    excludes(
        _MPS,
        (backend("unlimited_ocr_v2") | family("Qwen2VL", "Qwen2_5_VL", "Qwen3VL", "Llava", "InternVL")).unless(
            family("UnlimitedOCRV2")
        ),
        _MPS_AT,
        since=V1,
    ),
    excludes(
        _MPS & LORA,
        Condition(
            "a model with experts", lambda s: size(s, "num_experts", "num_local_experts", "n_routed_experts") > 0
        ),
        _MPS_AT,
        since=(0, 5, 22),
    ),
)
