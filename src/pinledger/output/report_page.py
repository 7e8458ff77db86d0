"""The words of `check`'s page. The Markdown and HTML formats only lay them out."""

from __future__ import annotations

from typing import NamedTuple

from pinledger.checking.report import BLOCKED, COULD_NOT_RUN, OK, OUT_OF_DATE, Report
from pinledger.core.findings import Finding
from pinledger.core.secrets import mask

_HEADLINES = {
    OK: "nothing blocks",
    BLOCKED: "blocked",
    COULD_NOT_RUN: "could not run",
    OUT_OF_DATE: "pins are out of date",
}


class Remarks(NamedTuple):
    title: str
    is_checklist: bool
    entries: list[tuple[Finding, str]]
    """Each finding with what is said of it, masked."""


def headline(report: Report) -> str:
    return _HEADLINES[report.exit_code]


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def remarks(report: Report) -> list[Remarks]:
    """Everything that neither blocks nor warns, in brief."""
    owed_guards = {
        (ledger.path, id) for ledger in report.ledgers for id, guard in ledger.guards.items() if guard.verdict == "owed"
    }
    owed, notes = [], []
    for note in (finding for finding in report.findings if finding.severity == "note"):
        if (note.ledger, note.guard) in owed_guards:
            words = [*note.details, note.message.removeprefix("owed after boot: "), note.remedy]
            owed.append((note, "; ".join(map(mask, filter(None, words)))))
        else:
            notes.append((note, mask(note.message)))
    waived = [(finding, f"{mask(finding.message)} (waived: {mask(reason)})") for finding, reason in report.waived]
    lists = [Remarks("Owed after boot", True, owed), Remarks("Waived", False, waived), Remarks("Notes", False, notes)]
    return [one for one in lists if one.entries]
