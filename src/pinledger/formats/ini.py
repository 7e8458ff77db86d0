"""Reads INI: sections of `key = value` lines, and keys before the first section.

INI readers disagree on comments after a value, on quotes and on `[DEFAULT]`. Here a value is all that follows `=` or
`:`, as Python's configparser has it, so a doubtful number is refused rather than guessed.
"""

from __future__ import annotations

import re

from pinledger.core import limits
from pinledger.core.findings import InputError, Label
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import DUPLICATE_KEY, SYNTAX, Mapping, Node, Scalar

CONTINUED_CHARACTERS = 2**16
_LINE = re.compile(r"[^\r\n]+")
_SECTION = re.compile(r"\[([^\]]*)\][ \t]*(?:[#;].*)?")
_SEPARATOR = re.compile("[=:]")


def read_ini(file: File) -> Node:
    """Read an INI file into a mapping of its sections. Raises InputError."""
    root = section = Mapping({}, {}, file.start)
    last: tuple[str, int] | None = None  # the key that a deeper-indented line would continue, and its indent
    for count, match in enumerate(_LINE.finditer(file.text)):
        line = Text.at(Span(file, *match.span())).strip()
        indent = line.span.start - match.start()
        if count >= limits.SETTINGS:
            raise limits.OVER_LIMIT.error(line.span, f"more than {limits.SETTINGS:,} lines")
        if line.value[:1] in ("", "#", ";"):
            continue
        separator = _SEPARATOR.search(line.value)
        if last and indent > last[1]:
            first = section.entries[last[0]]
            assert isinstance(first, Scalar)
            if len(first.raw) > CONTINUED_CHARACTERS:
                message = f"a value is continued past {CONTINUED_CHARACTERS:,} characters"
                raise limits.OVER_LIMIT.error(line.span, message)
            span = Span(file, first.span.start, line.span.end)
            section.entries[last[0]] = Scalar(f"{first.raw}\n{line.value}", f"{first.raw}\n{line.value}", span, False)
        elif header := _SECTION.fullmatch(line.value):
            name = line[1 : header.end(1)].strip()
            section, last = Mapping({}, {}, name.span), None
            _add(root, name, section)
        elif separator and separator.start():
            key = line[: separator.start()].strip()
            _add(section, key, Scalar.of_text(line[separator.end() :].strip()))
            last = key.value, indent
        else:
            raise SYNTAX.error(line.span, "not valid INI: this is neither `[section]` nor `key = value`")
    return root


def _add(mapping: Mapping, key: Text, node: Node) -> None:
    if key.value in mapping.entries:
        first = Label(mapping.key_spans[key.value], "first given here")
        raise InputError(DUPLICATE_KEY.at(key.span, f"{key.value} is given twice", related=[first]))
    mapping.entries[key.value], mapping.key_spans[key.value] = node, key.span
