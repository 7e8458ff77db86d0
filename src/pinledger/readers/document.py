"""The located tree that YAML, JSON, TOML and INI are all read into."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pinledger.core.findings import Rule
from pinledger.core.source import Span
from pinledger.core.text import Text

SYNTAX = Rule("syntax", "error", "A file does not parse in its format.", "correct the text at this place")
DUPLICATE_KEY = Rule(
    "duplicate-key",
    "error",
    "A key is given twice in one mapping, which some readers refuse and others settle silently.",
    "keep one of the two",
)


class Scalar:
    __slots__ = ("_text", "plain", "raw", "span", "tag", "value")

    def __init__(
        self,
        value: str | int | float | bool | None,
        raw: str,
        span: Span,
        plain: bool = True,
        tag: str | None = None,
        text: Text | None = None,
    ) -> None:
        self.value = value
        self.raw = raw
        """The content before typing: `0.90` stays "0.90". Take exact numbers from here, never from a float."""
        self.span = span
        """The content's place: inside any quotes, and after a block's header."""
        self.plain = plain
        """Whether it was typed without quotes."""
        self.tag = tag
        self._text = text

    @classmethod
    def of_text(cls, text: Text) -> Scalar:
        """A string that was put together by a reader, and may be unknown."""
        pieces = text.pieces
        return cls(text.value, text.value, pieces[0].span if len(pieces) == 1 else text.span, False, None, text)

    @property
    def text(self) -> Text:
        if self._text is None:
            self._text = Text.aligned(self.raw, self.span)
        return self._text

    def __repr__(self) -> str:
        return f"Scalar({self.value!r})"


class Sequence:
    __slots__ = ("items", "span", "tag")

    def __init__(self, items: list[Node], span: Span, tag: str | None = None) -> None:
        self.items = items
        self.span = span
        self.tag = tag

    def __repr__(self) -> str:
        return f"Sequence({self.items!r})"


class Mapping:
    """Aliases share nodes, and documents are cached: build a new mapping rather than changing one."""

    __slots__ = ("entries", "key_spans", "span", "tag")

    def __init__(
        self, entries: dict[str, Node], key_spans: dict[str, Span], span: Span, tag: str | None = None
    ) -> None:
        self.entries = entries
        self.key_spans = key_spans
        self.span = span
        self.tag = tag

    def __repr__(self) -> str:
        return f"Mapping({self.entries!r})"


Node = Scalar | Sequence | Mapping


def node_at(node: Node | None, *path: str | int) -> Node | None:
    """The node under `path`, or None if the document has another shape."""
    for step in path:
        if type(node) is Mapping:
            node = node.entries.get(step if type(step) is str else str(step))
        elif node is None:
            return None
        elif isinstance(node, Sequence) and isinstance(step, int) and -len(node.items) <= step < len(node.items):
            node = node.items[step]
        else:
            return None
    return node


def text_at(node: Node | None, *path: str | int) -> Text | None:
    """The text of the scalar under `path`. None for a null, and for anything that is not a scalar."""
    found = node_at(node, *path)
    return found.text if isinstance(found, Scalar) and found.value is not None else None


def string_at(node: Node | None, *path: str | int) -> str:
    """As `text_at`, without the place, and "" in place of None."""
    found = node_at(node, *path)
    return found.raw if isinstance(found, Scalar) and found.value is not None else ""


def items_at(node: Node | None, *path: str | int) -> list[Node]:
    found = node_at(node, *path)
    return found.items if isinstance(found, Sequence) else []


def entries_at(node: Node | None, *path: str | int) -> dict[str, Node]:
    found = node_at(node, *path)
    return found.entries if isinstance(found, Mapping) else {}


def walk(node: Node, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Node]]:
    """Every node with its path, parents first."""
    yield path, node
    if isinstance(node, Mapping):
        for key, child in node.entries.items():
            yield from walk(child, (*path, key))
    elif isinstance(node, Sequence):
        for index, child in enumerate(node.items):
            yield from walk(child, (*path, index))


def to_plain(node: Node) -> Any:
    """Dicts, lists and scalars, for validators."""
    if isinstance(node, Scalar):
        return node.value
    if isinstance(node, Mapping):
        return {key: to_plain(child) for key, child in node.entries.items()}
    return [to_plain(child) for child in node.items]
