"""Finds the calls in a document, at any depth, and in the documents that its strings hold."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pinledger.clients.calls import Call, SettingsNode, Site, read_calls
from pinledger.clients.client import Client
from pinledger.clients.gateway_names import gateway_names
from pinledger.clients.registry import DOCUMENT_WORDS
from pinledger.clients.variables import calls_in_variables
from pinledger.core.findings import InputError
from pinledger.core.text import Cutter, Text
from pinledger.formats.document import Mapping, Node, Scalar, entries_at, items_at, string_at, text_at
from pinledger.formats.yaml import read_embedded_yaml

_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+'|(//[^\n]*+|/\*.*?(?:\*/|\Z))""", re.DOTALL)
_STARTS_AS_JSON = re.compile(r"\s*+(?:\{(?!\{)|/[/*])")
_NOT_SETTINGS = frozenset({"openAPIV3Schema", "annotations", "status"})


def mentions_client(text: str) -> bool:
    """Return whether `text` may hold the settings of a client that is configured by a document."""
    return any(map(text.__contains__, DOCUMENT_WORDS))


def read_loosely(text: Text) -> list[Node]:
    """Read YAML, or JSON with comments and bare keys, which is YAML once the comments are out. Raises InputError."""
    if _STARTS_AS_JSON.match(text.value):
        cuts = [at for match in _STRING_OR_COMMENT.finditer(text.value) if match[1] for at in match.span()]
        edges, cutter = [0, *cuts, len(text.value)], Cutter(text)
        text = Text.join(cutter.cut(*part) for part in zip(edges[::2], edges[1::2], strict=True))
    return read_embedded_yaml(text, [])


def entries_in(node: Node) -> Iterator[SettingsNode]:
    """Yield every mapping, list and long string under `node`. One that aliases repeat is given once."""
    waiting, seen = [SettingsNode(node, "document")], set()
    while waiting:
        entry = waiting.pop()
        if id(entry.node) not in seen:
            seen.add(id(entry.node))
            yield entry
            children = [*entries_at(entry.node).items(), *(("item", item) for item in items_at(entry.node))]
            waiting += (
                SettingsNode(child, key, entry)
                for key, child in reversed(children)
                if key not in _NOT_SETTINGS and (not isinstance(child, Scalar) or "\n" in child.raw)
            )


def calls_in_document(
    node: Node, found_in: str, site: Site, clients: Sequence[Client], *, is_embedded: bool = False
) -> Iterator[Call]:
    """Yield the calls of each of `clients` whose settings are under `node`."""
    owners: dict[int, str] = {}  # the client that each address belongs to
    for entry in entries_in(node):
        if isinstance(entry.node, Mapping):
            for client in (client for client in clients if _is_at(entry, client.entries)):
                calls, address = list(read_calls(client, entry, found_in, site)), entry.find(client.address)
                if calls and (address is None or owners.setdefault(id(address), client.title) == client.title):
                    yield from calls
            yield from gateway_names(entry, found_in, site)
        elif isinstance(entry.node, Scalar) and not is_embedded and mentions_client(entry.node.raw):
            yield from calls_in_text(entry.node.text, found_in, site, clients)


def calls_in_text(text: Text, found_in: str, site: Site, clients: Sequence[Client]) -> Iterator[Call]:
    """Yield the calls in the content of a file that stands within another, if it is YAML or JSON."""
    try:
        documents = read_loosely(text)
    except InputError:
        return  # a script, or prose
    for document in documents:
        yield from calls_in_document(document, found_in, site, [one for one in clients if one.title], is_embedded=True)


def calls_in_listed_variables(node: Node, found_in: str, site: Site) -> Iterator[Call]:
    """Yield the calls in each set of variables under `node`: a mapping, or a list of names and values."""
    for entry in entries_in(node):
        pairs = [*entries_at(entry.node).items(), *((string_at(item, "name"), item) for item in items_at(entry.node))]
        variables = {
            name: text
            for name, value in pairs
            if name.isupper() and (text := text_at(value) or text_at(value, "value"))
        }
        yield from calls_in_variables(variables, f"{site.name} {found_in}", found_in, site)


def _is_at(entry: SettingsNode | None, path: str) -> bool:
    for step in reversed(path.split(".")):
        if entry is None or step not in ("*", entry.key):
            return False
        entry = entry.parent
    return True
