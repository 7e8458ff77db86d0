"""Findings about a ledger's observations: those that are edited or orphaned, and those that an owed guard fails on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pinledger.core.findings import Finding, InputError, Label, Rule
from pinledger.formulas.diagnosis import failure
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard, Outcome, deciding_comparison, judge
from pinledger.formulas.values import show
from pinledger.ledger.entries import Entry
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.ledger.observations.readings import LastReading, Observed

EDITED = Rule(
    "observation-edited",
    "warning",
    "A record in the observation file is not as `observe` wrote it, so its readings are stale.",
    "restore the record from git, or observe the source again",
)
ORPHANED = Rule(
    "observation-orphaned",
    "warning",
    "The observation file has records of a source that the ledger lacks, so nothing uses them.",
    "if the source was renamed, rename it in this file too; otherwise delete its records",
)
FAILS_ON_LAST_READING = Rule(
    "fails-on-last-reading",
    "warning",
    "A guard is owed until the next boot, and the last reading, taken under other settings, would fail it.",
    "make sure that the change makes up for it, and observe the next boot",
)


def audit_observations(ledger: Ledger, outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    """Yield the findings about the ledger's observation file."""
    last: dict[str, LastReading] = {}
    for name, records in ledger.observations.records.items():
        if (source := _source(ledger, name)) is None:
            yield ORPHANED.at(records[0].place, f"these readings are of {name}, and the ledger has no such source")
        elif isinstance(observed := ledger.observations.of(source), Observed):
            last |= observed.last_readings
            for record in records:
                if why := observed.edit_in(record):
                    yield EDITED.at(record.place, f"these readings of {name} are stale: {why}")
    for outcome in outcomes:
        if outcome.verdict == "owed" and outcome.guard.severity == "error":
            yield from _against_last_readings(outcome, ledger, last)


def _source(ledger: Ledger, name: str) -> Entry | None:
    if name == HOST:
        return ledger.host.entry()
    return ledger.sources[name].entry if name in ledger.sources else None


def _against_last_readings(owed: Outcome, ledger: Ledger, last: dict[str, LastReading]) -> Iterator[Finding]:
    guard = owed.guard
    stale = [(leaf, last[leaf.name]) for leaf in ledger.evaluator.inputs(guard.that) if leaf.name in last]
    if not stale:
        return
    if failed := [reading for _, reading in stale if reading.is_boot_error]:
        verdict, details = f"the last boot failed ({failed[0].value})", []
    else:
        evaluator = ledger.evaluator.turning({leaf.key: reading.value for leaf, reading in stale})
        try:
            outcome = judge(guard, evaluator)
        except InputError:  # a part that the unknown reading kept from being reached
            return
        if outcome.verdict != "fails" or _expects_another_reading(guard, evaluator, [one for _, one in stale]):
            return
        verdict = f"it fails on the last reading ({failure(outcome, None, evaluator).message})"
        details = [f"{leaf.name} was {show(reading.value)}" for leaf, reading in stale]
    moved = "; ".join(dict.fromkeys(reading.changes for _, reading in stale))
    related = [Label(span, "the last reading") for span in dict.fromkeys(reading.span for _, reading in stale)]
    message = f"{guard.id} is owed, and {verdict}; since then, {moved}"
    yield FAILS_ON_LAST_READING.at(guard.span, message, related=related, details=details)


def _expects_another_reading(guard: Guard, evaluator: Evaluator, readings: Sequence[LastReading]) -> bool:
    """Return whether the guard confirms a forecast that has moved, which the last reading is bound to differ from."""
    comparison = deciding_comparison(guard.that, evaluator)
    if comparison is None or comparison.operator != "==":
        return False
    return any(leaf.key in reading.moved_knobs for leaf in evaluator.inputs(comparison) for reading in readings)
