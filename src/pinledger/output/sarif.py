"""SARIF 2.1.0, for code scanning and for editors."""

from __future__ import annotations

import json
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from pinledger.check.report import COULD_NOT_RUN, Report
from pinledger.core.findings import Finding
from pinledger.core.source import File, Span
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import advice
from pinledger.rules.catalogue import RULES

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_BRACES = str.maketrans({"{": "{{", "}": "}}"})
_BRACKETS = str.maketrans({"[": r"\[", "]": r"\]"})


def render(report: Report, style: Style) -> str:
    """Paths are from the top of the repository, where code scanning looks for them, so `style` has no say."""
    entries: list[tuple[Finding, str | None]] = [*((finding, None) for finding in report.findings), *report.waived]
    placed = [(finding, span, reason) for finding, reason in entries if (span := _place(finding))]
    examples = {finding.rule: finding for finding, _, _ in placed}
    indices = {id: index for index, id in enumerate(examples)}
    invocation = {
        "executionSuccessful": report.exit_code != COULD_NOT_RUN,
        "exitCode": report.exit_code,
        # Code scanning refuses a result that has no location.
        "toolExecutionNotifications": [_said(finding) for finding in report.findings if not _place(finding)],
    }
    rules = [_rule(finding) for finding in examples.values()]
    run = {
        "tool": {"driver": {"name": "pinledger", "version": version("pinledger"), "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, indices[finding.rule], span, reason) for finding, span, reason in placed],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _place(finding: Finding) -> Span | None:
    return finding.span or (File(finding.ledger, "").start if finding.ledger else None)


def _rule(example: Finding) -> dict[str, Any]:
    id = printable(example.rule)
    rule = None if example.guard else RULES.get(example.rule)
    if rule is None:
        return {"id": id, "shortDescription": _message(f"The guard {id} must hold.")}
    return {
        "id": id,
        "shortDescription": _message(rule.summary),
        "help": _message(rule.summary, rule.remedy),
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding, rule_index: int, span: Span, waiver: str | None) -> dict[str, Any]:
    related = [{"id": index, **_location(*label)} for index, label in enumerate(finding.related)]
    return {
        "ruleId": printable(finding.rule),
        "ruleIndex": rule_index,
        **_said(finding),
        "locations": [_location(span, finding.label)],
        "relatedLocations": related,
        "suppressions": [] if waiver is None else [{"kind": "inSource", "justification": safe(waiver)}],
    }


def _said(finding: Finding) -> dict[str, Any]:
    return {"level": finding.severity, "message": _message(finding.message, *finding.details, *advice(finding))}


def _message(*lines: str) -> dict[str, str]:
    """SARIF reads `{0}` as a placeholder, and `[text](target)` as a link."""
    text = "\n".join(map(safe, filter(None, lines))).translate(_BRACES)
    return {"text": text.translate(_BRACKETS) if "](" in text else text}


def _location(span: Span, label: str) -> dict[str, Any]:
    region = {"startLine": span.line, "startColumn": span.column}
    if span.end > span.start:
        end = replace(span, start=span.end)
        region |= {"endLine": end.line, "endColumn": end.column}
    artifact = {"uri": quote(span.path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    location = {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    return {**location, "message": _message(label)} if label else location
