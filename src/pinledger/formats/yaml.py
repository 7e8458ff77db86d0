"""Reads YAML from libyaml's events.

Scalars are typed by YAML 1.2, so `yes`, `on` and `1:30` stay text. So does `010`, which readers disagree on. A runtime
with other rules retypes from `Scalar.raw` and `Scalar.plain`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
)

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError, Label
from pinledger.core.source import File, Span
from pinledger.core.text import Cutter, Piece, Text
from pinledger.formats.document import DUPLICATE_KEY, SYNTAX, Mapping, Node, Scalar, Sequence

CHARACTERS_PER_VALUE = 64
"""Long text counts as several values, or aliases could multiply it without bound."""
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_MAY_BE_TYPED = "0123456789-+.~nNtTfF"
_INTEGER = re.compile(r"[-+]?(?:0|[1-9](?:_?[0-9])*|0x[0-9a-fA-F]+|0o[0-7]+)")
_FLOAT = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_PROPERTIES = re.compile(r"(?:[&!]\S*(?:\s+(?:#.*\s+)*|$))*")
_PRINTABLE_ASCII = re.compile("[\t\n\r -~]*+")
_Parser: Any = getattr(getattr(yaml, "cyaml", None), "CParser", yaml.BaseLoader)


def read_yaml(file: File, duplicates: list[Finding] | None = None, *, one_merge_key: bool = False) -> list[Node]:
    """Return the documents in a file, without empty ones. Raises InputError.

    A repeated key is an error, unless `duplicates` is given to collect them: the last one then wins. With
    `one_merge_key`, a second `<<` counts as a repeated key too, as it does for Compose and Kustomize.
    """
    builder = _Builder(file, file.text, Span, duplicates)
    builder.one_merge_key = one_merge_key
    return builder.documents()


def read_embedded_yaml(text: Text, duplicates: list[Finding] | None = None) -> list[Node]:
    """Read YAML or JSON that is held in another document's string. Its spans point into the outer file."""
    cutter, length = Cutter(text), len(text.value)
    has_gaps = any(piece.unknown and not piece.text for piece in text.pieces)  # which only a slice keeps at its edge

    def cut(start: int, end: int) -> Text:
        return text[start:end] if has_gaps or end >= length else cutter.cut(start, end)

    builder = _Builder(text.span.file, text.value, lambda _, start, end: cut(start, end).span, duplicates)
    builder.cut_outer = cut
    return builder.documents()


def _located(raw: str, typed: Text, is_as_typed: bool) -> Text | None:
    """Return an embedded scalar's text, keeping what the outer language filled in. None leaves it to its span."""
    if is_as_typed:
        return typed
    if not raw or not any(piece.unknown or piece.origin != "literal" for piece in typed.pieces):
        return None
    cutter, parts = Cutter(typed), []
    for piece in Text.aligned(raw, Span(File("", typed.value), 0, len(typed.value))).pieces:
        # A piece is as typed, but for the line end that folding turns into a space, unless it is an escape.
        shared = next((n for n in (len(piece.text), len(piece.text) - 1) if piece.span.text[:n] == piece.text[:n]), 0)
        middle = min(piece.span.start + shared, len(typed.value))
        rest = cutter.cut(middle, max(middle, min(piece.span.end, len(typed.value))))
        parts += [cutter.cut(piece.span.start, middle)] if shared else []
        parts += (
            [Text((Piece(piece.text[shared:], rest.span, rest.origin, rest.unknown),))] if piece.text[shared:] else []
        )
    return Text.join(parts)


@lru_cache(maxsize=1024)
def _typed(raw: str) -> str | int | float | bool | None:
    if raw in _WORDS:
        return _WORDS[raw]
    if raw[0] in "0123456789-+." and len(raw) <= limits.NUMBER_DIGITS:
        if _INTEGER.fullmatch(raw):
            return int(raw, 0)
        if _FLOAT.fullmatch(raw):
            return float(raw)
    return raw


