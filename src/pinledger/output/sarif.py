"""Renders a report as SARIF 2.1.0, for code scanning and for editors."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from pinledger.check.report import COULD_NOT_RUN, Report, Waived
from pinledger.core.findings import Finding, Rule
from pinledger.core.source import File, Span
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import advice

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_BRACES = str.maketrans({"{": "{{", "}": "}}"})
_BRACKETS = str.maketrans({"[": r"\[", "]": r"\]"})


def render(report: Report, style: Style) -> str:
    """Return the report as SARIF. Paths are from the top of the repository, so `style` has no say."""
    # Both are slow to import, and no other format needs them.
    from importlib.metadata import version

    from pinledger.rules.catalogue import RULES

    placed = [(finding, span) for finding in report.findings if (span := _place(finding))]
    examples = {finding.rule: finding for finding, _ in placed}
    indices = {id: index for index, id in enumerate(examples)}
    # Code scanning refuses a result that has no location, and would open an alert for a suppressed one.
    notifications = [_level_and_message(finding) for finding in report.findings if not _place(finding)]
    invocation = {
        "executionSuccessful": report.exit_code != COULD_NOT_RUN,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [*notifications, *map(_waived, report.waived)],
    }
    rules = [_rule(id, None if example.guard else RULES.get(id)) for id, example in examples.items()]
    run = {
        "tool": {"driver": {"name": "pinledger", "version": version("pinledger"), "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, indices[finding.rule], span) for finding, span in placed],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _place(finding: Finding) -> Span | None:
    return finding.span or (File(finding.ledger, "").start if finding.ledger else None)


def _rule(id: str, rule: Rule | None) -> dict[str, Any]:
    """Return the description of a rule, or of a guard if `rule` is None. Code scanning asks for all three texts."""
    summary = rule.summary if rule else f"The guard {id} must hold."
    return {
        "id": printable(id),
        "shortDescription": _message(summary),
        "fullDescription": _message(summary),
        "help": _message(summary, rule.remedy if rule else "Run `pinledger explain` on it to see its terms."),
        **({"defaultConfiguration": {"level": rule.severity}} if rule else {}),
    }


def _result(finding: Finding, rule_index: int, span: Span) -> dict[str, Any]:
    return {
        "ruleId": printable(finding.rule),
        "ruleIndex": rule_index,
        **_level_and_message(finding),
        "locations": [_location(span, finding.label)],
        "relatedLocations": [{"id": index, **_location(*label)} for index, label in enumerate(finding.related)],
        "suppressions": [],
    }


def _waived(waived: Waived) -> dict[str, Any]:
    finding, span = waived.finding, _place(waived.finding)
    return {
        "level": "note",
        "message": _message(f"{finding.rule} is waived: {waived.reason}", finding.message),
        "locations": [_location(span, finding.label)] if span else [],
    }


def _level_and_message(finding: Finding) -> dict[str, Any]:
    return {"level": finding.severity, "message": _message(finding.message, *finding.details, *advice(finding))}


def _message(*lines: str) -> dict[str, str]:
    """Return a message object, escaped where SARIF would read `{0}` as a placeholder or `[a](b)` as a link."""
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
