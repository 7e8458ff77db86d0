"""Holds today's ledgers, schemas and rule modules against a past commit's files."""

from __future__ import annotations

import contextlib
import contextvars
import pickle
import posixpath
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pinledger.check.batch_report import BatchReport
from pinledger.check.batches import MAY_FORK
from pinledger.check.options import Options
from pinledger.check.report import Report, ServerKey, stops_the_run
from pinledger.check.run import report_of
from pinledger.check.scope import Scope, scope_of
from pinledger.core.findings import Finding, InputError
from pinledger.discovery.unread_findings import SERVER_UNREAD
from pinledger.history.changed_files import changed_by
from pinledger.history.incremental import CheckedPart, checked_parts
from pinledger.history.timeline import Timeline
from pinledger.history.traced_workspace import TracedWorkspace
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import side_file
from pinledger.repo.git import Repository
from pinledger.repo.git_log import Commit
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


class CommitChecker:
    """Checks a range's commits, oldest first. Raises InputError for a ledger that cannot be read as it is today."""

    def __init__(
        self, today: Workspace, repository: Repository, paths: Sequence[str], commits: Sequence[Commit]
    ) -> None:
        self._today, self._repository, self._paths = today, repository, paths
        self._changes = [changed_by(commit, repository) for commit in commits]
        self._changing = {posixpath.dirname(path) for commit in commits for path in commit.changes}
        self._ledgers = scope_of(today, paths).ledgers
        specs = [(path, spec) for path in self._ledgers for spec in load_ledger(today, path).spec.sources.values()]
        schemas = [path for path in today.tree.files() if "/schemas/" in f"/{path}"]
        schemas += [beside(path, spec.schema_file) for path, spec in specs if spec.schema_file]
        models = [beside(path, spec.model) for path, spec in specs if spec.model]
        observed = [side_file(path, "observed") for path in self._ledgers]
        self._always = self._contents([*self._ledgers, *schemas])
        self._if_absent = self._contents([*models, *observed])
        self._waiting: dict[str, Finding | None] = dict.fromkeys(self._ledgers)
        """Ledgers that have yet to find all their sources, and why."""
        self._late: list[Finding] = []
        self._has_checked_anything = False
        self._unchecked_submodules: list[Finding] = []
        """The findings of the first commit whose submodules could not all be read."""
        self._parts: list[CheckedPart] = []
        self._scope_until = self._report_until = -1
        """The first commits that could alter which files are checked, and what spans the parts."""

    def _contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        contents = {}
        for path in paths:
            with contextlib.suppress(OSError):
                contents[path] = self._today.tree.read(path)
        return contents

    def state_at(self, commit: str, done: int) -> ReplayState | None:
        """Check the state after `done` commits of the range, or return None if it must be as the last one was.

        Raises InputError if a rule module crashes.
        """
        kept = [part for part in self._parts if part.until >= done]
        if len(kept) == len(self._parts) and min(self._scope_until, self._report_until) >= done:
            return None
        past = GitTree(self._repository, commit, ignoring_as=self._today.tree)
        self._unchecked_submodules = self._unchecked_submodules or unchecked_submodules(past, self._paths)
        absent = {path: content for path, content in self._if_absent.items() if not past.is_file(path)}
        workspace = TracedWorkspace(Overlay(past, absent | self._always), Timeline(past, self._changes, done))
        found, self._scope_until = workspace.traced(lambda: scope_of(workspace, self._paths))
        scope = Scope(self._ledgers, found.files, is_whole=found.is_whole)
        options = Options(pins=False, work_tree=self._today)
        earlier, self._parts = self._parts, checked_parts(workspace, scope, [], options, kept, self._changing)
        if self._report_until >= done and _found_only_in(earlier, self._parts) == _found_only_in(self._parts, earlier):
            return None
        batches, context = [part.found for part in self._parts], contextvars.copy_context()
        context.run(MAY_FORK.set, False)
        report, self._report_until = context.run(
            workspace.traced, lambda: report_of(workspace, batches, scope, [], options)
        )
        return ReplayState(past, self._findings_of(report, commit), report.servers)

    def _findings_of(self, report: Report, commit: str) -> list[Finding]:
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
        return findings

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


def _found_only_in(parts: Iterable[CheckedPart], others: Iterable[CheckedPart]) -> list[bytes]:
    """Return what was found in those of `parts` that are not among `others`, in a form that can be compared."""
    shared = set(map(id, others))
    found = (replace(part.found, unmarked=[]) for part in parts if id(part) not in shared)
    return [pickle.dumps(one) for one in found if one != BatchReport()]
