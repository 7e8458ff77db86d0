"""The settings that SGLang refuses for one architecture of model."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, Term, family, term
from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.flags import Version
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.settings import since
from pinledger.engines.sglang.constraints.features import (
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    DP_ATTENTION,
    HICACHE,
    MOVED_EXPERTS,
    NO_RADIX_CACHE,
    OVERLAP,
    PIPELINE,
    RAGGED_VERIFY,
    SPECULATION,
    TREE_DRAFT,
    UNIFIED_MEMORY,
    V1,
    algorithm,
    algorithm_other_than,
    attention_ranks,
    for_phase,
    graph,
    switch,
    switched_off,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    ERGO,
    INKLING2,
    KIMI_K3,
    KIMI_K31,
    MINIMAX_NVFP4,
    NEMOTRON_H,
    QWEN4,
    UNQUANTIZED,
    key,
    size,
    stored_as,
    with_key,
    with_value,
)
from pinledger.engines.sglang.constraints.platforms import (
    BLACKWELL,
    CUDA,
    GFX950,
    HOPPER,
    NPU,
    OTHER_DEVICE,
    ROCM,
    SM100,
    SM120,
    XPU,
)
from pinledger.formats.document import entries_at, items_at, string_at

_ADJUST = "arg_groups/model_hook.py handle_model_specific_adjustments"
_OVERRIDES = "arg_groups/overrides.py"

# An architecture sees these as they were given, before Waterfill or DWDP would switch them on.
_ALL_TO_ALL = term("moe_a2a_backend!=none moe_runner_backend=megamoe")
_DP = DP_ATTENTION.unless("dwdp_size>1")
_MEGAMOE = term("moe_a2a_backend=megamoe moe_runner_backend=megamoe")
_OTHER_RUNNER = term("moe_runner_backend!=auto|triton|flashinfer_trtllm_routed")
_NOT_BF16 = term("dtype=half|float16|float|float32")
_BACKENDS = ("attention_backend", "prefill_attention_backend", "decode_attention_backend")


def _named(test: str) -> Condition:
    """Return the condition that any of the three flags for attention back ends passes a test."""
    return term(" ".join(knob + test for knob in _BACKENDS))


def _row(module: str, model: Term, settings: Term, since: Version = V1) -> Constraint:
    """Return the row of a module of model_overrides. `model` may be the start of an architecture's name."""
    model = family(model) if isinstance(model, str) else model
    return excludes(settings, model, f"arg_groups/model_overrides/{module}.py", since=since)


def _has_w4a16_experts(s: Facts) -> bool:
    layers = entries_at(key(s, "quantization_config"), "quantized_layers")
    return any(
        ".experts." in name and string_at(layer, "quant_algo") == "W4A16_NVFP4" for name, layer in layers.items()
    )


def _is_packed_mxfp4(s: Facts) -> bool:
    groups = entries_at(key(s, "quantization_config"), "config_groups").values()
    return any("mxfp4" in string_at(group, "format") for group in groups)


def _has_uneven_experts(s: Facts) -> bool:
    blocks = (block for block in items_at(key(s, "block_configs")) if string_at(block, "block_type") == "moe")
    return len({string_at(block, "n_routed_experts") for block in blocks}) > 1


def _splits_fused_qkv(s: Facts) -> bool:
    kv_heads, shares = size(s, "num_key_value_heads"), attention_ranks(s)
    return bool(kv_heads % shares) if since(s.settings, 0, 5, 14) else kv_heads != shares


_DUAL_CHUNK = with_key("a model with dual chunk attention", "dual_chunk_attention_config")
_SLIDING_EXAONE = family("Exaone4For", "ExaoneMoEFor") & with_key("a sliding window", "sliding_window_pattern")
_SLIDING_EXAONE &= with_key("", "sliding_window")
_W4A16 = Condition("W4A16 experts", _has_w4a16_experts)
_NOT_MARLIN = term("moe_runner_backend!=auto|marlin|lora_marlin|lora_cutedsl|flashinfer_cutedsl")
_FUSED_QKV = with_value("", "attention_projection_layout", "fused_qkv")
_PACKED_SITU = with_value("", "hidden_act", "situ") & Condition("packed MXFP4 weights", _is_packed_mxfp4)
_COPIED_KV_HEADS = Condition(
    "more attention ranks than KV heads", lambda s: attention_ranks(s) > size(s, "num_key_value_heads")
)
_AVERAGES = with_value("average pooling", "pooling", "avg") & with_value("", "model_type", "ministral3")
_PACKED_LAYOUT = with_value("packed attention", "decision_attention_layout", "state_sees_no_questions")
_UNEVEN_EXPERTS = Condition("layers that differ in their number of experts", _has_uneven_experts)
_NO_INDEXER = Condition("no indexer", lambda s: key(s, "indexer_n_heads") is None)
_HYBRID_MINICPM = family("MiniCPMSALA").named("MiniCPM-SALA")
_SPARSE_MINICPM = _HYBRID_MINICPM.unless(_named("?").unless(_named("=minicpm_flashattn|minicpm_flashinfer")))
_SPARSE_MINICPM = _SPARSE_MINICPM.unless(switch("SGLANG_MINICPM_FORCE_DENSE"))
_ERNIE, _IQUEST, _STEP5 = "Ernie5_5_Moe", "IQuestQ1", "Step5For"
_MTP, _BLOCKS = algorithm("EAGLE"), algorithm("DSPARK", "DFLASH")
_M3_ON_BLACKWELL = MINIMAX_NVFP4 & BLACKWELL
_QWEN4_FP4 = term("kv_cache_dtype=fp4_e4m3_block16")
_K31_DCP = KIMI_K31 & DECODE_CP
_ERGO_ON_CUDA = ERGO & CUDA

