"""The host memory that llama-server's prompt cache and context checkpoints take."""

from __future__ import annotations

from fractions import Fraction

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.host_memory import MemoryContext, MemoryKind, MemoryUse
from pinledger.engines.llama_cpp.cache import BYTES_IN_32_VALUES
from pinledger.engines.settings import Settings, figure, nonzero, setting, since
from pinledger.formulas.tree import Formula, Named, cases, lift, minimum, round_up
from pinledger.formulas.values import Unknown
from pinledger.models.config import ModelConfig

_GIB = UNITS["GiB"]
_UNLIMITED_CACHE = Unknown("--cache-ram is -1, so the prompt cache has no limit", "give it a size", _GIB)
_MASKS_CHECKPOINTS = 9518
"""The first build known to save only the cells inside the sliding window. The change came after b9341."""
_SAVES_SPLIT_SLOTS = 9842
"""The first build known to save idle slots without a unified cache."""
_MAY_SAVE_IDLE_SLOTS = 8647
"""The first build after the last one that is known to lack `--cache-idle-slots`."""
_LINEAR_SIZES = ("num_key_heads", "key_head_dim", "num_value_heads", "value_head_dim", "conv_kernel_dim")


def _is_router(settings: Settings) -> bool:
    return not settings.knobs.keys().isdisjoint(("models_preset", "models_dir")) and "model" not in settings.knobs


def _completes_text(settings: Settings) -> bool:
    """Return whether the server makes completions. A router leaves them to the servers that it starts."""
    return not _is_router(settings) and not any(setting(settings, name) is True for name in ("embedding", "rerank"))


def _saves_idle_slots(settings: Settings) -> bool:
    """Return whether a new task of any kind, an embedding too, may save the other slots to the prompt cache."""
    is_on = since(settings, _MAY_SAVE_IDLE_SLOTS) and setting(settings, "cache_idle_slots") is not False
    is_shared = setting(settings, "kv_unified") is not False or since(settings, _SAVES_SPLIT_SLOTS)
    return is_on and is_shared and not _is_router(settings) and figure(settings.knobs.get("parallel")) != 1


def _prompt_cache(context: MemoryContext) -> MemoryUse | None:
    settings, knob = context.settings, nonzero(context.settings, "cache_ram")
    is_incidental = not _completes_text(settings)
    is_encoder = context.model is not None and "bert" in context.model.type  # which has no KV cache to save
    if knob is None or is_encoder or (is_incidental and not _saves_idle_slots(settings)):
        return None
    if (figure(knob) or 0) < 0:
        remedy = "give --cache-ram a size"
        return MemoryUse(lift(_UNLIMITED_CACHE), knob, unbounded_remedy=remedy, is_incidental=is_incidental)
    return MemoryUse(knob, knob, is_incidental=is_incidental)


def _checkpoints(context: MemoryContext) -> MemoryUse | Unknown | None:
    settings, knob = context.settings, nonzero(context.settings, "ctx_checkpoints")
    if knob is None or not _completes_text(settings):
        return None
    size = None if context.model is None else _checkpoint_bytes(settings, context.model)
    if size is None:
        remedy = f"run `pinledger lock`, or multiply {context.name}.checkpoint_count by a measured size"
        return Unknown("a checkpoint's size depends on the model", remedy, _GIB)
    each = Named(f"{context.prefix}checkpoint_size", size * Quantity.of(1, "B"), None, UNITS["MiB"])
    return MemoryUse(knob * settings.derived["slots"] * each, knob)


def _checkpoint_count(settings: Settings) -> dict[str, Formula]:
    knob = settings.knobs.get("ctx_checkpoints")
    return {} if knob is None else {"checkpoint_count": knob * settings.derived["slots"]}


def _checkpoint_bytes(settings: Settings, model: ModelConfig) -> Formula | None:
    """Return the size of one checkpoint, which holds the state of the layers that cannot be rolled back."""
    layers = model.layer_types
    if model.has_plain_attention:
        return lift(0)
    if "linear_attention" in layers:
        return _recurrent_state(model, layers.count("linear_attention"))
    if "sliding_attention" in layers and model.number("num_kv_shared_layers") is None:
        return _sliding_state(settings, model, layers.count("sliding_attention"))
    return None


def _recurrent_state(model: ModelConfig, layers: int) -> Formula | None:
    sizes = [found for key in _LINEAR_SIZES if (found := model.number(f"linear_{key}")) is not None]
    if len(sizes) < len(_LINEAR_SIZES):
        return None
    key_heads, key_size, value_heads, value_size, kernel = sizes
    convolution = (kernel - 1) * (2 * key_heads * key_size + value_heads * value_size)
    return layers * (convolution + value_heads * value_size * key_size) * 4  # kept as 32-bit floats


def _sliding_state(settings: Settings, model: ModelConfig, layers: int) -> Formula | None:
    window, heads, size = model.sliding_window, model.kv_heads, model.head_size
    widths = [BYTES_IN_32_VALUES.get(str(setting(settings, f"cache_type_{part}")), 0) for part in "kv"]
    if setting(settings, "swa_full") is True:
        return lift(0)
    if window is None or heads is None or size is None or not all(widths):
        return None
    cells = window if since(settings, _MASKS_CHECKPOINTS) else _sliding_cache_cells(settings, window)
    return layers * cells * heads * size * Fraction(sum(widths), 32)


def _sliding_cache_cells(settings: Settings, sliding_window: Formula) -> Formula:
    """Return the cells of the sliding cache that one slot can fill, as llama-kv-cache-iswa.cpp sizes it."""
    knobs = settings.knobs
    windows = cases(knobs["kv_unified"], settings.derived["slots"], 1)
    cells = sliding_window * windows + minimum(knobs["ubatch_size"], knobs["batch_size"])
    return round_up(minimum(cells, settings.derived["window"]) if figure(knobs["ctx_size"]) else cells, 256)


HOST_MEMORY = {
    "prompt_cache": MemoryKind(_prompt_cache, "fills as prompts are saved", is_pinned=False),
    "checkpoints": MemoryKind(
        _checkpoints, "for each slot", is_pinned=False, may_stay_below=True, figures=_checkpoint_count
    ),
}
