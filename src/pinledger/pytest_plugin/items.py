"""Makes a test of each guard, each ledger's inputs, each pin file, and each file of other servers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from pinledger.check.report import GuardReport, LedgerReport
from pinledger.core.findings import Finding
from pinledger.output.cases import cases_of
from pinledger.output.style import printable
from pinledger.pytest_plugin.run import SessionRun


class CheckedFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        return []


class LedgerItem(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.replace("::", " ")


def items_of(session: pytest.Session, run: SessionRun) -> Iterator[pytest.Item]:
    parents: dict[str, CheckedFile] = {}
    for path, name, findings, ledger, guard, is_pins in cases_of(run.report):
        body = _pins_test(run, findings, ledger) if is_pins else _findings_test(run, findings, guard)
        if path not in parents:
            shown = printable(run.style.path(path)) or "."
            parents[path] = CheckedFile.from_parent(session, path=Path(run.tree.root, path), name=shown, nodeid=shown)
        yield LedgerItem.from_parent(parents[path], name=printable(name), callobj=body)


def _findings_test(run: SessionRun, findings: list[Finding], guard: GuardReport | None) -> Callable[..., None]:
    def test() -> None:
        run.test_findings(findings, guard)

    return test


def _pins_test(run: SessionRun, findings: list[Finding], ledger: LedgerReport | None) -> Callable[..., None]:
    def test(request: pytest.FixtureRequest, tmp_path: Path) -> None:
        run.test_pins(findings, ledger, request, tmp_path)

    return test
