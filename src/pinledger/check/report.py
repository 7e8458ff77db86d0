"""Holds the result of a run as plain data. Every output format is made from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from msgspec import Struct, field

from pinledger.core.findings import PINS_PREFIX, Finding, Severity
from pinledger.core.quantities import Number
from pinledger.formulas.explanation import Budget
from pinledger.formulas.guards import Verdict

OK, BLOCKED, COULD_NOT_RUN, OUT_OF_DATE = range(4)
_COULD_NOT_RUN = frozenset(
    {"rule-crashed", "nothing-to-check", "path-not-checked", "server-unread", "revision-unreadable"}
    | {"knob-not-found", "knob-not-settable", "usage"}
)


class ValueReport(Struct, frozen=True, gc=False):
    text: str
    low: Number | None = None
    high: Number | None = None


class GuardReport(NamedTuple):
    verdict: Verdict
    summary: str
    """The verdict with its slack, as it is pinned."""
    budget: Budget | None = None
    """The guard's terms and limit, if the run was asked for budgets."""


class Waived(NamedTuple):
    finding: Finding
    reason: str


ServerKey = tuple[str, str]
"""A server's file and its name."""


class Known(Struct, frozen=True, gc=False):
    """What a check knew of one server beyond its own settings."""

    has_model: bool
    has_card: bool
    commands: tuple[str, ...]
    """Those that would add what is missing."""


class Coverage(Struct, frozen=True):
    """How many servers were read and not read, and of how many the model, the card and a client are known."""

    read: int = 0
    unread: int = 0
    with_model: int = 0
    with_card: int = 0
    with_clients: int = 0
    command: str | None = None
    """The one that would raise these figures most."""


class LedgerReport(Struct):
    path: str
    values: dict[str, ValueReport] = field(default_factory=dict)
    guards: dict[str, GuardReport] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    record: dict[str, dict[str, str]] = field(default_factory=dict)
    """The lines of the pin file, by section and name."""
    editions: dict[tuple[str, str], int] = field(default_factory=dict)
    """The edition of the pin file that brought each of those lines, where it was not the first."""
    assumed: set[str] = field(default_factory=set)
    """The pinned names that rest on an engine's default which a Secret is assumed to leave alone."""
    withheld: set[str] = field(default_factory=set)
    """The names that a first edition is not held to: unused git-ignored knobs, and what rests on `newly_read`."""
    newly_read: tuple[str, ...] = ()
    """The beginnings of the pinned names under a server that the first edition's release did not read as it is now."""
    on_readings: dict[str, bool] = field(default_factory=dict)
    """The pinned names that rest on a reading, each with whether an image bump has made that reading stale."""
    servers: list[ServerKey] = field(default_factory=list)
    floors: dict[str, GuardReport] = field(default_factory=dict)
    """Each server's floor against its cards, if the run was asked for budgets."""
    known: dict[ServerKey, Known] = field(default_factory=dict)


class Report(Struct):
    findings: list[Finding] = field(default_factory=list)
    """Every finding of the run, the ledgers' included."""
    ledgers: list[LedgerReport] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    servers: list[ServerKey] = field(default_factory=list)
    floors: dict[str, dict[str, GuardReport]] = field(default_factory=dict)
    """Servers' floors against their cards, by the path of their ledger, or else of their file, and then by name."""
    coverage: Coverage = Coverage()

    @property
    def exit_code(self) -> int:
        return exit_code(self.findings)

    def owed_and_others(self) -> tuple[list[Finding], list[Finding]]:
        """Return the notes of guards that are owed, and all other findings."""
        guards = {(one.path, id) for one in self.ledgers for id, guard in one.guards.items() if guard.verdict == "owed"}
        owed: list[Finding] = []
        others: list[Finding] = []
        for finding in self.findings:
            is_owed = finding.severity == "note" and (finding.ledger, finding.guard) in guards
            (owed if is_owed else others).append(finding)
        return owed, others


def exit_code(findings: Sequence[Finding]) -> int:
    errors = [finding for finding in findings if finding.severity == "error"]
    if any(map(stops_the_run, errors)):
        return COULD_NOT_RUN
    return BLOCKED if blocking(errors) else OUT_OF_DATE if errors else OK


def stops_the_run(finding: Finding) -> bool:
    """Return whether a finding means exit code 2. A guard never does, even if it has the id of such a rule."""
    return finding.severity == "error" and finding.guard is None and finding.rule in _COULD_NOT_RUN


def blocking(findings: Iterable[Finding]) -> list[Finding]:
    """Return the errors that `update` cannot mend."""
    return [f for f in findings if f.severity == "error" and not f.rule.startswith(PINS_PREFIX)]


def in_reading_order(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings sorted by place, each once and at its gravest, however many servers came across it."""
    gravest_first = get_args(Severity)
    once: dict[tuple[str, int, str, str, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: gravest_first.index(finding.severity)):
        path, start = (finding.span.path, finding.span.start) if finding.span else ("", 0)
        owner = finding.ledger if finding.guard and finding.ledger else ""
        once.setdefault((path, start, finding.rule, finding.message, owner), finding)
    return [once[key] for key in sorted(once)]
