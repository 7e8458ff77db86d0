"""Holds what moved since a commit, as plain data. Every format of `diff` is made from it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct, field

from pinledger.check.report import GuardReport, in_reading_order
from pinledger.clients.links import Link
from pinledger.core.findings import Finding
from pinledger.core.source import Span

Status = Literal["changed", "renamed", "new", "deleted"]


class Move(NamedTuple):
    """A knob or a value with its printable text before and after. A text is None where it did not or does not exist."""

    name: str
    before: str | None
    after: str | None
    span: Span | None = None
    """The place where it is typed now."""

    @property
    def is_of_default(self) -> bool:
        return all((text or "").endswith("(default)") for text in (self.before, self.after))


class Weakening(NamedTuple):
    """A change to the checks themselves, which only a reviewer can judge."""

    what: str
    """The kind of change, such as `guard removed` or `fact changed`."""
    name: str
    before: str | None = None
    after: str | None = None


class GuardMove(Struct, frozen=True):
    """A guard's verdict before and after. One is None where the guard did not or does not exist."""

    id: str
    before: GuardReport | None
    after: GuardReport | None
    share_left: float = 1
    """The room that it has now, as a share of the room that it had. It is 1 unless it holds with less."""

    @property
    def has_moved(self) -> bool:
        return (self.before and self.before.summary) != (self.after and self.after.summary)


class Partner(Struct, frozen=True):
    """A knob that stayed, while another in the same guard moved."""

    name: str
    text: str
    through: list[str]
    span: Span | None


class StaleValue(Struct, frozen=True):
    """An observation or a fact that was known, and no longer applies."""

    name: str
    was: str
    reason: str


class OwedGuard(NamedTuple):
    """A guard that can only be settled once the server has booted."""

    guard: str
    needs: str
    how: str
    """The step that settles it."""
    otherwise: str
    """The remedy if it then fails."""


class Rollback(Struct):
    """The way back to a deployment's earlier knobs, and whether today's checks would allow it."""

    settings: dict[str, str]
    """The values to give `set`, by each knob's name in its deployment."""
    by_hand: list[Move] = field(default_factory=list)
    """The knobs that those settings leave unrestored, each from as it would be to as it was."""
    blockers: list[Finding] = field(default_factory=list)
    """The errors that today's checks would raise against that state."""

    @property
    def holds(self) -> bool:
        return not self.blockers


class DeploymentDiff(Struct):
    """Everything that moved in one ledger, lone server or kernel file."""

    path: str
    """The path of its ledger, or of the file that defines it."""
    server: str | None
    """The server's name, or None for a ledger."""
    status: Status = "changed"
    was: tuple[str, str | None] | None = None
    """The earlier path and server of one that was renamed."""
    weakenings: list[Weakening] = field(default_factory=list)
    knobs: list[Move] = field(default_factory=list)
    images: list[Move] = field(default_factory=list)
    """The move of each server that has another image."""
    image_knobs: set[str] = field(default_factory=set)
    """The names of those images, and of the variables that hold parts of them."""
    values: list[Move] = field(default_factory=list)
    guards: list[GuardMove] = field(default_factory=list)
    """Every guard, whether or not it moved."""
    floors: list[GuardMove] = field(default_factory=list)
    """Each server's floor against its cards, if the run was asked for budgets."""
    partners: list[Partner] = field(default_factory=list)
    clients: list[Link] = field(default_factory=list)
    """The links to its servers, if a knob of theirs moved."""
    stale: list[StaleValue] = field(default_factory=list)
    owed: list[OwedGuard] = field(default_factory=list)
    rollback: Rollback | None = None
    raised: list[Finding] = field(default_factory=list)
    """Errors and warnings that are new or worse."""
    mended: list[Finding] = field(default_factory=list)

    @property
    def is_only_bumped(self) -> bool:
        """Whether nothing was edited but images. Their defaults may have moved with them."""
        edited = (knob for knob in self.knobs if not knob.is_of_default and knob.name not in self.image_knobs)
        return self.status == "changed" and bool(self.images) and not self.weakenings and not any(edited)

    @property
    def is_untouched(self) -> bool:
        has_moves = self.weakenings or self.knobs or self.values or self.stale or self.raised or self.mended
        return self.status == "changed" and not has_moves and not any(guard.has_moved for guard in self.guards)


class Diff(Struct):
    """The result of `diff`: the deployments that moved since a commit, and a count of the others."""

    ref: str
    commit: str
    deployments: list[DeploymentDiff] = field(default_factory=list)
    untouched: int = 0
    findings: list[Finding] = field(default_factory=list)
    """The errors that kept something from being compared."""
    raised: list[Finding] = field(default_factory=list)
    """The new or worse findings that belong to no deployment, such as a server that is not read."""
    doubts: list[Finding] = field(default_factory=list)
    """The notes on new images whose releases are not known."""
    old_errors: int = 0
    """The number of errors that were there before, and are no worse."""
    has_outdated_pins: bool = False
    """Whether a ledger that moved lacks its new pins."""

    @property
    def all_raised(self) -> list[Finding]:
        """Every new or worse finding, once, though it may bear on several deployments."""
        return in_reading_order([*self.raised, *(finding for one in self.deployments for finding in one.raised)])


def in_words(ref: str) -> str:
    """Return a revision as a sentence names it, where the dots of `main...` would read as an ellipsis."""
    return f"the branch point with {ref.removesuffix('...')}" if ref.endswith("...") else ref
