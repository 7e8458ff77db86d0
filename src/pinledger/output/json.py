"""Renders a report as JSON for programs. Keys are only ever added."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from pinledger.check.report import LedgerReport, Report
from pinledger.core.findings import Finding
from pinledger.core.quantities import Number
from pinledger.core.secrets import mask, mask_value
from pinledger.core.source import Span
from pinledger.output.style import Style

VERSION = 1


def render(report: Report, style: Style) -> str:
    waived = [{**finding_data(waiver.finding, style), "reason": mask(waiver.reason)} for waiver in report.waived]
    ledgers = [_ledger(ledger, style) for ledger in report.ledgers]
    return document(report.findings, style, ledgers=ledgers, waived=waived, coverage=asdict(report.coverage))


def document(findings: Iterable[Finding], style: Style, **more: Any) -> str:
    """Return the JSON that every command prints, with `more` as that command's own keys."""
    data = {"version": VERSION, "findings": [finding_data(finding, style) for finding in findings], **more}
    # One line for each item of a list: as easy to read as full indentation, and many times faster to write.
    parts = [
        f"  {json.dumps(key)}: "
        + (
            "[\n    " + ",\n    ".join(map(json.dumps, item)) + "\n  ]"
            if item and isinstance(item, list)
            else json.dumps(item)
        )
        for key, item in data.items()
    ]
    return "{\n" + ",\n".join(parts) + "\n}\n"


def number(value: Number | None) -> int | float | None:
    if value is None or isinstance(value, int):
        return value
    return float(value) if -(10**300) < value < 10**300 else round(value)


def place(span: Span | None, style: Style) -> dict[str, Any]:
    return {"path": style.path(span.path) if span else None, "line": span.line if span else None}


def finding_data(finding: Finding, style: Style) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": mask(finding.message),
        **place(finding.span, style),
        "column": finding.span.column if finding.span else None,
        "ledger": finding.ledger and style.path(finding.ledger),
        "guard": finding.guard,
        "server": finding.server,
        "details": [mask(detail) for detail in finding.details],
        "remedy": mask(finding.remedy),
        "fixes": [{"knob": fix.knob, "value": mask_value(fix.knob, fix.value)} for fix in finding.fixes],
    }


def _ledger(ledger: LedgerReport, style: Style) -> dict[str, Any]:
    return {
        "path": style.path(ledger.path),
        "values": {
            name: {"low": number(value.low), "high": number(value.high), "text": value.text}
            for name, value in ledger.values.items()
        },
        "guards": {id: {"verdict": guard.verdict, "text": guard.summary} for id, guard in ledger.guards.items()},
    }
