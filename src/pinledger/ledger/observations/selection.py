"""Decides what of some captured output is one source's to record, and refuses what is not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import BinaryIO

from msgspec import Struct, field

from pinledger.core.findings import Finding, InputError, Rule
from pinledger.formulas.values import show
from pinledger.ledger.entries import Entry
from pinledger.ledger.observations.contradictions import contradictions
from pinledger.ledger.observations.engine_logs import (
    foreign_classes,
    instead_of_pool,
    line_classes,
    log_formats,
    pool_remedy,
)
from pinledger.ledger.observations.file import Record
from pinledger.ledger.observations.writer import lines_of_capture, lines_of_cards
from pinledger.ledger.servers import ServerEntry
from pinledger.logs.boots import Boot
from pinledger.logs.capture import Capture
from pinledger.logs.gpu_report import GPUS, QUERIES
from pinledger.logs.line_class import BOOT, BOOT_ERROR, LineClass
from pinledger.logs.nvidia_smi import lacks_header
from pinledger.logs.reports import CapturedOutput, cards_in, read_output
from pinledger.logs.wrong_pools import POOL, wrong_pools_in

NOTHING_OBSERVED = Rule(
    "nothing-observed",
    "error",
    "Captured output holds no line that gives a reading for this source, so nothing was recorded.",
    "capture the whole start-up log, standard error included (2>&1)",
)
NO_POOL_LINE = Rule(
    "no-pool-line",
    "warning",
    "A boot log lacks the pool line. Its other lines are recorded, and none of them stands in for the KV pool.",
    "observe a boot log that holds the pool line",
)
LAST_BOOT_FAILED = Rule(
    "last-boot-failed",
    "warning",
    "The last boot in a log failed. It is recorded as such, and no earlier boot stands in for it.",
    "mend the cause, and observe the next boot",
)
_MOST_NAMES = 8


class SelectedRecords(Struct):
    """What `observe` is about to record."""

    records: list[Record] = field(default_factory=list)
    readings: dict[str, str] = field(default_factory=dict)
    """The readings as they are shown, by their name after `observed.`."""
    findings: list[Finding] = field(default_factory=list)
    boots: int = 0


def select_records(
    stream: BinaryIO,
    source: Entry,
    declared: Sequence[LineClass],
    under: Mapping[str, str],
    at: str,
    private: Collection[str],
) -> SelectedRecords:
    """Return the source's records in some output. The texts in `private` are masked in their lines.

    Raises InputError if there is nothing to record or it is not this source's, and OSError if it cannot be read.
    """
    classes = line_classes(declared)
    output = read_output(stream, classes, log_formats().values(), foreign_classes(source))
    boots = _boots_of(source, output.boots)
    taken = SelectedRecords(boots=len(boots))
    captures: dict[str, Capture] = {BOOT: boots[-1], **output.reports} if boots else output.reports
    for report, capture in captures.items():
        # A boot that has only begun is recorded too, so that an earlier one does not stand for it.
        if capture.figures() or any(line_class.stage == "start" for line_class in capture.first_hits) or boots[1:]:
            taken.findings += contradictions(source, capture)
            own = [line_class for line_class in classes if line_class.report == report]
            taken.records.append(Record(report, lines_of_capture(capture, own, private), under, at))
            taken.readings |= {name: show(figure.value) for name, figure in capture.figures().items()}
    if source.name == "host" and (cards := cards_in(output.head)):
        taken.records.append(Record(GPUS, lines_of_cards(cards), under, at))
        for index, card in cards.items():
            taken.readings |= {f"{GPUS}[{index}].{name}": show(cell.value) for name, cell in card.items() if name}
    refusals = [wrong.refusal for wrong in wrong_pools_in(*captures.values())]
    if not taken.records:
        raise _nothing(source, output, refusals)
    if any(finding.severity == "error" for finding in taken.findings):
        raise InputError(*taken.findings)
    taken.findings += _doubts(source, taken, refusals, instead_of_pool(*captures.values()))
    return taken


def _boots_of(source: Entry, boots: list[Boot]) -> list[Boot]:
    name = source.server.name if isinstance(source, ServerEntry) else source.name
    if own := [boot for boot in boots if boot.child and _is_called(name, boot.child.name)]:
        return _of_service(name, own)
    boots = _of_service(name, boots)
    if source.name == "host":
        return boots
    _refuse_swapped(source, name, boots)
    children = {boot.child for boot in boots if boot.child}
    if not children:
        return boots
    if len(children) == 1 and not (isinstance(source, ServerEntry) and min(children).name):
        return [boot for boot in boots if boot.child]
    message = f"this router's log has the boots of {_few(map(str, children))}, and none is known to be {name}"
    remedy = "give the log from the `spawning server instance` line of that model on, or only that model's lines"
    raise NOTHING_OBSERVED.error(None, message, remedy)


def _is_called(server: str, model: str) -> bool:
    """Return whether a server is that model. One that a ConfigMap defines has its router's name before its own."""
    return bool(model) and model in (server, server.partition("/")[2])


