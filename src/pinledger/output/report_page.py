"""Supplies the words of `check`'s page. The Markdown and HTML formats only lay them out."""

from __future__ import annotations

from typing import NamedTuple

from pinledger.check.report import BLOCKED, COULD_NOT_RUN, OK, OUT_OF_DATE, Report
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
    """The findings, each with its masked text."""


def headline(report: Report) -> str:
    return _HEADLINES[report.exit_code]


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def remarks(report: Report) -> list[Remarks]:
    """Return brief lists of everything that neither blocks nor warns."""
    owing, others = report.owed_and_others()
    owed = [(note, _what_is_owed(note)) for note in owing]
    notes = [(note, mask(note.message)) for note in others if note.severity == "note"]
    waived = [(finding, f"{mask(finding.message)} (waived: {mask(reason)})") for finding, reason in report.waived]
    lists = [Remarks("Owed after boot", True, owed), Remarks("Waived", False, waived), Remarks("Notes", False, notes)]
    return [one for one in lists if one.entries]


def _what_is_owed(note: Finding) -> str:
    words = [*note.details, note.message.removeprefix("owed after boot: "), note.remedy]
    return "; ".join(map(mask, filter(None, words)))
