"""The cache that one request needs, in an engine that serves Transformers checkpoints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.quantities import Number, Quantity
from pinledger.engines.floors import NOTHING, FloorContext, by_word, unknown
from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.settings import is_given, setting
from pinledger.formats.document import node_at, string_at, to_plain
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.tree import Formula, KnobFormat, floor, maximum, minimum, total
from pinledger.models.config import ModelConfig
from pinledger.models.layers import AttentionLayers, CacheLayout

_BITS: Mapping[str, Number] = {
    **dict.fromkeys(("float16", "bfloat16", "bf16"), 16),
    **dict.fromkeys(("fp8", "fp8_e4m3", "fp8_e5m2", "fp8_inc", "fp8_ds_mla", "mxfp8"), 8),
    **dict.fromkeys(("fp8_per_token_head", "int8_per_token_head"), 8),
    "turboquant_k8v4": 6,
    **dict.fromkeys(("nvfp4", "nvfp4_4over6", "nvfp4_ds_mla", "mxfp4_mla", "fp4_e2m1", "fp4_mx_block16"), 4),
    **dict.fromkeys(("int4_per_token_head", "turboquant_4bit_nc", "ultraquant_4bit"), 4),
    **dict.fromkeys(("turboquant_k3v4_nc", "turboquant_3bit_nc", "octave_k3v4", "octave_k3v3"), 3),
}
"""For one value, by `--kv-cache-dtype`, without the scales that a quantized cache keeps beside it."""
_STATE_TYPES = ("mamba_ssm_dtype", "mamba_ssm_cache_dtype")
"""A config's keys for the type of its recurrent state. The engines' knobs that override it have the same names."""


class CacheSplit(Struct, frozen=True, kw_only=True):
    """How ranks divide the cache. None is one rank."""

    heads: Formula | None = None
    layers: Formula | None = None
    tokens: Formula | None = None


class CacheSettings(Struct, frozen=True, kw_only=True):
    """What sizes a request's cache, beside the model."""

    window: Formula
    value_size: Formula
    in_flight: Formula | None = None
    """The tokens that a sliding layer holds beyond its reach."""
    keeps_every_token: bool = False
    """Whether sliding layers are given as much as full ones."""


def cache_of_request(
    context: FloorContext, layout: CacheLayout, settings: CacheSettings, split: CacheSplit | None
) -> Formula:
    """Return one request's cache: in all without a `split`, and with one on a rank, in named terms.

    Over pipeline stages, a rank's cache is their mean, which the fullest of them is not below.
    """
    ranks, sizes = split or CacheSplit(), {}
    for group in layout.attention:
        token = _one_token(group, settings, ranks)
        if split is not None:
            token = context.named(f"{group.kind}_cache_per_token", token, "on one rank", in_gib=False)
        sizes[f"{group.kind}_cache"] = _tokens(group, settings) * token
    if (recurrent := layout.recurrent) is not None and context.config is not None:
        is_wide = any(string_at(context.config.text.get(key)) == "float32" for key in _STATE_TYPES)
        width = 4 if is_wide and not is_given(context.settings, *_STATE_TYPES, "mamba_cache_dtype") else 2
        one = recurrent.state * Quantity.of(width, "B") + recurrent.convolution * Quantity.of(2, "B")
        sizes["recurrent_state"] = divided(recurrent.layers * one, ranks.heads, ranks.layers)
    is_named = split is not None and len(sizes) > 1
    return total(context.named(key, size) if is_named else size for key, size in sizes.items()) if sizes else NOTHING


def divided(amount: Formula, *ranks: Formula | None) -> Formula:
    """Return `amount` over each of `ranks` that is not None."""
    for each in ranks:
        amount = amount if each is None else amount / each
    return amount


def _tokens(group: AttentionLayers, settings: CacheSettings) -> Formula:
    if group.reach is None or settings.keeps_every_token:
        return settings.window
    return minimum(settings.window, group.reach if settings.in_flight is None else group.reach - 1 + settings.in_flight)


def _one_token(group: AttentionLayers, settings: CacheSettings, split: CacheSplit) -> Formula:
    size = group.layers
    if group.heads is not None:
        # Where there are more ranks than KV heads, each rank keeps a copy of one.
        size *= group.heads if split.heads is None else maximum(floor(group.heads / split.heads), 1)
    return divided(size * group.width * settings.value_size, split.layers, split.tokens)


def movable_window(context: FloorContext, name: str) -> Formula:
    """Return the server's window as the knob `name`, which a fix can move even where the model supplies its default."""
    window, knob = context.settings.derived["window"], context.settings.knobs[name]
    value = value_or_unknown(window, Evaluator())
    knob_format = KnobFormat(name, step=1024, minimum=1)
    if isinstance(value, Quantity) and knob.value is FROM_THE_MODEL:
        return replace(knob, value=value, format=knob_format, note="the model's own length")
    return replace(knob, format=knob_format) if isinstance(value, Quantity) and value == knob.value else window


def value_size(context: FloorContext, layout: CacheLayout, offered: Sequence[str]) -> Formula:
    """Return the least size of one cached value. A fix may suggest the cache types that are `offered`."""
    knob, config = context.settings.knobs["kv_cache_dtype"], context.config
    if not isinstance(knob.value, str) or config is None:
        return unknown(f"{knob} is not known")
    bits = {**_BITS, "auto": _automatic_bits(config, layout, setting(context.settings, "dtype"))}
    if knob.value not in bits:
        return unknown(f"the size of the cache type {knob.value} is not known")
    rows = {word: Quantity.of(Fraction(bits[word], 8), "B") for word in (knob.value, *offered)}
    return context.named("value_size", by_word(knob, rows, offered), "of one cached value", in_gib=False)


def _automatic_bits(config: ModelConfig, layout: CacheLayout, dtype: object) -> Number:
    scheme = config.top.get("quantization_config")
    # ModelOpt may name the cache's type in a second file, which only some releases read.
    if config.may_quantize_kv or string_at(scheme, "quant_method").startswith("modelopt"):
        algorithm, bits = string_at(scheme, "kv_cache_quant_algo"), node_at(scheme, "kv_cache_scheme", "num_bits")
        return 4 if "4" in algorithm.replace("E4M3", "") or (bits is not None and to_plain(bits) == 4) else 8
    return 8 if layout.may_be_fp8 else 32 if dtype in ("float", "float32") else 16


def product(factors: Sequence[Formula | None]) -> Formula | None:
    """Return the product of the factors that are not None, or None if there is none."""
    result: Formula | None = None
    for factor in factors:
        result = result if factor is None else factor if result is None else result * factor
    return result
