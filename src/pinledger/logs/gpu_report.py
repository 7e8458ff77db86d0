"""What the reports of a host's GPUs have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from pinledger.core.quantities import UNITS, Quantity, parse_number
from pinledger.logs.capture import Line

GPUS = "gpus"
SIZES = ("total", "used", "free", "reserved")
MODEL = "model"
QUERIES = {
    "nvidia": "nvidia-smi --query-gpu=index,name,memory.total,memory.used,memory.free --format=csv",
    "amd": "amd-smi metric --mem-usage --json",
}
"""The command that reports each vendor's cards."""


class Cell(Struct, frozen=True):
    """One reading of one card."""

    card: int
    reading: str
    value: Quantity | str
    lines: Sequence[Line]
    """The line that holds it, then those that say what it is."""


def cell(card: int, reading: str, text: str, unit: str, *lines: Line) -> Iterator[Cell]:
    """Yield the cell that `text` stands for, unless it is `[N/A]` or a size with decimals.

    `amd-smi monitor` gives rounded GiB under the names of MiB.
    """
    if reading == MODEL:
        yield Cell(card, reading, text.strip(), lines)
    elif "." not in text and (number := parse_number(text.strip().partition(" ")[0])) is not None:
        yield Cell(card, reading, Quantity.of(number, unit).shown_in(UNITS["MiB"]), lines)


def csv_cells(
    lines: Sequence[Line], columns: Mapping[str, tuple[str, str]], index_columns: Sequence[str]
) -> Iterator[Cell]:
    """Yield the cells of a CSV report. Without an index column, rows are in the cards' order.

    `columns` gives the reading and the unit for each heading.
    """
    header, headings, count = None, [], 0
    for line in lines:
        texts = [text.strip() for text in line.text.split(",")]
        names = [text.partition(" [")[0] for text in texts]
        if any(name in columns and columns[name][0] != MODEL for name in names):
            header, headings, count = line, names, 0
        elif header is not None and len(texts) == len(headings):
            row = dict(zip(headings, texts, strict=True))
            index = next((row[name].removeprefix("card") for name in index_columns if name in row), str(count))
            count += 1
            if index.isascii() and index.isdigit() and len(index) < 5:
                # A row with no figure is kept too, since the rows after it are numbered by their place.
                yield Cell(int(index), "", "", (line, header))
                for heading, text in row.items():
                    if heading in columns:
                        reading, unit = columns[heading]
                        yield from cell(int(index), reading, text, unit, line, header)
