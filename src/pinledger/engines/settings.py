"""A server's knobs and variables, and short questions about them."""

from __future__ import annotations

import json
import re
from typing import Any

from msgspec import Struct, field

from pinledger.core.findings import Finding, Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.engines.flags import Version
from pinledger.formulas.tree import Formula, Input
from pinledger.formulas.values import Value
from pinledger.runtimes.launch import Launch, Unresolved


class Settings(Struct):
    """What a launch gives its engine. An engine's own code sees a server as this."""

    launch: Launch
    version: Version | None = None
    """Only an official image's tag gives one."""
    is_official: bool = False
    """Whether the image is the engine's own. Any other build may have flags of its own."""
    knobs: dict[str, Input] = field(default_factory=dict)
    """By long name (`max_model_len`): every flag and engine variable that is set, and the defaults that are known."""
    derived: dict[str, Formula] = field(default_factory=dict)
    """`window`, `slots`, `gpu_fraction` and `ranks`, as `Named` formulas over the knobs, where the engine has them."""
    overridden: list[tuple[Input, Input]] = field(default_factory=list)
    """Each setting that a later one replaced, as a flag does a variable, with that later one."""
    findings: list[Finding] = field(default_factory=list)
    """What the engine would refuse or misread in its arguments and variables."""
    unresolved: list[Unresolved] = field(default_factory=list)
    unknown_names: list[str] = field(default_factory=list)
    """The flags and variables that were looked for in the tables in vain."""
    is_beyond_tables: bool = False
    """Whether `version` is newer, or older, than every release that the engine's table was made from."""

    @property
    def name(self) -> str:
        return self.launch.name

    @property
    def path(self) -> str:
        return self.launch.span.path

    def by_version(self, severity: Severity = "error") -> Severity:
        """The severity of a finding that is true of some versions only."""
        if self.is_beyond_tables:
            return "note"
        return "warning" if self.version is None and severity == "error" else severity


def given(server: Settings, name: str) -> Input | None:
    """The knob, if the deployment sets it."""
    knob = server.knobs.get(name)
    return None if knob is None or knob.origin == "engine-default" else knob


def is_given(server: Settings, *names: str) -> bool:
    """Whether the deployment sets any of them."""
    return any(given(server, name) is not None for name in names)


def setting(server: Settings, name: str) -> Value | None:
    knob = server.knobs.get(name)
    return None if knob is None else knob.value


def figure(knob: Formula | None) -> Number | None:
    """In base units, if `knob` is a known number."""
    return knob.value.low if isinstance(knob, Input) and isinstance(knob.value, Quantity) else None


def is_several(server: Settings, name: str) -> bool:
    """Whether a count is set to anything but one, which includes a value that cannot be known."""
    knob = given(server, name)
    return knob is not None and figure(knob) != 1


def is_switched_on(server: Settings, variable: str) -> bool:
    text = server.launch.env.get(variable)
    return text is not None and text.value.strip().lower() in ("1", "true")


def json_object(knob: Input) -> dict[str, Any] | None:
    try:
        found = json.loads(knob.value) if isinstance(knob.value, str) else None
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def since(server: Settings, *version: int) -> bool:
    """With no version, the newest is assumed."""
    return server.version is None or server.version >= version


def runs_vllm_v0(server: Settings) -> bool:
    if since(server, 0, 11):
        return False
    switch = server.launch.env.get("VLLM_USE_V1")
    return not since(server, 0, 8) if switch is None else switch.value.strip() == "0"


def file_mentions(server: Settings, pattern: re.Pattern[str]) -> bool:
    """For what a launch does not record. The match may be another service's, so it may only ever excuse a finding."""
    return pattern.search(server.launch.span.file.text) is not None
