"""Decides which deployments `diff` has to capture in full, and outlines the rest from what `check` found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from pinledger.check.deployments import KERNEL, Address, survey
from pinledger.check.options import Options
from pinledger.check.report import Report
from pinledger.check.scope import Scope
from pinledger.core.findings import Finding
from pinledger.history.incremental import BothStates, CheckedState
from pinledger.history.snapshot import Snapshot, snapshot
from pinledger.ledger.paths import side_file


def paths_to_capture(both: BothStates) -> set[str]:
    """Return the files of the deployments that the change reaches, and of the servers that those ledgers name."""
    reports, timeline = (both.before.report, both.after.report), both.timeline
    ledgers = [ledger for report in reports for ledger in report.ledgers]
    paths = both.reached | set(_with_other_findings(*reports))
    paths |= {one.path for one in ledgers if timeline.of_file(side_file(one.path, "pins")) < timeline.never}
    paths |= {one.path for one in ledgers if any(path in paths for path, _ in one.servers)}
    paths |= {path for one in ledgers if one.path in paths for path, _ in one.servers}
    parts = (part for state in (both.before, both.after) for part in state.parts if not paths.isdisjoint(part.paths))
    return paths.union(*(part.found.kernel_files for part in parts))


def _with_other_findings(before: Report, after: Report) -> Iterator[str]:
    """Yield the files of the deployments whose findings differ, as they do when a client elsewhere changes."""

    def by_content(report: Report) -> dict[Hashable, Finding]:
        every = [*((one, None) for one in report.findings if one.severity != "note"), *report.waived]
        return {
            (f.rule, f.severity, f.message, f.ledger, f.server, reason, *(repr(span) for span, _ in f.labels)): f
            for f, reason in every
        }

    files = defaultdict(set)
    for path, name in (*before.servers, *after.servers):
        files[name].add(path)
    old, new = by_content(before), by_content(after)
    for key in old.keys() ^ new.keys():
        finding = new.get(key) or old[key]
        places, named = {span.path for span, _ in finding.labels}, files[finding.server or ""]
        yield from [*places, *([finding.ledger] if finding.ledger else []), *(() if named & places else named)]


def snapshots(state: CheckedState, paths: set[str], options: Options) -> dict[Address, Snapshot]:
    """Return every deployment of a state. Those outside `paths` have only their servers, unless they cannot be read."""
    shots, wanted, in_scope = {}, set(paths), set(state.scope.files)
    for found in (part.found for part in state.parts):
        kernels = [Address(path, KERNEL) for path in found.kernel_files]
        for ledger in found.ledgers:
            shots[Address(ledger.path)] = Snapshot(servers=[*map(Address._make, ledger.servers), *kernels])
            wanted.update(() if ledger.record else [ledger.path])
        for file in (file for file in found.files if file.path in in_scope):
            shots |= {Address(file.path, place.name): Snapshot(place=place) for place in file.places}
            shots |= {Address(file.path, KERNEL): Snapshot()} if file.sets_ttm else {}
            wanted.update([file.path] if file.findings and not file.servers else ())
    scope = Scope([path for path in state.scope.ledgers if path in wanted], sorted(in_scope & wanted))
    captured = survey(
        state.workspace, scope, lambda one: snapshot(one, state.workspace), options.work_tree, options.progress
    )
    return {address: shot for address, shot in shots.items() if address.path not in wanted} | captured
