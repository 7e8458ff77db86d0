"""A server's knobs and variables, and short questions about them."""

from __future__ import annotations

from msgspec import Struct, field

from pinledger.core.findings import Finding, Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.core.text import Text
from pinledger.engines.flags import Version
from pinledger.formulas.tree import Formula, Input
from pinledger.formulas.values import Value
from pinledger.runtimes.launch import Launch, Unresolved


class Settings(Struct):
    """What a launch gives its engine. An engine's own code sees a server as this."""

    launch: Launch
    version: Version | None = None
    """Only an image's tag gives one."""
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
    doubt: str = ""
    """Why a knob that is not here may be set all the same, or "" if everything that could set one was read."""
    unknown_names: list[str] = field(default_factory=list)
    """The flags and variables that were looked for in the tables in vain."""
    is_beyond_tables: bool = False
    """Whether `version` is newer, or older, than every release that the engine's table was made from."""
    is_altered: bool = False
    """Whether a plugin, a patch, a fork or a vendor may have changed what the engine refuses."""

    @property
    def name(self) -> str:
        return self.launch.name

    @property
    def path(self) -> str:
        return self.launch.span.path

    @property
    def is_version_sure(self) -> bool:
        """Whether it runs a release that the tables cover, as that was published."""
        return self.version is not None and not self.is_beyond_tables and not self.is_altered

    def unless_altered(self, severity: Severity = "error") -> Severity:
        """Return the severity of a finding that is true of every release as it was published."""
        return "warning" if self.is_altered and severity == "error" else severity

    def by_version(self, severity: Severity = "error") -> Severity:
        """Return the severity of a finding that is true of some versions only."""
        if self.is_beyond_tables:
            return "note"
        return "warning" if self.version is None and severity == "error" else self.unless_altered(severity)


def given(settings: Settings, name: str) -> Input | None:
    """Return a knob if the deployment sets it, and None if it is unset or a default."""
    knob = settings.knobs.get(name)
    return None if knob is None or knob.origin == "engine-default" else knob


def is_given(settings: Settings, *names: str) -> bool:
    """Return whether the deployment sets any of these knobs."""
    return any(given(settings, name) is not None for name in settings.knobs.keys() & names)


def setting(settings: Settings, name: str) -> Value | None:
    """Return a knob's value or default, or None if it has neither."""
    knob = settings.knobs.get(name)
    return None if knob is None else knob.value


def text_of(server: Settings, name: str) -> Text | None:
    """Return the text that the deployment gives a knob, which may be unresolved, or None if that is empty."""
    text = knob.typed if (knob := given(server, name)) is not None else None
    return text if text is not None and (text.value or text.unknown) else None


def figure(knob: Formula | None) -> Number | None:
    """Return a knob's value in base units, if it is a known number."""
    return knob.value.low if isinstance(knob, Input) and isinstance(knob.value, Quantity) else None


def nonzero(settings: Settings, name: str) -> Input | None:
    """Return a knob unless it is unset or zero."""
    knob = settings.knobs.get(name)
    return None if knob is None or figure(knob) == 0 else knob


def is_several(settings: Settings, *names: str) -> bool:
    """Return whether any of these counts is set to anything but one, which includes a value that cannot be known."""
    return any((knob := given(settings, name)) is not None and figure(knob) != 1 for name in names)


def is_switched_on(settings: Settings, variable: str) -> bool:
    """Return whether a variable is 1 or true."""
    text = settings.launch.env.get(variable)
    return text is not None and text.value.strip().lower() in ("1", "true")


def since(settings: Settings, *version: int) -> bool:
    """Return whether the server runs `version` or a later one. With no version, the newest is assumed."""
    return settings.version is None or settings.version >= version
