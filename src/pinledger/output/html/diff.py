"""Renders `diff` as HTML: the reviewer's page, with each budget before and after."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.check.report import GuardReport
from pinledger.history.changes import DeploymentDiff, Diff, GuardMove
from pinledger.output.diff_blocks import PageBlock, title
from pinledger.output.diff_page import sections, summary
from pinledger.output.diff_verdict import LOOK_AT, look_at, verdict
from pinledger.output.html.budgets import FLOORS, guard_html
from pinledger.output.html.markup import Html, finding_html, inline, page, tag
from pinledger.output.pieces import with_arrows
from pinledger.output.report_page import sentence
from pinledger.output.style import Style


def diff_html(diff: Diff, style: Style) -> str:
    (word, reasons), first = verdict(diff), look_at(diff, style)
    opening = [tag("p", tag("strong", LOOK_AT), " ", inline(with_arrows(first)))] if first else []
    body = [*opening, *_sections(diff, style), tag("p", sentence(summary(diff)))]
    return page(f"pinledger: {word}", reasons and sentence(reasons.replace("`", "")), body)


def _sections(diff: Diff, style: Style) -> Iterator[Html]:
    if diff.findings:
        yield tag("section", tag("h2", "Could not be compared"), [finding_html(f, style) for f in diff.findings])
    deployments = {title(one, style): one for one in diff.deployments}
    for heading, blocks in sections(diff, style):
        parts = [_block(block) for block in blocks]
        if one := deployments.get(heading[0]):
            # The bars follow the tables, the last of which explains their words.
            at = max((index + 1 for index, block in enumerate(blocks) if block.form == "moves"), default=len(blocks))
            parts[at:at] = _budgets(one, style)
        yield tag("section", tag("h2", inline(heading)), parts)


def _budgets(one: DeploymentDiff, style: Style) -> list[Html]:
    parts = []
    for heading, moves in (("Budgets", one.guards), (FLOORS, one.floors)):
        drawn = [guard_html(move.id, _states(move), style) for move in moves if _is_drawn(move)]
        parts += [tag("h3", heading), *drawn] if drawn else []
    return parts


def _states(move: GuardMove) -> dict[str, GuardReport]:
    return {caption: guard for caption, guard in (("Before", move.before), ("After", move.after)) if guard}


def _is_drawn(move: GuardMove) -> bool:
    """Return whether a guard's terms moved, which they may do while its slack stays."""
    before, after = (
        [term.text for term in (*guard.budget.terms, guard.budget.limit)] if guard and guard.budget else []
        for guard in (move.before, move.after)
    )
    return before != after


def _block(block: PageBlock) -> Html:
    if block.form == "moves":
        head = tag("tr", tag("td"), tag("th", "Before"), tag("th", "After"))
        rows = [tag("tr", [tag("td", inline([cell])) for cell in line]) for line in block.lines]
        body = [tag("table", head, rows)]
    elif block.form == "command":
        body = [tag("pre", block.lines[0])]
    elif block.form == "words":
        body = [tag("p", inline(with_arrows(line))) for line in block.lines]
    else:
        body = [tag(f"ul.{block.form}", [tag("li", inline(with_arrows(line))) for line in block.lines])]
    heading = tag("h3", "\u26a0\ufe0e " if block.is_alarming else "", block.title) if block.title else ""
    legend = tag("p.detail", block.legend) if block.legend else ""
    return tag("div.finding.error" if block.is_alarming else "div", heading, legend, body)