CONSTRAINTS = (
    excludes(_DP, family("Zaya"), _OVERRIDES, since=V1),
    excludes(PIPELINE, family("Zaya").unless(with_value("", "zaya_use_eda", "false")), _OVERRIDES, since=V1),
    excludes(_named("=fa4").unless(NO_RADIX_CACHE | DECODE_ONLY), family("Zaya") & SM100, _OVERRIDES, since=V1),
    excludes("moe_runner_backend=triton_kernel&ep_size>1", family("GptOss"), _ADJUST, since=(0, 5, 9), before=V1),
    excludes("attention_backend!=fa3|triton|trtllm_mha|intel_xpu", _SLIDING_EXAONE, _ADJUST, since=(0, 5, 9)),
    needs(_SLIDING_EXAONE, "attention_backend", _ADJUST, since=(0, 5, 13), before=(0, 5, 14)),
    excludes("attention_backend=triton", family("NemotronHForCausalLM"), _ADJUST, since=(0, 5, 7), before=(0, 5, 19)),
    excludes("attention_backend=triton", family("Lfm2Moe"), _ADJUST, since=V1),
    excludes("pp_size>1 ep_size>1", family("InternS2Mobius"), _ADJUST, since=(0, 5, 18)),
    refuses(
        (family("MiMoV2ForCausalLM") & _FUSED_QKV).unless("encoder_only"),
        "attention ranks that do not fit the KV heads over which this MiMo's fused QKV weights are interleaved",
        "give each group of attention as many ranks as the model has KV heads",
        _ADJUST,
        since=(0, 5, 11),
        when=_splits_fused_qkv,
    ),
    excludes(
        "attention_backend!=dual_chunk_flash_attn",
        _DUAL_CHUNK,
        "server_args.py _handle_attention_backend_compatibility",
        since=(0, 5, 5),
        before=(0, 5, 20),
    ),
    _row("beam", family("BeamFor") & SM120, "kv_cache_dtype=nvfp4"),
    _row("ergo", ERGO & ROCM, _ALL_TO_ALL | _NOT_BF16 | "moe_runner_backend!=auto|aiter quantization!=mxfp4|unquant"),
    needs(
        ERGO & ROCM, GFX950 & stored_as("an MXFP4 checkpoint", "mxfp4"), "arg_groups/model_overrides/ergo.py", since=V1
    ),
    needs(_ERGO_ON_CUDA & stored_as("MXFP4 weights", "mxfp4"), SM100, "arg_groups/model_overrides/ergo.py", since=V1),
    _row("ergo", _ERGO_ON_CUDA & with_key("", "num_experts"), "moe_runner_backend=flashinfer_mxfp4"),
    _row("ergo", _ERGO_ON_CUDA, "ep_size>1&moe_a2a_backend!=none|deepep_v2|megamoe"),
    _row(
        "ergo",
        ERGO,
        _MEGAMOE & (_DP | _NOT_BF16 | "enable_w4a4_mxfp4_megamoe moe_runner_backend!=auto|deep_gemm|megamoe"),
    ),
    _row("ergo", ERGO & (~SM100 | UNQUANTIZED.unless("quantization") | stored_as("FP8 weights", "fp8")), _MEGAMOE),
    _row("ernie45_vl", "Ernie4_5_VLMoe", _DP, (0, 5, 22)),
    _row("ernie55", _ERNIE, MOVED_EXPERTS | OVERLAP | (DISAGGREGATED & PIPELINE) | "dcp_size>1 enable_hisparse"),
    _row("ernie55", _ERNIE, "kv_cache_dtype!=auto|fp8_e4m3|bfloat16 enable_unified_cache_external_linker"),
    _row("ernie55", _ERNIE, "dsa_prefill_backend!=flashmla_sparse dsa_decode_backend!=flashmla_sparse"),
    _row("ernie55", _ERNIE, switch("SGLANG_SIMULATE_UNIFORM_EXPERTS") | switch("SGLANG_SIMULATE_ROUND_ROBIN_EXPERTS")),
    _row("ernie55", _ERNIE, algorithm_other_than("EAGLE", "DSPARK") | (_MTP & (TREE_DRAFT | "speculative_adaptive"))),
    _row(
        "ernie55",
        _ERNIE,
        term("speculative_moe_a2a_backend=megamoe").unless(_MEGAMOE) | "enable_decoder_swa_bounded_replay",
    ),
    _row("ernie55", family(_ERNIE) & (~SM100 | UNQUANTIZED), _MEGAMOE),
    _row("flint", "FlintFor", _OTHER_RUNNER | _ALL_TO_ALL | _named("!=fa3|fa4|triton|trtllm_mha")),
    _row("flint", "FlintFor", _named("=trtllm_mha") & _named("!=trtllm_mha")),
    _row("gpt_oss", family("GptOss") & XPU, _NOT_BF16, (0, 5, 11)),
    _row("inkling", INKLING2, _DP.unless("encoder_only")),
    _row(
        "inkling",
        INKLING2 & (HOPPER | SM120),
        "kv_cache_dtype=mxfp8&SGLANG_RAGGED_VERIFY_MODE=compact" & algorithm("DSPARK"),
    ),
    _row("inkling_hip", INKLING2 & ROCM, _MEGAMOE),
    needs(INKLING2 & ROCM, GFX950, "arg_groups/model_overrides/inkling_hip.py", since=V1),
    _row(
        "iquest_q1", _IQUEST, _named("!=fa3") | algorithm_other_than("EAGLE") | _DP | PIPELINE | TREE_DRAFT, (0, 5, 21)
    ),
    _row("iquest_q1", _IQUEST, "attn_cp_size>1 dcp_size>1 enable_prefill_cp enable_multi_layer_eagle", (0, 5, 21)),
    _row("iquest_q1", _IQUEST, SPECULATION & "speculative_draft_attention_backend!=fa3", (0, 5, 21)),
    _row("kimi_k3", KIMI_K3 & DECODE_CP, algorithm("DSPARK") & RAGGED_VERIFY),
    _row("kimi_k3", family("KimiK3For") & DECODE_CP, for_phase("decode", "!=cutedsl_mla|aiter").unless(NPU)),
    _row("kimi_k3", _K31_DCP, algorithm_other_than("DSPARK", "DFLASH") | "dsa_topk_backend!=sgl-kernel"),
    _row("kimi_k3", _K31_DCP, DISAGGREGATED & "disaggregation_transfer_backend=nixl|ascend"),
    _row("kimi_k3", _K31_DCP & CUDA, algorithm("DFLASH") & "speculative_draft_attention_backend!=cutedsl_mla"),
    _row("kimi_k3", _K31_DCP, switched_off("SGLANG_OPT_USE_TOPK_V2") | switched_off("SGLANG_DSA_FUSE_TOPK")),
    _row("kimi_k3", _K31_DCP, "enable_return_indexer_topk" | switch("SGLANG_DSA_TOPK_BROADCAST")),
    _row("kimi_k3", KIMI_K3 & _PACKED_SITU & (HOPPER | SM120), "moe_runner_backend=flashinfer_mxfp4"),
    _row("lfm3", "Lfm3", SPECULATION | _DP),
    _row(
        "lfm3",
        family("Lfm3") & CUDA,
        switched_off("SGLANG_FLASHINFER_USE_PAGED").unless(for_phase("prefill", "!=flashinfer")),
    ),
    _row("minicpm", family("MiniCPMForCausalLM", "MiniCPMSALA"), _DP, (0, 5, 19)),
    _row("minicpm", _HYBRID_MINICPM, HICACHE, (0, 5, 19)),
    _row("minicpm", _SPARSE_MINICPM, DISAGGREGATED | UNIFIED_MEMORY),
    _row("minimax_m3", MINIMAX_NVFP4, algorithm_other_than("DSPARK", "DFLASH") | "page_size!=128", (0, 5, 23)),
    _row("minimax_m3", MINIMAX_NVFP4, _BLOCKS & (RAGGED_VERIFY | PIPELINE | family("MiniMaxM3SparseForCausalLM"))),
    _row("minimax_m3", MINIMAX_NVFP4, algorithm("DFLASH") & (DISAGGREGATED | ~BLACKWELL)),
    _row("minimax_m3", _M3_ON_BLACKWELL, "kv_cache_dtype!=auto|fp8_e4m3", (0, 5, 23)),
    _row(
        "minimax_m3",
        _M3_ON_BLACKWELL,
        term("moe_a2a_backend!=none|megamoe").unless("moe_runner_backend=flashinfer_cutedsl|megamoe"),
    ),
    _row("minimax_m3", _M3_ON_BLACKWELL, "moe_runner_backend=flashinfer_cutedsl&moe_a2a_backend!=none|deepep"),
    _row("minimax_m3_hip", MINIMAX_NVFP4 & ROCM, "tp_size>4"),
    needs(MINIMAX_NVFP4 & ROCM, GFX950, "arg_groups/model_overrides/minimax_m3_hip.py", since=V1),
    _row("minimax_m3_hip", family("MiniMaxM3Sparse") & GFX950, "quantization=quark_mxfp4" & _COPIED_KV_HEADS),
    _row("moss_vl", "MossVL", for_phase("prefill", "!=flashinfer"), (0, 5, 11)),
    _row("nemotron3_embedding", "EmbeddingNemotron3", ROCM),
    _row("nemotron35_reranker", family("Mistral3ForSequenceClassification") & _AVERAGES, ROCM),
    _row("nemotron_decision", "NemotronForDecision", ROCM | SPECULATION | "dllm_algorithm attn_cp_size>1 dcp_size>1"),
    _row("nemotron_decision", family("NemotronForDecision") & _PACKED_LAYOUT, OTHER_DEVICE),
    _row("nemotron_h", NEMOTRON_H, "moe_runner_backend=flashinfer_trtllm" & MOVED_EXPERTS, (0, 5, 23)),
    _row(
        "nemotron_h",
        NEMOTRON_H,
        term("enable_eplb&moe_runner_backend=flashinfer_cutedsl").unless(_ALL_TO_ALL),
        (0, 5, 23),
    ),
    _row("nemotron_h", family("NemotronHPuzzle") & _UNEVEN_EXPERTS, MOVED_EXPERTS, (0, 5, 23)),
    _row("nemotron_h", NEMOTRON_H & _W4A16, _ALL_TO_ALL | _NOT_MARLIN, (0, 5, 18)),
    _row(
        "qwen3_moe", family("Qwen3Moe", "Qwen3VLMoe", "Qwen3Next", "Qwen3_5", "Qwen4Exp") & _W4A16 & SM100, _NOT_MARLIN
    ),
    _row(
        "qwen4_exp",
        QWEN4,
        UNIFIED_MEMORY | (DISAGGREGATED & "disaggregation_transfer_backend=mori&pp_size>1"),
        (0, 5, 20),
    ),
    _row(
        "qwen4_exp",
        QWEN4 & Condition("no experts", lambda s: "num_experts" in s.model.text).unless(with_key("", "num_experts")),
        "enable_layernorm_sp",
    ),
    _row("qwen4_exp", QWEN4 & ~(HOPPER | SM100 | SM120), "qsa_indexer_dtype=fp8_e4m3"),
    _row("qwen4_exp", QWEN4 & _NO_INDEXER, "qsa_indexer_dtype=fp8_e4m3", (0, 5, 22)),
    _row("qwen4_exp", QWEN4 & ~BLACKWELL, _QWEN4_FP4),
    _row(
        "qwen4_exp",
        QWEN4,
        _QWEN4_FP4 & (DISAGGREGATED | HICACHE | "attn_cp_size>1 enable_nvidia_megakernel enable_lmcache"),
    ),
    _row("qwen4_exp", QWEN4, (_QWEN4_FP4 & "speculative_draft_kv_cache_dtype!=auto").unless(algorithm("DFLASH"))),
    _row("step5", _STEP5, SPECULATION | HICACHE | DISAGGREGATED | _DP | _ALL_TO_ALL | "pp_size>1 enable_eplb"),
    _row("step5", _STEP5, _OTHER_RUNNER | _named("!=triton") | "kv_cache_dtype!=auto|bf16|bfloat16 page_size!=64"),
    _row("step5", _STEP5, graph("prefill", "full") | "boundary_reduction!=auto|ar moe_dense_tp_size=1&tp_size>1"),
    needs(family("Step5ForConditional"), "language_model_only", "arg_groups/model_overrides/step5.py", since=V1),
    _row("unlimited_ocr_v2", "UnlimitedOCRV2", SPECULATION | PIPELINE | DISAGGREGATED | UNIFIED_MEMORY),
    _row("unlimited_ocr_v2", "UnlimitedOCRV2", _named("!=unlimited_ocr_v2")),
    _row("unlimited_ocr_v2", "UnlimitedOCRV2", "uocr_doc_split" & (_DP | "dp_size>1")),
    _row("minimax_m3_hip", MINIMAX_NVFP4 & GFX950, "SGLANG_MINIMAX_M3_AMD_KV_FORMAT!=auto|fp8"),
)
