"""The least memory that llama-server needs for its model, its draft and its projector."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.floors import NOTHING, Floor, FloorContext, unknown
from pinledger.engines.llama_cpp import backend
from pinledger.engines.llama_cpp.cache import cache_size
from pinledger.engines.llama_cpp.offload import DRAFT, MODEL, Offload, leaves_layers_to_fit, read_offload
from pinledger.engines.llama_cpp.slots import (
    VERIFIED,
    Slots,
    allocated_slots,
    as_cached,
    cache_plan,
    drafts_itself,
    least_slots,
)
from pinledger.engines.llama_cpp.weights import GpuTensors
from pinledger.engines.settings import Settings, figure, setting, since
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.tree import Formula, lift, total
from pinledger.formulas.values import Unknown
from pinledger.models.gguf_shape import GgufLayer, GgufMetadata, GgufShape, read_shape
from pinledger.models.lock_file import LockedModel

OVERHEAD = Quantity.of(434, UNITS["MiB"])
"""A compute buffer of 170 MiB and 264 MiB for CUDA itself, on an RTX 3090: github.com/ollama/ollama/issues/17482."""

_NEXT_TOKEN = "nextn_predict_layers"
_INT_OVERRIDE = re.compile(r"([\w.-]+)=int:([0-9]{1,10})")


class _Part(NamedTuple):
    """The figures of one file."""

    cache: Formula
    gpu_weights: Formula
    gpu_cache: Formula
    card_loads: Sequence[Formula] = ()


def floor(context: FloorContext) -> Floor | Unknown:
    """Return the server's floor."""
    settings, model = context.settings, context.model
    if model is None or model.format != "gguf":
        return Unknown("its GGUF file is not in the lock")
    parts = [_part(context, model), *(_part(context, draft, is_draft=True) for draft in context.drafts)]
    projectors = [each.weights(f"{context.prefix}projector.weights") for each in context.projectors]
    drafts = [each.weights(f"{context.prefix}draft.weights") for each in context.drafts]
    cards, is_fitted = backend.most_cards(settings), leaves_layers_to_fit(settings)

    # A draft and a projector may be on a card that the model does not use, and --fit may move them or not.
    counted = parts if cards is None else parts[:1]
    on_gpu = projectors if cards is None and setting(settings, "mmproj_offload") in (None, True) else []
    gpu_weights = _sum([*(part.gpu_weights for part in counted), *on_gpu])
    gpu_cache = _sum(part.gpu_cache for part in counted)
    loads = parts[0].card_loads
    if backend.runs_on_cpu(settings):
        gpu_weights, gpu_cache, loads = NOTHING, NOTHING, ()
    elif beyond := backend.memory_beyond_cards(settings, is_fitted=is_fitted):
        gpu_weights, gpu_cache, loads = unknown(beyond.reason), unknown(beyond.reason), ()

    # With several cards, --fit gives up on these. It is not known here how many the server sees.
    may_give_up = sum(map(bool, backend.card_shares(settings))) > 1 or setting(settings, "split_mode") == "row"
    moves_layers = is_fitted and not may_give_up
    spills = moves_layers or backend.overcommits(settings)
    margin = figure(settings.knobs.get("fit_target")) if moves_layers else None
    return Floor(
        weights=total([model.weights(context.fact_name("weights")), *drafts, *projectors]),
        cache=_sum(part.cache for part in parts),
        gpu_weights=gpu_weights,
        gpu_cache=gpu_cache,
        spread="over-cards",
        most_cards=cards,
        card_loads=loads,
        when_short="spills" if spills else "refuses",
        severity="error" if backend.is_certain(settings) and not is_fitted else "warning",
        overhead=Quantity.of(OVERHEAD.low + max(margin or 0, 0), UNITS["B"]),
        downloads_to=backend.download_folder(settings),
        remedy=_remedy(settings, model, moves_layers),
    )


def _sum(terms: Iterable[Formula]) -> Formula:
    kept = [term for term in terms if term is not NOTHING]
    return total(kept) if kept else NOTHING


