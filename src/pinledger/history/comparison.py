"""Implements `diff`. Both sides are worked out afresh with the work tree's rule modules, never taken from the pins."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pinledger.check.deployments import Address
from pinledger.check.options import Options
from pinledger.check.pins import pin_finding
from pinledger.check.report import GuardReport, Report, blocking, in_reading_order, stops_the_run
from pinledger.check.wiring import links_of
from pinledger.core.findings import Finding
from pinledger.discovery.duplicates import started_by_deployments
from pinledger.history import moves
from pinledger.history.baseline import paths_before
from pinledger.history.bumps import with_bump_findings
from pinledger.history.changes import DeploymentDiff, Diff, GuardMove, Move, Weakening
from pinledger.history.finding_matches import is_worse, match_findings
from pinledger.history.incremental import CheckedState, check_both
from pinledger.history.pairs import Pair, paired
from pinledger.history.reach import paths_to_capture, snapshots
from pinledger.history.renames import former_paths
from pinledger.history.rollback import add_rollbacks
from pinledger.history.snapshot import FindingsByDeployment, Snapshot
from pinledger.history.weakenings import weakenings
from pinledger.repo.git_tree import GitTree
from pinledger.repo.submodules import unchecked_submodules
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import BUMP_UNCHECKED, NOTHING_TO_CHECK

_NOTHING = Snapshot()


class _Side:
    """The deployments of one revision, and the findings on them."""

    def __init__(self, state: CheckedState, captured: set[str], options: Options) -> None:
        self.workspace, report = state.workspace, state.report
        self.report = report
        self.shots = snapshots(state, captured, options)
        self.guards = {Address(ledger.path): ledger.guards for ledger in report.ledgers}
        self.problems = [finding for finding in report.findings if finding.severity != "note"]
        """Its errors and warnings."""
        self._findings = FindingsByDeployment(self.problems)
        self._by_place = FindingsByDeployment((f for f in self.problems if not f.guard), by_ledger=False)
        self._waived = FindingsByDeployment(replace(one.finding, remedy=one.reason) for one in report.waived)

    def own_addresses(self) -> set[Address]:
        """Return the addresses of its deployments, without those of scripts that another deployment runs."""
        repeated = started_by_deployments([shot.place for shot in self.shots.values() if shot.place])
        return {address for address, shot in self.shots.items() if shot.place not in repeated}

    def shot(self, address: Address | None) -> Snapshot:
        return self.shots[address] if address else _NOTHING

    def floors(self, address: Address | None) -> dict[str, GuardReport]:
        """Return the floors of a ledger's servers, or of a lone server."""
        found = self.report.floors.get(address.path, {}) if address else {}
        return {name: floor for name, floor in found.items() if address and address.server in ("", name)}

    def findings(self, address: Address | None) -> list[Finding]:
        return self._findings.of(address, self.shots[address]) if address else []

    def elsewhere(self, servers: Iterable[Address], own: Sequence[Finding]) -> list[Finding]:
        """Return the findings on `servers` that are not among `own`, since a ledger took them up or let them go."""
        seen = set(map(id, own))
        about = (self._by_place.of(server, self.shots[server]) for server in servers if server in self.shots)
        return list({id(f): f for findings in about for f in findings if id(f) not in seen}.values())

    def waivers(self, address: Address | None) -> Counter[tuple[str, str]]:
        """Count the deployment's waived findings by rule and reason."""
        return Counter((f.rule, f.remedy) for f in (self._waived.of(address, self.shots[address]) if address else ()))


