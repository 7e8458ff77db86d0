"""Sorts captured output into boots and reports. A new engine or report is one module and one row."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct, field

from pinledger.engines.logs import llama_cpp, memory, metrics, ollama, sglang, vllm
from pinledger.engines.logs.capture import Capture, Line, hits_in
from pinledger.engines.logs.line_class import BOOT, LineClass

if TYPE_CHECKING:
    from pinledger.engines.logs.boots import Boot
    from pinledger.engines.logs.cards import Cell

BY_ENGINE = {
    "vllm": [*vllm.LINES, *metrics.LINES],
    "sglang": sglang.LINES,
    "llama.cpp": llama_cpp.LINES,
    "ollama": ollama.LINES,
}
OF_ANY_SOURCE = memory.LINES
SHIPPED = [*dict.fromkeys(line_class for lines in BY_ENGINE.values() for line_class in lines), *OF_ANY_SOURCE]

Cards = dict[int, dict[str, "Cell"]]


class Output(Struct):
    boots: list[Boot] = field(default_factory=list)
    reports: dict[str, Capture] = field(default_factory=dict)
    """Other than boots and GPUs."""
    head: list[Line] = field(default_factory=list)
    """The first lines, among which a report of GPUs is looked for."""
    foreign: set[LineClass] = field(default_factory=set)
    """Classes that were seen, and are not the source's."""


def read_output(stream: BinaryIO, classes: Sequence[LineClass], foreign: Collection[LineClass] = ()) -> Output:
    """Raises OSError."""
    from pinledger.engines.logs.boots import SWAP_MARK, Boots
    from pinledger.engines.logs.stream import marked_lines

    output, boots = Output(), Boots()
    for line in marked_lines(stream, [SWAP_MARK, *(line_class.raw_mark for line_class in classes)], output.head):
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
    """For lines that are known to be of one boot or report."""
    return Capture(hit for line in enumerate(lines) for hit in hits_in(Line(*line), classes))


def cards_in(lines: Sequence[Line]) -> Cards:
    """By index, then by reading. Of several samples, the last applies."""
    from pinledger.engines.logs import amd_smi, nvidia_smi

    cards: Cards = {}
    for cell in [*nvidia_smi.cells(lines)] or amd_smi.cells(lines):
        cards.setdefault(cell.card, {})[cell.reading] = cell
    return cards
