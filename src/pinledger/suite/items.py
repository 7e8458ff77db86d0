"""One test for each guard, each ledger's inputs, each pin file, and each file of servers that no ledger names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from pinledger.checking.report import GuardReport, LedgerReport
from pinledger.core.findings import PINS_PREFIX, Finding
from pinledger.output.style import printable
from pinledger.suite.run import Run

_INPUTS, _PINS, _SERVERS = "[inputs]", "[pins]", "[servers]"


class CheckedFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        return []


class Check(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.replace("::", " ")


def items_of(session: pytest.Session, run: Run) -> Iterator[pytest.Item]:
    ledgers = {ledger.path: ledger for ledger in run.report.ledgers}
    parents: dict[str, CheckedFile] = {}
    for (path, name), findings in _findings_by_test(run).items():
        ledger = ledgers.get(path)
        if name == _PINS:
            body = _pins_test(run, findings, ledger)
        else:
            body = _findings_test(run, findings, ledger.guards.get(name) if ledger else None)
        if path not in parents:
            shown = printable(run.style.path(path)) or "."
            parents[path] = CheckedFile.from_parent(session, path=Path(run.tree.root, path), name=shown, nodeid=shown)
        is_taken = ledger is not None and name.strip("[]") in ledger.guards
        yield Check.from_parent(parents[path], name=printable(name if is_taken else name.strip("[]")), callobj=body)


def _findings_by_test(run: Run) -> dict[tuple[str, str], list[Finding]]:
    tests: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for ledger in run.report.ledgers:
        tests.update({(ledger.path, name): [] for name in (_INPUTS, *ledger.guards, _PINS)})
    claimed = {server for ledger in run.report.ledgers for server in ledger.servers}
    tests.update({(path, _SERVERS): [] for path, name in run.report.servers if (path, name) not in claimed})
    for finding in run.report.findings:
        path = finding.ledger or (finding.span.path if finding.span else "")
        other = _SERVERS if (path, _SERVERS) in tests else _INPUTS
        tests[path, finding.guard or (_PINS if finding.rule.startswith(PINS_PREFIX) else other)].append(finding)
    return tests


def _findings_test(run: Run, findings: list[Finding], guard: GuardReport | None) -> Callable[..., None]:
    def test() -> None:
        run.test_findings(findings, guard)

    return test


def _pins_test(run: Run, findings: list[Finding], ledger: LedgerReport | None) -> Callable[..., None]:
    def test(request: pytest.FixtureRequest, tmp_path: Path) -> None:
        run.test_pins(findings, ledger, request, tmp_path)

    return test
