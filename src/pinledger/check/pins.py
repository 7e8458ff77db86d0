"""Holds a ledger's pin file against what the ledger evaluates to now."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.check.bumped_pins import is_only_bumped
from pinledger.check.report import LedgerReport, blocking
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.formats.document import entries_at, node_at
from pinledger.formats.registry import read_document
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import EDITION, FIRST_EDITION, SECTIONS, Record, format_pins, in_edition, read_pins
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import PINS_MISSING, PINS_OUTDATED

_MOST_LINES = 40


def pins_text(report: LedgerReport, edition: int = EDITION) -> str:
    """Return a pin file's content. Raises InputError while anything blocks, so that a failure is never pinned."""
    if blockers := blocking(report.findings):
        raise InputError(*blockers)
    record = report.record if edition == EDITION else in_edition(report.record, report.editions, edition)
    return format_pins(record, edition)


def pin_finding(report: LedgerReport, workspace: Workspace) -> Finding | None:
    """Return what is wrong with the ledger's pin file, or None if it is up to date or the ledger blocks."""
    if blocking(report.findings):
        return None
    path = side_file(report.path, "pins")
    if not workspace.tree.is_file(path):
        return PINS_MISSING.at(workspace.file(report.path).start, f"{path} does not exist yet")
    try:
        file = workspace.file(path)
        if file.text == pins_text(report):
            return None
        pins = read_pins(file)
        pinned, now = pins.record, in_edition(report.record, report.editions, pins.edition)
        if pins.edition == FIRST_EDITION:
            left_out = report.withheld | _assumed_since(pinned, now, report.assumed)
            left_out |= {name for lines in pinned.values() for name in lines if name.startswith(report.newly_read)}
            left_out -= _plain_knobs(pinned) & _plain_knobs(now)
            pinned, now = _without(left_out, pinned), _without(left_out, now)
        return _difference(file, pinned, now, report)
    except InputError as error:
        (cause, *_) = error.findings
        if cause.rule == INVALID_LEDGER.id:  # a later release's pins are not ours to rewrite
            return cause
        return PINS_OUTDATED.at(cause.span, f"the pin file cannot be read: {cause.message}")


def _assumed_since(pinned: Record, now: Record, assumed: set[str]) -> set[str]:
    """Return the names that the first edition pinned as unknown because a Secret might have set them."""
    if not assumed:
        return set()
    unknown = {name for lines in pinned.values() for name, text in lines.items() if text.startswith("unknown")}
    return {name for name in unknown if name in assumed or not any(name in lines for lines in now.values())}


def _plain_knobs(record: Record) -> set[str]:
    """Return the knobs that are typed as a plain number, which every release reads alike."""
    return {name for name, text in record.get("knobs", {}).items() if text.replace(",", "").isdecimal()}


def _without(names: set[str], record: Record) -> Record:
    return {section: {name: lines[name] for name in lines.keys() - names} for section, lines in record.items()}


def _difference(file: File, pinned: Record, now: Record, report: LedgerReport) -> Finding | None:
    moved = list(moved_lines(pinned, now))
    if not moved:
        return None  # only its quoting or line ends differ
    lines = []
    for section, name, old, new in moved:
        label = f"{name} ({section})" if section in ("formulas", "conditions", "waivers", "digests") else name
        lines += [f"{sign} {label}: {text}" for sign, text in (("-", old), ("+", new)) if text is not None]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    root = read_document(file, "yaml")
    first = next(
        (node_at(root, section, name) for section, name, *_ in moved if name in entries_at(root, section)), None
    )
    message = f"{len(moved)} pinned line{'s have' if len(moved) > 1 else ' has'} moved"
    span = first.span if first else file.start
    if is_only_bumped(pinned, now, [(section, name) for section, name, *_ in moved], report):
        message = (
            "the pins are from before an image bump, which moves no setting; the next `pinledger update` records it"
        )
        return PINS_OUTDATED.at(span, message, severity="note", details=lines)
    return PINS_OUTDATED.at(span, message, details=lines)


def moved_lines(before: Record, after: Record) -> Iterator[tuple[str, str, str | None, str | None]]:
    """Yield each differing line's section, name, old text and new text. A text is None where there is no line."""
    for section in dict.fromkeys([*SECTIONS, *before]):
        old, new = before.get(section, {}), after.get(section, {})
        for name in sorted({*old, *new}):
            if old.get(name) != new.get(name):
                yield section, name, old.get(name), new.get(name)
