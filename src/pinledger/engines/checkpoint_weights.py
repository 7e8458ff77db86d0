"""The weights that one rank must hold, in an engine that serves Transformers checkpoints."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction
from math import prod

from msgspec import Struct

from pinledger.core.findings import Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.engines.checkpoint_cache import divided
from pinledger.engines.floors import NOTHING, FloorContext, unknown
from pinledger.engines.settings import Settings, figure, given, nonzero, setting
from pinledger.formats.document import string_at
from pinledger.formulas.tree import Formula, Input, maximum, minimum, total
from pinledger.models.config import ModelConfig
from pinledger.models.lock_file import LockedModel
from pinledger.models.tensors import TensorGroup

_MAY_NOT_LOAD = re.compile(
    r"(?:^|\.)(?:mtp\w*|talker|token2wav|code2wav|audio\w*|speech\w*|gen_\w+|lora_\w+|engram\w*|ngram\w*|ple\w*"
    r"|inv_freq|\w+_cached|g_idx|qzeros|weight_g_idx|position_ids|masked_bias|pooler|cls)(?:\.|$)|\.attn(?:ention)?\.bias$"
)
"""Built-in drafts, parts for other tasks, tables that may stay on the host, and buffers that are rebuilt or dropped."""
_TOWER = re.compile(r"vis(?:ion|ual)|image|video|multi_?modal|mm_projector|^(?:vpm|resampler|mlp1)\.")
_HEAD = re.compile(r"(?:^|\.)(?:lm_head|embed_out|output)\.weight")
_EMBEDDING = re.compile(r"embed|(?:^|\.)w[tp]e\.")
_ATTENTION = re.compile(r"attn|attention|embed")
_LAYER = re.compile(r"(?:^|\.)(?:layers|h)\.\{\}\.")
_FLOAT_BITS = {"F64": 64, "F32": 32, "F16": 16, "BF16": 16, "F8_E4M3": 8, "F8_E5M2": 8}
_ON_LOAD_BITS = (("lut", 1), (r"4|bitsandbytes|bnb|awq|gptq|marlin", 4), ("8", 8))
"""By a pattern for the name of a method that quantizes on load. The first that matches counts."""
_LEAST_BITS = 1
_HUB_CACHES = {
    "HF_HUB_CACHE": "",
    "HUGGINGFACE_HUB_CACHE": "",
    "HF_HOME": "/hub",
    "XDG_CACHE_HOME": "/huggingface/hub",
    "HOME": "/.cache/huggingface/hub",
}
"""Each variable that moves the cache, strongest first, with the cache's place under it."""
_MAY_SAVE_MEMORY = re.compile(r"offload|cpu|quant|kv|cache|moe|expert|layer", re.IGNORECASE)


class WeightSettings(Struct, frozen=True, kw_only=True):
    """How an engine loads a checkpoint and divides it. A count of None is one rank."""

    attention_ranks: Formula | None
    """The ranks that divide attention and embeddings."""
    ranks: Formula | None
    """The ranks that divide the rest."""
    quantizers: tuple[str, ...]
    """The knobs that can name a method of quantizing on load."""
    has_towers: bool = False
    """Whether it certainly loads a multimodal model's encoders."""
    has_head: bool = True
    has_experts: bool = True


def all_weights(context: FloorContext) -> Formula:
    """Return the size of every tensor in the files of the model and its draft."""
    if context.model is None:
        return unknown("its model is not in the lock")
    drafts = [draft.weights(context.fact_name("draft_weights")) for draft in context.drafts[:1]]
    return total([context.model.weights(context.fact_name("weights")), *drafts])


def rank_weights(context: FloorContext, settings: WeightSettings) -> Formula:
    """Return the least weights on one rank, before any offload. Over pipeline stages, it is their mean."""
    model, config = context.model, context.config
    if model is None or config is None:
        return unknown("its model is not in the lock")
    bits = _bits_on_load(context, config, settings.quantizers)
    if bits is None:
        return unknown("it is not known how they are quantized on load")
    sizes = {"loaded_weights": _pytorch_size(model, config, bits)} if model.format == "pytorch" else {}
    for group in model.tensors:
        if _is_loaded(group, config, settings):
            is_apart = settings.attention_ranks is not settings.ranks and _ATTENTION.search(group.pattern)
            key = "loaded_attention_weights" if is_apart else "loaded_weights"
            sizes[key] = sizes.get(key, 0) + _size(group, bits) * _share_in_use(group, config)
    # A draft may share the model's embedding and head.
    of_draft = [group for draft in context.drafts[:1] for group in draft.tensors]
    own = (
        g for g in of_draft if not any(kind.search(g.pattern) for kind in (_EMBEDDING, _HEAD, _TOWER, _MAY_NOT_LOAD))
    )
    sizes["loaded_draft_weights"] = sum(_size(group, bits) for group in own)
    terms = [
        divided(_fact(context, model, key, size), settings.attention_ranks if "attention" in key else settings.ranks)
        for key, size in sizes.items()
        if size
    ]
    return total(terms) if terms else unknown("none of the model's tensors is certain to be loaded")


