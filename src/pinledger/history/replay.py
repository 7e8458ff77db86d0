"""Implements `replay`, which finds the commits of a range at which findings appeared and went."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.check.batches import Progress
from pinledger.core.findings import Finding
from pinledger.history.finding_matches import match_findings
from pinledger.history.renames import former_paths
from pinledger.history.replay_state import CommitChecker, ReplayState
from pinledger.repo.git import DEEPEN, Repository
from pinledger.repo.git_log import Commit, commits_in
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import NOT_REPLAYED


class FindingChange(NamedTuple):
    """A commit at which the findings changed."""

    commit: Commit
    appeared: list[Finding]
    went: list[Finding]


class Replay(Struct):
    """The result of replaying a range of commits."""

    commits: int
    checked: int = 0
    """The number of commits that were checked. The others touch no input."""
    at_start: list[Finding] = field(default_factory=list)
    changes: list[FindingChange] = field(default_factory=list)
    at_end: list[Finding] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """The findings about the replay itself, such as a part of the range that went unchecked."""


def replay(
    today: Workspace,
    repository: Repository,
    span: str,
    paths: Sequence[str],
    progress: Progress | None = None,
) -> Replay:
    """Check each commit of the range `span` with today's ledgers. Raises InputError for a bad range or ledger."""
    commits = commits_in(repository, span)
    checker, result, state = CommitChecker(today, repository, paths, commits), Replay(len(commits)), None
    if start := commits[0].parent:
        state = checker.state_at(start, 0)
        result.at_start = state.findings if state else []
    elif repository.is_shallow:
        message = f"this clone is shallow, and starts at {commits[0].id[:9]}"
        result.findings.append(NOT_REPLAYED.at(None, message, DEEPEN))
    for done, commit in enumerate(commits, 1):
        if now := checker.state_at(commit.id, done):
            result.checked += 1
            before, state = state, now
            change = _finding_change(commit, before, state)
            result.changes += [change] if change.appeared or change.went else []
        if progress:
            progress(done, len(commits))
    result.at_end = state.findings if state else []
    result.findings += checker.gaps()
    return result


def _finding_change(commit: Commit, before: ReplayState | None, now: ReplayState) -> FindingChange:
    """Compare a commit with the last. A warning that becomes an error appears afresh; one that only grows does not."""
    if before is None or not (before.findings and now.findings):
        return FindingChange(commit, now.findings, before.findings if before else [])
    former = former_paths(before.tree, now.tree, (finding.span.path for finding in now.findings if finding.span))
    earlier, went = match_findings(before.findings, now.findings, former, now.servers)
    pairs = zip(now.findings, earlier, strict=True)
    appeared = [one for one, was in pairs if was is None or (was.severity, one.severity) == ("warning", "error")]
    return FindingChange(commit, appeared, went)
