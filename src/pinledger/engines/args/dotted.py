"""vLLM's `--flag.key value`, which builds a flag's JSON one key at a time."""

from __future__ import annotations

import json
from typing import Any

from pinledger.core import limits
from pinledger.core.findings import Label
from pinledger.core.text import Text
from pinledger.engines.args.command_line import Arguments
from pinledger.engines.builder import SETTING_IGNORED, FlagUse, ServerBuilder
from pinledger.formulas.values import Unknown


def merge_dotted(reading: ServerBuilder, *layers: Arguments) -> None:
    """Call it last: the keys replace a whole value, wherever that stands."""
    by_knob: dict[str, list[FlagUse]] = {}
    for given in (given for layer in layers for given in layer.dotted):
        by_knob.setdefault(given.flag.knob, []).append(given)
    for name, givens in by_knob.items():
        first = givens[0]
        if (whole := reading.knobs.get(name)) is not None and whole.span is not None:
            message = f"the whole value of {first.flag.spelling} is dropped, because {first.name.value} is given too"
            related = [Label(first.name.span, "this replaces it")]
            reading.report(SETTING_IGNORED, whole.span, message, "give every key in the same form", related=related)
        if unknown := next((given.values[0] for given in givens if given.values[0].unknown), None):
            reading.put(name, Unknown(unknown.unknown), unknown)
            continue
        merged: dict[str, Any] = {}
        for given in givens:
            _set_key(reading, merged, given.name.value.split(".", limits.NESTING)[1:], given.values[0].value)
        text = json.dumps(merged)
        reading.put(name, text, Text.placed(text, first.values[0].span, first.values[0].origin))


def _set_key(reading: ServerBuilder, target: dict[str, Any], keys: list[str], text: str) -> None:
    for key in keys[:-1]:
        if not isinstance(target.get(key), dict):
            target[key] = {}
        target = target[key]
    key = keys[-1].removesuffix("+")
    value = text.split(",") if key != keys[-1] else _typed(reading, text)
    before = target.get(key)
    if isinstance(value, list) and isinstance(before, list):
        value = before + value
    target[key] = before | value if isinstance(value, dict) and isinstance(before, dict) else value


def _typed(reading: ServerBuilder, text: str) -> Any:
    try:
        return json.loads(text) if text.count("[") + text.count("{") < 5 * limits.NESTING else text
    except ValueError:
        parsed = reading.engine.parsers["suffixed"](text)
        return text if parsed.fault else parsed.value
