"""Checks one state of a repository after another, and again only where the change between them can reach."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.check.batch_report import BatchReport, check_batch
from pinledger.check.batches import in_batches
from pinledger.check.options import Options
from pinledger.check.report import Report
from pinledger.check.run import report_of, work_in
from pinledger.check.scope import Scope, scope_of
from pinledger.history.changed_files import changed_since
from pinledger.history.timeline import Timeline
from pinledger.history.traced_workspace import TracedWorkspace
from pinledger.repo.git_tree import GitTree
from pinledger.repo.workspace import Workspace


class CheckedPart(NamedTuple):
    """The result of checking some neighbouring files."""

    paths: list[str]
    found: BatchReport
    until: int
    """The number of the first change that could alter it."""


def checked_parts(
    workspace: TracedWorkspace,
    scope: Scope,
    asked: Sequence[str],
    options: Options,
    kept: Iterable[CheckedPart] = (),
    changing: Collection[str] = (),
) -> list[CheckedPart]:
    """Return the parts of `scope` in order, taking over those of `kept` whose files are still neighbours in it.

    Each folder in `changing` is a part by itself, so that a change there leaves the others standing.
    """
    work = work_in(scope)
    position = {path: index for index, path in enumerate(work)}

    def is_intact(part: CheckedPart) -> bool:
        start = position.get(part.paths[0], 0)
        return work[start : start + len(part.paths)] == part.paths

    parts = list(filter(is_intact, kept))
    done = {path for part in parts for path in part.paths}

    def run_of(numbered: tuple[int, str]) -> tuple[int, str | None]:
        index, path = numbered
        return position[path] - index, folder if (folder := posixpath.dirname(path)) in changing else None

    def checked(paths: list[str]) -> CheckedPart:
        return CheckedPart(paths, *workspace.traced(lambda: check_batch(workspace, paths, asked, options)))

    def in_parts(batch: Sequence[str]) -> list[CheckedPart]:
        return [checked([path for _, path in run]) for _, run in groupby(enumerate(batch), run_of)]

    workspace.forget()
    batches = in_batches([path for path in work if path not in done], in_parts, options.progress)
    return sorted([*parts, *(part for batch in batches for part in batch)], key=lambda part: part.paths[0])


class CheckedState(NamedTuple):
    """One state of the repository, with the ordinary check's report on it."""

    workspace: Workspace
    scope: Scope
    parts: list[CheckedPart]
    report: Report


class BothStates(NamedTuple):
    """A commit and the work tree, both checked."""

    before: CheckedState
    after: CheckedState
    reached: set[str]
    """The ledgers and other files whose checks read something that differs between the two."""
    timeline: Timeline


def check_both(
    base: GitTree, workspace: Workspace, paths_before: Sequence[str], paths: Sequence[str], options: Options
) -> BothStates:
    """Check the work tree, and of `base` only what the difference reaches. Both use the work tree's rule modules."""
    change = changed_since(base, workspace.tree)
    changing, timeline = set(map(posixpath.dirname, change.paths)), Timeline(base, [change])

    def checked(
        state: TracedWorkspace, asked: Sequence[str], options: Options, kept: list[CheckedPart]
    ) -> CheckedState:
        scope = scope_of(state, asked)
        parts = checked_parts(state, scope, asked, options, kept, changing)
        return CheckedState(state, scope, parts, report_of(state, [one.found for one in parts], scope, asked, options))

    now = TracedWorkspace(workspace.tree, timeline)
    after = checked(now, paths, replace(options, work_tree=now), [])
    standing = [part for part in after.parts if part.until == timeline.never]
    of_the_past = replace(options, work_tree=now, pins=False, paths_are_named=False)
    before = checked(TracedWorkspace(base, Timeline(base, [])), paths_before, of_the_past, standing)
    shared = set(map(id, before.parts)) & set(map(id, after.parts))
    reached = {path for part in (*before.parts, *after.parts) if id(part) not in shared for path in part.paths}
    return BothStates(before, after, reached, timeline)
