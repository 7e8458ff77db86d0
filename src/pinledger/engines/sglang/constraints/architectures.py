"""The settings that SGLang refuses for one architecture of model."""

from __future__ import annotations

from pinledger.engines.conditions import (
    Condition,
    Rows,
    above,
    conflict,
    family,
    needs,
    on,
    one_of,
    other_than,
)
from pinledger.engines.flags import Version
from pinledger.engines.settings import figure
from pinledger.engines.sglang.constraints.features import (
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    DP_ATTENTION,
    HICACHE,
    NVIDIA_CARD,
    OTHER_DEVICE,
    PIPELINE,
    PREFILL_CP,
    SPECULATION,
    TREE_DRAFT,
    TWO_BATCH_OVERLAP,
    UNIFIED_MEMORY,
    algorithm,
    backend_other_than,
    enforced_in,
)

_V4 = family("DeepseekV4").named("DeepSeek V4")
_DSA = Condition(
    "a model with DeepSeek's sparse attention",
    (),
    lambda s: family("DeepseekV3", "GlmMoeDsa").holds(s) and s.model.number("index_topk") is not None,
)
_SHARED_INDEX = Condition(
    "layers that share an index", (), lambda s: (figure(s.model.number("index_topk_freq")) or 1) > 1
)
_DUAL_CHUNK = Condition(
    "a model with dual chunk attention", (), lambda s: bool(s.model.top.get("dual_chunk_attention_config"))
)
_SLIDING_EXAONE = family("Exaone4ForCausalLM") & Condition(
    "a sliding window",
    (),
    lambda s: s.model.number("sliding_window") is not None and "sliding_window_pattern" in s.model.top,
)

_SMALL_KV = one_of("kv_cache_dtype", "fp8_e5m2", "fp4_e2m1", "nvfp4", "mxfp8").unless(OTHER_DEVICE)
_SPARSE_CP = (PREFILL_CP | on("enable_dsa_prefill_context_parallel")).named("prefill context parallelism")
_LAYER_SPLIT = on("enable_dsa_cache_layer_split") & _DSA
_V4_TRTLLM = one_of("dsv4_attn_backend", "trtllm") & _V4
_HISPARSE, _EPLB = on("enable_hisparse"), on("enable_eplb")
_OVERLAP = TWO_BATCH_OVERLAP | on("enable_single_batch_overlap")
# These are checked as they were given, before Waterfill or DWDP would switch them on.
_ALL_TO_ALL = other_than("moe_a2a_backend", "none")
_DP_ATTENTION = DP_ATTENTION.unless(above("dwdp_size", 1))
_OTHER_RUNNER = other_than("moe_runner_backend", "auto", "triton", "flashinfer_trtllm_routed")
_OTHER_DRAFTS = algorithm("EAGLE3", "STANDALONE", "NGRAM", "DFLASH")


def _refuses(model: Condition, *settings: Condition, since: Version = (1, 0), before: Version | None = None) -> Rows:
    return [row for setting in settings for row in conflict(setting, model, since=since, before=before)]


def _override(module: str, prefix: str, *settings: Condition, since: Version = (1, 0)) -> Rows:
    """Return the rows of one module of model_overrides, for the architectures that start with `prefix`."""
    return enforced_in(f"arg_groups/model_overrides/{module}.py", _refuses(family(prefix), *settings, since=since))


