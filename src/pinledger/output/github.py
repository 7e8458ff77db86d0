"""Workflow commands, which GitHub shows as annotations on the lines at fault, and the job's summary."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.check.report import Report
from pinledger.core.findings import Finding
from pinledger.output import markdown
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import advice, tally

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report, style: Style) -> str:
    style = _from_the_top(style)
    return "\n".join([*(_annotation(finding, style) for finding in report.findings), tally(report, style)]) + "\n"


def job_summary(report: Report, style: Style) -> str:
    return markdown.render(report, _from_the_top(style))


def _from_the_top(style: Style) -> Style:
    """GitHub takes paths from the top of the repository, whatever the step's working folder."""
    return replace(style, here=style.root, colour=False)


def _annotation(finding: Finding, style: Style) -> str:
    span = finding.span
    properties = {"file": span.path, "line": str(span.line), "col": str(span.column)} if span else {}
    properties["title"] = finding.rule
    listed = ",".join(f"{key}={printable(value.translate(_IN_PROPERTY))}" for key, value in properties.items())
    # The job's log shows the message without the properties, so it names the place too.
    places = [style.place(place) + (f": {safe(text)}" if text else "") for place, text in finding.labels]
    lines = [safe(finding.message), *places, *map(safe, [*finding.details, *advice(finding)])]
    message = "\n".join(lines).translate(_IN_MESSAGE)
    return f"::{_COMMANDS[finding.severity]} {listed}::{message}"