def _few(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:_MOST_NAMES]) + (", ..." if listed[_MOST_NAMES:] else "")


def _refuse_swapped(source: Entry, name: str, boots: list[Boot]) -> None:
    """Raise InputError for a llama-swap log of other models, whose lines it passes on unmarked and interleaved."""
    models = set(boots[-1].swapped_in) if boots else set()
    is_server = isinstance(source, ServerEntry)
    is_mixed = len(models) > 1 or (is_server and not all(_is_called(name, model) for model in models))
    if not is_mixed and (models or (isinstance(source, ServerEntry) and source.server.launch.runtime == "llama-swap")):
        loading = {log_format.loading for log_format in log_formats().values()}
        models = {hit.match[1] for boot in boots for hit in boot.first_hits.values() if hit.line_class in loading}
        is_mixed = len(models) > 1
    if is_mixed:
        message = f"this llama-swap log has the boots of {_few(models)}, and does not mark any line as {name}'s"
        raise NOTHING_OBSERVED.error(None, message, "capture that one model's log, from /logs/stream/MODEL")


def _of_service(name: str, boots: list[Boot]) -> list[Boot]:
    services = sorted({boot.service for boot in boots})
    if len(services) < 2:
        return boots
    for pattern in (rf"{re.escape(name)}(?:[-_][0-9]+)?", rf".+[-_]{re.escape(name)}(?:[-_][0-9]+)?"):
        if own := [boot for boot in boots if re.fullmatch(pattern, boot.service)]:
            return own
    message = f"the log mixes the boots of {', '.join(service or 'no service' for service in services)}"
    raise NOTHING_OBSERVED.error(None, f"{message}, and none is {name}", "capture the log of that one service")


def _nothing(source: Entry, output: CapturedOutput, refusals: Sequence[str]) -> InputError:
    message = f"no line gives a reading for {source.name}"
    if refusals:
        return InputError(NOTHING_OBSERVED.at(None, message, pool_remedy(source, *output.boots[-1:]), details=refusals))
    if engine := next((name for name, one in log_formats().items() if not output.foreign.isdisjoint(one.lines)), None):
        return NOTHING_OBSERVED.error(
            None, f"{message}: this is {engine}'s output", "name the source that it came from"
        )
    if cards_in(output.head):
        return NOTHING_OBSERVED.error(None, f"{message}: this is a report of GPUs", "run `pinledger observe host`")
    if lacks_header(output.head):
        message += ": without its header, CSV does not say whether a figure is the total, used or free memory"
    if not output.head:
        message += ": the input is empty"
    return NOTHING_OBSERVED.error(
        None, message, f"give it the output of `{QUERIES['nvidia']}`" if source.name == "host" else ""
    )


def _doubts(source: Entry, taken: SelectedRecords, refusals: Sequence[str], instead: str) -> list[Finding]:
    if BOOT_ERROR in taken.readings:
        return [LAST_BOOT_FAILED.at(None, f"the last boot failed: {taken.readings[BOOT_ERROR]}")]
    if POOL not in taken.readings and refusals:
        message = "no line states the KV pool, so it stays unknown"
        if instead:  # no other log could state it, so there is nothing to warn of
            return [NO_POOL_LINE.at(None, f"{message}; {instead}", instead, severity="note")]
        return [NO_POOL_LINE.at(None, message, pool_remedy(source), details=refusals)]
    return []
