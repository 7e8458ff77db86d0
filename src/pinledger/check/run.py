"""Runs `check`: every ledger in scope, and the checks on every server found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.check.batches import Progress, in_batches
from pinledger.check.comment_waivers import CommentWaivers
from pinledger.check.doc_figures.markers import unmarked
from pinledger.check.doc_figures.staleness import prose_findings
from pinledger.check.evaluation import evaluate
from pinledger.check.ledger_report import ledger_report
from pinledger.check.named_paths import unchecked_paths
from pinledger.check.pins import pin_finding
from pinledger.check.report import LedgerReport, Report, ServerKey, Waived, in_reading_order
from pinledger.check.scope import STANDARD_INPUT, Scope, scope_of
from pinledger.check.wiring import gather, link_findings, links_of, touching
from pinledger.clients.links import Link
from pinledger.core.findings import Collecting, Finding, InputError
from pinledger.core.source import File
from pinledger.discovery.duplicates import ServerPlace, started_by_deployments
from pinledger.discovery.links import Wiring
from pinledger.discovery.servers import FileServers, discover
from pinledger.discovery.suspected_servers import has_only_unknown_arguments
from pinledger.discovery.unread_servers import SERVER_UNREAD, folded, unread_servers
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace, beside
from pinledger.rules.builtin import check_servers
from pinledger.rules.builtin.fit_gaps import with_one_note_a_gap
from pinledger.rules.builtin.models import with_one_unread_note
from pinledger.rules.builtin.ttm import check_kernel_file, sets_ttm
from pinledger.rules.loader import blaming_modules
from pinledger.rules.workflow import NOTHING_TO_CHECK, UNUSED_WAIVER
from pinledger.runtimes.registry import has_reader


class Options(Struct, frozen=True):
    settled: bool = False
    """Blocks on owed guards too."""
    budgets: bool = False
    """Gives each guard its terms, for drawing."""
    pins: bool = True
    """Compares pin files and checked prose. Off for a state that is only being tried, or is another revision's."""
    work_tree: Workspace | None = None
    """The workspace that rule modules come from, when the files are those of another revision."""
    progress: Progress | None = None
    paths_are_named: bool = False
    """Blocks on each path that could not be checked, since a user asked for it by name."""


_DEFAULT_OPTIONS = Options()


class _FileReport(Struct):
    path: str
    servers: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    sets_ttm: bool = False
    places: list[ServerPlace] = field(default_factory=list)


class _Batch(Struct):
    ledgers: list[LedgerReport] = field(default_factory=list)
    files: list[_FileReport] = field(default_factory=list)
    comments: CommentWaivers = field(default_factory=CommentWaivers)
    included: set[ServerKey] = field(default_factory=set)
    """The servers that a ledger names by a file which only includes their definition."""
    kernel_files: set[str] = field(default_factory=set)
    """The files that a ledger's `host.kernel` names."""
    declared: set[ServerKey] = field(default_factory=set)
    """The servers whose settings a ledger could read, under their own file and under each of its overrides."""
    unmarked: list[str] = field(default_factory=list)
    """The files that were read and hold no marked figure."""
    wiring: Wiring = field(default_factory=Wiring)


