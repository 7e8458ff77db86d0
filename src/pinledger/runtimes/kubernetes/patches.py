"""Strategic merge patches, JSON patches, and the field paths of replacements."""

from __future__ import annotations

import re
from collections.abc import Callable

from pinledger.core import limits
from pinledger.core.findings import Rule
from pinledger.formats.document import (
    Mapping,
    Node,
    Scalar,
    Sequence,
    entries_at,
    node_at,
    string_at,
    to_plain,
    walk,
)
from pinledger.runtimes.kubernetes.nodes import key_span, with_entry

BUILD_FAILS = Rule(
    "kustomize-build-fails",
    "error",
    "A kustomization that a server depends on cannot be built.",
    "correct it, and confirm with `kustomize build`",
)
# The lists of a pod that are merged item by item. Kustomize knows them only for the built-in kinds.
POD_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes"), "name"),
    "volumeMounts": "mountPath",
}


def merge(base: Node | None, patch: Node, merge_keys: dict[str, str], key: str = "") -> Node | None:
    """Return a node with a strategic merge patch applied, or None when the patch deletes it.

    Without `merge_keys`, this is also how Helm merges values.
    """
    if isinstance(patch, Scalar):
        is_repeated = isinstance(base, Scalar) and key == "name" and base.raw == patch.raw
        return None if patch.value is None else base if is_repeated else patch
    if isinstance(patch, Sequence):
        return _merge_list(base, patch, merge_keys, merge_keys[key]) if key in merge_keys else patch
    directive = string_at(patch, "$patch")
    if directive == "delete":
        return None
    if not isinstance(base, Mapping) or directive == "replace":
        base = Mapping({}, {}, patch.span)
    entries = dict(base.entries)
    for name, child in patch.entries.items():
        if name != "$patch" and (merged := merge(entries.get(name), child, merge_keys, name)):
            entries[name] = merged
        else:
            entries.pop(name, None)
    return Mapping(entries, patch.key_spans | base.key_spans, base.span)


def _merge_list(base: Node | None, patch: Sequence, merge_keys: dict[str, str], by: str) -> Sequence:
    """Merge two lists. Kustomize puts the patch's items first, which decides what a `$(VAR)` can see."""
    items = [item for item in patch.items if set(entries_at(item)) != {"$patch"}]
    if not isinstance(base, Sequence) or len(items) < len(patch.items):
        base = Sequence([], patch.span)
    before, patched = {string_at(item, by): item for item in base.items}, {string_at(item, by) for item in items}
    merged = [merge(before.get(string_at(item, by)), item, merge_keys) for item in items]
    untouched = [item for item in base.items if string_at(item, by) not in patched]
    return Sequence([item for item in merged if item] + untouched, base.span)


def apply_operations(document: Node, operations: list[Node]) -> Node:
    """Apply a JSON patch (RFC 6902). Raises InputError for an operation that Kustomize would refuse."""
    for operation in operations:
        verb, path, value = string_at(operation, "op"), _pointer(operation, "path"), node_at(operation, "value")
        if verb in ("move", "copy"):
            source = _pointer(operation, "from")
            value = _get(document, source)
            if verb == "move" and value:
                document = _edit(document, source, "remove", None, operation)
            verb = "add"
        if verb == "test":
            found = _get(document, path)
            if (found and to_plain(found)) != (value and to_plain(value)):
                raise BUILD_FAILS.error(operation.span, f"the patch's test of {string_at(operation, 'path')} fails")
        elif path and (verb == "remove" or (verb in ("add", "replace") and value)):
            document = _edit(document, path, verb, value, operation)
        else:
            raise BUILD_FAILS.error(operation.span, "this patch operation lacks a known op, a path or a value")
        if string_at(operation, "op") in ("move", "copy"):
            _refuse_growth(document, operation)
    return document


def _refuse_growth(document: Node, operation: Node) -> None:
    for count, (path, _) in enumerate(walk(document)):
        if count > limits.DOCUMENT_NODES // 10 or len(path) > limits.NESTING:
            raise limits.OVER_LIMIT.error(operation.span, "this patch makes its target too large or too deep")


def _pointer(operation: Node, key: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in string_at(operation, key).split("/")[1:]]


def _position(step: str) -> int | None:
    return int(step) if re.fullmatch(r"-?[0-9]{1,9}", step) else None


def _get(node: Node | None, path: list[str]) -> Node | None:
    for step in path:
        position = _position(step) if isinstance(node, Sequence) else None
        node = node_at(node, step if position is None else position)
    return node


def _edit(node: Node, path: list[str], verb: str, value: Node | None, operation: Node) -> Node:
    step, child = path[0], _get(node, path[:1])
    if path[1:] and child:
        verb, value = "replace", _edit(child, path[1:], verb, value, operation)
    elif path[1:]:
        verb = "fail"
    if isinstance(node, Mapping) and verb != "fail" and (child or verb != "remove"):
        return with_entry(node, step, None if verb == "remove" else value)
    if isinstance(node, Sequence) and verb != "fail":
        size = len(node.items)
        position = size if step == "-" else _position(step)
        if position is not None and position < 0:
            position += size + (verb == "add")
        if position is not None and 0 <= position < size + (verb == "add"):
            items = list(node.items)
            items[position : position + (verb != "add")] = [value] if value and verb != "remove" else []
            return Sequence(items, node.span)
    message = f"the patch's path {string_at(operation, 'path')} does not exist in its target"
    raise BUILD_FAILS.error(key_span(operation, "path"), message, "correct the path, or add its parent first")


def change_field(node: Node, steps: list[str], change: Callable[[Scalar], Node]) -> Node:
    """Follows a replacement's field path, whose steps are keys, positions, `*` or `[key=value]`."""
    if isinstance(node, Scalar):
        return node if steps else change(node)
    step, rest = (steps[0], steps[1:]) if steps else ("*", [])
    if isinstance(node, Mapping):
        entries = {k: change_field(v, rest, change) if step in ("*", k) else v for k, v in node.entries.items()}
        return Mapping(entries, node.key_spans, node.span)
    key, is_match, wanted = step.partition("=")
    items = [
        change_field(item, rest, change)
        if step in ("*", str(position)) or (is_match and string_at(item, *[key] if key else []) == wanted)
        else item
        for position, item in enumerate(node.items)
    ]
    return Sequence(items, node.span)
