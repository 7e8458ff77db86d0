"""`replay`: today's ledgers, schemas and rule modules, held against each past commit's files."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from pinledger.checking.deployments import Deployment, survey
from pinledger.checking.evaluation import NOTHING_TO_CHECK
from pinledger.checking.history.inputs import Inputs, may_define_server
from pinledger.checking.history.matching import match
from pinledger.checking.history.renames import former_paths
from pinledger.checking.report import COULD_NOT_RUN, Report
from pinledger.checking.run import Options, check
from pinledger.checking.scope import Scope, files_under, scope_of
from pinledger.core.findings import Finding, InputError, Rule
from pinledger.launches.discovery import may_hold_launches
from pinledger.ledger.paths import is_ledger, side_file
from pinledger.readers.git import DEEPEN, Repository
from pinledger.readers.git_log import Commit, commits_in
from pinledger.readers.git_tree import GitTree
from pinledger.readers.tree import Overlay, Tree
from pinledger.readers.workspace import Workspace, beside

NOT_REPLAYED = Rule(
    "history-not-replayed",
    "warning",
    "Part of a range went unchecked: the clone is shallow, or a ledger's sources were not there yet.",
    "give a later range, or point the ledger at the files as they were then",
)
_MISSING_SOURCE = ("file-unreadable", "source-not-found")


class Turn(NamedTuple):
    """A commit at which the findings changed."""

    commit: Commit
    appeared: list[Finding]
    went: list[Finding]


@dataclass(slots=True)
class Replay:
    commits: int
    checked: int = 0
    """The others touch no input."""
    at_start: list[Finding] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    at_end: list[Finding] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """About the replay itself."""


def replay(
    today: Workspace,
    repository: Repository,
    span: str,
    paths: Sequence[str],
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Raises InputError."""
    commits, judge = commits_in(repository, span), _Judge(today, repository, paths)
    result = Replay(len(commits))
    if start := commits[0].parent:
        result.at_start = result.at_end = judge.findings_at(start)
    elif repository.is_shallow:
        result.findings.append(
            NOT_REPLAYED.at(None, f"this clone is shallow, and starts at {commits[0].id[:9]}", DEEPEN)
        )
    for done, commit in enumerate(commits, 1):
        judge.note(commit)
        if judge.is_touched_by(commit):
            result.checked += 1
            now = judge.findings_at(commit.id)
            earlier, went = match(result.at_end, now, judge.former, judge.servers)
            appeared = [f for f, was in zip(now, earlier, strict=True) if was is None or _hardened(f, was)]
            result.turns += [Turn(commit, appeared, went)] if appeared or went else []
            result.at_end = now
        if progress:
            progress(done, len(commits))
    result.findings += judge.gaps()
    return result


def _hardened(now: Finding, was: Finding) -> bool:
    return now.severity == "error" and was.severity != "error"