def check(
    workspace: Workspace, paths: Sequence[str] = ("",), options: Options = _DEFAULT_OPTIONS, scope: Scope | None = None
) -> Report:
    """Check what is under `paths`, or else `scope`, and return the report.

    It never raises for bad input, and one bad file does not hide the others' results.
    """
    scope = scope or scope_of(workspace, paths)
    if scope.ledgers:
        # Only ledgers need pydantic. Importing it before the workers are forked spares each of them the wait.
        import pinledger.ledger.builder  # noqa: F401
    work = sorted([*scope.ledgers, *scope.files, *scope.searched])
    batches = in_batches(work, lambda batch: _check_batch(workspace, batch, paths, options), options.progress)
    report = _gathered(batches)
    report.findings += scope.findings
    links, comments = _links_in_scope(workspace, batches, scope, report), CommentWaivers()
    known = [*report.findings, *(waived.finding for waived in report.waived)]
    report.findings += comments.apply(link_findings(links, known), report.waived)
    waiver_faults = CommentWaivers.faults([comments, *(batch.comments for batch in batches)], paths, report.waived)
    report.findings += [fault for fault in waiver_faults if not _is_rendered_waiver(fault)]
    if options.pins:
        seen = {path for batch in batches for path in batch.unmarked}
        report.findings += prose_findings(workspace, report.ledgers, paths, seen)
    if options.paths_are_named:
        with_servers = {path for path, _ in report.servers}  # these need not be read a second time
        report.findings += unchecked_paths(workspace, [path for path in paths if path not in with_servers])
    has_kernel_file = any(file.sets_ttm for batch in batches for file in batch.files)
    is_checked = report.ledgers or report.servers or links or has_kernel_file
    if not (is_checked or any(finding.severity == "error" for finding in report.findings)):
        report.findings.append(_nothing_to_check(report))
    report.findings = folded(in_reading_order(with_one_note_a_gap(with_one_unread_note(report.findings))))
    return report


def _gathered(batches: Sequence[_Batch]) -> Report:
    """Return the batches' results as one report, in which a server that a ledger names is that ledger's alone."""
    report = Report(ledgers=[ledger for batch in batches for ledger in batch.ledgers])
    claimed: set[ServerKey] = set()
    for ledger in report.ledgers:
        report.findings += ledger.findings
        report.waived += ledger.waived
        claimed.update(ledger.servers)
    servers = set(claimed)
    claimed.update(server for batch in batches for server in batch.included)
    places = [place for batch in batches for file in batch.files for place in file.places]
    claimed.update((place.found_in, place.name) for place in started_by_deployments(places))
    kernel_files = {path for batch in batches for path in batch.kernel_files}
    declared = {server for batch in batches for server in batch.declared}

    def is_left_to_a_ledger(file: _FileReport, finding: Finding) -> bool:
        if finding.rule == SERVER_UNREAD.id:
            return (file.path, finding.server) in declared
        names = file.servers if finding.server is None else [finding.server]
        return bool(names) and all((file.path, name) in claimed for name in names)

    for file in (file for batch in batches for file in batch.files if file.path not in kernel_files):
        servers.update((file.path, name) for name in file.servers if (file.path, name) not in claimed)
        # A claimed server was checked with more facts: by its ledger, or as the deployment that runs its script.
        report.findings += [finding for finding in file.findings if not is_left_to_a_ledger(file, finding)]
        report.waived += [waived for waived in file.waived if not is_left_to_a_ledger(file, waived.finding)]
    report.servers = sorted(servers)
    return report


def _links_in_scope(workspace: Workspace, batches: Sequence[_Batch], scope: Scope, report: Report) -> list[Link]:
    """Return the links that have an end in `scope`, and add to `report` the clients that could not be read."""
    parts, read = [batch.wiring for batch in batches], {*scope.ledgers, *scope.files, *scope.searched}
    report.findings += [finding for part in parts for finding in part.unread]
    if not (report.servers or any(part.calls or part.put_off for part in parts)):
        return []
    # A ledger's server is in scope without its file.
    return touching(
        links_of(workspace, parts, None if scope.is_whole else read), read | {path for path, _ in report.servers}
    )


def _is_rendered_waiver(fault: Finding) -> bool:
    """Return whether an unused waiver is in piped text, where it may have come from a template that needs it."""
    return fault.rule == UNUSED_WAIVER.id and fault.span is not None and fault.span.path == STANDARD_INPUT


def _nothing_to_check(report: Report) -> Finding:
    if any(finding.severity == "warning" for finding in report.findings):
        remedy = "follow the remedy of each warning, until a server can be read"
    elif any(waived.finding.rule == SERVER_UNREAD.id for waived in report.waived):
        remedy = "pipe the rendered servers to `pinledger check -`, or add a ledger that guards their values"
    else:
        remedy = "run it in a repository with model servers, or add a ledger with `pinledger init`"
        return NOTHING_TO_CHECK.at(None, "found no ledger and no model server", remedy)
    return NOTHING_TO_CHECK.at(None, "found no ledger, and no model server that could be read", remedy)


