"""The pin file: one fact a line, in a stable order, for reviewers. No verdict ever reads it."""

from __future__ import annotations

import json
import re
from functools import lru_cache

from pinledger.core.source import File
from pinledger.formats.document import Scalar, entries_at
from pinledger.formats.registry import read_document

FORMAT_VERSION = 1
SECTIONS = ("knobs", "facts", "observations", "values", "guards", "formulas", "conditions", "waivers")

DEFAULT_MARK = " (the engine's default)"

Record = dict[str, dict[str, str]]
"""Each section's lines, by name. `formulas` defines the values, and `conditions` the guards."""

_HEADER = f"# Written by `pinledger update`. Review it in the diff; do not edit it.\nversion: {FORMAT_VERSION}\n"
_YAML_SYNTAX = re.compile(r"\A(?![\w(./])|[: ]\Z|: | #")


def format_pins(record: Record) -> str:
    lines = [_HEADER]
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


def parse_pins(file: File) -> Record:
    """Raises InputError for a file that is not YAML, or that a later release wrote."""
    from pinledger.ledger.validation import require_version

    root = read_document(file, "yaml")
    require_version(root, FORMAT_VERSION)
    return {
        section: {
            name: line.raw if isinstance(line, Scalar) else "" for name, line in entries_at(root, section).items()
        }
        for section in entries_at(root)
        if entries_at(root, section)
    }
