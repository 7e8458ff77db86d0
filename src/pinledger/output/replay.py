"""Renders the result of `replay` as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pinledger.check.report import blocking
from pinledger.core.findings import Finding
from pinledger.core.secrets import mask
from pinledger.history.replay import Replay
from pinledger.output.json import finding_data
from pinledger.output.style import Style, counted, printable, safe


def replay_text(replay: Replay, style: Style) -> str:
    blocks = [["before the range", *_lines("=", replay.at_start, style)]] if replay.at_start else []
    for commit, appeared, went in replay.changes:
        heading = f"{style.paint(commit.id[:9], 'strong')} {commit.date} {safe(commit.subject)}"
        blocks.append([heading, *_lines("+", appeared, style), *_lines("-", went, style)])
    stopped = sum(bool(blocking(change.appeared)) for change in replay.changes)
    tally = (
        f"{counted(replay.commits, 'commit')}, {replay.checked:,} touching an input: "
        f"{stopped:,} would have been stopped; {counted(len(replay.at_end), 'finding')} left at the end"
    )
    return "\n\n".join([*map("\n".join, blocks), tally])


def _lines(sign: str, findings: Iterable[Finding], style: Style) -> list[str]:
    return [
        f"  {style.paint(f'{sign} {f.severity}[{printable(f.rule)}]', 'good' if sign == '-' else f.severity)}"
        f"{f' {style.place(f.span)}' if f.span else ''}: {safe(f.message)}"
        for f in findings
    ]


def replay_data(replay: Replay, style: Style) -> dict[str, Any]:
    def listed(findings: Iterable[Finding]) -> list[dict[str, Any]]:
        return [finding_data(finding, style) for finding in findings]

    commits = [
        {"commit": c.id, "date": c.date, "subject": mask(c.subject), "appeared": listed(appeared), "went": listed(went)}
        for c, appeared, went in replay.changes
    ]
    counts = {"in_range": replay.commits, "checked": replay.checked}
    return {**counts, "at_start": listed(replay.at_start), "commits": commits, "at_end": listed(replay.at_end)}
