"""Parses Nix with tree-sitter, and decodes its strings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

import tree_sitter
import tree_sitter_nix

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX

Node = tree_sitter.Node
CHARACTERS = 2**18
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NOT_IN_THE_GRAMMAR = {rb"\|>|<\|": b"->", rb",(?=(?:\s++|#[^\n]{0,300}+){0,200}+\}\s*+[:@])": b" "}
"""The pipe operators, and a comma after a function's last parameter. What replaces each is as long, and parses."""
_INDENTATION = re.compile(r"^ *(?=[^ \n])", re.MULTILINE)
_EMPTY_FIRST_LINE = re.compile(r" *\n")


class Syntax:
    """The tree of one file. Making it raises InputError for a file that is too long or is not Nix."""

    def __init__(self, file: File) -> None:
        if len(file.text) > CHARACTERS:
            raise limits.OVER_LIMIT.error(file.start, f"{file.path} has more than {CHARACTERS:,} characters")
        self.file = file
        sizes = (len(character.encode(errors="replace")) for character in file.text)
        self._byte_ends = None if file.text.isascii() else list(accumulate(sizes))
        data = file.text.encode(errors="replace")
        for lacking, stand_in in _NOT_IN_THE_GRAMMAR.items():
            data = re.sub(lacking, stand_in, data)
        root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_nix.language())).parse(data).root_node
        if root.has_error:
            raise self._fault(root)
        self.expression = root.child_by_field_name("expression")

    def _fault(self, node: Node) -> InputError:
        while inner := next((child for child in node.children if child.has_error), None):
            node = inner
        cause = f"`{node.type}` is missing" if node.is_missing else "what starts here is misplaced or never closed"
        start = self.span(node).start
        message = f"this does not parse as Nix, so no server of the file is checked: {cause}"
        # Nix gains syntax before the grammar does.
        return InputError(SYNTAX.at(Span(self.file, start, start), message, severity="warning"))

    def span(self, node: Node) -> Span:
        if self._byte_ends is None:
            return Span(self.file, node.start_byte, node.end_byte)
        return Span(self.file, *(bisect_right(self._byte_ends, at) for at in (node.start_byte, node.end_byte)))

    def string(self, node: Node, interpolated: Callable[[Node], Text]) -> list[Text]:
        """Return the parts of a string in either kind of quotes. `interpolated` gives the text of each `${...}`."""
        whole, is_indented = self.span(node), node.type == "indented_string_expression"
        start, end = whole.start + 1 + is_indented, whole.end - 1 - is_indented
        if is_indented and (first_line := _EMPTY_FIRST_LINE.match(self.file.text, start, end)):
            start = first_line.end()
        parts: list[Span | Text] = []
        for child in node.named_children:
            if child.type != "string_fragment":
                span = self.span(child)
                inner = child.child_by_field_name("expression")
                parts += [Span(self.file, start, span.start), interpolated(inner) if inner else _unescaped(span)]
                start = span.end
        parts.append(Span(self.file, start, end))
        return list(_without_indentation(parts) if is_indented else _with_line_feeds(parts))


def _unescaped(span: Span) -> Text:
    """Return what an escape stands for. The one before `${` stands for nothing, since its `$` follows as text."""
    if span.text in ("\\", "''"):
        return Text.placed("", span)
    if span.text == "'''":
        return Text.placed("''", span)
    return Text.placed(_ESCAPES.get(span.text[-1], span.text[-1]), span)


def _with_line_feeds(parts: list[Span | Text]) -> Iterator[Text]:
    """Yield the parts of a string in double quotes, where every kind of line end is a line feed."""
    for part in parts:
        yield part if isinstance(part, Text) else Text.aligned(re.sub(r"\r\n?", "\n", part.text), part)


def _without_indentation(parts: list[Span | Text]) -> Iterator[Text]:
    """Yield the parts without the spaces that all lines start with, and without a last line of spaces."""
    outline = "".join("x" if isinstance(part, Text) else part.text for part in parts)
    shared = min(map(len, _INDENTATION.findall(outline)), default=len(outline))
    indentation = re.compile(rf"(?:\A|(?<=\n)) {{1,{shared or 1}}}" if shared else "(?!)")
    for part in parts:
        if isinstance(part, Text):
            yield part
            continue
        typed = re.sub(r"(?<=\n) +\Z", "", part.text) if part is parts[-1] else part.text
        at = 0
        for dropped in indentation.finditer(typed):
            if dropped.start() or part is parts[0]:
                yield Text.at(Span(part.file, part.start + at, part.start + dropped.start()))
                at = dropped.end()
        yield Text.at(Span(part.file, part.start + at, part.start + len(typed)))
