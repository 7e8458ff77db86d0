"""How vLLM derives a model's longest window, after `_get_and_verify_max_len` in vllm/config/model.py."""

from __future__ import annotations

from pinledger.engines.settings import Settings, is_switched_on, setting, since
from pinledger.engines.window import ALLOWED, REFUSED, ModelLimit, Overrun, Window
from pinledger.formulas.tree import Formula, floor, maximum, minimum
from pinledger.models.config import ORIGINAL_POSITIONS, POSITIONS, ModelConfig

_LENGTHS = (
    *(POSITIONS, "n_positions", "max_seq_len", "seq_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)
_YARN = ("yarn", "deepseek_yarn", "deepseek_llama_scaling")
_NEVER_SCALED = ("su", "longrope", "llama3")
_YARN_IS_INCLUDED = (0, 30)
"""From this release on, `max_position_embeddings` is taken to include YaRN's factor."""
_YARN_REMEDY = "from vLLM 0.30, YaRN's factor does not raise the limit: override max_position_embeddings too"
_ALLOW_LONGER = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"


def _unscaled(settings: Settings, model: ModelConfig) -> Formula | None:
    longest: Formula | None = model.number("model_max_length")
    if longest is None:
        stated = [found for key in _LENGTHS if (found := model.number(key)) is not None]
        if not stated:
            return None
        longest = minimum(*stated) if len(stated) > 1 else stated[0]
    if setting(settings, "disable_sliding_window") is True and model.sliding_window is not None:
        return minimum(longest, model.sliding_window)
    return longest


def _limit(settings: Settings, model: ModelConfig) -> ModelLimit | None:
    unscaled = _unscaled(settings, model)
    if unscaled is None:
        return None
    ropes = [] if "gemma3" in model.type else model.ropes
    longest, includes_yarn = unscaled, since(settings, *_YARN_IS_INCLUDED)
    for kind, rope in ropes:
        factor, original = model.number("factor", within=rope), model.number(ORIGINAL_POSITIONS, within=rope)
        if factor is not None and kind not in _NEVER_SCALED and not (kind in _YARN and includes_yarn):
            longest = floor((original if kind == "yarn" and original is not None else unscaled) * factor)
    short = model.number(ORIGINAL_POSITIONS) if any(rope.kind == "longrope" for rope in ropes) else None
    default = longest if short is None else short
    if (allowed := model.number("model_max_length", within=model.top)) is not None and allowed is not longest:
        longest = maximum(longest, allowed)
    has_yarn = any(rope.kind in _YARN for rope in ropes)
    remedy = _YARN_REMEDY if has_yarn and includes_yarn else ""
    return ModelLimit(longest, default, depends_on_version=has_yarn, remedy=remedy)


def _overrun(settings: Settings) -> Overrun:
    switch = settings.launch.env.get(_ALLOW_LONGER)
    return ALLOWED if switch is not None and (switch.unknown or is_switched_on(settings, _ALLOW_LONGER)) else REFUSED


WINDOW = Window(knob="max_model_len", limit=_limit, overrun=_overrun)
