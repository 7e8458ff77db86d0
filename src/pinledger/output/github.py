"""Renders a report for GitHub Actions: annotations on the lines at fault, and the job's summary."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.check.report import Report
from pinledger.core.findings import Finding
from pinledger.output import markdown
from pinledger.output.style import Style, counted, printable, safe
from pinledger.output.text import advice, closing_lines

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MOST_ANNOTATIONS = {"error": 9, "warning": 10, "note": 10}
"""GitHub shows ten of each level in a step, and a step that fails spends one error on its exit code."""
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report, style: Style) -> str:
    """Return an annotation for each finding, and the closing lines."""
    style = _from_the_top(style)
    lines = [
        line
        for severity in _COMMANDS
        for line in _annotations([finding for finding in report.findings if finding.severity == severity], style)
    ]
    return "\n".join([*lines, *closing_lines(report, style)]) + "\n"


def job_summary(report: Report, style: Style) -> str:
    return markdown.render(report, _from_the_top(style))


def _from_the_top(style: Style) -> Style:
    """Return a style with paths from the top of the repository, as GitHub takes them in any working folder."""
    return replace(style, here=style.root, colour=False)


def _annotations(findings: Sequence[Finding], style: Style) -> list[str]:
    """Return the annotations of one severity. Where there are too many to show, the last one stands for the rest."""
    most = _MOST_ANNOTATIONS[findings[0].severity] if findings else 0
    if len(findings) <= most:
        return [_annotation(finding, style) for finding in findings]
    shown, rest = findings[: most - 1], findings[most - 1 :]
    title = f"and {counted(len(rest), f'more {rest[0].severity}')}"
    summary = f"::{_COMMANDS[rest[0].severity]} title=pinledger::{title}; the step's log lists them all"
    # Each line starts with a word of ours, so that the runner takes nothing in it for a command.
    logged = [
        f"{finding.severity}[{printable(finding.rule)}]: {'; '.join(_lines(finding, style))}".replace("##[", "## [")
        for finding in rest
    ]
    return [*(_annotation(finding, style) for finding in shown), summary, *logged]


def _annotation(finding: Finding, style: Style) -> str:
    span = finding.span
    properties = {"file": span.path, "line": str(span.line), "col": str(span.column)} if span else {}
    properties["title"] = finding.rule
    listed = ",".join(f"{key}={printable(value.translate(_IN_PROPERTY))}" for key, value in properties.items())
    message = "\n".join(_lines(finding, style)).translate(_IN_MESSAGE)
    return f"::{_COMMANDS[finding.severity]} {listed}::{message}"


def _lines(finding: Finding, style: Style) -> list[str]:
    # The job's log shows the message without the properties, so it names the place too.
    places = [style.place(place) + (f": {safe(text)}" if text else "") for place, text in finding.labels]
    return [safe(finding.message), *places, *map(safe, [*finding.details, *advice(finding)])]
