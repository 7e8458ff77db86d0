"""One run of `check`: every ledger in scope, and the checks on every server found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pinledger.checking.batches import in_batches
from pinledger.checking.comment_waivers import CommentWaivers
from pinledger.checking.evaluation import NOTHING_TO_CHECK, evaluate
from pinledger.checking.pinning import pin_finding
from pinledger.checking.recording import ledger_report
from pinledger.checking.report import LedgerReport, Report, ServerKey, Waived, in_reading_order
from pinledger.checking.scope import scope_of
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.engines.discovery import discover
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.readers.workspace import Workspace
from pinledger.rules.checks import check_servers
from pinledger.rules.loading import blaming_modules


@dataclass(frozen=True, slots=True)
class Options:
    settled: bool = False
    """Blocks on owed guards too."""
    budgets: bool = False
    """Gives each guard its terms, for drawing."""
    pins: bool = True
    """Compares the pin files. Off for a state that is only being tried, or that belongs to another revision."""
    work_tree: Workspace | None = None
    """Where rule modules come from, when the files are those of another revision."""
    progress: Callable[[int, int], None] | None = None
    """Told how many files are done, and of how many."""


@dataclass(slots=True)
class _FileReport:
    path: str
    servers: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)


@dataclass(slots=True)
class _Batch:
    ledgers: list[LedgerReport] = field(default_factory=list)
    files: list[_FileReport] = field(default_factory=list)
    comments: CommentWaivers = field(default_factory=CommentWaivers)


def check(workspace: Workspace, paths: Sequence[str] = ("",), options: Options = Options()) -> Report:
    """Never raises for bad input, and one bad file does not hide the others' results."""
    scope = scope_of(workspace, paths)
    work = sorted([*scope.ledgers, *scope.files])
    batches = in_batches(work, lambda batch: _check_batch(workspace, batch, options), options.progress)
    report = Report(list(scope.findings), [ledger for batch in batches for ledger in batch.ledgers])
    claimed: set[ServerKey] = set()
    for ledger in report.ledgers:
        report.findings += ledger.findings
        report.waived += ledger.waived
        claimed.update(ledger.servers)
    servers = set(claimed)
    for file in (file for batch in batches for file in batch.files):
        servers.update((file.path, name) for name in file.servers)
        # A server that a ledger names was checked there, with more facts and with its waivers.
        unclaimed: set[str | None] = {name for name in file.servers if (file.path, name) not in claimed}
        if unclaimed or not file.servers:
            unclaimed.add(None)
        report.findings += [finding for finding in file.findings if finding.server in unclaimed]
        report.waived += [waived for waived in file.waived if waived.finding.server in unclaimed]
    report.findings += CommentWaivers.faults([batch.comments for batch in batches], paths)
    report.servers = sorted(servers)
    if not (report.ledgers or report.servers or any(finding.severity == "error" for finding in report.findings)):
        report.findings.append(NOTHING_TO_CHECK.at(None, "found no ledger and no model server"))
    report.findings = in_reading_order(report.findings)
    return report


def _check_batch(workspace: Workspace, paths: Sequence[str], options: Options) -> _Batch:
    batch = _Batch()
    batch.ledgers = [_check_ledger(workspace, path, options, batch.comments) for path in paths if is_ledger(path)]
    claimed = {server for ledger in batch.ledgers for server in ledger.servers}
    for path in paths:
        if not is_ledger(path):
            file = _check_file(workspace, path, claimed, batch.comments)
            batch.files += [file] if file.servers or file.findings else []
    workspace.forget()
    return batch


def _check_ledger(workspace: Workspace, path: str, options: Options, comments: CommentWaivers) -> LedgerReport:
    try:
        with blaming_modules(File(path, "").start):
            evaluation = evaluate(workspace, path, options.work_tree, options.settled)
            report = ledger_report(evaluation, options.budgets)
            for source in evaluation.ledger.sources.values():
                comments.look_in(workspace, source.paths)
    except InputError as error:
        return LedgerReport(path, findings=[replace(finding, ledger=path) for finding in error.findings])
    report.findings = comments.apply(report.findings, report.waived)
    if options.pins and (finding := pin_finding(report, workspace)):
        report.findings.append(replace(finding, ledger=path))
    return report


def _check_file(workspace: Workspace, path: str, claimed: set[ServerKey], comments: CommentWaivers) -> _FileReport:
    report = _FileReport(path)
    try:
        with blaming_modules(File(path, "").start):
            defined = discover(workspace, path)
            report.servers = [server.name for server in defined.servers]
            report.findings = list(defined.findings)
            if any((path, name) not in claimed for name in report.servers):
                report.findings += check_servers([ServerEntry((), server) for server in defined.servers], None)
                comments.look_in(workspace, [path])
    except InputError as error:
        report.findings += error.findings
    report.findings = comments.apply(report.findings, report.waived)
    return report
