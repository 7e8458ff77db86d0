"""Reads JSON with positions. Comments and trailing commas are allowed, as in the tools that read such configs."""

from __future__ import annotations

import json
import re

from pinledger.core import limits
from pinledger.core.findings import InputError, Label
from pinledger.core.source import File, Span
from pinledger.formats.document import DUPLICATE_KEY, SYNTAX, Mapping, Node, Scalar, Sequence

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')
_ANY_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
# Python writes NaN and Infinity, and model configs hold them.
_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity")


def read_json(file: File) -> Node:
    """Read a JSON file into located nodes. Raises InputError."""
    if len(file.text) > limits.DOCUMENT_NODES and _count_values(file.text) > limits.DOCUMENT_NODES:
        raise limits.OVER_LIMIT.error(file.start, f"more than {limits.DOCUMENT_NODES:,} values")
    parser = _Parser(file)
    root = parser.value(0)
    if parser.skip():
        raise parser.unexpected("the end of the file")
    return root


def _count_values(text: str) -> int:
    """Estimate the number of values and keys by the marks before them, which is far quicker than parsing."""
    return sum(map(_ANY_STRING.sub("", text).count, ",:[{"))


class _Parser:
    def __init__(self, file: File) -> None:
        self.file = file
        self.text = file.text
        self.at = 0

    def skip(self) -> str:
        """Move to the next character that matters, and return it."""
        if (character := self.text[self.at : self.at + 1]) not in " \t\r\n/":
            return character
        gap = _GAP.match(self.text, self.at)
        self.at = gap.end() if gap else self.at
        return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.skip() == character
        self.at += found
        return found

    def unexpected(self, wanted: str) -> InputError:
        at = min(self.at, len(self.text.rstrip()))
        found = repr(self.text[at]) if self.at < len(self.text) else "the end of the file"
        remedy = "check the quotes, commas and brackets up to here"
        return SYNTAX.error(Span(self.file, at, at + 1), f"not valid JSON: expected {wanted}, found {found}", remedy)

    def value(self, depth: int) -> Node:
        opener = self.skip()
        here = Span(self.file, self.at, self.at)
        if depth > limits.NESTING:
            raise limits.OVER_LIMIT.error(here, limits.TOO_DEEP)
        if opener == "{" and self.take("{"):
            return self.mapping(here, depth + 1)
        if opener == "[" and self.take("["):
            items = []
            while not self.take("]"):
                items.append(self.value(depth + 1))
                self.end_item("]")
            return Sequence(items, here)
        if literal := _LITERAL.match(self.text, self.at):
            self.at, raw = literal.end(), literal.group()
            typed = raw if len(raw) > limits.NUMBER_DIGITS else int(raw) if raw.isdigit() else json.loads(raw)
            return Scalar(typed, raw, Span(self.file, *literal.span()))
        return self.string("a value")

    def end_item(self, closer: str) -> None:
        if not self.take(",") and self.skip() != closer:
            raise self.unexpected(f"`,` or `{closer}`")

    def string(self, wanted: str) -> Scalar:
        match = _STRING.match(self.text, self.at)
        if not match:
            raise self.unexpected("a string that is closed and well escaped" if self.skip() == '"' else wanted)
        self.at = match.end()
        content = json.loads(match.group()) if "\\" in match.group() else match.group()[1:-1]
        return Scalar(content, content, Span(self.file, match.start() + 1, match.end() - 1), plain=False)

    def mapping(self, span: Span, depth: int) -> Mapping:
        mapping = Mapping({}, {}, span)
        while not self.take("}"):
            key = self.string("a key in double quotes")
            if key.raw in mapping.entries:
                first = Label(mapping.key_spans[key.raw], "first given here")
                raise InputError(DUPLICATE_KEY.at(key.span, f"{key.raw} is given twice", related=[first]))
            if not self.take(":"):
                raise self.unexpected("`:`")
            mapping.entries[key.raw], mapping.key_spans[key.raw] = self.value(depth), key.span
            self.end_item("}")
        return mapping
