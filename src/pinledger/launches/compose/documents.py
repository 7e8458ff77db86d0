"""One Compose document, with its variables substituted and its `!reset` tags taken out."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError
from pinledger.core.text import Text
from pinledger.launches.compose.merge import Path, Reset
from pinledger.readers.document import Mapping, Node, Scalar, Sequence, walk
from pinledger.readers.interpolation import Interpolator, Reference


class Interpolated(Scalar):
    """Its `span` stays in the Compose file, wherever its `text` came from."""

    __slots__ = ("references",)

    def __init__(self, typed: Scalar, text: Text, references: list[Reference]) -> None:
        super().__init__(text.value, text.value, typed.span, plain=False)
        self._text = text
        self.references = references


def references_in(node: Node | None) -> Iterator[Reference]:
    if node is not None:
        for _, child in walk(node):
            if isinstance(child, Interpolated):
                yield from child.references


class Preparer:
    """Builds new nodes where something changes, and shares the rest."""

    def __init__(self, interpolator: Interpolator, findings: list[Finding]) -> None:
        self.interpolator = interpolator
        self.findings = findings
        self.resets: list[Reset] = []
        self.visited = 0
        self._scalars: dict[int, Scalar] = {}  # an alias is substituted once

    def mapping(self, node: Mapping, path: Path = ()) -> Mapping:
        entries = {}
        for key, child in node.entries.items():
            if child.tag in ("!reset", "!override"):
                self.resets.append(Reset((*path, key), node.key_spans[key], child.tag == "!override"))
            if child.tag != "!reset":
                entries[key] = self._node(child, path, key)
        return node if entries == node.entries else Mapping(entries, node.key_spans, node.span)

    def _node(self, node: Node, parent: Path, key: str) -> Node:
        self.visited += 1
        if isinstance(node, Scalar):
            return self._scalar(node) if "$" in node.raw else node
        path = (*parent, key)
        if isinstance(node, Mapping):
            return self.mapping(node, path)
        items = [self._node(item, path, "[]") for item in node.items if item.tag != "!reset"]
        return node if items == node.items else Sequence(items, node.span)

    def _scalar(self, node: Scalar) -> Scalar:
        if id(node) not in self._scalars:
            self.interpolator.references = []
            try:
                text = self.interpolator.expand(node.text)
            except InputError as error:
                if error.findings[0].rule == limits.OVER_LIMIT.id:
                    raise
                self.findings += error.findings
                text = Text.unresolved(node.span, str(error), "${...}")
            self._scalars[id(node)] = Interpolated(node, text, self.interpolator.references)
        return self._scalars[id(node)]
