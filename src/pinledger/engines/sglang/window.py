"""How SGLang derives a model's longest window, after its `get_context_length`."""

from __future__ import annotations

from pinledger.engines.settings import Settings, is_switched_on, since
from pinledger.engines.window import ALLOWED, REFUSED, ModelLimit, Overrun, Window
from pinledger.formulas.tree import Formula, floor, maximum
from pinledger.models.config import ORIGINAL_POSITIONS, POSITIONS, ModelConfig

_LENGTHS = ("max_sequence_length", "seq_length", "max_seq_len", "model_max_length", POSITIONS)
_ALLOW_LONGER = "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"


def _limit(settings: Settings, model: ModelConfig) -> ModelLimit | None:
    longest: Formula | None = model.number(*_LENGTHS)
    if longest is None:
        return None
    if len(model.ropes) == 1:
        kind, rope = model.ropes[0]
        factor = model.number("factor", within=rope)
        if factor is not None and ORIGINAL_POSITIONS not in rope and kind != "llama3":
            longest = floor(longest * factor)
        original = model.number(ORIGINAL_POSITIONS, within=rope)
        if kind == "yarn" and factor is not None and original is not None and _overrun(settings) is ALLOWED:
            # SGLang's own limit leaves YaRN out, and its rotary table does not.
            return ModelLimit(maximum(longest, floor(original * factor)), longest)
    return ModelLimit(longest, longest)


def _overrun(settings: Settings) -> Overrun:
    switch = settings.launch.env.get(_ALLOW_LONGER)
    if switch is None:
        is_on_by_default = since(settings, 0, 4, 6) and not since(settings, 0, 5, 1)
        return ALLOWED if is_on_by_default else REFUSED
    return ALLOWED if switch.unknown or is_switched_on(settings, _ALLOW_LONGER) else REFUSED


WINDOW = Window(knob="context_length", limit=_limit, overrun=_overrun)
