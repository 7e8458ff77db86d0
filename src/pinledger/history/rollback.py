"""Finds the settings that put the knobs back, and tries them against today's checks."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.check.deployments import Address, scope_around, survey
from pinledger.check.options import Options
from pinledger.check.report import blocking
from pinledger.check.run import check
from pinledger.core.source import Span
from pinledger.history.changes import DeploymentDiff, Rollback
from pinledger.history.moves import moves
from pinledger.history.snapshot import FindingsByDeployment, Snapshot, snapshot
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import spliced


def add_rollbacks(changed: Sequence[tuple[DeploymentDiff, Snapshot, Snapshot]], workspace: Workspace) -> None:
    """Give each diff its rollback. All are tried at once, as they would be if the whole change were taken back."""
    replacements, tried = {}, {}
    for diff, before, after in changed:
        diff.rollback = Rollback({})
        tried[Address(diff.path, diff.server or "")] = diff.rollback, before, after
        named: dict[Span, str] = {}  # one setting puts back a place that several servers read
        for move in diff.knobs:
            old, new = before.values.get(move.name), after.values.get(move.name)
            if old and new and new.span and old.typed is not None and new.typed not in (None, old.typed):
                replacements[new.span] = diff.rollback.settings[named.setdefault(new.span, new.short_name)] = old.typed
    if not tried:
        return
    restored, scope = Workspace(Overlay(workspace.tree, spliced(replacements))), scope_around(list(tried))
    snapshots = survey(restored, scope, lambda deployment: snapshot(deployment, restored))
    findings = FindingsByDeployment(check(restored, [], Options(pins=False), scope).findings)
    for address, (rollback, before, after) in tried.items():
        reached = snapshots.get(address, after)
        # A default comes back with the image that gave it.
        left = moves(reached, before, ["knob"])
        rollback.by_hand = [move for move in left if not move.is_of_default]
        rollback.blockers = blocking(findings.of(address, reached))
