"""A launch, as its engine understands it."""

from __future__ import annotations

from msgspec import Struct, field

from pinledger.core.findings import Finding, Severity
from pinledger.formulas.tree import Formula, Input
from pinledger.runtimes.launch import Launch, Unresolved

Version = tuple[int, ...]


class Server(Struct):
    launch: Launch
    engine: str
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
