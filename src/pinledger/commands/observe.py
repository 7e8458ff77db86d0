"""`pinledger observe` records readings from captured output, and `pinledger read --as log` only shows them."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

from pinledger.check.evaluation import Evaluation, evaluate
from pinledger.check.ledger_report import ledger_report, summarise
from pinledger.check.pins import pin_finding
from pinledger.check.recording import WORK_TREE, knobs_in_use, refuse_lost_readings
from pinledger.commands.context import Answer, Context
from pinledger.core.findings import InputError, did_you_mean
from pinledger.core.quantities import Quantity
from pinledger.core.secrets import mask
from pinledger.formats.document import entries_at
from pinledger.formats.registry import read_document
from pinledger.formulas.tree import Input
from pinledger.formulas.values import show
from pinledger.ledger.entries import Broken, Entry
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.observations.engine_logs import line_classes, log_formats
from pinledger.ledger.observations.readings import Observed
from pinledger.ledger.observations.recorded_settings import RecordedSettings, unrecorded_files
from pinledger.ledger.observations.selection import SelectedRecords, select_records
from pinledger.ledger.observations.writer import with_records
from pinledger.ledger.sources import Source, open_source
from pinledger.logs.reports import cards_in, read_output
from pinledger.output.json import number
from pinledger.output.style import counted, printable, safe
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import in_style_of, write_all
from pinledger.rules.workflow import USAGE

_TOO_SHORT = "git ignores it, and the values that no check uses could be guessed from a digest"
_ALWAYS_IN_JSON = ("kv_pool", "window", "concurrency")


def run(context: Context) -> Answer:
    """Record a source's readings from captured output, and say what they settle."""
    path, name = _source_called(context, context.arguments.source)
    before = evaluate(context.workspace, path)
    ledger, observations = before.ledger, before.ledger.observations
    refuse_lost_readings(before)
    with _as_deployed(context, ledger, name) as (source, workspace, at):
        settings = RecordedSettings(source, workspace, observations.path)
        under = settings.under(knobs_in_use(before))
        private = settings.private_texts(under)
    with _opened(context.arguments.log) as stream:
        taken = select_records(stream, source, observations.declared, under, at, private)

    old = context.workspace.file(observations.path).text if context.tree.is_file(observations.path) else None
    text = with_records(old and old.replace("\r\n", "\n"), name, taken.records, observations.records)
    writes = {observations.path: in_style_of(context.tree, observations.path, text)}
    after = evaluate(Workspace(Overlay(context.tree, writes)), path)
    write_all(context.tree, writes)

    written = context.style.path(observations.path)
    body = [*_what_was_recorded(name, taken, written), *_what_applies_instead(after, name, taken)]
    body += [safe(f"a change to {file} may go unnoticed: {_TOO_SHORT}") for file in unrecorded_files(under)]
    body += [*_what_it_does(before, after, name), *_what_is_next(after)]
    return context.answer(
        taken.findings,
        "\n".join(body),
        written=[written],
        readings={f"{name}.observed.{reading}": mask(text) for reading, text in taken.readings.items()},
        guards={outcome.guard.id: {"verdict": outcome.verdict} for outcome in after.outcomes},
    )


def _source_called(context: Context, name: str) -> tuple[str, str]:
    """Return a source's ledger, and its name there. A source also answers to its server's name."""
    ledgers = context.ledgers()
    if name == HOST or not ledgers:
        return context.one_ledger(ledgers, "a host" if name == HOST else f"a source {name}"), name
    sources: dict[str, list[str]] = {}
    for path in ledgers:
        with contextlib.suppress(InputError) if ledgers[1:] else contextlib.nullcontext():
            for source in entries_at(read_document(context.workspace.file(path), "yaml"), "sources"):
                sources.setdefault(source, []).append(path)
    if name in sources:
        return context.one_ledger(sources[name], f"a source {name}"), name
    serving: dict[str, list[str]] = {}
    for path in ledgers:
        with contextlib.suppress(InputError):
            for entry in load_ledger(context.workspace, path).servers:
                if entry.server.name == name and len(entry.steps) == 1:
                    serving.setdefault(path, []).append(str(entry.steps[0]))
    if not serving:
        raise USAGE.error(None, f"no ledger has a source {name}", did_you_mean(name, [*sources, HOST]))
    path = context.one_ledger(list(serving), f"a server {name}")
    if serving[path][1:]:
        raise USAGE.error(None, f"several sources have a server {name}", f"use one of: {', '.join(serving[path])}")
    return path, serving[path][0]


