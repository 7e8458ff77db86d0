"""Reads nvidia-smi's table and its CSV."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pinledger.logs.capture import Line
from pinledger.logs.gpu_report import MODEL, SIZES, Cell, cell, csv_cells

_NAME_ROW = re.compile(r"\| +([0-9]{1,4}) +(\S[^|]{0,60}?) +(?:On|Off|WDDM|TCC|MCDM|N/A)\*? *\| *[0-9A-Fa-f]{4,8}:")
_MEMORY_ROW = re.compile(r"\| *([0-9]+) ?MiB */ *([0-9]+) ?MiB *\|")
_END_OF_CARDS = re.compile(r"\| *(?:MIG devices|Processes):")
_COLUMNS = {"name": (MODEL, ""), **{f"memory.{size}": (size, "MiB") for size in SIZES}}
_BARE_ROW = re.compile(r"[^|]{0,100}(?:NVIDIA|Tesla|Quadro|GeForce)[^|]{0,100}, [0-9]+(?: MiB)?(?:,|$)")


def cells(lines: Sequence[Line]) -> Iterator[Cell]:
    """Yield each figure of each card."""
    yield from csv_cells(lines, _COLUMNS, ("index",))
    card = None
    for line in lines:
        if named := _NAME_ROW.search(line.text):
            card = (int(named[1]), line)
            yield from cell(card[0], MODEL, named[2], "", line)
        elif card and (memory := _MEMORY_ROW.search(line.text)):
            yield from cell(card[0], "used", memory[1], "MiB", line, card[1])
            yield from cell(card[0], "total", memory[2], "MiB", line, card[1])
            card = None
        elif _END_OF_CARDS.search(line.text):
            card = None  # a MIG slice's row looks like a card's, whose own may read N/A


def lacks_header(lines: Sequence[Line]) -> bool:
    """Return whether the lines hold a CSV row that came without its header."""
    return any(_BARE_ROW.match(line.text) for line in lines)
