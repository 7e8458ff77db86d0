"""One Compose document, with its variables substituted and its `!reset` tags taken out."""

from __future__ import annotations

import re

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence
from pinledger.formats.interpolation import Interpolator, Reference
from pinledger.formats.yaml import read_embedded_yaml, read_yaml
from pinledger.runtimes.compose.merge import Path, Report, Reset
from pinledger.runtimes.compose.traps import MERGE_SURPRISE

_HIDDEN = "\ue000"
_END_OF_RESET_KEY = re.compile(r"(?<=\w)\w(?=:[ \t]+!reset\b)")


def read_documents(file: File) -> list[Node]:
    """Return the documents of a Compose file. Raises InputError for one that Compose cannot parse.

    Compose drops a `!reset` entry before it applies `<<`, so such an entry must not shadow a merged one.
    """
    if "!reset" not in file.text or "<<" not in file.text:
        return read_yaml(file, one_merge_key=True)
    read_yaml(file, one_merge_key=True)  # for its faults, with the keys as they are typed
    return read_embedded_yaml(Text.placed(_END_OF_RESET_KEY.sub(_HIDDEN, file.text), file.whole))


class Interpolated(Scalar):
    """A scalar with its variables substituted. Its `span` stays in the Compose file, wherever its `text` came from."""

    references: tuple[Reference, ...] = ()


def references_in(*nodes: Node | None) -> list[Reference]:
    """Return every variable reference under `nodes`."""
    found: list[Reference] = []
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if type(node) is Interpolated:
            found += node.references
        elif type(node) is Mapping:
            pending += reversed(node.entries.values())
        elif type(node) is Sequence:
            pending += reversed(node.items)
    return found


class Untagger:
    """Takes out what `!reset` tags, and lists each `!reset` and `!override`."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.resets: list[Reset] = []

    def mapping(self, node: Mapping, path: Path | None = ()) -> Mapping:
        """Return `node` without its reset entries. `path` is None under `!override`, where tags no longer count."""
        entries: dict[str, Node] = {}
        key_spans = {}
        for stored, child in node.entries.items():
            where = node.key_spans[stored]
            key = where.text if stored.endswith(_HIDDEN) else stored
            key_spans[key] = where
            if path is None or child.tag not in ("!reset", "!override"):
                entries[key] = self._node(child, path, key)
                continue
            self.resets.append(Reset((*path, key), where, child.tag == "!override"))
            if child.tag == "!override":
                entries[key] = self._node(child, None, key)
            elif key != stored and key in node.entries and len(path) > 1:
                message = f"this !reset is ignored: << brings {key} back"
                self.report(path[1], MERGE_SURPRISE.at(where, message, f"take {key} out of the anchor"))
        return node if entries == node.entries else Mapping(entries, key_spans, node.span)

    def _node(self, node: Node, parent: Path | None, key: str) -> Node:
        if isinstance(node, Scalar):
            return node
        path = None if parent is None else (*parent, key)
        if isinstance(node, Mapping):
            return self.mapping(node, path)
        items = [self._node(item, path, "[]") for item in node.items if path is None or item.tag != "!reset"]
        return node if items == node.items else Sequence(items, node.span)


class Substituter:
    """Builds new nodes where a variable stands, and shares the rest."""

    def __init__(self, interpolator: Interpolator, report: Report) -> None:
        self.interpolator = interpolator
        self.report = report
        self.visited = 0
        self._scalars: dict[int, Scalar] = {}  # an alias is substituted once

    def mapping(self, node: Mapping) -> Mapping:
        self.visited += len(node.entries)
        changed = {}
        for key, child in node.entries.items():
            if (type(child) is not Scalar or "$" in child.raw) and (new := self._node(child)) is not child:
                changed[key] = new
        return Mapping(node.entries | changed, node.key_spans, node.span) if changed else node

    def _node(self, node: Node) -> Node:
        if isinstance(node, Mapping):
            return self.mapping(node)
        if isinstance(node, Scalar):
            return self._scalar(node) if "$" in node.raw else node
        self.visited += len(node.items)
        items = list(map(self._node, node.items))
        return node if items == node.items else Sequence(items, node.span)

    def _scalar(self, node: Scalar) -> Scalar:
        if id(node) not in self._scalars:
            self.interpolator.references = []
            try:
                text = self.interpolator.expand(node.text)
            except InputError as error:
                if error.is_of(limits.OVER_LIMIT):
                    raise
                self.report("", error.findings[0])
                text = Text.unresolved(node.span, str(error), "${...}")
            self._scalars[id(node)] = Interpolated(
                text.value, text.value, node.span, False, None, text, tuple(self.interpolator.references)
            )
        return self._scalars[id(node)]
