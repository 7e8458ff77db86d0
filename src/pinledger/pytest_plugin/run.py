"""Runs `check` once for a pytest session, and turns its findings into the tests' outcomes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import pytest
from pytest_datadir.plugin import LazyDataDir
from pytest_regressions.file_regression import FileRegressionFixture

from pinledger.check.options import Options
from pinledger.check.pins import pins_text
from pinledger.check.report import GuardReport, LedgerReport, blocking
from pinledger.check.root import locate
from pinledger.check.run import check
from pinledger.check.update import pending_writes
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import Pins, read_pins
from pinledger.output.redaction import redacted
from pinledger.output.style import Style, safe
from pinledger.output.text import finding_text, findings_text
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import write_all

_REGENERATION_FLAGS = ("update", "force_regen", "regen_all")


class LedgerWarning(UserWarning):
    """A finding that does not block."""


class SessionRun:
    """A session's whole report, which is made before any test since no pin may be written while anything blocks."""

    def __init__(self, config: pytest.Config) -> None:
        here = os.path.realpath(config.invocation_params.dir)
        names = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else ["."]
        places = [os.path.realpath(os.path.join(here, name.partition("::")[0])) for name in names]
        if missing := [place for place in places if not os.path.exists(place)]:
            raise pytest.UsageError(f"file or directory not found: {missing[0]}")
        self.tree = WorkTree(locate(places, here))
        self.style = Style.within(self.tree.root, here)
        workspace, options = Workspace(self.tree), Options(config.getoption("settled"), paths_are_named=True)
        self.report = check(workspace, [self.tree.path_of(place) for place in places], options)
        self.is_blocked = bool(blocking(self.report.findings))
        self.writes = {} if self.is_blocked else pending_writes(self.report, workspace)
        self.report = redacted(self.report, workspace)  # pytest may write it to a file
        self.is_asked_to_write = any(config.getoption(flag) for flag in _REGENERATION_FLAGS)

    def fail(self, findings: Sequence[Finding], more: str = "") -> None:
        pytest.fail(findings_text(findings, self.style).rstrip() + (more and f"\n\n{more}"), pytrace=False)

    def test_findings(self, findings: Sequence[Finding], guard: GuardReport | None) -> None:
        """Fail on an error. Skip a guard that is owed, and mark a waived one as an expected failure."""
        if any(finding.severity == "error" for finding in findings):
            self.fail(findings)
        for finding in findings:
            if finding.severity == "warning":
                path = self.style.path(finding.span.path) if finding.span else ""
                # Given a line's number, Python would print that line as it is, with any secret in it.
                warnings.warn_explicit(finding_text(finding, self.style), LedgerWarning, path, 0)
        if guard is not None and guard.verdict == "waived":
            pytest.xfail(safe(guard.summary))
        if guard is not None and guard.verdict != "holds":
            pytest.skip(safe(findings[0].message) if findings else "it rests on an input that has an error")

    def test_pins(
        self, findings: Sequence[Finding], ledger: LedgerReport | None, request: pytest.FixtureRequest, scratch: Path
    ) -> None:
        """Test a ledger's pin file and marked figures, or an orphaned pin file, and rewrite them if asked."""
        if ledger is not None and blocking(ledger.findings):
            pytest.skip("its ledger blocks")
        matches = ledger is None or self._matches_pin_file(ledger, request, scratch)
        if matches and not findings:
            return
        if findings and not self.is_asked_to_write and all(finding.severity != "error" for finding in findings):
            return  # an image bump needs no new pins
        if not self.is_asked_to_write:
            self.fail(findings, "With nox: nox -s ledger -- --update")
        if self.is_blocked:
            self.fail(findings, "Nothing was written, because another test blocks.")
        if os.environ.get("CI"):
            self.fail(findings, "Nothing was written, because CI is set.")
        paths = {finding.span.path for finding in findings if finding.span}
        paths.update([side_file(ledger.path, "pins")] if ledger else [])
        try:
            write_all(self.tree, {path: content for path, content in self.writes.items() if path in paths})
        except InputError as error:
            self.fail(error.findings)

    def _matches_pin_file(self, ledger: LedgerReport, request: pytest.FixtureRequest, scratch: Path) -> bool:
        """Return whether the pins match. pytest-regressions gets a copy, since it regenerates in place even in CI."""
        copy = scratch / "ledger.pins.yaml"
        try:
            copy.write_bytes(self.tree.read(side_file(ledger.path, "pins")))
            committed = _pins(copy)
            regression = FileRegressionFixture(LazyDataDir(scratch, scratch), scratch, request)
            regression.check(
                pins_text(ledger, committed.edition).encode(), binary=True, fullpath=copy, check_fn=_same_pins
            )
            return _pins(copy) == committed
        except (OSError, InputError, AssertionError, pytest.fail.Exception):
            return False


def _pins(path: Path) -> Pins:
    return read_pins(File.decode(path.name, path.read_bytes()))


def _same_pins(obtained: Path, expected: Path) -> None:
    if _pins(obtained) != _pins(expected):
        raise AssertionError("the pins differ")
