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


def merge_dotted(builder: ServerBuilder, *layers: Arguments) -> None:
    """Build each flag's JSON from its dotted keys. Call it last: the keys replace a whole value."""
    by_knob: dict[str, list[FlagUse]] = {}
    for use in (use for layer in layers for use in layer.dotted):
        by_knob.setdefault(use.flag.knob, []).append(use)
    for name, uses in by_knob.items():
        first = uses[0]
        if (whole := builder.knobs.get(name)) is not None and whole.span is not None:
            message = f"the whole value of {first.flag.spelling} is dropped, because {first.name.value} is given too"
            related = [Label(first.name.span, "this replaces it")]
            builder.report(SETTING_IGNORED, whole.span, message, "give every key in the same form", related=related)
        if unknown := next((use.values[0] for use in uses if use.values[0].unknown), None):
            builder.put(name, Unknown(unknown.unknown), unknown)
            continue
        merged: dict[str, Any] = {}
        for use in uses:
            keys = use.name.value.split(".", limits.NESTING)[1:]
            _set_key(builder, merged, keys, use.values[0].value)
            builder.dotted_keys[".".join([name, *keys]).removesuffix("+")] = use.name.span
        text = json.dumps(merged)
        builder.put(name, text, Text.placed(text, first.values[0].span, first.values[0].origin))


def _set_key(builder: ServerBuilder, target: dict[str, Any], keys: list[str], text: str) -> None:
    for key in keys[:-1]:
        if not isinstance(target.get(key), dict):
            target[key] = {}
        target = target[key]
    key = keys[-1].removesuffix("+")
    value = text.split(",") if key != keys[-1] else _typed(builder, text)
    before = target.get(key)
    if isinstance(value, list) and isinstance(before, list):
        value = before + value
    target[key] = before | value if isinstance(value, dict) and isinstance(before, dict) else value


def _typed(builder: ServerBuilder, text: str) -> Any:
    try:
        return json.loads(text) if text.count("[") + text.count("{") < 5 * limits.NESTING else text
    except ValueError:
        parsed = builder.grammar.parsers["suffixed"](text)
        return text if parsed.fault else parsed.value
