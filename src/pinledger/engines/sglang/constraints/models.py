"""What SGLang requires of the model for a quantization, an attention back end or a feature."""

from __future__ import annotations

from pinledger.engines.conditions import (
    Condition,
    above,
    conflict,
    family,
    needs,
    number,
    on,
    one_of,
    other_than,
    refused,
    text,
)
from pinledger.engines.constraints import NOT_DIVISIBLE, SOME_VERSIONS, Constraint, Facts, divides, known
from pinledger.engines.sglang.constraints.features import (
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    HOPPER_CARD,
    NVIDIA_CARD,
    PREFILL_ONLY,
    SPARSE_ATTENTION,
    SPECULATION,
    backend,
    backend_other_than,
    checkpoint_quantization,
    enforced_in,
    expert_ranks,
)
from pinledger.formats.document import items_at, string_at
from pinledger.formulas.tree import Formula, Named, floor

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
_TEXT_ONLY = on("language_model_only")
_DETERMINISTIC_BACKENDS = ("ascend", "fa3", "fa4", "flashinfer", "intel_xpu", "triton")
_HYBRID = family("Qwen3Next", "Qwen3_5", "NemotronH", "KimiLinear").named("a model with linear attention")
_STRATEGIES = ("mamba_radix_cache_strategy", "mamba_scheduler_strategy")
_EXTRA_BUFFER = one_of(_STRATEGIES[0], "extra_buffer", "extra_buffer_lazy") | one_of(
    _STRATEGIES[1], "extra_buffer", "extra_buffer_lazy"
)
_NO_BUFFER = one_of(_STRATEGIES[0], "no_buffer").unless(on("disable_radix_cache") | DECODE_ONLY) & _HYBRID
_UNQUANTIZED = Condition(
    "", (), lambda s: "quantization_config" not in s.model.top | s.model.text and s.model.unread_override is None
)
_PACKED_CHECKPOINT = Condition("an AWQ or GPTQ checkpoint", (), lambda s: checkpoint_quantization(s) in ("awq", "gptq"))
_FP8_CHECKPOINT = Condition("an FP8 checkpoint", (), lambda s: checkpoint_quantization(s) == "fp8")
_BUFFERED = (_EXTRA_BUFFER & _HYBRID).named("an extra buffer for linear attention").unless(DECODE_ONLY)
_LAZY_BUFFER = one_of(_STRATEGIES[1], "extra_buffer_lazy") & _BUFFERED
_SHORT_INTERVAL = Condition(
    "a --mamba-track-interval below the draft tokens",
    ("mamba_track_interval",),
    lambda s: s.number("mamba_track_interval") < number(s, "speculative_num_draft_tokens", 0),
)
_SPLIT_PAGE = Condition(
    "a --mamba-track-interval that is no multiple of --page-size",
    ("page_size",),
    lambda s: number(s, "mamba_track_interval", 256) % (number(s, "page_size", 1) or 1) != 0,
).unless(backend_other_than("triton", "flashinfer", "fa3"))  # the others replace the page size
_PLAIN_MODEL = Condition("a model that has no recurrent state", (), lambda s: s.model.has_plain_attention)


def _is_other_quantization(s: Facts) -> bool:
    method, asked = checkpoint_quantization(s), text(s, "quantization")
    is_known = method in _LOADS and s.model.unread_override is None
    return is_known and asked not in (method, *_LOADS[method], *_ANY_CHECKPOINT)


def _shards_fp8_experts(s: Facts) -> bool:
    # From 1.0, SGLang can split a block between ranks.
    is_older = s.settings.version is None or s.settings.version < (1, 0)
    has_experts = s.model.number("num_experts", "num_local_experts", "n_routed_experts") is not None
    is_sharded = expert_ranks(s) == 1 and number(s, "moe_dp_size", 1) == 1
    return is_older and has_experts and is_sharded and checkpoint_quantization(s) == "fp8"


