"""Renders `diff` as text, as Markdown for a pull request, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pinledger.check.report import GuardReport
from pinledger.core.secrets import mask
from pinledger.history.changes import DeploymentDiff, Diff, Move
from pinledger.output.diff_blocks import PageBlock
from pinledger.output.diff_page import rollback_command, sections, summary
from pinledger.output.diff_verdict import LOOK_AT, look_at, verdict
from pinledger.output.excerpts import columns
from pinledger.output.json import finding_data, place
from pinledger.output.links import links_data
from pinledger.output.markdown_text import markdown_block, markdown_code, markdown_line, markdown_text
from pinledger.output.pieces import Code, code_and_words, with_arrows
from pinledger.output.report_page import sentence
from pinledger.output.style import Style, printable

_WIDEST_COLUMN = 44
_BULLETS = {"list": "- ", "checklist": "- [ ] "}


def diff_text(diff: Diff, style: Style) -> str:
    """Return the reviewer's page for a terminal."""
    lines = []
    if diff.deployments or diff.raised or diff.findings:
        (word, reasons), first = verdict(diff), look_at(diff, style)
        lines = [style.paint(word.capitalize(), "strong") + (f": {reasons}." if reasons else ".")]
        lines += [printable("".join([LOOK_AT, " ", *first])), ""]
    for section in sections(diff, style):
        lines.append(style.paint(printable("".join(section.heading)), "strong"))
        for block in section.blocks:
            title = style.paint(printable(block.title), "error" if block.is_alarming else "frame")
            lines += [f"  {title}"] if title else []
            lines += [f"    {style.paint(block.legend, 'faint')}"] if block.legend else []
            lines += [f"    {line}".rstrip() for line in _text_lines(block)]
        lines.append("")
    return "\n".join([*lines, printable(summary(diff))])


def _text_lines(block: PageBlock) -> Iterator[str]:
    rows = [[printable(piece) for piece in line] for line in block.lines]
    if block.form != "moves":
        yield from (("[ ] " if block.form == "checklist" else "") + "".join(row) for row in rows)
        return
    names, olds = (
        max((width for row in rows if (width := columns(row[column])) <= _WIDEST_COLUMN), default=0)
        for column in (0, 1)
    )
    for name, old, new in rows:
        move = f"{' ' * (olds - columns(old))}{old} -> " if old else ""
        yield f"{name}{' ' * (names - columns(name))}  {move}{new}"


def diff_markdown(diff: Diff, style: Style) -> str:
    """Return the reviewer's page as Markdown, ready to post on a pull request."""
    (word, reasons), first = verdict(diff), look_at(diff, style)
    parts = [f"## pinledger: {word}", *([markdown_line(code_and_words(sentence(reasons)))] if reasons else [])]
    parts += [f"**{LOOK_AT}** {markdown_line(with_arrows(first))}"] if first else []
    if diff.findings:
        faults = [[Code(style.place(f.span) if f.span else f.rule), f": {mask(f.message)}"] for f in diff.findings]
        parts += _markdown_parts(PageBlock("list", "Could not be compared", faults, is_alarming=True))
    for section in sections(diff, style):
        parts.append(f"### {markdown_line(section.heading)}")
        parts += [part for block in section.blocks for part in _markdown_parts(block)]
    parts.append(f"{markdown_text(sentence(summary(diff)))} Compared with `{diff.commit[:9]}`.")
    return "\n\n".join(parts) + "\n"


def _markdown_parts(block: PageBlock) -> Iterator[str]:
    if block.title:
        yield f"{':warning: ' if block.is_alarming else ''}**{markdown_text(block.title)}**"
    if block.legend:
        yield f"*{block.legend}*"
    if block.form == "command":
        yield markdown_block(block.lines[0][0], "sh")
    elif block.form == "moves":
        rows = [
            [markdown_code(name, in_table=True), markdown_text(old), markdown_text(new)]
            for name, old, new in block.lines
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in [["", "Before", "After"], [":--", "--:", "--:"], *rows])
    else:
        yield "\n".join(_BULLETS.get(block.form, "") + markdown_line(with_arrows(line)) for line in block.lines)


def diff_data(diff: Diff, style: Style) -> dict[str, Any]:
    """Return the data that `diff --format json` prints."""
    deployments = [_deployment_data(one, style) for one in diff.deployments]
    data = {"ref": diff.ref, "commit": diff.commit, "untouched": diff.untouched, "deployments": deployments}
    return data | {"raised": [finding_data(finding, style) for finding in diff.raised]}


def _deployment_data(one: DeploymentDiff, style: Style) -> dict[str, Any]:
    def moved(move: Move) -> dict[str, Any]:
        return {"name": move.name, "before": move.before, "after": move.after}

    def verdict(guard: GuardReport | None) -> dict[str, str] | None:
        return guard and {"verdict": guard.verdict, "text": guard.summary}

    rollback = one.rollback and {
        "command": rollback_command(one, style),
        "holds": one.rollback.holds,
        "findings": [finding_data(finding, style) for finding in one.rollback.blockers],
        "by_hand": [moved(move) for move in one.rollback.by_hand],
    }
    return {
        "path": style.path(one.path),
        "server": one.server,
        "status": one.status,
        "was": one.was and {"path": style.path(one.was[0]), "server": one.was[1]},
        "weakenings": [{key: text and mask(text) for key, text in w._asdict().items()} for w in one.weakenings],
        "knobs": [moved(move) | place(move.span, style) for move in one.knobs],
        "values": [moved(move) for move in one.values],
        "guards": [
            {"id": g.id, "before": verdict(g.before), "after": verdict(g.after)} for g in one.guards if g.has_moved
        ],
        "partners": [
            {"name": p.name, "value": p.text, "through": p.through} | place(p.span, style) for p in one.partners
        ],
        "clients": links_data(one.clients, style),
        "stale": [{"name": stale.name, "was": stale.was, "reason": mask(stale.reason)} for stale in one.stale],
        "owed": [{key: mask(text) for key, text in owed._asdict().items()} for owed in one.owed],
        "rollback": rollback,
        "raised": [finding_data(finding, style) for finding in one.raised],
        "mended": [finding_data(finding, style) for finding in one.mended],
    }
