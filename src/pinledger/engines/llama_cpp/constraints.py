"""The settings that llama-server refuses."""

from __future__ import annotations

from pinledger.engines.constraints import SOME_VERSIONS, Constraint, divides, known

_OFF = (False, "off", "disabled", "false", "0")
_QUANTIZED = ("q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1")
_MOST_SLOTS = 256

CONSTRAINTS = (
    Constraint(
        knobs=("parallel",),
        when=lambda s: s.number("parallel") > _MOST_SLOTS,
        requires=lambda s: s["parallel"] <= _MOST_SLOTS,
        message="llama-server refuses more than {right} slots",
        fix="lower --parallel",
        upstream="src/llama-context.cpp llama_context",
    ),
    Constraint(
        knobs=("cache_type_v",),
        when=lambda s: s.value("cache_type_v") in _QUANTIZED,
        requires=lambda s: s.value("flash_attn") not in _OFF,
        message="llama-server refuses a quantized V cache with flash attention off",
        fix="turn flash attention on, or quantize only the K cache",
        upstream="src/llama-context.cpp llama_init_from_model",
    ),
    Constraint(
        knobs=("split_mode",),
        when=lambda s: s.value("split_mode") == "tensor",
        requires=lambda s: s.value("flash_attn") not in _OFF,
        message="llama-server refuses --split-mode tensor with flash attention off",
        fix="turn flash attention on",
        upstream="src/llama-context.cpp llama_init_from_model",
    ),
    Constraint(
        knobs=("cache_type_k", "cache_type_v"),
        when=lambda s: s.model.is_mla,
        requires=lambda s: s.value("cache_type_k") == s.value("cache_type_v"),
        message="recent builds of llama-server refuse different K and V cache types for an MLA model",
        fix="give both the same type",
        upstream="src/llama-context.cpp llama_init_from_model",
        versions=SOME_VERSIONS,
        effect="likely-refused",
    ),
    Constraint(
        knobs=("cache_type_k",),
        when=lambda s: s.value("cache_type_k") in _QUANTIZED and not s.model.is_mla,
        requires=lambda s: divides(32, known(s.model.head_size)),
        message="{value} stores blocks of 32 values, which do not divide the model's head size",
        fix="use f16",
        upstream="src/llama-context.cpp llama_init_from_model",
        group="block size",
    ),
    Constraint(
        knobs=("cache_type_v",),
        when=lambda s: s.value("cache_type_v") in _QUANTIZED and not s.model.is_mla,
        requires=lambda s: divides(32, known(s.model.head_size)),
        message="{value} stores blocks of 32 values, which do not divide the model's head size",
        fix="use f16",
        upstream="src/llama-context.cpp llama_init_from_model",
        group="block size",
    ),
)
