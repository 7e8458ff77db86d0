"""Writes and reads the pin file: one fact a line, in a stable order, for reviewers. No verdict ever reads it.

Each kind of line belongs to the edition that brought it, and a pin file says which edition it holds. A file is held
only to the lines of its own edition, so an upgrade leaves it current. It is always rewritten in the newest one.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from pinledger.core.source import File
from pinledger.formats.document import Scalar, entries_at, string_at
from pinledger.formats.registry import read_document
from pinledger.ledger.validation import require_version

FORMAT_VERSION = 1
FIRST_EDITION = 1
"""The edition of a file that has no `edition:` line."""
EDITION = 2
"""The edition that is written. Raise it for the first new kind of line after a release."""
SECTIONS = (
    *("knobs", "facts", "observations", "values", "guards", "formulas", "conditions", "waivers"),
    *("ledger", "digests"),
)

DEFAULT_MARK = " (the engine's default)"

Record = dict[str, dict[str, str]]
"""Each section's lines, by name. `formulas` defines the values, and `conditions` the guards."""
Editions = Mapping[tuple[str, str], int]
"""The edition that brought each line, by section and name. Lines of the first edition may be left out."""

_HEADER = f"# Written by `pinledger update`. Review it in the diff; do not edit it.\nversion: {FORMAT_VERSION}\n"
_YAML_SYNTAX = re.compile(r"\A(?![\w(./])|[: ]\Z|: | #")


def in_edition(record: Record, editions: Editions, edition: int) -> Record:
    """Return `record` without the lines that came after `edition`."""
    return {
        section: {name: text for name, text in lines.items() if editions.get((section, name), FIRST_EDITION) <= edition}
        for section, lines in record.items()
    }


def format_pins(record: Record, edition: int = EDITION) -> str:
    """Return the text of a pin file that holds `record`."""
    lines = [_HEADER, f"edition: {edition}\n" if edition > FIRST_EDITION else ""]
    for section in SECTIONS:
        if pinned := record.get(section):
            lines.append(f"{section}:\n")
            lines += [f"  {_scalar(name)}: {_scalar(text)}\n" for name, text in sorted(pinned.items())]
    return "".join(lines)


@lru_cache(maxsize=4096)
def _scalar(text: str) -> str:
    if text.isprintable() and not _YAML_SYNTAX.search(text):
        return text
    return "".join(map(_escaped, json.dumps(text, ensure_ascii=False)))


def _escaped(character: str) -> str:
    if "\ud800" <= character <= "\udfff":  # a stray byte, which YAML cannot hold
        return "\ufffd"
    return character if character.isprintable() else f"\\U{ord(character):08x}"


class Pins(Struct, frozen=True):
    """The content of a pin file."""

    record: Record
    edition: int


def read_pins(file: File) -> Pins:
    """Parse a pin file. Raises InputError for a file that is not YAML, or that a later release wrote."""
    root = read_document(file, "yaml")
    require_version(root, FORMAT_VERSION)
    require_version(root, EDITION, "edition")
    known = {str(edition): edition for edition in range(FIRST_EDITION, EDITION + 1)}
    record = {
        section: {
            name: line.raw if isinstance(line, Scalar) else "" for name, line in entries_at(root, section).items()
        }
        for section in entries_at(root)
        if entries_at(root, section)
    }
    return Pins(record, known.get(string_at(root, "edition"), FIRST_EDITION))


def parse_pins(file: File) -> Record:
    """Return a pin file's lines. Raises InputError as `read_pins` does."""
    return read_pins(file).record
