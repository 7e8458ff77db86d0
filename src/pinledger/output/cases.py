"""Splits a report into test cases: each guard, each ledger's inputs, each pin file, and each file of other servers."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from pinledger.check.report import GuardReport, LedgerReport, Report
from pinledger.core.findings import PINS_PREFIX, Finding

_INPUTS, _PINS, _SERVERS = "[inputs]", "[pins]", "[servers]"


class ReportCase(NamedTuple):
    path: str
    """The file, which is empty for findings about the run as a whole."""
    name: str
    findings: list[Finding]
    ledger: LedgerReport | None
    guard: GuardReport | None
    is_pins: bool


def cases_of(report: Report) -> list[ReportCase]:
    """Return a report's cases. Every finding is in exactly one."""
    ledgers = {ledger.path: ledger for ledger in report.ledgers}
    cases = []
    for (path, key), findings in _grouped(report).items():
        ledger = ledgers.get(path)
        guards = ledger.guards if ledger else {}
        # The brackets stay only where a guard has taken the plain name.
        name = key if key.strip("[]") in guards else key.strip("[]")
        cases.append(ReportCase(path, name, findings, ledger, guards.get(key), key == _PINS))
    return cases


def _grouped(report: Report) -> dict[tuple[str, str], list[Finding]]:
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for ledger in report.ledgers:
        groups.update({(ledger.path, name): [] for name in (_INPUTS, *ledger.guards, _PINS)})
    claimed = {server for ledger in report.ledgers for server in ledger.servers}
    groups.update({(path, _SERVERS): [] for path, name in report.servers if (path, name) not in claimed})
    for finding in report.findings:
        path = finding.ledger or (finding.span.path if finding.span else "")
        other = _SERVERS if (path, _SERVERS) in groups else _INPUTS
        groups[path, finding.guard or (_PINS if finding.rule.startswith(PINS_PREFIX) else other)].append(finding)
    return groups
