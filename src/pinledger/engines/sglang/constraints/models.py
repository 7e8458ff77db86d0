"""What SGLang requires of the model for a quantization, an attention back end or a feature."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term, text
from pinledger.engines.constraints import NOT_DIVISIBLE, SOME_VERSIONS, Constraint, Facts, divides, known
from pinledger.engines.rows import excludes, fails, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    DETERMINISTIC,
    DISAGGREGATED,
    SPECULATION,
    V1,
    algorithm,
    backend,
    backend_other_than,
    expert_ranks,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    INKLING2,
    LATENT_ATTENTION,
    SPARSE_ATTENTION,
    UNQUANTIZED,
    V41,
    checkpoint_quantization,
    key,
    stored_as,
)
from pinledger.engines.sglang.constraints.platforms import CUDA, HOPPER, SM120
from pinledger.formats.document import items_at, string_at
from pinledger.formulas.tree import Formula, Named, floor

_QUANTIZATION = "configs/model_config.py _verify_quantization"
_ADJUST = "arg_groups/model_hook.py handle_model_specific_adjustments"
_TEXT_ONLY_AT = "arg_groups/model_hook.py handle_language_model_only"
_DETERMINISM, _ATTENTION = "arg_groups/overrides.py _deterministic_attention_backend", "arg_groups/attention_hook.py"
_MLA = "arg_groups/overrides.py _mla_kv_cache_dtype_checks, _cutedsl_prefill_backend_fill"
_LOOP = "configs/model_config.py _configure_inkling2_loop"

_LOADS = {
    "fp8": ("modelopt_fp4", "nvfp4_online", "humming", "minimax_m3_nvfp4"),
    "awq": ("awq_marlin", "marlin", "moe_wna16", "humming"),
    "gptq": ("gptq_marlin", "marlin", "moe_wna16", "humming"),
    "compressed-tensors": ("w8a8_int8", "w8a8_fp8", "auto-round", "auto-round-int8", "humming"),
    "mxfp4": (),
    "bitsandbytes": ("humming",),
}
"""By a checkpoint's method, the other values of --quantization that load it. Methods that are not here vary more."""
_ANY_CHECKPOINT = ("unquant", "quark_mxfp4", "modelslim", "modelopt", "modelopt_fp8", "w4afp8")
_AUTOREGRESSIVE = ("Llama", "Qwen", "Gemma", "Mistral", "Mixtral", "Deepseek", "GptOss", "Glm", "NemotronH", "Bert")
_DETERMINISTIC_BACKENDS = "ascend|fa3|fa4|flashinfer|intel_xpu|triton"
_TEXT_ONLY = term("language_model_only")
_DEEPSEEK = family("DeepseekV2For", "DeepseekV3", "GlmMoeDsa", "MistralLarge3")
_AITER = DETERMINISTIC & "prefill_attention_backend=aiter decode_attention_backend=aiter"
_SPLIT_PAGE = Condition(
    "a prefill chunk that is no multiple of 128", lambda s: max(count(s, "chunked_prefill_size"), 0) % 128 != 0
)
_OTHER_PASSES = Condition(
    "a number of passes other than the checkpoint's",
    lambda s: text(s, "inkling2_loop_num_passes") != known(string_at(key(s, "loop_config"), "num_passes") or None),
)


def _is_other_quantization(s: Facts) -> bool:
    method, asked = checkpoint_quantization(s), text(s, "quantization")
    is_known = method in _LOADS and s.model.unread_override is None
    return is_known and asked not in (method, *_LOADS[method], *_ANY_CHECKPOINT)


def _shards_fp8_experts(s: Facts) -> bool:
    # From 1.0, SGLang can split a block between ranks.
    is_older = s.settings.version is None or s.settings.version < V1
    has_experts = s.model.number("num_experts", "num_local_experts", "n_routed_experts") is not None
    is_sharded = expert_ranks(s) == 1 and count(s, "moe_dp_size", 1) == 1
    return is_older and has_experts and is_sharded and checkpoint_quantization(s) == "fp8"


def _whole_fp8_blocks(s: Facts) -> Formula:
    sizes = map(string_at, items_at(s.model.top.get("quantization_config"), "weight_block_size"))
    block = known(next((int(size) for size in sizes if size.isdecimal() and int(size)), None))
    width = known(s.model.number("moe_intermediate_size", "intermediate_size"))
    return divides(block, Named("each rank's share of an expert's width", floor(width / s["tp_size"])))


