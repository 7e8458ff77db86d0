"""Renders a report as Markdown, for a pull request or a job's summary."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.check.report import Report
from pinledger.core.findings import Finding
from pinledger.core.secrets import mask
from pinledger.output.markdown_text import markdown_block, markdown_code, markdown_line, markdown_text
from pinledger.output.pieces import code_and_words
from pinledger.output.report_page import headline, remarks, sentence
from pinledger.output.style import Style
from pinledger.output.text import closing_lines, finding_text

MOST_BYTES = 60_000
"""The length at which a page is cut, since GitHub refuses a comment of more than 65,536 characters."""
_CUT_SHORT = "\nThe rest is left out for length. `pinledger check --format json` gives all of it.\n"


def render(report: Report, style: Style) -> str:
    parts: list[str] = []
    size = 0
    for part in _parts(report, replace(style, colour=False)):
        size += len(part.encode()) + 1
        if size > MOST_BYTES:
            return "\n".join([*parts, _CUT_SHORT])
        parts.append(part)
    return "\n".join(parts) + "\n"


def _parts(report: Report, style: Style) -> Iterator[str]:
    """Yield the page's parts, the most important first, so that it may end after any of them."""
    yield f"## pinledger: {headline(report)}"
    yield from (f"\n{markdown_line(code_and_words(sentence(line)))}" for line in closing_lines(report, style))
    for severity, title in (("error", "Errors"), ("warning", "Warnings")):
        findings = [finding for finding in report.findings if finding.severity == severity]
        yield from [f"\n### {title}"] if findings else []
        yield from (f"\n{markdown_block(finding_text(finding, style), 'text')}" for finding in findings)
    for title, is_checklist, entries in remarks(report):
        yield f"\n### {title}\n"
        yield from (f"- {'[ ] ' if is_checklist else ''}{_remark(*entry, style)}" for entry in entries)
    for ledger in report.ledgers:
        if ledger.guards:
            yield f"\n### {markdown_code(style.path(ledger.path))}\n\n| Guard | Verdict |\n| :-- | :-- |"
        for id, guard in ledger.guards.items():
            emphasis = "**" if guard.verdict in ("fails", "unproven") else ""
            yield f"| {markdown_code(id, in_table=True)} | {emphasis}{markdown_text(mask(guard.summary))}{emphasis} |"


def _remark(finding: Finding, words: str, style: Style) -> str:
    place = f" at {markdown_code(style.place(finding.span))}" if finding.span else ""
    return f"{markdown_code(finding.rule)}{place}: {markdown_line(code_and_words(words))}"