class _Builder:
    def __init__(
        self,
        file: File,
        source: str,
        locate: Callable[[File, int, int], Span],
        duplicates: list[Finding] | None,
    ) -> None:
        self.file = file
        self.source = source
        self.locate = locate
        self.duplicates = duplicates
        self.one_merge_key = False
        self.cut_outer: Callable[[int, int], Text] | None = None
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and height, to bound what aliases add
        self.nodes = 0
        self.deepest = 0

    def span(self, start: int, end: int) -> Span:
        return self.locate(self.file, start, end)

    def documents(self) -> list[Node]:
        if not _PRINTABLE_ASCII.fullmatch(self.source) and (
            bad := yaml.reader.Reader.NON_PRINTABLE.search(self.source)
        ):
            is_stray_byte = "\udc80" <= bad.group() <= "\udcff"
            cause = "a byte that is not UTF-8" if is_stray_byte else f"the control character U+{ord(bad.group()):04X}"
            raise SYNTAX.error(self.span(*bad.span()), f"not valid YAML: {cause}", "remove it, and save as UTF-8")
        self.next_event: Callable[[], Any] = _Parser(self.source).get_event
        documents = []
        try:
            while type(event := self.next_event()) is not StreamEndEvent:
                if type(event) is DocumentStartEvent:
                    self.grow(event, 2, 0)
                    node = self.node(self.next_event(), 0)
                    if not (type(node) is Scalar and node.value is None):
                        documents.append(node)
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error) from None
        return documents

    def syntax_error(self, error: yaml.MarkedYAMLError) -> InputError:
        at = min(error.problem_mark.index if error.problem_mark else 0, len(self.source.rstrip()))
        message = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
        is_tab = self.source[at : at + 1] == "\t"
        remedy = "indent with spaces, not tabs" if is_tab else "check the indentation, quotes and brackets up to here"
        opened = error.context_mark.index if error.context_mark else at
        related = [Label(self.span(opened, opened), "it starts here")] if opened < at else []
        return InputError(SYNTAX.at(self.span(at, at), message, remedy, related=related))

    def node(self, event: Any, depth: int, with_anchor: bool = True) -> Node:
        kind = type(event)
        if with_anchor and event.anchor is not None:
            return self.alias(event, depth) if kind is AliasEvent else self.anchored(event, depth)
        if kind is ScalarEvent:
            return self.scalar(event)
        self.grow(event, 1, depth)
        start = event.start_mark.index
        span = self.locate(self.file, start, start)
        if kind is MappingStartEvent:
            return self.mapping(event, span, depth + 1)
        assert kind is SequenceStartEvent
        items = []
        while type(item := self.next_event()) is not SequenceEndEvent:
            self.grow(item, 1, depth)
            items.append(self.node(item, depth + 1))
        return Sequence(items, span, event.tag)

    def grow(self, event: Any, nodes: int, depth: int) -> None:
        self.nodes += nodes
        if depth > self.deepest:
            self.deepest = depth
        if self.nodes > limits.DOCUMENT_NODES or depth > limits.NESTING:
            too_large = f"more than {limits.DOCUMENT_NODES:,} values, with aliases expanded"
            where = self.span(event.start_mark.index, event.end_mark.index)
            raise limits.OVER_LIMIT.error(where, limits.TOO_DEEP if depth > limits.NESTING else too_large)

    def anchored(self, event: Any, depth: int) -> Node:
        nodes_before, deepest_before, self.deepest = self.nodes, self.deepest, depth
        node = self.node(event, depth, with_anchor=False)
        self.anchors[event.anchor] = (node, self.nodes - nodes_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self.anchors:
            where = self.span(event.start_mark.index, event.end_mark.index)
            remedy = "define the anchor above this line, outside the block that uses it"
            raise SYNTAX.error(where, f"*{event.anchor} names no finished anchor", remedy)
        node, size, height = self.anchors[event.anchor]
        self.grow(event, size, depth + height)
        return node

    def scalar(self, event: Any) -> Scalar:
        start, end, raw, style, tag = event.start_mark.index, event.end_mark.index, event.value, event.style, event.tag
        if (tag or event.anchor) and (properties := _PROPERTIES.match(self.source, start, end)):
            start = properties.end()
        if style in ("'", '"'):
            start, end = start + 1, end - 1
        elif style:
            start = self.source.find("\n", start, end) + 1 or end
        if len(raw) >= CHARACTERS_PER_VALUE:
            self.nodes += len(raw) // CHARACTERS_PER_VALUE
        plain = not style and tag != "tag:yaml.org,2002:str"
        value = _typed(raw) if plain and raw[:1] in _MAY_BE_TYPED else raw
        scalar = Scalar(value, raw, self.locate(self.file, start, end), plain, tag)
        if self.cut_outer is not None:
            scalar.located = _located(raw, self.cut_outer(start, end), self.source[start:end] == raw)
        return scalar

    def unusual_key(self, event: Any, depth: int) -> tuple[str, Span]:
        key = self.node(event, depth)
        if not isinstance(key, Scalar):
            remedy = "quote it; if this is a template, check its rendered output instead"
            raise SYNTAX.error(key.span, "a key here is a list or a mapping, not text", remedy)
        return key.raw, key.span

    def repeated(self, name: str, place: Span, first: Span, remedy: str = "") -> None:
        """Collect the finding on a repeated key. Raises InputError where they are not collected."""
        finding = DUPLICATE_KEY.at(place, f"{name} is given twice", remedy, related=[Label(first, "first given here")])
        if self.duplicates is None:
            raise InputError(finding)
        self.duplicates.append(finding)

    def mapping(self, event: Any, span: Span, depth: int) -> Mapping:
        entries: dict[str, Node] = {}
        key_spans: dict[str, Span] = {}
        merged: list[Node] = []
        merge_key: Span | None = None
        next_event, locate, file = self.next_event, self.locate, self.file
        while (kind := type(key := next_event())) is not MappingEndEvent:
            self.nodes += 2
            if self.nodes > limits.DOCUMENT_NODES:
                self.grow(key, 0, depth)
            if kind is ScalarEvent and not (key.style or key.tag or key.anchor):  # nearly every key
                name, place = key.value, locate(file, key.start_mark.index, key.end_mark.index)
            else:
                name, place = self.unusual_key(key, depth)
            item = next_event()
            value = self.scalar(item) if type(item) is ScalarEvent and item.anchor is None else self.node(item, depth)
            if name == "<<" and not getattr(key, "style", None):
                if merge_key and self.one_merge_key:
                    self.repeated(name, place, merge_key, "merge both with one key, as in `<<: [*first, *second]`")
                merge_key = place
                merged += value.items if isinstance(value, Sequence) else [value]
                continue
            if name in entries:
                self.repeated(name, place, key_spans[name])
            entries[name] = value
            key_spans[name] = place
        for source in merged:
            if not isinstance(source, Mapping):
                raise SYNTAX.error(source.span, "<< can merge only mappings", "point it at an anchored mapping")
            for name, value in source.entries.items():
                if name not in entries:
                    entries[name], key_spans[name] = value, source.key_spans[name]
        return Mapping(entries, key_spans, span, event.tag)