def offloaded(settings: Settings, weights: Formula) -> tuple[Formula, Formula | None]:
    """Return the weights that stay on a rank's GPU, and those that it moves to the host, if any."""
    moved: list[Formula] = [] if (size := nonzero(settings, "cpu_offload_gb")) is None else [size]
    if (group := given(settings, "offload_group_size")) is not None and (
        figure(group) is None or (figure(group) or 0) > 0
    ):
        moved.append(weights * settings.knobs.get("offload_num_in_group", 1) / group)
    if not moved:
        return weights, None
    return maximum(weights - total(moved), NOTHING), minimum(weights, total(moved))


def hub_cache(settings: Settings) -> str:
    """Return the folder in the container that the Hub's files are downloaded to, or "" if that is not known."""
    env, chosen = settings.launch.env, setting(settings, "download_dir")
    if chosen is not None or settings.unresolved:
        return chosen if isinstance(chosen, str) else ""
    for name, inside in _HUB_CACHES.items():
        if name in env:
            return "" if env[name].unknown else env[name].value + inside
    return f"/root{_HUB_CACHES['HOME']}"


def certainty(context: FloorContext) -> Severity:
    """Return how firm a floor is. It is less so where the files or the flags may hide something that saves memory."""
    settings, config = context.settings, context.config
    is_unsure = (
        (context.model is not None and context.model.format == "pytorch")
        or (config is not None and config.unread_override is not None)
        or any(_MAY_SAVE_MEMORY.search(name) for name in settings.unknown_names)
        or any(name.endswith("_PP_LAYER_PARTITION") for name in settings.launch.env)
    )
    return "warning" if is_unsure else settings.unless_altered("error")


def _fact(context: FloorContext, model: LockedModel, key: str, size: Number) -> Input:
    note = f"what is certainly loaded of the tensors at {model.span.path}:{model.span.line}"
    return Input(context.fact_name(key), Quantity.of(int(size), "B"), model.span, "fact", note=note)


def _bits_on_load(context: FloorContext, config: ModelConfig, quantizers: tuple[str, ...]) -> Mapping[str, int] | None:
    """Return the least bits that a value of each floating type has once loaded: in a matrix, and under "" in any."""
    server, stated = context.settings, config.top.get("quantization_config")
    words = [knob.value for name in quantizers if (knob := given(server, name)) is not None]
    words += ["bitsandbytes"] if setting(server, "load_format") == "bitsandbytes" else []
    is_overridden = stated is not None and context.model is not None and stated.span.path != context.model.span.path
    words += [string_at(stated, "quant_method")] if is_overridden else []
    if not all(isinstance(word, str) for word in words):
        return None
    methods = [str(word).lower() for word in words if str(word).lower() not in ("none", "unquant", "")]
    if not methods:
        is_wide = setting(server, "dtype") in ("float", "float32") and stated is None
        return {"": 32} if is_wide else {}
    least = min(next((n for kind, n in _ON_LOAD_BITS if re.search(kind, each)), _LEAST_BITS) for each in methods)
    # A method that only names the checkpoint's own scheme leaves its 16-bit tensors alone.
    names_own_scheme = stated is not None and not is_overridden and methods == [setting(server, quantizers[0])]
    if names_own_scheme:
        return dict.fromkeys(("F8_E4M3", "F8_E5M2"), 4) if "4" in methods[0] else {}
    return dict.fromkeys(_FLOAT_BITS, least)


def _size(group: TensorGroup, bits: Mapping[str, int]) -> Number:
    stored = _FLOAT_BITS.get(group.type)
    if stored is None or not group.size or 8 * group.size != stored * prod(group.shape):
        return group.total_size
    loaded = bits.get("", min(stored, 16))
    if len(group.shape) > 1 and not _EMBEDDING.search(group.pattern) and "scale" not in group.pattern:
        loaded = min(loaded, bits.get(group.type, loaded))
    return Fraction(group.total_size * loaded, stored)


def _pytorch_size(model: LockedModel, config: ModelConfig, bits: Mapping[str, int]) -> Number:
    is_half = string_at(config.top.get("torch_dtype") or config.top.get("dtype")) in ("float16", "bfloat16")
    return Fraction(model.weight_bytes * bits.get("F16", 16), 16 if is_half else 32)


def _is_loaded(group: TensorGroup, config: ModelConfig, settings: WeightSettings) -> bool:
    name = group.pattern
    if _MAY_NOT_LOAD.search(name) or (_TOWER.search(name) and not settings.has_towers):
        return False
    if _HEAD.search(name) and not _LAYER.search(name):
        ties = [string_at(part.get("tie_word_embeddings")) for part in (config.top, config.text)]
        return settings.has_head and "false" in ties and "true" not in ties
    return settings.has_experts or _ATTENTION.search(name) is not None


def _share_in_use(group: TensorGroup, config: ModelConfig) -> Number:
    """Return the part of a group that lies in the model's own layers. Those after them are a built-in draft."""
    count, layers = figure(config.layers), group.layers
    if count is None or not layers or not _LAYER.search(group.pattern) or _TOWER.search(group.pattern):
        return 1
    return Fraction(sum(layer < count for layer in layers), len(layers))
