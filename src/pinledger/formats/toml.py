"""Reads TOML. tomllib decides what is valid and what the values are, and tree-sitter says where they stand."""

from __future__ import annotations

import re
import tomllib
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import Any

import tree_sitter
import tree_sitter_toml

from pinledger.core import limits
from pinledger.core.source import File, Span
from pinledger.formats.document import SYNTAX, Mapping, Node, Scalar, Sequence

Path = tuple[str | int, ...]
_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
# tomllib's work grows with the square of a key's parts.
_KEY_PART = r"""(?:[\w \t-]++|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+')++"""
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}\.){{{limits.NESTING}}}", re.MULTILINE)


def read_toml(file: File) -> Node:
    """Read a TOML file into located nodes. Raises InputError."""
    if sum(map(file.text.count, ",=[.")) > limits.SETTINGS:
        raise limits.OVER_LIMIT.error(file.start, f"more than {limits.SETTINGS:,} values and parts of keys")
    if deep := _DEEP_KEY.search(file.text):
        raise limits.OVER_LIMIT.error(Span(file, deep.start(), deep.start()), limits.TOO_DEEP)
    if stray := re.search("[\udc80-\udcff]", file.text):
        raise SYNTAX.error(Span(file, *stray.span()), "not valid TOML: a byte that is not UTF-8", "save it as UTF-8")
    try:
        data = tomllib.loads(file.text)
    except RecursionError:
        raise limits.OVER_LIMIT.error(file.start, limits.TOO_DEEP) from None
    except ValueError as error:
        place = _PLACE.search(str(error))
        line = file.line_span(int(place[1]) if place and place[1] else file.text.rstrip().count("\n") + 1)
        at = min(line.start + (int(place[2]) - 1 if place and place[2] else 0), line.end)
        cause = _PLACE.sub("", str(error)).partition(";")[0]
        raise SYNTAX.error(Span(file, at, at), f"not valid TOML: {cause[:1].lower()}{cause[1:]}") from None
    return _Places(file).node(data, (), file.start)


class _Places:
    def __init__(self, file: File) -> None:
        self.file = file
        self.keys: dict[Path, Span] = {}
        self.values: dict[Path, Span] = {}
        self.array_lengths: Counter[Path] = Counter()
        self.byte_ends = None if file.text.isascii() else list(accumulate(len(c.encode()) for c in file.text))
        parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_toml.language()))
        self.pairs(parser.parse(file.text.encode()).root_node, ())

    def span(self, node: tree_sitter.Node) -> Span:
        if self.byte_ends is None:
            return Span(self.file, node.start_byte, node.end_byte)
        return Span(self.file, *(bisect_right(self.byte_ends, at) for at in (node.start_byte, node.end_byte)))

    def descend(self, key: tree_sitter.Node, path: Path) -> Path:
        """Return the path that `key` leads to. A key that passes through an array of tables means its latest table."""
        span = self.span(key)
        level: Any = tomllib.loads(f"{span.text} = 0")
        while isinstance(level, dict):
            ((part, level),) = level.items()
            path = (*path, self.array_lengths[path] - 1, part) if path in self.array_lengths else (*path, part)
            self.keys.setdefault(path, span)
        return path

    def pairs(self, table: tree_sitter.Node, path: Path) -> None:
        for child in table.named_children:
            parts = [part for part in child.named_children if part.type != "comment"]
            if child.type == "pair" and len(parts) == 2 and not parts[0].has_error:
                self.value(parts[1], self.descend(parts[0], path))
            elif child.type in ("table", "table_array_element") and not parts[0].has_error:
                inner = self.descend(parts[0], ())
                if child.type == "table_array_element":
                    self.array_lengths[inner] += 1
                    inner = (*inner, self.array_lengths[inner] - 1)
                self.values[inner] = self.span(parts[0])
                self.pairs(child, inner)

    def value(self, node: tree_sitter.Node, path: Path) -> None:
        self.values[path] = self.span(node)
        if len(path) > limits.NESTING:
            raise limits.OVER_LIMIT.error(self.values[path], limits.TOO_DEEP)
        if node.type == "inline_table":
            self.pairs(node, path)
        elif node.type == "array":
            for index, item in enumerate(item for item in node.named_children if item.type != "comment"):
                self.value(item, (*path, index))

    def node(self, data: Any, path: Path, around: Span) -> Node:
        span = self.values.get(path) or self.keys.get(path, around)
        if isinstance(data, dict):
            entries = {key: self.node(item, (*path, key), span) for key, item in data.items()}
            return Mapping(entries, {key: self.keys.get((*path, key), span) for key in data}, span)
        if isinstance(data, list):
            return Sequence([self.node(item, (*path, index), span) for index, item in enumerate(data)], span)
        if isinstance(data, str):
            quotes = 3 if span.text[:3] in ('"""', "'''") else 1
            return Scalar(data, data, Span(self.file, span.start + quotes, span.end - quotes), plain=False)
        if type(data) is int:
            if data.bit_length() > limits.NUMBER_BITS:
                return Scalar(span.text, span.text, span)
            return Scalar(data, span.text if span.text.replace("_", "") == str(data) else str(data), span)
        raw = span.text.replace("_", "")
        return Scalar(data if isinstance(data, bool | float) else raw, raw, span)
