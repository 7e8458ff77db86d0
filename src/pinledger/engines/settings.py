"""Short questions about a server's knobs and variables, for deciding which arithmetic applies to it."""

from __future__ import annotations

import json
import re
from typing import Any

from pinledger.core.quantities import Number, Quantity
from pinledger.engines.server import Server
from pinledger.formulas.tree import Formula, Input
from pinledger.formulas.values import Value


def given(server: Server, name: str) -> Input | None:
    """The knob, if the deployment sets it."""
    knob = server.knobs.get(name)
    return None if knob is None or knob.origin == "engine-default" else knob


def is_given(server: Server, *names: str) -> bool:
    """Whether the deployment sets any of them."""
    return any(given(server, name) is not None for name in names)


def setting(server: Server, name: str) -> Value | None:
    knob = server.knobs.get(name)
    return None if knob is None else knob.value


def figure(knob: Formula | None) -> Number | None:
    """In base units, if `knob` is a known number."""
    return knob.value.low if isinstance(knob, Input) and isinstance(knob.value, Quantity) else None


def is_several(server: Server, name: str) -> bool:
    """Whether a count is set to anything but one, which includes a value that cannot be known."""
    knob = given(server, name)
    return knob is not None and figure(knob) != 1


def is_switched_on(server: Server, variable: str) -> bool:
    text = server.launch.env.get(variable)
    return text is not None and text.value.strip().lower() in ("1", "true")


def json_object(knob: Input) -> dict[str, Any] | None:
    try:
        found = json.loads(knob.value) if isinstance(knob.value, str) else None
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def since(server: Server, *version: int) -> bool:
    """With no version, the newest is assumed."""
    return server.version is None or server.version >= version


def runs_vllm_v0(server: Server) -> bool:
    if since(server, 0, 11):
        return False
    switch = server.launch.env.get("VLLM_USE_V1")
    return not since(server, 0, 8) if switch is None else switch.value.strip() == "0"


def file_mentions(server: Server, pattern: re.Pattern[str]) -> bool:
    """For what a launch does not record. The match may be another service's, so it may only ever excuse a finding."""
    return pattern.search(server.launch.span.file.text) is not None
