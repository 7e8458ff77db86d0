"""Runs `check`: every ledger in scope, and the checks on every server found."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from pinledger.check.batch_report import BatchReport, FileReport, check_batch
from pinledger.check.batches import in_batches
from pinledger.check.comment_waivers import CommentWaivers
from pinledger.check.coverage import coverage_of
from pinledger.check.doc_figures.staleness import prose_findings
from pinledger.check.left_out import point_at_left_out
from pinledger.check.link_waivers import LinkWaivers
from pinledger.check.named_paths import unchecked_paths
from pinledger.check.options import Options
from pinledger.check.report import LedgerReport, Report, ServerKey, in_reading_order
from pinledger.check.scope import STANDARD_INPUT, Scope, files_under, scope_of
from pinledger.check.wiring import link_findings, links_of, touching
from pinledger.clients.links import Link
from pinledger.core.findings import Finding
from pinledger.discovery.duplicates import started_by_deployments
from pinledger.discovery.links import Wiring, sorted_by_text
from pinledger.discovery.unread_findings import SERVER_UNREAD, folded
from pinledger.discovery.unread_servers import files_naming_engines
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.fit_gaps import with_left_out_servers, with_one_note_a_gap
from pinledger.rules.builtin.models import with_one_unread_note
from pinledger.rules.workflow import NOTHING_TO_CHECK, UNUSED_WAIVER
from pinledger.runtimes import kubernetes

_DEFAULT_OPTIONS = Options()
_MOST_NAMED = 4
_NAME_A_SERVER = (
    "if a server starts here, name its file to `pinledger check`, or pipe its rendered manifests or Compose file to "
    "`pinledger check -`; a ledger can guard the values of any other file"
)


def check(
    workspace: Workspace, paths: Sequence[str] = ("",), options: Options = _DEFAULT_OPTIONS, scope: Scope | None = None
) -> Report:
    """Check what is under `paths`, or else `scope`, and return the report.

    It never raises for bad input, and one bad file does not hide the others' results.
    """
    scope = scope or scope_of(workspace, paths)
    batches = in_batches(work_in(scope), lambda batch: check_batch(workspace, batch, paths, options), options.progress)
    return report_of(workspace, batches, scope, paths, options)


def work_in(scope: Scope) -> list[str]:
    """Return the files to check in order, having imported what every worker will need for them."""
    if scope.ledgers:
        # Only ledgers need pydantic. Importing it before the workers are forked spares each of them the wait.
        import pinledger.ledger.builder  # noqa: F401
    return sorted([*scope.ledgers, *scope.files, *scope.searched])


def report_of(
    workspace: Workspace, batches: Sequence[BatchReport], scope: Scope, paths: Sequence[str], options: Options
) -> Report:
    """Finish a check with what spans its batches, such as clients. It leaves the batches as they are, for reuse."""
    report = _gathered(batches)
    report.findings += scope.findings
    comments = CommentWaivers()
    if left_out := {line: servers for batch in batches for line, servers in batch.left_out.items()}:
        point_at_left_out(report, left_out, comments)
    links = _check_clients(workspace, batches, scope, report, comments)
    waiver_faults = CommentWaivers.faults([comments, *(batch.comments for batch in batches)], paths, report.waived)
    report.findings += [fault for fault in waiver_faults if not _is_rendered_waiver(workspace, fault)]
    if options.pins:
        seen = {path for batch in batches for path in batch.unmarked}
        report.findings += prose_findings(workspace, report.ledgers, paths, seen)
    if options.paths_are_named:
        with_servers = {path for path, _ in report.servers}  # these need not be read a second time
        report.findings += unchecked_paths(workspace, [path for path in paths if path not in with_servers])
    checked: list[FileReport | LedgerReport] = [*(file for batch in batches for file in batch.files), *report.ledgers]
    known = {key: one for part in checked for key, one in part.known.items()}  # a ledger knows more, and so wins
    report.coverage = coverage_of(report, known, links)
    has_kernel_file = any(file.sets_ttm for batch in batches for file in batch.files)
    is_checked = report.ledgers or report.servers or links or has_kernel_file
    if not (is_checked or any(finding.severity == "error" for finding in report.findings)):
        report.findings.append(_nothing_to_check(report, workspace, paths))
    with_cards = {path: one.path for one in report.ledgers for (path, _), of in one.known.items() if of.has_card}
    report.findings = with_left_out_servers(report.findings, with_cards)
    report.findings = folded(in_reading_order(with_one_note_a_gap(with_one_unread_note(report.findings))))
    return report


def _gathered(batches: Sequence[BatchReport]) -> Report:
    """Return the batches' results as one report, in which a server that a ledger names is that ledger's alone."""
    report = Report(ledgers=[ledger for batch in batches for ledger in batch.ledgers])
    claimed: set[ServerKey] = set()
    for ledger in report.ledgers:
        report.findings += ledger.findings
        report.waived += ledger.waived
        report.floors[ledger.path] = ledger.floors
        claimed.update(ledger.servers)
    servers = set(claimed)
    claimed.update(server for batch in batches for server in batch.included)
    places = [place for batch in batches for file in batch.files for place in file.places]
    claimed.update((place.found_in, place.name) for place in started_by_deployments(places))
    left_to_ledgers = {path for batch in batches for path in (*batch.kernel_files, *batch.chart_files)}
    declared = {server for batch in batches for server in batch.declared}

    def is_left_to_a_ledger(file: FileReport, finding: Finding) -> bool:
        if finding.rule == SERVER_UNREAD.id:
            return (file.path, finding.server) in declared
        names = file.servers if finding.server is None else [finding.server]
        return bool(names) and all((file.path, name) in claimed for name in names)

    for file in (file for batch in batches for file in batch.files if file.path not in left_to_ledgers):
        servers.update((file.path, name) for name in file.servers if (file.path, name) not in claimed)
        report.floors[file.path] = {name: one for name, one in file.floors.items() if (file.path, name) not in claimed}
        # A claimed server was checked with more facts: by its ledger, or as the deployment that runs its script.
        report.findings += [finding for finding in file.findings if not is_left_to_a_ledger(file, finding)]
        report.waived += [waived for waived in file.waived if not is_left_to_a_ledger(file, waived.finding)]
    report.servers = sorted(servers)
    return report


def _check_clients(
    workspace: Workspace, batches: Sequence[BatchReport], scope: Scope, report: Report, comments: CommentWaivers
) -> list[Link]:
    """Add the findings on clients to `report`, and return the links that have an end in `scope`."""
    parts, read = [batch.wiring for batch in batches], {*scope.ledgers, *scope.files, *scope.searched}
    waivers = LinkWaivers.within(workspace, report)
    is_needed = report.servers or waivers.ledgers or any(part.calls or part.put_off for part in parts)
    every = links_of(workspace, parts, None if scope.is_whole else read) if is_needed else []
    # A ledger's server is in scope without its file.
    links = touching(every, read | {path for path, _ in report.servers})
    known = [*report.findings, *(waived.finding for waived in report.waived)]
    found: list[tuple[Finding, Link | None]] = [(finding, None) for part in parts for finding in part.unread]
    found += link_findings(links, known)
    others = LinkWaivers.outside(workspace, scope) if found else LinkWaivers()
    for finding, link in found:
        if waived := waivers.excuse(finding, link) or others.excuse(finding, link):
            report.waived.append(waived)
        else:
            report.findings += comments.apply([finding], report.waived)
    if waivers.ledgers and not scope.is_whole:  # A waiver may serve a client that is out of scope.
        rest = Wiring()
        rest.add_calls(workspace, sorted_by_text(workspace, set(workspace.tree.files()) - read)[0])
        for finding, link in [*link_findings(every, known), *((finding, None) for finding in rest.unread)]:
            waivers.excuse(finding, link)
    report.findings += list(waivers.faults(report.findings))
    return links


def _is_rendered_waiver(workspace: Workspace, fault: Finding) -> bool:
    """Return whether an unused waiver is in piped text or a chart, where it may be needed once rendered otherwise."""
    if fault.rule != UNUSED_WAIVER.id or fault.span is None:
        return False
    return fault.span.path == STANDARD_INPUT or kubernetes.is_rendered_from(workspace, fault.span.path)


def _nothing_to_check(report: Report, workspace: Workspace, paths: Sequence[str]) -> Finding:
    if any(finding.severity == "warning" for finding in report.findings):
        remedy = "follow the remedy of each warning, until a server can be read"
    elif any(waived.finding.rule == SERVER_UNREAD.id for waived in report.waived):
        remedy = "pipe the rendered servers to `pinledger check -`, or add a ledger that guards their values"
    else:
        named = list(islice(files_naming_engines(workspace, files_under(workspace, paths)), _MOST_NAMED))
        details = [f"an engine is mentioned in {', '.join(named)}"] if named else []
        return NOTHING_TO_CHECK.at(None, "found no ledger and no model server", _NAME_A_SERVER, details=details)
    return NOTHING_TO_CHECK.at(None, "found no ledger, and no model server that could be read", remedy)
