"""Lays one Compose document over another: for override files, `extends` and `include` alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pinledger.core.findings import Finding, Label
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, node_at, to_plain
from pinledger.runtimes.compose.traps import MERGE_SURPRISE, REFUSED

Path = tuple[str, ...]
Report = Callable[[str, Finding], None]
"""Takes a finding on the service of that name."""

ENTRY = "entry"
"""Tags one variable of an `environment` mapping that a merge has turned into a list."""

_REPLACED = {("command",), ("entrypoint",), ("healthcheck", "test")}
_LISTED = {("environment",), ("env_file",), ("tmpfs",)}
_NAMED = {("networks",), ("depends_on",)}
"""These are written as a list of names or as a mapping, and Compose merges one form with the other."""
_GPU_REQUESTS = {("gpus",), ("deploy", "resources", "reservations", "devices")}


class Reset(NamedTuple):
    """A `!reset` or `!override` tag, with the path of the entry that carries it."""

    path: Path
    span: Span
    is_replaced: bool
    """True for `!override`, false for `!reset`."""


def merge(base: Node, over: Node, path: Path, report: Report) -> Node:
    """Return two nodes merged by Compose's rules. `path` leads from the top of the document to both."""
    setting = path[2:] if path[:1] == ("services",) else ()
    is_extension = len(path) in (1, 3) and path[-1].startswith("x-")
    if setting in _REPLACED or setting[:-1] == ("ulimits",) or is_extension:
        return over
    if isinstance(over, Scalar) and over.value is None:
        return base
    if setting in _LISTED:
        return Sequence([*as_items(base), *as_items(over)], over.span)
    if setting in _GPU_REQUESTS:
        return _add_requests(base, over, path[1], report)
    if setting in _NAMED and type(base) is not type(over):
        base, over = _by_name(base), _by_name(over)
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        entries = dict(base.entries)
        for key, node in over.entries.items():
            entries[key] = merge(entries[key], node, (*path, key), report) if key in entries else node
        return Mapping(entries, {**over.key_spans, **base.key_spans}, base.span)
    if isinstance(base, Sequence) and isinstance(over, Sequence):
        return Sequence([*base.items, *over.items], base.span)
    return over


def as_items(node: Node | None) -> list[Node]:
    """Return the items of a setting that may be written as a list, as a mapping or as one string."""
    if isinstance(node, Mapping):
        spans = node.key_spans
        return [Mapping({key: value}, {key: spans[key]}, spans[key], ENTRY) for key, value in node.entries.items()]
    if isinstance(node, Sequence):
        return node.items
    return [] if node is None or node.value is None else [node]


def _by_name(node: Node) -> Node:
    if not isinstance(node, Sequence):
        return node
    spans = {item.raw: item.span for item in node.items if isinstance(item, Scalar)}
    return Mapping({name: Mapping({}, {}, span) for name, span in spans.items()}, spans, node.span)


def _add_requests(base: Node, over: Node, service: str, report: Report) -> Node:
    if not isinstance(over, Sequence):
        remedy = "write `gpus: !override all`"
        report("", REFUSED.at(over.span, "Compose cannot lay this over the GPUs that are already asked for", remedy))
        return over
    earlier = base.items if isinstance(base, Sequence) else [Mapping({}, {}, base.span)]
    if earlier and over.items and to_plain(earlier[0]) != to_plain(over.items[0]):
        message = f"these GPUs are added to those that {service} already asks for, and do not replace them"
        related = [Label(earlier[0].span, "this request still applies")]
        report(service, MERGE_SURPRISE.at(over.items[0].span, message, related=related))
    return Sequence([*earlier, *over.items], base.span)


def without(node: Mapping, prefix: Path, resets: Iterable[Reset], report: Report) -> Mapping:
    """Return `node`, which stands at `prefix`, less what `!reset` and `!override` tags take out of it."""
    for path, where, is_replaced in resets:
        if path[: len(prefix)] != prefix or len(path) == len(prefix):
            continue
        inner = path[len(prefix) :]
        parent = node_at(node, *inner[:-1])
        if isinstance(parent, Mapping) and inner[-1] in parent.entries:
            node = _remove(node, inner)
        elif isinstance(parent, Sequence) and path[2:-1] == ("environment",) and not is_replaced:
            if not any(_names(item, path[-1]) for item in parent.items):
                continue
            message = f"this !reset is ignored, so {path[-1]} stays set: the environment under it is a list"
            remedy = "write the base environment as a mapping, or replace all of it with !override"
            report(path[1], MERGE_SURPRISE.at(where, message, remedy))
    return node


def _names(item: Node, variable: str) -> bool:
    return item.raw.partition("=")[0] == variable if isinstance(item, Scalar) else node_at(item, variable) is not None


def _remove(node: Mapping, path: Path) -> Mapping:
    entries = dict(node.entries)
    child = entries[path[0]]
    if len(path) > 1 and isinstance(child, Mapping):
        entries[path[0]] = _remove(child, path[1:])
    elif len(path) == 1:
        del entries[path[0]]
    return Mapping(entries, {key: node.key_spans[key] for key in entries}, node.span)
