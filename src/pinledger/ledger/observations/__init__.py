"""Figures that were measured: the file that holds their lines, and the names that formulas give them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pinledger.core.findings import Finding, InputError
from pinledger.core.quoting import path_argument, shell_word
from pinledger.ledger.entries import Broken, Entry
from pinledger.ledger.paths import is_ledger, side_file
from pinledger.logs.line_class import LineClass
from pinledger.repo.workspace import Workspace

# These import pydantic, which is slow and which a repository without a ledger does not need.
if TYPE_CHECKING:
    from pinledger.ledger.observations.file import Record
    from pinledger.ledger.observations.readings import Observed


class Observations:
    """A ledger's observation file."""

    def __init__(self, workspace: Workspace, ledger: str) -> None:
        self.path = side_file(ledger, "observed")
        self._ledger = ledger
        self.declared: list[LineClass] = []
        self._workspace = workspace
        self._faults: Sequence[Finding] = ()
        self._observed: dict[str, Observed] = {}

    def declare(self, line_classes: Sequence[LineClass]) -> None:
        """Add a rule module's `LINES`. Every module has declared its own before any reading is asked for."""
        for line_class in line_classes:
            if not isinstance(line_class, LineClass):
                raise TypeError(f"LINES must hold only LineClass objects, not {line_class!r}")
            if line_class.regex and line_class not in self.declared:  # a bad pattern is its module's fault
                self.declared.append(line_class)
        self._observed.clear()

    @cached_property
    def records(self) -> dict[str, list[Record]]:
        """The records of each source. Empty if the file is missing or invalid."""
        if not self._workspace.tree.is_file(self.path):
            return {}
        from pinledger.ledger.observations.file import read_records

        try:
            return read_records(self._workspace.file(self.path))
        except InputError as error:
            self._faults = error.findings
            return {}

    def of(self, source: Entry) -> Entry:
        """Return `SOURCE.observed`, for a source or the host."""
        records = self.records.get(source.name, [])
        if self._faults or isinstance(source, Broken):
            return Broken((*source.steps, "observed"), source.span)
        if source.name not in self._observed:
            from pinledger.ledger.observations.readings import Observed
            from pinledger.ledger.observations.recorded_settings import RecordedSettings

            settings = RecordedSettings(source, self._workspace, self.path)
            self._observed[source.name] = Observed(source, settings, records, self.declared, self._ledger_option())
        return self._observed[source.name]

    def lapsed_by_bumps(self) -> set[str]:
        """Return the readings asked for so far that nothing but a new release of their image has made stale."""
        return {name for observed in self._observed.values() for name in observed.lapsed_by_bump}

    def _ledger_option(self) -> str:
        """Return what a command needs at its end to choose this ledger, which is nothing if it is the only one."""
        workspace, files = self._workspace, self._workspace.tree.files
        count = workspace.narrowed(
            lambda: workspace.remember("ledger count", lambda: sum(map(is_ledger, files())), repo_wide=True),
            lambda path, _: is_ledger(path),
        )
        return f" --ledger {shell_word(path_argument(self._ledger))}" if count > 1 else ""

    def findings(self) -> Iterator[Finding]:
        """Yield what keeps the file from being read."""
        if not self.records:
            yield from self._faults