CONSTRAINTS = (
    Constraint(
        knobs=("tp_size",),
        when=_shards_fp8_experts,
        requires=_whole_fp8_blocks,
        message="these ranks split the experts in the middle of an FP8 block, which SGLang refuses before 1.0",
        fix="use fewer tensor-parallel ranks, or add --ep-size",
        upstream="layers/quantization/fp8.py Fp8MoEMethod",
        versions=SOME_VERSIONS,
        effect="likely-refused",
        rule=NOT_DIVISIBLE,
    ),
    excludes(
        "quantization=modelslim" & CUDA,
        stored_as("an AWQ or GPTQ checkpoint", "awq", "gptq"),
        _QUANTIZATION,
        since=(0, 5, 13),
    ),
    excludes("quantization=modelopt_fp4", stored_as("an FP8 checkpoint", "fp8"), _QUANTIZATION, before=(0, 5, 18)),
    refuses(
        "quantization=gptq" & UNQUANTIZED & CUDA,
        "--quantization gptq for a model that is not stored that way",
        "serve a GPTQ checkpoint, or remove the flag",
        _QUANTIZATION,
        since=(0, 5, 20),
    ),
    fails(
        "quantization",
        "the model's weights are already quantized by another method, so SGLang refuses --quantization {value}",
        "remove --quantization: SGLang reads the method from the model",
        _QUANTIZATION,
        when=_is_other_quantization,
    ),
    fails(
        "quantize_and_serve",
        "SGLang has switched --quantize-and-serve off, and refuses it",
        "quantize and export the model first, then serve the export",
        "configs/model_config.py _validate_quantize_and_serve_config",
        since=(0, 5, 4),
    ),
    needs("inkling2_loop_num_passes? inkling2_loop_share_cache?", family("Inkling2Loop"), _LOOP, since=()),
    excludes("inkling2_loop_num_passes?" & SPECULATION, _OTHER_PASSES, _LOOP),
    excludes(
        algorithm("EAGLE").unless("speculative_draft_model_path"),
        INKLING2,
        "configs/model_config.py _config_draft_model",
        since=V1,
        effect="likely-refused",
    ),
    excludes(
        backend_other_than("triton", "trtllm_mha", "fa3", "fa4", "ascend", "intel_amx", "intel_xpu", "aiter"),
        family("GptOss"),
        _ADJUST,
        since=(0, 5, 1),
    ),
    excludes(
        "attention_backend!=fa3|aiter|triton|ascend|trtllm_mha|intel_xpu|intel_amx",
        family("Llama4"),
        _ADJUST,
        since=(0, 5, 1),
    ),
    excludes(
        backend("flashinfer", "flashmla", "torch_native", "flex_attention"),
        family("Gemma4ForConditionalGeneration", "Gemma4ForCausalLM"),
        _ADJUST,
        since=(0, 5, 13),
    ),
    excludes("attention_backend=flashinfer", family("Olmo2"), _ADJUST, since=(0, 5, 4)),
    excludes("attention_backend=triton", family("Lfm2ForCausalLM"), _ADJUST, since=(0, 5, 9)),
    needs("enable_cp_decode_attn_tp", family("DeepseekV4", "Glm"), _ADJUST, since=()),
    excludes(_TEXT_ONLY.unless(V41), DISAGGREGATED, _TEXT_ONLY_AT, since=V1),
    excludes(
        _TEXT_ONLY,
        "encoder_only language_only enable_prefix_mm_cache enable_broadcast_mm_inputs_process mm_enable_dp_encoder",
        _TEXT_ONLY_AT,
    ),
    needs(
        _TEXT_ONLY,
        family("DeepseekV4", "Gemma4", "MuseGlimmer", "Cosmos3", "HYV4", "KimiK3", "MiniMaxM3", "Step5"),
        _TEXT_ONLY_AT,
        since=(),
    ),
    excludes(DETERMINISTIC, f"attention_backend!={_DETERMINISTIC_BACKENDS}", _DETERMINISM, since=(0, 5, 4)),
    excludes(
        DETERMINISTIC,
        " ".join(f"{phase}_attention_backend!={_DETERMINISTIC_BACKENDS}|aiter" for phase in ("prefill", "decode")),
        _DETERMINISM,
        since=V1,
    ),
    excludes(
        _AITER,
        CUDA | SPECULATION | ("prefill_attention_backend=aiter" & (_SPLIT_PAGE | LATENT_ATTENTION)),
        _DETERMINISM,
        since=V1,
    ),
    excludes(DETERMINISTIC & _DEEPSEEK, "attention_backend=flashinfer|intel_xpu", _ATTENTION, since=(0, 5, 5)),
    excludes(DETERMINISTIC & _DEEPSEEK, "attention_backend=fa4" & (HOPPER | SM120), _ATTENTION, since=(0, 5, 18)),
    excludes("enable_mis", backend_other_than("flashinfer"), _ATTENTION),
    needs(
        term("enable_mis").unless(SPECULATION | family("Nemotron", "Lfm", "MiniCPM")) & HOPPER,
        backend("flashinfer"),
        _ATTENTION,
        since=(),
    ),
    excludes(
        "attention_backend=trtllm_mla decode_attention_backend=trtllm_mla" | backend("cutedsl_mla"),
        "kv_cache_dtype=fp8_e5m2",
        _MLA,
    ),
    needs(
        "attention_backend=tokenspeed_mla decode_attention_backend=tokenspeed_mla",
        "kv_cache_dtype=fp8_e4m3" | SPARSE_ATTENTION,
        _MLA,
        since=(0, 5, 12),
        before=(0, 5, 23),
    ),
    fails(
        "prefill_attention_backend=cutedsl_mla",
        "SGLang has cutedsl_mla for decode only",
        "use trtllm_mla for prefill",
        _MLA,
        since=(0, 5, 13),
    ),
    needs(
        "dllm_algorithm",
        (~family(*_AUTOREGRESSIVE)).named("a diffusion language model"),
        "dllm/config.py from_server_args",
        since=(0, 5, 13),
    ),
    excludes(
        "attention_backend=trtllm_mla decode_attention_backend=trtllm_mla",
        "kv_cache_dtype=bfloat16",
        _MLA,
        since=(0, 5, 13),
    ),
    excludes(backend("fa3", "fa4"), family("Gemma4For"), _ADJUST, since=(0, 5, 13), before=(0, 5, 14)),
    excludes(DETERMINISTIC, "attention_backend=fa4|intel_xpu", _DETERMINISM, since=(0, 5, 13), before=(0, 5, 14)),
)
