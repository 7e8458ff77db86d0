"""Runs `check` once for a pytest session, and turns its findings into the tests' outcomes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import pytest
from msgspec.structs import replace
from pytest_datadir.plugin import LazyDataDir
from pytest_regressions.file_regression import FileRegressionFixture

from pinledger.check.options import Options
from pinledger.check.pins import pins_text
from pinledger.check.report import GuardReport, LedgerReport, blocking
from pinledger.check.root import absolute, locate, path_in
from pinledger.check.run import check
from pinledger.check.update import pending_writes
from pinledger.core.findings import Finding, InputError
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import read_pins
from pinledger.output.redaction import redacted
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import finding_text, findings_text
from pinledger.repo.letter_case import remedy_for_missing
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import write_all
from pinledger.rules.workflow import PINS_OUTDATED

_REGENERATION_FLAGS = ("update", "force_regen", "regen_all")
_HOW = "With nox: nox -s ledger -- --update"


class LedgerWarning(UserWarning):
    """A finding that does not block."""


class SessionRun:
    """A session's whole report, which is made before any test since no pin may be written while anything blocks."""

    def __init__(self, config: pytest.Config) -> None:
        here = absolute(config.invocation_params.dir)
        names = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else ["."]
        places = [absolute(os.path.join(here, name.partition("::")[0])) for name in names]
        if missing := [place for place in places if not os.path.exists(place)]:
            raise pytest.UsageError(f"file or directory not found: {missing[0]}; {remedy_for_missing(missing[0])}")
        self.tree = WorkTree(locate(places, here))
        self.style = Style.within(self.tree.root, here)
        workspace = self.workspace = Workspace(self.tree)
        options = Options(config.getoption("settled"), budgets=True, paths_are_named=True)
        self.report = check(workspace, [path_in(self.tree, place) for place in places], options)
        self.is_blocked = bool(blocking(self.report.findings))
        self.writes = {} if self.is_blocked else pending_writes(self.report, workspace)
        self.report = redacted(self.report, workspace)  # pytest may write it to a file
        self.is_asked_to_write = any(config.getoption(flag) for flag in _REGENERATION_FLAGS)
        # pytest-regressions would regenerate even in CI or over a failure, so its flags are honoured here instead.
        config.option.force_regen = config.option.regen_all = False

    def fail(self, findings: Sequence[Finding], *more: str) -> None:
        pytest.fail("\n\n".join(filter(None, [findings_text(findings, self.style).rstrip(), *more])), pytrace=False)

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
        if not self.is_asked_to_write:
            difference = self._difference(ledger, request, scratch) if ledger else ""
            # `check` lets some differences pass, such as an image bump and the lines of a newer edition.
            if any(finding.severity == "error" for finding in findings):
                self.fail(_without_moved_lines(findings) if "\n@@" in difference else findings, difference, _HOW)
            return
        if not findings:
            return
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

    def _difference(self, ledger: LedgerReport, request: pytest.FixtureRequest, scratch: Path) -> str:
        """Return pytest-regressions' diff of the pin file against the ledger, or "" if they match or it has none."""
        path = side_file(ledger.path, "pins")
        try:
            file = self.workspace.file(path)
            pins, on_disk = pins_text(ledger, read_pins(file).edition), Path(self.tree.real_path(path))
            regression = FileRegressionFixture(LazyDataDir(scratch, scratch), scratch, request)
            regression.check(pins, file.encoding, ".yaml", fullpath=on_disk)
        except AssertionError as difference:
            return "\n".join(printable(line[:1]) + safe(line[1:]) for line in str(difference).splitlines())
        except (InputError, UnicodeError):
            pass  # A file that is missing or cannot be read has its own finding.
        return ""


def _without_moved_lines(findings: Sequence[Finding]) -> list[Finding]:
    return [replace(finding, details=()) if finding.rule == PINS_OUTDATED.id else finding for finding in findings]
