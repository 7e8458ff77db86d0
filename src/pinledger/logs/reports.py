"""Sorts captured output into boots and reports."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import BinaryIO

from msgspec import Struct, field

from pinledger.logs import amd_smi, nvidia_smi
from pinledger.logs.boots import SWAP_MARK, Boot, BootSplitter
from pinledger.logs.capture import Capture, Line, hits_in
from pinledger.logs.gpu_report import Cell
from pinledger.logs.line_class import BOOT, LineClass
from pinledger.logs.log_format import LogFormat
from pinledger.logs.stream import marked_lines

CardCells = dict[int, dict[str, Cell]]
"""A report of GPUs, by each card's index and then by reading."""


class CapturedOutput(Struct):
    """What was found in a log or a report."""

    boots: list[Boot] = field(default_factory=list)
    reports: dict[str, Capture] = field(default_factory=dict)
    """By name, the reports other than boots and GPUs."""
    head: list[Line] = field(default_factory=list)
    """The first lines, among which a report of GPUs is looked for."""
    foreign: set[LineClass] = field(default_factory=set)
    """The classes that were seen, and are not the source's."""


def read_output(
    stream: BinaryIO, classes: Sequence[LineClass], formats: Collection[LogFormat], foreign: Collection[LineClass] = ()
) -> CapturedOutput:
    """Return the boots and reports that lines of `classes` make up. Those in `foreign` are only noted.

    Raises OSError if the stream cannot be read.
    """
    output, boots = CapturedOutput(), BootSplitter(formats)
    marks = [SWAP_MARK, *(line_class.raw_mark for line_class in classes)]
    for line in marked_lines(stream, marks, [one.request for one in formats if one.request], output.head):
        if SWAP_MARK in line.text:
            boots.note_swap(line)
        for hit in hits_in(line, classes):
            if hit.line_class in foreign:
                output.foreign.add(hit.line_class)
            elif hit.line_class.report == BOOT:
                boots.add(hit)
            else:
                output.reports.setdefault(hit.line_class.report, Capture()).add(hit)
    output.boots = boots.finish()
    return output


def recorded_capture(lines: Iterable[str], classes: Sequence[LineClass]) -> Capture:
    """Return the capture of lines that are known to be of one boot or report."""
    return Capture(hit for line in enumerate(lines) for hit in hits_in(Line(*line), classes))


def cards_in(lines: Sequence[Line]) -> CardCells:
    """Return the report of GPUs that the lines hold. Of several samples, the last applies."""
    cards: CardCells = {}
    for cell in [*nvidia_smi.cells(lines)] or amd_smi.cells(lines):
        cards.setdefault(cell.card, {})[cell.reading] = cell
    return cards
