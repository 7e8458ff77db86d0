"""Infers a JSON Schema from an env file. It holds the keys' names, types and units, and never a value."""

from __future__ import annotations

import json
import re
from typing import Any

from pinledger.core.numerals import unambiguous_number
from pinledger.core.quantities import unit_of_name
from pinledger.core.secrets import is_secret
from pinledger.core.text import Text
from pinledger.formats.registry import without_sample_suffix
from pinledger.init.survey import FoundEnv

# Today's `1` may be tomorrow's `0,1`, `1.4.2` or `0.9`.
_ONLY_LOOKS_NUMERIC = re.compile(r"(?:^|_)(?:VERSION|TAG|REVISION|REF|COMMIT|NAME|USER|IDS?|DEVICES?|GPUS?|SPLIT)$")
_MAY_BE_FRACTIONAL = re.compile(r"(?:^|_)(?:UTIL|UTILIZATION|FRACTION|RATIO|TEMPERATURE|TOP_P|[GT]I?B)(?:_|$)")


def inferred_schema(found: FoundEnv) -> str:
    """Return the JSON text of a schema for an env file, with a line for each key."""
    types = key_types(found)
    schema: dict[str, Any] = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": found.path,
        "type": "object",
        "additionalProperties": False,
    }
    if without_sample_suffix(found.path) == found.path:
        schema["required"] = [key for key, described in types.items() if is_numeric(described)]
    if unsure := [key for key in found.env.values if key not in types]:
        schema["$comment"] = "patternProperties allows, unchecked, the keys that programs would read differently."
        schema["patternProperties"] = {f"^(?:{'|'.join(map(_as_pattern, unsure))})$": {}}
    head = "".join(f"  {json.dumps(key)}: {json.dumps(item)},\n" for key, item in schema.items())
    rows = ",\n".join(f"    {json.dumps(key)}: {json.dumps(described)}" for key, described in types.items())
    return f'{{\n{head}  "properties": {{\n{rows}\n  }}\n}}\n'


def key_types(found: FoundEnv) -> dict[str, dict[str, Any]]:
    """Return a subschema for each key that is safe to name.

    A key that a schema names has its traps reported, and a trap is no sure fault while the dialect is unknown.
    """
    trapped = set() if found.dialect else {key for _, keys in found.env.findings_with_keys() for key in keys}
    return {key: _described(key, text) for key, text in found.env.values.items() if key not in trapped}


def is_numeric(described: dict[str, Any]) -> bool:
    return described.get("type") in ("integer", "number")


def _described(key: str, text: Text) -> dict[str, Any]:
    if is_secret(key):
        return {"type": "string"}
    if text.value.lower() in ("true", "false"):
        return {"type": "boolean"}
    number = unambiguous_number(text.value)
    if text.unknown or _ONLY_LOOKS_NUMERIC.search(key.upper()) or number is None:
        # As a string, `16GiB` or a key that is empty for now could never be used in a formula.
        return {"type": "string"} if text.value[:1].isalpha() or text.value[:1] == "/" else {}
    is_whole = text.value.lstrip("+-").isdigit() and not _MAY_BE_FRACTIONAL.search(key.upper())
    described: dict[str, Any] = {"type": "integer" if is_whole else "number"}
    if unit := unit_of_name(key).name:
        described |= {"minimum": 0, "x-unit": unit} if number >= 0 else {"x-unit": unit}
    return described


def _as_pattern(key: str) -> str:
    """Escape a key for a pattern. re.escape will not do: JSON Schema refuses a backslash before a hyphen."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", key)
