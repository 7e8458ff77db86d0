"""The room that llama-server's settings give its slots in the cache."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.quantities import Quantity
from pinledger.engines.floors import FloorContext
from pinledger.engines.llama_cpp.arguments import FITTED, PADDING
from pinledger.engines.llama_cpp.cache import CachePlan, bytes_per_value
from pinledger.engines.settings import Settings, figure, is_given, nonzero, setting, since
from pinledger.formulas.tree import Formula, Input, floor, lift, minimum, round_up
from pinledger.formulas.values import Unknown
from pinledger.models.gguf_shape import GgufLayer, GgufMetadata, GgufShape

VERIFIED = 9222
"""The build that the tests compare with. Where another is known to differ, the smaller figure is taken."""
_PADS_EACH_SLOT = 6999
_KEEPS_A_STATED_ZERO = 8224
"""The first build known to leave `--ctx-size 0` alone when memory is short."""
_NEXT_TOKENS_TAKE_DRAFT_TYPES = 9842
_LEFT_TO_FIT = Unknown("--ctx-size is not set, so --fit chooses it from the memory that is free", "set --ctx-size")


class Slots(Struct, frozen=True):
    """The context of a server, and how its slots share it."""

    context: Formula
    """The tokens over all slots, before padding."""
    count: Formula
    is_unified: bool


def allocated_slots(context: FloorContext, metadata: GgufMetadata) -> Slots:
    """Return the slots that the server allocates."""
    settings = context.settings
    unified = setting(settings, "kv_unified")
    tokens = lift(_LEFT_TO_FIT) if _is_fitted(settings) else _asked_context(context, metadata)
    if isinstance(unified, Unknown):
        return Slots(lift(unified), lift(unified), is_unified=True)
    return Slots(tokens, settings.derived["slots"], unified is True)


def least_slots(context: FloorContext, metadata: GgufMetadata) -> Slots:
    """Return the least slots that the server can start with."""
    settings, tokens = context.settings, _asked_context(context, metadata)
    if _is_fitted(settings):
        tokens = minimum(tokens, settings.knobs["fit_ctx"])
    unified = setting(settings, "kv_unified")
    # Forks and older builds have one slot where llama.cpp now has four.
    is_own = settings.is_official or is_given(settings, "parallel")
    is_sure = is_own and figure(settings.knobs["parallel"]) is not None
    return Slots(tokens, settings.derived["slots"] if is_sure else lift(1), unified is not False)


def _is_fitted(settings: Settings) -> bool:
    """Return whether `--fit` may lower the context."""
    if setting(settings, "fit") is not True or "fit_ctx" not in settings.knobs:
        return False
    if setting(settings, "ctx_size") == FITTED:
        return nonzero(settings, "kv_unified_per_slot") is None
    is_kept = since(settings, _KEEPS_A_STATED_ZERO) and not is_given(settings, "fit_ctx")
    return figure(settings.knobs["ctx_size"]) == 0 and not is_kept


def _asked_context(context: FloorContext, metadata: GgufMetadata) -> Formula:
    settings, knob = context.settings, context.settings.knobs["ctx_size"]
    if knob.value == FITTED and (each := nonzero(settings, "kv_unified_per_slot")) is not None:
        return each * settings.derived["slots"]
    if (size := figure(knob)) is not None and size < 0:
        return lift(Unknown("--ctx-size is below zero"))
    if knob.value != FITTED and size != 0:
        return replace(knob, format=knob.format and replace(knob.format, minimum=PADDING))
    return trained_length(context, metadata)


def trained_length(context: FloorContext, metadata: GgufMetadata) -> Formula:
    """Return the context that the model was trained for."""
    length, node = metadata.count("context_length"), metadata.model.metadata("context_length")
    value = Quantity.of(length) if length else Unknown("the model's metadata has no context length")
    span = metadata.model.span if node is None else node.span
    return Input(context.fact_name("context_length"), value, span, "fact", note=f"{span.path}:{span.line}")


def cache_plan(context: FloorContext, slots: Slots, shape: GgufShape, *, is_draft: bool = False) -> CachePlan:
    """Return the plan of the model's own context, or of a draft's. It follows llama-kv-cache-iswa.cpp."""
    settings, knobs, name = context.settings, context.settings.knobs, "draft_" if is_draft else ""
    batch = knobs["batch_size"]
    step = batch if figure(knobs["ubatch_size"]) == 0 else minimum(knobs["ubatch_size"], batch)
    window = shape.sliding_window
    if not since(settings, _PADS_EACH_SLOT):
        full = floor(slots.context / slots.count) * slots.count
        sliding = minimum(full, window * slots.count + step)
    elif slots.is_unified:
        full = round_up(slots.context, PADDING)
        sliding = round_up(minimum(full, window * slots.count + step), PADDING)
    else:
        each = round_up(floor(round_up(slots.context, PADDING) / slots.count), PADDING)
        full, sliding = each * slots.count, round_up(minimum(each, window + step), PADDING) * slots.count
    full = context.named(f"{name}full_cells", full, "tokens in a layer with full attention", in_gib=False)
    sliding = context.named(f"{name}sliding_cells", sliding, "tokens in a sliding layer", in_gib=False)
    rolls_back = drafts_itself(settings, shape) and not is_draft
    key_bytes, value_bytes = (_value_size(settings, shape, f"cache_type_{part}", is_draft) for part in "kv")
    return CachePlan(
        full_cells=full,
        sliding_cells=full if setting(settings, "swa_full") is True else sliding,
        states=slots.count * (1 + _drafted_tokens(settings)) if rolls_back else slots.count,
        key_bytes=key_bytes,
        value_bytes=value_bytes,
    )


def as_cached(settings: Settings, shape: GgufShape, layers: Sequence[GgufLayer]) -> Sequence[GgufLayer]:
    """Return the layers as they are cached. Without flash attention, each has room for the widest layer's values."""
    if setting(settings, "flash_attn") is not False or not since(settings, _PADS_EACH_SLOT):
        return layers
    return [layer._replace(values=shape.widest_values) if layer.values else layer for layer in layers]


def drafts_itself(settings: Settings, shape: GgufShape) -> bool:
    """Return whether the server drafts with the next-token layers of a model of this shape."""
    return shape.architecture.rolls_back and "draft-mtp" in str(setting(settings, "spec_type"))


def _value_size(settings: Settings, shape: GgufShape, knob: str, is_draft: bool) -> Formula:
    """Return the bytes of one cached number. Next-token layers first took the model's type, and later the draft's."""
    own, drafts = (bytes_per_value(settings.knobs.get(name)) for name in (knob, f"{knob}_draft"))
    if not is_draft or not drafts_itself(settings, shape) or since(settings, _NEXT_TOKENS_TAKE_DRAFT_TYPES):
        return drafts if is_draft else own
    return minimum(own, drafts) if since(settings, VERIFIED + 1) else own


def _drafted_tokens(settings: Settings) -> Formula:
    knob = settings.knobs.get("spec_draft_n_max")
    return knob if knob is not None else lift(3 if since(settings, VERIFIED + 1) else 16)
