"""Reads rocm-smi and amd-smi, as text, JSON or CSV. amd-smi's `MB` are MiB."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pinledger.logs.capture import Line
from pinledger.logs.gpu_report import Cell, cell, csv_cells

_FIELDS = {
    "VRAM Total Memory (B)": ("total", "B"),
    "VRAM Total Used Memory (B)": ("used", "B"),
    **{name: (size, "MiB") for size in ("total", "used", "free") for name in (f"{size}_vram", f"vram_{size}")},
}
_BY_FOLDED_NAME = {name.casefold(): field for name, field in _FIELDS.items()}
_NUMBER = r"\"?:\s{0,80}(?:\{\s{0,80}\"value\":\s{0,80})?\"?([0-9.]+)"
_PART = re.compile(
    r"(?:\bGPU\[|\bGPU\"?: ?|\"card)([0-9]{1,4})\b"
    rf"|(?<!VIS_)\b({'|'.join(map(re.escape, _FIELDS))}){_NUMBER}"
    rf"|\bVRAM\"?:(?:\s{{0,80}}\{{)?(?:\s{{0,80}}\"?(?:TYPE|VENDOR)\"?:[^\n,]{{0,40}},?){{0,2}}\s{{0,80}}\"?SIZE{_NUMBER}",
    re.IGNORECASE,
)
_TABLE_ROW = re.compile(r"\| +([0-9]{1,4}) [^|]{1,60}\|[^|]{0,60}? ([0-9]+)/([0-9]+) MB \|")


def cells(lines: Sequence[Line]) -> Iterator[Cell]:
    """Yield each figure of each card."""
    yield from csv_cells(lines, _FIELDS, ("device", "gpu"))
    yield from _named_cells(lines)
    for line in lines:
        if row := _TABLE_ROW.search(line.text):
            yield from cell(int(row[1]), "used", row[2], "MiB", line)
            yield from cell(int(row[1]), "total", row[3], "MiB", line)


def _named_cells(lines: Sequence[Line]) -> Iterator[Cell]:
    """Yield the cells of a report in text, or in JSON, which spreads one figure over several lines."""
    starts = [0, *accumulate(len(line.text) + 1 for line in lines)]
    card = None
    for part in _PART.finditer("\n".join(line.text for line in lines)):
        first, last = (bisect_right(starts, place) - 1 for place in (part.start(), part.end() - 1))
        if part[1]:
            card = (int(part[1]), lines[first])
        elif card:
            reading, unit = _BY_FOLDED_NAME[part[2].casefold()] if part[2] else ("total", "MiB")
            yield from cell(card[0], reading, part[3] or part[4], unit, *lines[first : last + 1][::-1], card[1])