def _check_batch(workspace: Workspace, paths: Sequence[str], asked: Sequence[str], options: Options) -> _Batch:
    batch = _Batch()
    ledgers = [path for path in paths if is_ledger(path)]
    others = [path for path in paths if not is_ledger(path)]
    opened: list[Ledger] = []
    batch.ledgers = [_check_ledger(workspace, path, options, batch, opened) for path in ledgers]
    claimed = {server for ledger in batch.ledgers for server in ledger.servers}
    files = (_check_file(workspace, path, asked, claimed, batch.comments) for path in others)
    batch.files = [file for file in files if file.servers or file.findings or file.waived or file.sets_ttm]
    batch.wiring = gather(workspace, others, opened)
    if "" in asked:  # in a part of the repository, a shared file's waiver may serve another part
        batch.comments.look_in_open_files(workspace)
    batch.unmarked = unmarked(workspace.open_files.values())
    workspace.forget()
    return batch


def _check_ledger(
    workspace: Workspace, path: str, options: Options, batch: _Batch, opened: list[Ledger]
) -> LedgerReport:
    comments = batch.comments
    try:
        with blaming_modules(File(path, "").start):
            evaluation = evaluate(workspace, path, options.work_tree, options.settled)
            report = ledger_report(evaluation, options.budgets)
            for source in evaluation.ledger.sources.values():
                comments.look_in(workspace, source.paths)
                servers = (part.server for part in source.parts if isinstance(part, ServerEntry))
                names = [server.name for server in servers if server.path not in source.paths]
                batch.included.update((file, name) for file in source.paths for name in names)
                batch.kernel_files.update(source.paths if source.entry in evaluation.ledger.host.kernel else ())
            batch.declared.update(_declared_servers(evaluation.ledger))
            evaluation.ledger.close()
            opened.append(evaluation.ledger)
    except InputError as error:
        return LedgerReport(path, findings=[replace(finding, ledger=path) for finding in error.findings])
    report.findings = comments.apply(report.findings, report.waived)
    if options.pins and (finding := pin_finding(report, workspace)):
        report.findings.append(replace(finding, ledger=path))
    return report


def _declared_servers(ledger: Ledger) -> Iterator[ServerKey]:
    for entry in ledger.servers:
        server = entry.server
        # A server of no known engine has only the knobs that its command line gives.
        if server.knobs and not has_only_unknown_arguments(server):
            overrides = (beside(ledger.path, name) for name in ledger.spec.sources[str(entry.steps[0])].overrides)
            yield from ((path, server.name) for path in (server.path, *overrides))


def _discover(workspace: Workspace, path: str) -> FileServers:
    try:
        with blaming_modules(File(path, "").start):
            return discover(workspace, path) if has_reader(workspace, path) else FileServers()
    except InputError as error:
        return FileServers(findings=list(error.findings))


def _check_file(
    workspace: Workspace, path: str, asked: Sequence[str], claimed: set[ServerKey], comments: CommentWaivers
) -> _FileReport:
    defined = _discover(workspace, path)
    report = _FileReport(path, [server.name for server in defined.servers], list(defined.findings))
    report.places = [ServerPlace.of(path, server) for server in defined.servers]
    with Collecting(report.findings), blaming_modules(File(path, "").start):
        if any((path, name) not in claimed for name in report.servers):
            entries = [ServerEntry((), server, workspace=workspace) for server in defined.servers]
            report.findings += check_servers(entries, None)
            comments.look_in(workspace, [path])
        elif not report.servers and sets_ttm(workspace, path):
            report.sets_ttm = True
            report.findings += check_kernel_file(workspace.file(path))
            comments.look_in(workspace, [path])
    report.findings += [server.finding for server in unread_servers(workspace, path, defined, asked)]
    report.findings = comments.apply(report.findings, report.waived)
    return report