@contextlib.contextmanager
def _as_deployed(context: Context, ledger: Ledger, name: str) -> Iterator[tuple[Entry, Workspace, str]]:
    """Yield the source as the captured server saw it, the files that it was read from, and their revision."""
    if context.arguments.at is None:
        yield ledger.host.entry() if name == HOST else _readable(ledger.sources[name]), context.workspace, WORK_TREE
        return
    from pinledger.repo.git_tree import GitTree

    with GitTree(context.tree.root, context.arguments.at) as tree:
        workspace = Workspace(tree)
        if name == HOST:
            yield ledger.host.entry(), workspace, tree.commit
            return
        source = load_ledger(workspace, ledger.path).sources.get(name) if tree.is_file(ledger.path) else None
        if source is None:
            # The deployment may be older than its ledger, and than the files that the ledger brought along.
            spec = ledger.spec.sources[name].model_copy(update={"schema_file": None, "model": None})
            source = open_source(workspace, name, spec, ledger.node("sources", name))
        yield _readable(source), workspace, tree.commit


def _readable(source: Source) -> Entry:
    if isinstance(source.entry, Broken):
        raise InputError(*source.faults)
    return source.entry


@contextlib.contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    """Yield the bytes of a log, which may be outside the repository, or a pipe."""
    if name == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise USAGE.error(None, "there is no log to read", "name a file, or pipe the output in")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as stream:
            yield stream
    except OSError as error:
        raise USAGE.error(None, f"cannot read {name}: {str(error.strerror).lower()}", "correct the path") from None


def _what_was_recorded(name: str, taken: SelectedRecords, path: str) -> list[str]:
    lines = counted(sum(len(record.lines) for record in taken.records), "line")
    which = f" of the last of {taken.boots} boots" if taken.boots > 1 else ""
    readings = [safe(f"  {name}.observed.{reading} = {text}") for reading, text in taken.readings.items()]
    return [f"recorded {lines}{which} in {printable(path)}", *readings]


def _what_applies_instead(after: Evaluation, name: str, taken: SelectedRecords) -> Iterator[str]:
    """Yield a line for each new reading that a smaller one, of another kind of report, outweighs."""
    ledger = after.ledger
    observed = ledger.observations.of(ledger.host.entry() if name == HOST else ledger.sources[name].entry)
    if not isinstance(observed, Observed):
        return
    for reading, text in taken.readings.items():
        leaf = observed.get(reading).formula if reading in observed.keys() else None  # noqa: SIM118
        if isinstance(leaf, Input) and isinstance(leaf.value, Quantity) and show(leaf.value) != text:
            yield safe(f"{leaf.name} stays {show(leaf.value)}, as {leaf.note}: the smaller applies")


def _what_it_does(before: Evaluation, after: Evaluation, name: str) -> list[str]:
    was = {outcome.guard.id: outcome.verdict for outcome in before.outcomes}
    lines = []
    for outcome in after.outcomes:
        guard = outcome.guard
        inputs = after.ledger.evaluator.inputs(guard.that)
        if any(leaf.kind == "observation" and leaf.name.startswith(f"{name}.") for leaf in inputs):
            moved = f" (before: {was[guard.id]})" if was.get(guard.id, outcome.verdict) != outcome.verdict else ""
            why = f": {outcome.gap.reason}" if outcome.gap else ""
            lines.append(safe(f"  {guard.id}: {summarise(outcome)}{moved}{why}"))
    return ["guards:", *lines] if lines else ["no guard of the ledger uses these readings"]


def _what_is_next(after: Evaluation) -> list[str]:
    if errors := sum(finding.severity == "error" for finding in after.findings):
        return [f"`pinledger check` now has {counted(errors, 'error')} to show"]
    is_outdated = pin_finding(ledger_report(after), after.ledger.workspace) is not None
    return ["run `pinledger update` to bring the pins up to date"] if is_outdated else []


def show_log(context: Context) -> Answer:
    """Return every boot and report in some output, and record nothing."""
    with _opened(context.arguments.file) as stream:
        output = read_output(stream, line_classes(), log_formats().values())
    boots = [{name: figure.value for name, figure in boot.figures().items()} for boot in output.boots]
    reports = {
        report: {name: figure.value for name, figure in capture.figures().items()}
        for report, capture in output.reports.items()
    }
    cards = {
        index: {name: cell.value for name, cell in card.items() if name}
        for index, card in cards_in(output.head).items()
    }
    sections = {f"boot {count}": boot for count, boot in enumerate(boots, 1)} | reports
    sections |= {f"gpus[{index}]": card for index, card in cards.items()}
    lines = [
        line
        for title, readings in sections.items()
        for line in (f"{title}:", *(safe(f"  {name} = {show(value)}") for name, value in readings.items()))
    ]
    return context.answer(
        [],
        "\n".join(lines) or "no boot and no report",
        boots=[dict.fromkeys(_ALWAYS_IN_JSON) | _plain(boot) for boot in boots],
        reports={report: _plain(readings) for report, readings in reports.items()},
        gpus=[{"index": index, **_plain(card)} for index, card in cards.items()],
    )


def _plain(readings: dict[str, Quantity | str]) -> dict[str, Any]:
    """Return readings for JSON: sizes in bytes, and a range by its low end."""
    return {name: mask(value) if isinstance(value, str) else number(value.low) for name, value in readings.items()}