ROWS = [
    *enforced_in(
        "arg_groups/overrides.py",
        _refuses(_DSA, _SMALL_KV, since=(0, 5, 9)),
        _refuses(
            _DSA, (one_of("dsa_prefill_backend", "triton") | one_of("dsa_decode_backend", "triton")) & NVIDIA_CARD
        ),
        _refuses(_V4, _SMALL_KV, since=(0, 5, 12)),
        _refuses(_V4, one_of("kv_cache_dtype", "bf16", "bfloat16"), since=(0, 5, 12), before=(0, 5, 14)),
        _refuses(family("Zaya"), _DP_ATTENTION),
    ),
    *enforced_in(
        "arg_groups/model_overrides/deepseek_v2.py",
        _refuses(_DSA, DECODE_CP & _HISPARSE, DECODE_CP & TREE_DRAFT),
        _refuses(_DSA, DECODE_CP & (HICACHE | DISAGGREGATED) & NVIDIA_CARD),
        _refuses(_DSA | _V4, (_SPARSE_CP & above("tp_size", 8)).unless(OTHER_DEVICE), since=(0, 5, 13)),
        _refuses(family("HYV4"), PREFILL_CP, DECODE_CP),
    ),
    *enforced_in(
        "arg_groups/deepseek_v4_hook.py",
        _refuses(_V4, one_of("speculative_algorithm", "NEXTN"), since=(0, 5, 13), before=(0, 5, 14)),
        _refuses(_V4, _OTHER_DRAFTS, algorithm("EAGLE") & TREE_DRAFT, since=(0, 5, 12)),
        _refuses(_V4, (PREFILL_CP & one_of("cp_strategy", "zigzag")).unless(OTHER_DEVICE)),
        conflict(_V4_TRTLLM, _HISPARSE, DISAGGREGATED, DECODE_CP | PREFILL_CP, since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/model_hook.py handle_model_specific_adjustments",
        _refuses(_DSA & _SHARED_INDEX, TWO_BATCH_OVERLAP, since=(0, 5, 13)),
        _refuses(_DSA, _SPARSE_CP & DECODE_ONLY, since=(0, 5, 13)),
        needs(_LAYER_SPLIT, PREFILL_CP & one_of("cp_strategy", "interleave"), since=(1, 0)),
        _refuses(
            family("GptOss"),
            one_of("moe_runner_backend", "triton_kernel") & above("ep_size", 1),
            since=(0, 5, 9),
            before=(1, 0),
        ),
        _refuses(_SLIDING_EXAONE, one_of("attention_backend", "flashinfer"), since=(0, 5, 9)),
        _refuses(
            family("NemotronHForCausalLM"), one_of("attention_backend", "triton"), since=(0, 5, 7), before=(0, 5, 19)
        ),
        _refuses(family("Lfm2Moe"), one_of("attention_backend", "triton")),
        _refuses(family("InternS2Mobius"), PIPELINE, above("ep_size", 1), since=(0, 5, 18)),
    ),
    *enforced_in(
        "server_args.py _handle_attention_backend_compatibility",
        _refuses(
            _DUAL_CHUNK, other_than("attention_backend", "dual_chunk_flash_attn"), since=(0, 5, 5), before=(0, 5, 20)
        ),
    ),
    *enforced_in(
        "arg_groups/parallel_hook.py handle_context_parallelism",
        _refuses(family("DeepseekV32"), PREFILL_CP & one_of("cp_strategy", "zigzag")),
        _refuses(family("MiMoV2"), PREFILL_CP & one_of("cp_strategy", "interleave")),
    ),
    *_override("ernie45_vl", "Ernie4_5_VLMoe", _DP_ATTENTION, since=(0, 5, 22)),
    *_override("ernie55", "Ernie5_5_Moe", _SMALL_KV, _EPLB, _HISPARSE, _OVERLAP, DECODE_CP, DISAGGREGATED & PIPELINE),
    *_override("ernie55", "Ernie5_5_Moe", _OTHER_DRAFTS, algorithm("EAGLE") & TREE_DRAFT),
    *_override(
        "flint", "FlintFor", _OTHER_RUNNER, _ALL_TO_ALL, backend_other_than("fa3", "fa4", "triton", "trtllm_mha")
    ),
    *_override("iquest_q1", "IQuestQ1", backend_other_than("fa3"), _OTHER_DRAFTS, TREE_DRAFT, _DP_ATTENTION, PIPELINE),
    *_override("lfm3", "Lfm3", SPECULATION, _DP_ATTENTION),
    *_override("minicpm", "MiniCPMForCausalLM", _DP_ATTENTION, since=(0, 5, 19)),
    *_override("moss_vl", "MossVL", other_than("prefill_attention_backend", "flashinfer"), since=(0, 5, 11)),
    *_override("nemotron_h", "NemotronHForCausalLM", _EPLB & one_of("moe_runner_backend", "flashinfer_trtllm")),
    *_override("qwen4_exp", "Qwen4ExpForConditional", UNIFIED_MEMORY, since=(0, 5, 20)),
    *_override("step5", "Step5For", SPECULATION, HICACHE, DISAGGREGATED, PIPELINE, _DP_ATTENTION, _ALL_TO_ALL, _EPLB),
    *_override(
        "step5",
        "Step5For",
        other_than("kv_cache_dtype", "auto", "bf16", "bfloat16"),
        _OTHER_RUNNER,
        backend_other_than("triton"),
    ),
    *_override("unlimited_ocr_v2", "UnlimitedOCRV2", SPECULATION, PIPELINE, DISAGGREGATED, UNIFIED_MEMORY),
]