class _Judge:
    def __init__(self, today: Workspace, repository: Repository, paths: Sequence[str]) -> None:
        self._today, self._repository, self._paths = today, repository, paths
        self._ledgers = scope_of(today, paths).ledgers
        self._always: dict[str, bytes] = {}
        self._if_absent: dict[str, bytes] = {}
        self._patterns: list[str] = []
        """The ledgers' sources. Here `*` crosses folders, which errs towards checking a commit."""
        self._waiting: dict[str, Finding | None] = dict.fromkeys(self._ledgers)
        """Ledgers that have yet to find all their sources, and why."""
        self._late: list[Finding] = []
        self._inputs: Inputs | None = None
        self._mentions_engine: dict[str, bool] = {}
        self._has_checked_anything = False
        self._tree: Tree | None = None
        self.former: dict[str, str] = {}
        self.servers: list[tuple[str, str]] = []
        self._take_ledgers()

    def _take_ledgers(self) -> None:
        """Raises InputError for a ledger that cannot be used as it is today."""
        schemas = [path for path in self._today.tree.files() if "/schemas/" in f"/{path}"]
        always, if_absent = [*self._ledgers, *schemas], [side_file(path, "observed") for path in self._ledgers]
        for address, (faults, sources) in survey(self._today, Scope(self._ledgers), _sources).items():
            if faults:
                raise InputError(*faults)
            self._patterns += [
                beside(address.path, file).replace("**/", "*").replace("[", "[[]") for file, _, _ in sources
            ]
            always += [beside(address.path, schema) for _, schema, _ in sources if schema]
            if_absent += [beside(address.path, model) for _, _, model in sources if model]
        for paths, contents in ((always, self._always), (if_absent, self._if_absent)):
            for path in paths:
                with contextlib.suppress(OSError):
                    contents[path] = self._today.tree.read(path)

    def note(self, commit: Commit) -> None:
        for path in commit.changes:
            self._mentions_engine.pop(path, None)

    def is_touched_by(self, commit: Commit) -> bool:
        if self._inputs is None or self._inputs.are_touched_by(commit, self._repository):
            return True
        return any(fnmatchcase(path, pattern) for path in commit.changes for pattern in self._patterns)

    def findings_at(self, commit: str) -> list[Finding]:
        """Its errors and warnings."""
        past = GitTree(self._repository, commit, ignoring_as=self._today.tree)
        absent = {path: content for path, content in self._if_absent.items() if not past.is_file(path)}
        workspace = Workspace(Overlay(past, absent | self._always))
        files = [
            path for path in files_under(workspace, self._paths) if may_hold_launches(path) and not is_ledger(path)
        ]
        scope = Scope(self._ledgers, [path for path in files if self._may_define_server(path, workspace)])
        self._inputs = Inputs.together(survey(workspace, scope, Inputs.of, self._today).values())
        report = check(workspace, [], Options(pins=False, work_tree=self._today), scope)
        self._note_sources(report, commit)
        findings = [
            finding
            for finding in report.findings
            if finding.severity != "note"
            and finding.rule != NOTHING_TO_CHECK.id
            and finding.ledger not in self._waiting
        ]
        if crashes := [finding for finding in findings if Report([finding]).exit_code == COULD_NOT_RUN]:
            raise InputError(*crashes)
        placed = [finding.span.path for finding in findings if finding.span]
        self.former = former_paths(self._tree, past, placed) if self._tree and placed else {}
        self._tree, self.servers = past, report.servers
        self._has_checked_anything |= bool(report.servers or findings) or len(self._waiting) < len(self._ledgers)
        return findings

    def _may_define_server(self, path: str, workspace: Workspace) -> bool:
        if path not in self._mentions_engine:
            try:
                self._mentions_engine[path] = may_define_server(path, workspace.file(path).text)
            except InputError:
                self._mentions_engine[path] = True
        return self._mentions_engine[path]

    def _note_sources(self, report: Report, commit: str) -> None:
        """A ledger has nothing to say of the time before its deployment existed."""
        for ledger in report.ledgers:
            if ledger.path in self._waiting:
                if missing := [finding for finding in ledger.findings if finding.rule in _MISSING_SOURCE]:
                    self._waiting[ledger.path] = missing[0]
                elif cause := self._waiting.pop(ledger.path):
                    message = f"this ledger applies from {commit[:9]}; before that, {cause.message}"
                    self._late.append(NOT_REPLAYED.at(cause.span, message, severity="note"))

    def gaps(self) -> list[Finding]:
        causes = filter(None, self._waiting.values())
        never = [NOT_REPLAYED.at(c.span, f"this ledger applies to no commit of the range: {c.message}") for c in causes]
        nothing = NOTHING_TO_CHECK.at(None, "found nothing to check in any commit of the range")
        return [*self._late, *never, *([] if self._has_checked_anything else [nothing])]


def _sources(deployment: Deployment) -> tuple[list[Finding], list[tuple[str, str | None, str | None]]]:
    """A ledger's faults if it cannot be read, and each source's file, schema and model config."""
    if deployment.evaluation is None:
        return list(deployment.findings), []
    return [], [(s.file, s.schema_file, s.model) for s in deployment.evaluation.ledger.spec.sources.values()]
