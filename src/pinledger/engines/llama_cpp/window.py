"""How the model limits the window of one of llama-server's slots."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.engines.llama_cpp.arguments import PADDING
from pinledger.engines.settings import Settings, is_given, is_several, nonzero, setting, since
from pinledger.engines.window import CAPPED, ModelLimit, Overrun, Window
from pinledger.formulas.tree import cases, floor, minimum, round_up
from pinledger.models.config import ModelConfig

_EXTENSIONS = ("override_kv", "rope_scaling", "rope_scale", "rope_freq_scale", "yarn_orig_ctx")
_CAPS_SLOTS = 7324


def _limit(settings: Settings, model: ModelConfig) -> ModelLimit | None:
    trained, slots = model.trained_length, settings.derived["slots"]
    if trained is None or is_given(settings, *_EXTENSIONS):
        return None
    # `--ctx-size 0` is the model's length over all slots.
    share = round_up(floor(trained / slots), PADDING)
    default = cases(settings.knobs["kv_unified"], trained, minimum(share, trained))
    if (cap := nonzero(settings, "kv_unified_per_slot")) is not None:
        default = minimum(default, cap)
    requested = floor(settings.knobs["ctx_size"] / slots) if is_several(settings, "parallel") else None
    return ModelLimit(trained, default, requested)


def _overrun(settings: Settings) -> Overrun:
    overrun = replace(CAPPED, bounds_window=since(settings, _CAPS_SLOTS))
    is_shared = is_several(settings, "parallel") and setting(settings, "kv_unified") is not False
    return replace(overrun, outcome="even with all slots in use") if is_shared else overrun


WINDOW = Window(knob="ctx_size", limit=_limit, overrun=_overrun)