def compare(workspace: Workspace, base: GitTree, ref: str, paths: Sequence[str], options: Options) -> Diff:
    """Return what moved under `paths` since `base`. With `options.budgets`, each guard has its terms on both sides."""
    former = former_paths(base, workspace.tree)
    # A file that was moved out of `paths` is renamed, not deleted.
    paths = paths_before(paths, {old: new for new, old in former.items()})
    both = check_both(base, workspace, paths_before(paths, former), paths, replace(options, pins=False))
    both = both._replace(after=both.after._replace(report=with_bump_findings(both)))
    captured, options = paths_to_capture(both), replace(options, work_tree=both.after.workspace)
    before, after = _Side(both.before, captured, options), _Side(both.after, captured, options)
    unchecked = unchecked_submodules(workspace.tree, paths) or unchecked_submodules(base, paths)
    if not (before.shots or after.shots or unchecked):
        nothing = NOTHING_TO_CHECK.at(None, "found no ledger, and no model server that could be read")
        return Diff(ref, base.commit, findings=[nothing])
    faults = [*unchecked, *(fault for shot in after.shots.values() for fault in shot.faults)]
    own_before, own_after = before.own_addresses(), after.own_addresses()
    pairs = [one for one in paired(before.shots, after.shots, former) if one.old in own_before or one.new in own_after]
    reached = (pair for pair in pairs if any(address and address.path in captured for address in pair))
    diffs = {pair: _difference(pair, before, after, former) for pair in reached}
    touched = {pair: diff for pair, diff in diffs.items() if not diff.is_untouched}
    moved = [
        (diff, before.shot(old), after.shot(new)) for (old, new), diff in touched.items() if old and new and diff.knobs
    ]
    add_rollbacks(moved, workspace)
    _add_clients(moved, both.after)
    deployments = sorted(touched.values(), key=lambda diff: (diff.path, diff.server or ""))
    moved_paths = {diff.path for diff in deployments}
    stopping = (finding for finding in after.problems if finding.span and stops_the_run(finding))
    faults += [f for f in stopping if f.rule != NOTHING_TO_CHECK.id or f.ledger in moved_paths]
    others = _raised_elsewhere(before, after, former, [*faults, *(f for diff in deployments for f in diff.raised)])
    diff = Diff(ref, base.commit, deployments, len(pairs) - len(touched), in_reading_order(faults), others)
    return _with_grounds(diff, after)


def _with_grounds(diff: Diff, after: _Side) -> Diff:
    """Add to a diff what its verdict needs to know beyond the change itself."""
    listed = {_place(finding) for finding in (*diff.findings, *diff.all_raised)}
    diff.old_errors = sum(_place(finding) not in listed for finding in blocking(after.problems) if finding.span)
    diff.doubts = [finding for finding in after.report.findings if finding.rule == BUMP_UNCHECKED.id]
    moved = {one.path for one in diff.deployments}
    of_pins = (pin_finding(ledger, after.workspace) for ledger in after.report.ledgers if ledger.path in moved)
    diff.has_outdated_pins = any(finding and finding.severity == "error" for finding in of_pins)
    return diff


def _place(finding: Finding) -> tuple[str, str]:
    return finding.rule, repr(finding.span)


def _raised_elsewhere(before: _Side, after: _Side, former: dict[str, str], listed: list[Finding]) -> list[Finding]:
    """Return the new or worse findings that are not `listed`, as they belong to no deployment."""
    seen = set(map(_place, listed))
    unlisted = [finding for finding in after.problems if finding.span and _place(finding) not in seen]
    if not unlisted:
        return []
    # A file with a finding need not define a server, so its former path may not be known yet.
    paths = (finding.span.path for finding in unlisted if finding.span)
    former = former_paths(before.workspace.tree, after.workspace.tree, paths) | former
    raised = set(map(id, _raised(before.problems, after.problems, former, after.report)))
    return [finding for finding in unlisted if id(finding) in raised]


def _raised(then: list[Finding], now: list[Finding], former: dict[str, str], report: Report) -> list[Finding]:
    earlier = match_findings(then, now, former, report.servers).earlier
    return [finding for finding, was in zip(now, earlier, strict=True) if was is None or is_worse(finding, was)]


def _add_clients(moved: Sequence[tuple[DeploymentDiff, Snapshot, Snapshot]], state: CheckedState) -> None:
    """List the clients of each deployment whose knobs moved."""
    by_server = defaultdict(list)
    read = None if state.scope.is_whole else {path for part in state.parts for path in part.paths}
    for link in links_of(state.workspace, [part.found.wiring for part in state.parts], read) if moved else ():
        for offer in link.servers:
            by_server[Address(offer.path, offer.name)].append(link)
    for diff, _, shot in moved:
        diff.clients = list({id(link): link for server in shot.servers for link in by_server[server]}.values())


