"""Holds today's ledgers, schemas and rule modules against a past commit's files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

from msgspec import Struct

from pinledger.check.deployments import survey
from pinledger.check.options import Options
from pinledger.check.report import Report, ServerKey, stops_the_run
from pinledger.check.run import check
from pinledger.check.scope import Scope, scope_of
from pinledger.core.findings import Finding, InputError
from pinledger.discovery.unread_servers import SERVER_UNREAD
from pinledger.history.inputs import CommitInputs, is_worth_reading, text_of
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import side_file
from pinledger.repo.git import Repository
from pinledger.repo.git_tree import GitTree
from pinledger.repo.submodules import unchecked_submodules
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace, beside
from pinledger.rules.workflow import NOT_REPLAYED, NOTHING_TO_CHECK

_MISSING_SOURCE = ("file-unreadable", "source-not-found")


class ReplayState(Struct, frozen=True):
    """The result of checking one past commit."""

    tree: GitTree
    findings: list[Finding]
    """The commit's errors and warnings."""
    servers: list[ServerKey]
    inputs: CommitInputs


class CommitChecker:
    """Checks past commits, oldest first. Raises InputError for a ledger that cannot be read as it is today."""

    def __init__(self, today: Workspace, repository: Repository, paths: Sequence[str]) -> None:
        self._today, self._repository, self._paths = today, repository, paths
        self._ledgers = scope_of(today, paths).ledgers
        specs = [(path, spec) for path in self._ledgers for spec in load_ledger(today, path).spec.sources.values()]
        schemas = [path for path in today.tree.files() if "/schemas/" in f"/{path}"]
        schemas += [beside(path, spec.schema_file) for path, spec in specs if spec.schema_file]
        models = [beside(path, spec.model) for path, spec in specs if spec.model]
        observed = [side_file(path, "observed") for path in self._ledgers]
        sources = [beside(path, name) for path, spec in specs for name in (spec.file, *spec.overrides, *spec.env_files)]
        self._sources = [*sources, *models, *observed]
        self._always = self._contents([*self._ledgers, *schemas])
        self._if_absent = self._contents([*models, *observed])
        self._waiting: dict[str, Finding | None] = dict.fromkeys(self._ledgers)
        """Ledgers that have yet to find all their sources, and why."""
        self._late: list[Finding] = []
        self._is_worth_reading: dict[tuple[str, str | None], bool] = {}
        self._has_checked_anything = False
        self._unchecked_submodules: list[Finding] = []
        """The findings of the first commit whose submodules could not all be read."""

    def _contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        contents = {}
        for path in paths:
            with contextlib.suppress(OSError):
                contents[path] = self._today.tree.read(path)
        return contents

    def state_at(self, commit: str) -> ReplayState:
        """Check one commit. Raises InputError if a rule module crashes."""
        past = GitTree(self._repository, commit, ignoring_as=self._today.tree)
        self._unchecked_submodules = self._unchecked_submodules or unchecked_submodules(past, self._paths)
        absent = {path: content for path, content in self._if_absent.items() if not past.is_file(path)}
        workspace = Workspace(Overlay(past, absent | self._always))
        files = [path for path in scope_of(workspace, self._paths).files if self._may_matter(path, past)]
        report = check(
            workspace,
            [],
            Options(pins=False, work_tree=self._today),
            Scope(self._ledgers, files, is_whole="" in self._paths),
        )
        self._note_sources(report, commit)
        findings = [
            finding
            for finding in report.findings
            if finding.severity != "note"
            and finding.rule != NOTHING_TO_CHECK.id
            and finding.ledger not in self._waiting
        ]
        if crashes := list(filter(stops_the_run, findings)):
            raise InputError(*crashes)
        about_read = [finding for finding in findings if finding.rule != SERVER_UNREAD.id]
        self._has_checked_anything |= bool(report.servers or about_read) or len(self._waiting) < len(self._ledgers)
        of_servers = survey(
            workspace, Scope([], sorted({path for path, _ in report.servers})), CommitInputs.of
        ).values()
        others = CommitInputs({finding.span.path for finding in findings if finding.span}, patterns=set(self._sources))
        return ReplayState(past, findings, report.servers, CommitInputs.together([others, *of_servers]))

    def _may_matter(self, path: str, past: GitTree) -> bool:
        """Return whether a file is worth reading. The answer is kept by content, for later commits."""
        key = path, past.blob_at(path)
        if key not in self._is_worth_reading:
            blob = key[1]
            self._is_worth_reading[key] = blob is None or is_worth_reading(path, text_of(self._repository, blob))
        return self._is_worth_reading[key]

    def _note_sources(self, report: Report, commit: str) -> None:
        """Note which ledgers have found their sources. One has nothing to say of the time before its deployment."""
        for ledger in report.ledgers:
            if ledger.path in self._waiting:
                if missing := [finding for finding in ledger.findings if finding.rule in _MISSING_SOURCE]:
                    self._waiting[ledger.path] = missing[0]
                elif cause := self._waiting.pop(ledger.path):
                    message = f"this ledger applies from {commit[:9]}; before that, {cause.message}"
                    self._late.append(NOT_REPLAYED.at(cause.span, message, severity="note"))

    def gaps(self) -> list[Finding]:
        """Return a finding for each part of the range that went unchecked. Call it after the last commit."""
        causes = filter(None, self._waiting.values())
        never = [NOT_REPLAYED.at(c.span, f"this ledger applies to no commit of the range: {c.message}") for c in causes]
        nothing = NOTHING_TO_CHECK.at(None, "found nothing to check in any commit of the range")
        return [*self._unchecked_submodules, *self._late, *never, *([] if self._has_checked_anything else [nothing])]