def _part(context: FloorContext, model: LockedModel, *, is_draft: bool = False) -> _Part:
    """Return the figures of the model or of its draft. What is unknown of a draft is left out of the GPU figures."""
    settings = context.settings
    metadata = GgufMetadata(model, _overridden_keys(settings))
    shape = read_shape(metadata, skips_next_token=since(settings, VERIFIED + 1))
    depth = metadata.count("block_count")
    offload = read_offload(settings, DRAFT if is_draft else MODEL, depth)
    prefix = f"{context.prefix}draft." if is_draft else context.fact_name("")

    if is_draft and not (since(settings, VERIFIED) and figure(settings.knobs["ctx_size"])):
        shape = Unknown("the draft's context is not known")
    if isinstance(shape, Unknown):
        cache = unknown(shape.reason)
        gpu_cache, used, ties_output = NOTHING if is_draft else cache, depth - metadata.count(_NEXT_TOKEN), False
    else:
        first = offload.first if isinstance(offload, Offload) else None
        allocated, least = allocated_slots(context, metadata), least_slots(context, metadata)
        cache = _cache(context, allocated, model, shape, prefix, is_draft=is_draft)
        gpu_cache = _cache(context, least, model, shape, prefix, is_draft=is_draft, first=first)
        used = depth if drafts_itself(settings, shape) else depth - metadata.count(_NEXT_TOKEN)
        ties_output = shape.architecture.may_tie_output and not is_draft

    if offload is None or (is_draft and isinstance(offload, Unknown)):
        return _Part(cache, NOTHING, NOTHING)
    if isinstance(offload, Unknown):
        return _Part(cache, unknown(offload.reason), unknown(offload.reason))
    tensors = GpuTensors.of(model, depth, used, ties_output=ties_output, overrides=offload.overrides)
    gpu_weights = tensors.size(f"{prefix}layer_weights", offload.first, offload.last, offload.cpu_experts)
    has_gpu_cache = setting(settings, "kv_offload") in (None, True)

    def load(layers: range) -> Formula:
        weights = tensors.size(prefix, lift(layers.start), layers.stop - 1, offload.cpu_experts)
        if isinstance(shape, Unknown) or not has_gpu_cache or not _is_known(gpu_cache):
            return weights
        own = replace(shape, layers=shape.layers[layers.start : layers.stop], next_token_layers=())
        return weights + _cache(context, least_slots(context, metadata), model, own, prefix, is_draft=False)

    offloads_all = not is_draft and not 0 <= (figure(settings.knobs.get(MODEL.layers)) or -1) <= depth
    loads = [load(layers) for layers in backend.layers_by_card(settings, depth)] if offloads_all else []
    return _Part(cache, gpu_weights, gpu_cache if has_gpu_cache else NOTHING, loads)


def _is_known(size: Formula) -> bool:
    return isinstance(value_or_unknown(size, Evaluator()), Quantity)


def _cache(
    context: FloorContext,
    slots: Slots,
    model: LockedModel,
    shape: GgufShape,
    prefix: str,
    *,
    is_draft: bool,
    first: Formula | None = None,
) -> Formula:
    """Return what a file's layers cache, from the layer `first` on. Next-token layers have a context of their own."""
    settings, terms = context.settings, []
    has_next_token = drafts_itself(settings, shape)
    if not (is_draft and has_next_token):
        plan = cache_plan(context, slots, shape, is_draft=is_draft)
        terms.append(cache_size(plan, as_cached(settings, shape, shape.layers), model, prefix, first))
    if has_next_token and (is_draft or not context.drafts):
        plan = cache_plan(context, slots, shape, is_draft=True)
        layers = [GgufLayer()] * len(shape.layers) + list(shape.next_token_layers)
        terms.append(cache_size(plan, layers, model, f"{prefix}next_token_", first))
    return _sum(terms)


def _overridden_keys(settings: Settings) -> dict[str, int]:
    """Return the counts that `--override-kv` gives. The first for a key counts."""
    pairs = _INT_OVERRIDE.findall(str(setting(settings, "override_kv")))
    return {key: int(count) for key, count in reversed(pairs)}


def _remedy(settings: Settings, model: LockedModel, moves_layers: bool) -> str:
    has_experts = any("_exps." in group.pattern for group in model.tensors)
    flag = "--n-cpu-moe" if has_experts else "--n-gpu-layers"
    offload = f"set {flag} to choose what runs on the CPU" if moves_layers else f"leave more on the CPU with {flag}"
    is_wide = all(setting(settings, f"cache_type_{part}") in ("f16", "bf16", "f32") for part in "kv")
    ways = ["lower --ctx-size", *["nearly halve the KV cache with -ctk q8_0 -ctv q8_0"] * is_wide]
    ways += ["even out --tensor-split"] * (len(set(backend.card_shares(settings))) > 1)
    return f"{', '.join(ways)}, take a smaller GGUF, or {offload}"