def _whole_fp8_blocks(s: Facts) -> Formula:
    sizes = map(string_at, items_at(s.model.top.get("quantization_config"), "weight_block_size"))
    block = known(next((int(size) for size in sizes if size.isdecimal() and int(size)), None))
    width = known(s.model.number("moe_intermediate_size", "intermediate_size"))
    return divides(block, Named("each rank's share of an expert's width", floor(width / s["tp_size"])))


ROWS = [
    *enforced_in(
        "layers/quantization/fp8.py Fp8MoEMethod",
        Constraint(
            knobs=("tp_size",),
            when=_shards_fp8_experts,
            requires=_whole_fp8_blocks,
            message="these ranks split the experts in the middle of an FP8 block, which SGLang refuses before 1.0",
            fix="use fewer tensor-parallel ranks, or add --ep-size",
            upstream="",
            versions=SOME_VERSIONS,
            effect="likely-refused",
            rule=NOT_DIVISIBLE,
        ),
    ),
    *enforced_in(
        "configs/model_config.py _verify_quantization",
        conflict(one_of("quantization", "modelslim") & NVIDIA_CARD, _PACKED_CHECKPOINT, since=(0, 5, 13)),
        conflict(one_of("quantization", "modelopt_fp4"), _FP8_CHECKPOINT, before=(0, 5, 18)),
        refused(
            one_of("quantization", "gptq") & _UNQUANTIZED & NVIDIA_CARD,
            "SGLang refuses --quantization gptq for a model that is not stored that way",
            "serve a GPTQ checkpoint, or remove the flag",
            since=(0, 5, 20),
        ),
        refused(
            Condition("", ("quantization",), _is_other_quantization),
            "the model's weights are already quantized by another method, so SGLang refuses --quantization {value}",
            "remove --quantization: SGLang reads the method from the model",
        ),
    ),
    *enforced_in(
        "configs/model_config.py _configure_inkling2_loop",
        needs(on("inkling2_loop_num_passes") | on("inkling2_loop_share_cache"), family("Inkling"), since=()),
    ),
    *enforced_in(
        "configs/model_config.py _validate_quantize_and_serve_config",
        refused(
            on("quantize_and_serve"),
            "SGLang has switched --quantize-and-serve off, and refuses it",
            "quantize and export the model first, then serve the export",
            since=(0, 5, 4),
        ),
    ),
    *enforced_in(
        "arg_groups/model_hook.py handle_model_specific_adjustments",
        conflict(
            backend_other_than("triton", "trtllm_mha", "fa3", "fa4", "ascend", "intel_amx", "intel_xpu", "aiter"),
            family("GptOss"),
            since=(0, 5, 1),
        ),
        conflict(
            other_than("attention_backend", "fa3", "aiter", "triton", "ascend", "trtllm_mha", "intel_xpu", "intel_amx"),
            family("Llama4"),
            since=(0, 5, 1),
        ),
        conflict(
            backend("flashinfer", "flashmla", "torch_native", "flex_attention"),
            family("Gemma4ForConditionalGeneration", "Gemma4ForCausalLM"),
            since=(0, 5, 13),
        ),
        conflict(one_of("attention_backend", "flashinfer"), family("Olmo2"), since=(0, 5, 4)),
        conflict(one_of("attention_backend", "triton"), family("Lfm2ForCausalLM"), since=(0, 5, 9)),
        needs(on("enable_dsa_cache_layer_split"), SPARSE_ATTENTION, PREFILL_ONLY, since=()),
        needs(on("enable_cp_decode_attn_tp"), family("DeepseekV4", "Glm"), since=()),
        needs(on("enable_encoder_swa_bounded_replay"), family("DeepseekV4"), since=()),
    ),
    *enforced_in(
        "arg_groups/model_hook.py handle_language_model_only",
        conflict(_TEXT_ONLY.unless(family("DeepseekV4")), DISAGGREGATED, since=(1, 0)),
        conflict(_TEXT_ONLY, on("encoder_only"), on("language_only"), on("enable_prefix_mm_cache")),
        conflict(_TEXT_ONLY, on("enable_broadcast_mm_inputs_process"), on("mm_enable_dp_encoder")),
        needs(
            _TEXT_ONLY,
            family("DeepseekV4", "Gemma4", "MuseGlimmer", "Cosmos3", "HYV4", "KimiK3", "MiniMaxM3", "Step5"),
            since=(),
        ),
    ),
    *enforced_in(
        "arg_groups/model_hook.py handle_mamba_radix_cache",
        conflict(_BUFFERED, on("disable_radix_cache"), since=(0, 5, 10), before=(0, 5, 14)),
        conflict(_BUFFERED.unless(on("disable_radix_cache")), _SHORT_INTERVAL, _SPLIT_PAGE, since=(0, 5, 10)),
        conflict(_LAZY_BUFFER, on("speculative_num_draft_tokens"), since=(0, 5, 13), before=(0, 5, 15)),
        conflict(_EXTRA_BUFFER.unless(on("disable_radix_cache")), _PLAIN_MODEL, since=(1, 0)),
        conflict(_NO_BUFFER, above("page_size", 1), one_of("attention_backend", "trtllm_mha"), since=(0, 5, 14)),
        refused(
            (SPECULATION & family("Qwen3Next", "Qwen3_5", "NemotronH") & NVIDIA_CARD).unless(
                on("disable_radix_cache") | DECODE_ONLY | on("enable_mis") | _EXTRA_BUFFER
            ),
            "this SGLang refuses speculative decoding for a model with linear attention and the default radix cache",
            "add --mamba-scheduler-strategy extra_buffer, or --disable-radix-cache",
            since=(0, 5, 10),
            before=(0, 5, 14),
        ),
        needs(_NO_BUFFER, on("disable_overlap_schedule"), since=(0, 5, 14)),
    ),
    *enforced_in(
        "arg_groups/overrides.py _deterministic_attention_backend",
        conflict(
            DETERMINISTIC,
            other_than("prefill_attention_backend", *_DETERMINISTIC_BACKENDS, "aiter"),
            other_than("decode_attention_backend", *_DETERMINISTIC_BACKENDS, "aiter"),
            since=(1, 0),
        ),
        conflict(DETERMINISTIC, other_than("attention_backend", *_DETERMINISTIC_BACKENDS), since=(0, 5, 4)),
    ),
    *enforced_in(
        "arg_groups/attention_hook.py",
        conflict(
            DETERMINISTIC & family("DeepseekV2", "DeepseekV3"),
            one_of("attention_backend", "flashinfer"),
            since=(0, 5, 5),
        ),
        conflict(on("enable_mis"), backend_other_than("flashinfer")),
        needs(
            on("enable_mis").unless(SPECULATION | family("Nemotron", "Lfm", "MiniCPM")) & HOPPER_CARD,
            backend("flashinfer"),
            since=(),
        ),
    ),
    *enforced_in(
        "arg_groups/overrides.py _mla_kv_cache_dtype_checks",
        conflict(
            one_of("attention_backend", "trtllm_mla") | one_of("decode_attention_backend", "trtllm_mla"),
            one_of("kv_cache_dtype", "fp8_e5m2"),
        ),
    ),
    *enforced_in(
        "arg_groups/overrides.py _cutedsl_prefill_backend_fill",
        refused(
            one_of("prefill_attention_backend", "cutedsl_mla"),
            "SGLang has cutedsl_mla for decode only",
            "use trtllm_mla for prefill",
            since=(0, 5, 13),
        ),
    ),
    *enforced_in(
        "dllm/config.py from_server_args",
        needs(
            on("dllm_algorithm"),
            Condition("a diffusion language model", (), lambda s: not family(*_AUTOREGRESSIVE).holds(s)),
            since=(0, 5, 13),
        ),
    ),
]
