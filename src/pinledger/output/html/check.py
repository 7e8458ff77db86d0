"""Renders a report as an HTML page."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.check.report import Report
from pinledger.core.findings import Finding
from pinledger.output.html.budgets import FLOORS, guard_html
from pinledger.output.html.markup import Html, finding_html, page, tag, words
from pinledger.output.report_page import headline, remarks, sentence
from pinledger.output.style import Style
from pinledger.output.text import closing_lines

_WORST_FIRST = ("fails", "unproven", "waived", "holds", "owed")


def render(report: Report, style: Style) -> str:
    style = replace(style, colour=False)
    summary = " ".join(map(sentence, closing_lines(report, style)))
    return page(f"pinledger: {headline(report)}", summary, _sections(report, style))


def _sections(report: Report, style: Style) -> Iterator[Html]:
    for severity, title in (("error", "Errors"), ("warning", "Warnings")):
        if findings := [finding_html(finding, style) for finding in report.findings if finding.severity == severity]:
            yield tag("section", tag("h2", title), findings)
    for ledger in report.ledgers:
        guards = sorted(ledger.guards.items(), key=lambda item: _WORST_FIRST.index(item[1].verdict))
        if guards:
            heading = tag("h2", tag("code", style.path(ledger.path)))
            yield tag("section", heading, [guard_html(id, {"": guard}, style) for id, guard in guards])
    for path, floors in sorted(report.floors.items()):
        if drawn := [guard_html(name, {"": floor}, style) for name, floor in floors.items()]:
            yield tag("section", tag("h2", f"{FLOORS} in ", tag("code", style.path(path))), drawn)
    for title, is_checklist, entries in remarks(report):
        items = [_remark(finding, said, style) for finding, said in entries]
        yield tag("section", tag("h2", title), tag("ul.checklist" if is_checklist else "ul", items))


def _remark(finding: Finding, said: str, style: Style) -> Html:
    place = [" ", tag("span.place", style.place(finding.span))] if finding.span else []
    return tag("li", tag("code", finding.rule), place, tag("p", words(said)))
