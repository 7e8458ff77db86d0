"""What moved since a commit, as plain data. Every format of `diff` is made from it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct, field

from pinledger.check.report import GuardReport
from pinledger.core.findings import Finding
from pinledger.core.source import Span

Status = Literal["changed", "renamed", "new", "deleted"]


class Move(NamedTuple):
    """Texts are fit to print. One is None where there was, or is, no such thing."""

    name: str
    before: str | None
    after: str | None
    span: Span | None = None
    """Where it is now."""


class Weakening(NamedTuple):
    """A change to the checks themselves, which only a reviewer can judge."""

    what: str
    """Such as `guard removed` or `fact changed`."""
    name: str
    before: str | None = None
    after: str | None = None


class GuardMove(Struct, frozen=True):
    id: str
    before: GuardReport | None
    after: GuardReport | None

    @property
    def has_moved(self) -> bool:
        return (self.before and self.before.summary) != (self.after and self.after.summary)


class Partner(Struct, frozen=True):
    """A knob that stayed, while another in the same guard moved."""

    name: str
    text: str
    through: list[str]
    span: Span | None


class Stale(Struct, frozen=True):
    name: str
    was: str
    reason: str


class Owed(NamedTuple):
    guard: str
    needs: str
    how: str
    """How to settle it."""
    otherwise: str
    """What to do if it then fails."""


class Rollback(Struct):
    settings: dict[str, str]
    """For `set`, by each knob's name in its deployment."""
    by_hand: list[Move] = field(default_factory=list)
    """What those settings leave unrestored, from as it would be to as it was."""
    blockers: list[Finding] = field(default_factory=list)
    """What today's checks would say against that state."""

    @property
    def holds(self) -> bool:
        return not self.blockers


class DeploymentDiff(Struct):
    path: str
    """Its ledger, or the file that defines it."""
    server: str | None
    """None for a ledger."""
    status: Status = "changed"
    was: tuple[str, str | None] | None = None
    """The earlier path and server of one that was renamed."""
    weakenings: list[Weakening] = field(default_factory=list)
    knobs: list[Move] = field(default_factory=list)
    values: list[Move] = field(default_factory=list)
    guards: list[GuardMove] = field(default_factory=list)
    """All of them, moved or not."""
    partners: list[Partner] = field(default_factory=list)
    stale: list[Stale] = field(default_factory=list)
    owed: list[Owed] = field(default_factory=list)
    rollback: Rollback | None = None
    raised: list[Finding] = field(default_factory=list)
    """Errors and warnings that are new or worse."""
    mended: list[Finding] = field(default_factory=list)

    @property
    def is_untouched(self) -> bool:
        has_moves = self.weakenings or self.knobs or self.values or self.stale or self.raised or self.mended
        return self.status == "changed" and not has_moves and not any(guard.has_moved for guard in self.guards)


class Diff(Struct):
    ref: str
    commit: str
    deployments: list[DeploymentDiff] = field(default_factory=list)
    untouched: int = 0
    findings: list[Finding] = field(default_factory=list)
    """What kept something from being compared."""
