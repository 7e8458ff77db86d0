"""Renders a report for a terminal."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from pinledger.check.report import LedgerReport, Report
from pinledger.core.findings import Finding, Fix, Label
from pinledger.core.quoting import shell_word
from pinledger.output.excerpts import columns, excerpt
from pinledger.output.style import Style, counted, printable, safe

_MOST_NOTES = 12
_DETAIL_WIDTH = 100
_VERDICTS = {"holds": "hold", "fails": "fail", "unproven": "unproven", "owed": "owed", "waived": "waived"}


def render(report: Report, style: Style) -> str:
    return findings_text(report.findings, style) + "\n".join(closing_lines(report, style)) + "\n"


def findings_text(findings: Sequence[Finding], style: Style) -> str:
    """Return errors and warnings in full, then notes in brief. Any text ends in a blank line."""
    blocks = [finding_text(finding, style) for finding in findings if finding.severity != "note"]
    notes = sorted((finding for finding in findings if finding.severity == "note"), key=lambda note: note.guard is None)
    lines = [_note_line(note, style) for note in notes[:_MOST_NOTES]]
    if len(notes) > _MOST_NOTES:
        lines.append(f"and {counted(len(notes) - _MOST_NOTES, 'more note')}; --format json lists them all")
    return "".join(f"{block}\n\n" for block in [*blocks, "\n".join(lines)] if block)


def _heading(finding: Finding, style: Style) -> str:
    return style.paint(f"{finding.severity}[{printable(finding.rule)}]", finding.severity)


def _note_line(note: Finding, style: Style) -> str:
    place = f"{style.place(note.span)}: " if note.span else ""
    remedy = f"; {safe(note.remedy)}" if note.guard and note.remedy else ""
    return f"{_heading(note, style)}: {place}{safe(note.message)}{remedy}"


def finding_text(finding: Finding, style: Style) -> str:
    lines = [f"{_heading(finding, style)}: {style.paint(safe(finding.message), 'strong')}"]
    labels = finding.labels
    primary = labels[0] if finding.span else None
    margin = " " * (1 + max((len(str(label.span.line)) for label in labels), default=1))
    for path in dict.fromkeys(label.span.path for label in labels):
        in_file = [label for label in labels if label.span.path == path]
        lead = in_file[0].span
        arrow = style.paint("-->" if in_file[0] is primary else ":::", "frame")
        lines.append(f"{margin}{arrow} {style.place(lead)}:{lead.column}")
        lines += _source_lines(sorted(in_file, key=lambda label: label.span.start), primary, finding, margin, style)
    # Advice is never folded, since it may hold something to paste.
    for first, *rest in (*(_folded(safe(line)) for line in finding.details), *([safe(x)] for x in advice(finding))):
        lines += [f"{margin} {style.paint('=', 'frame')} {first}", *(f"{margin}     {more}" for more in rest)]
    return "\n".join(lines)


def _folded(detail: str) -> list[str]:
    """Break a long sum or chain of equals into lines, between its terms."""
    lines: list[str] = []
    for part in re.split(r" (?=[+=] )", detail):
        if lines and len(lines[-1]) + len(part) < _DETAIL_WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return lines


def _source_lines(
    labels: list[Label], primary: Label | None, finding: Finding, margin: str, style: Style
) -> Iterator[str]:
    bar, shown = style.paint("|", "frame"), None
    for label in labels:
        before, marked, after = excerpt(label.span)
        text = (before + marked + after).rstrip()
        is_whole_file = label.span.end == 0 and not label.text
        if not text or is_whole_file:
            continue
        if (label.span.line, text) != shown:
            shown = (label.span.line, text)
            yield f"{style.paint(str(label.span.line).rjust(len(margin)), 'frame')} {bar} {text}"
        marks = ("^" if label is primary else "-") * max(columns(marked), 1)
        note = style.paint(f"{marks} {safe(label.text)}".rstrip(), finding.severity if label is primary else "frame")
        yield f"{margin} {bar} {' ' * columns(before)}{note}"


def advice(finding: Finding) -> list[str]:
    """Return the lines that say what to do: the fixes that were worked out, and the remedy."""
    fixes = [f"fix: {', or '.join(map(fix_text, finding.fixes))}"] if finding.fixes else []
    return [*fixes, *([f"remedy: {finding.remedy}"] if finding.remedy else [])]


def fix_text(fix: Fix) -> str:
    """Return a fix in words, with its `KNOB=VALUE` quoted for the shell. Every format prints fixes through this."""
    setting = f"{fix.knob}={fix.value}"
    if setting in (text := fix.advice or setting):
        return text.replace(setting, shell_word(setting), 1)
    return shell_word(fix.knob) + text.removeprefix(fix.knob) if text.startswith(f"{fix.knob} ") else text


def closing_lines(report: Report, style: Style) -> list[str]:
    """Return the tally, and then the line on coverage if any server was seen."""
    coverage = report.coverage
    if not (seen := coverage.read + coverage.unread):
        return [tally(report, style)]
    parts = [f"coverage: {coverage.read:,} of {counted(seen, 'server')} read"]
    if coverage.read:
        parts.append(
            f"model known for {coverage.with_model:,}, card for {coverage.with_card:,}, "
            f"clients for {coverage.with_clients:,}"
        )
    parts += [f"to raise it, run `{coverage.command}`"] if coverage.command else []
    return [tally(report, style), "; ".join(parts)]


def guard_tally(ledgers: Sequence[LedgerReport]) -> str:
    """Return how many guards the ledgers have, and how many have each verdict."""
    verdicts: Counter[str] = Counter(guard.verdict for ledger in ledgers for guard in ledger.guards.values())
    parts = [f"{verdicts[v]:,} {v if verdicts[v] == 1 else word}" for v, word in _VERDICTS.items() if verdicts[v]]
    return f"{counted(verdicts.total(), 'guard')} ({', '.join(parts)})"


def tally(report: Report, style: Style) -> str:
    """Return the line that counts what was checked, found and waived."""
    covered = [
        counted(len(found), noun) for found, noun in ((report.ledgers, "ledger"), (report.servers, "server")) if found
    ]
    if any(ledger.guards for ledger in report.ledgers):
        covered.append(guard_tally(report.ledgers))
    severities: Counter[str] = Counter(finding.severity for finding in report.findings)
    results = [style.paint(counted(severities[s], s), s) for s in ("error", "warning") if severities[s]]
    results = results or [style.paint("no errors", "good")]
    results += [f"{len(report.waived):,} waived"] if report.waived else []
    return f"{', '.join(covered)}{': ' if covered else ''}{', '.join(results)}"