def _difference(pair: Pair, before: _Side, after: _Side, former: dict[str, str]) -> DeploymentDiff:
    old, new, address = before.shot(pair.old), after.shot(pair.new), pair.new or pair.old
    assert address is not None
    weakened = weakenings(old, new, before.workspace, after.workspace) if pair.old and pair.new else []
    diff = DeploymentDiff(address.path, address.server or None, weakenings=weakened, owed=new.owed)
    guards_before, guards_after = (
        side.guards.get(one, {}) if one else {} for side, one in zip((before, after), pair, strict=True)
    )
    if pair.new is None:
        diff.status, diff.weakenings = "deleted", _lost(address, old, after.workspace)
        return diff
    left = {id: float(room / old.room[id]) for id, room in new.room.items() if room < old.room.get(id, 0)}
    diff.guards = [replace(one, share_left=left.get(one.id, 1)) for one in _guard_moves(guards_before, guards_after)]
    diff.floors = _guard_moves(before.floors(pair.old), after.floors(pair.new))
    then, now = before.findings(pair.old), after.findings(pair.new)
    diff.mended = match_findings(then, [*now, *after.elsewhere(old.servers, now)], former, after.report.servers).gone
    diff.raised = _raised([*then, *before.elsewhere(new.servers, then)], now, former, after.report)
    was_waived, is_waived = before.waivers(pair.old), after.waivers(pair.new)
    diff.mended = [finding for finding in diff.mended if all(finding.rule != rule for rule, _ in is_waived)]
    listed = {one.name.partition(" ")[0] for one in weakened if "waiver" in one.what}
    for rule, reason in is_waived - was_waived:
        if rule not in listed:
            what = "waiver covers more" if (rule, reason) in was_waived else "waiver added"
            diff.weakenings.append(Weakening(what, rule, None, f"because {reason}"))
    if new.unread_sources:  # What they set is not known to have moved, nor are their faults known to be mended.
        old, new, diff.mended = old.without(new.unread_sources), new.without(new.unread_sources), []
    diff.knobs = moves.moves(old, new, ["knob"])
    if pair.old is None:
        diff.status, diff.knobs = "new", _essential(diff.knobs, new)
        diff.values = [] if diff.server is None else moves.moves(old, new, ["value"])
        return diff
    if pair.old != pair.new:
        diff.status, diff.was = "renamed", (pair.old.path, pair.old.server or None)
    diff.images = moves.images(old, new)
    diff.image_knobs = {knob for image in diff.images for knob in new.images[image.name]}
    diff.stale, diff.partners = moves.stale(old, new), moves.partners(old, new)
    lapsed = {one.name for one in diff.stale}
    diff.values = [move for move in moves.moves(old, new, ["value", "observation"]) if move.name not in lapsed]
    return diff


def _guard_moves(before: dict[str, GuardReport], after: dict[str, GuardReport]) -> list[GuardMove]:
    return [GuardMove(id, before.get(id), after.get(id)) for id in {**after, **before}]


def _essential(knobs: list[Move], shot: Snapshot) -> list[Move]:
    """Return, of a new deployment's many knobs, its image and those that something rests on."""
    tied = {name for inputs in shot.inputs.values() for name in inputs}
    return [move for move in knobs if move.name in tied or move.name.rpartition(".")[2] == "image"]


def _lost(address: Address, old: Snapshot, now: Workspace) -> list[Weakening]:
    """Describe a deployment that is gone. A ledger's guards are listed only if what they guarded is still there."""
    if now.tree.is_file(address.path) and address.path not in now.tree.files():
        return [Weakening("now ignored", address.path)]
    if address.server:
        return []
    conditions = old.record.get("conditions", {})
    removed = [Weakening("guard removed", id, condition) for id, condition in conditions.items()]
    is_deployed = any(map(now.tree.is_file, set(old.files) - set(old.schemas.values())))
    return [Weakening("ledger removed", address.path), *(removed if is_deployed else [])]
