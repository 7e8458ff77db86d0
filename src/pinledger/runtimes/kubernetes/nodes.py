"""Building and rewriting located documents. Nothing here changes a node in place."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from pinledger.core import limits
from pinledger.core.quantities import parse_number
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, node_at, text_at

# kubectl and Helm type scalars by YAML 1.1.
FILLED_IN_LATER = "it looks like a placeholder that is filled in before the manifest is applied"
BOOLEAN_WORDS = {
    spelling: truth
    for truth, words in ((True, ("y", "yes", "on", "true")), (False, ("n", "no", "off", "false")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
SUBSTITUTIONS = 2_000
"""In one value."""
_GO_NUMBERS: dict[str, Callable[[str], float]] = {
    r"[-+]?0[0-7]{1,18}": partial(int, base=8),
    r"[-+]?[0-9]{1,19}": int,
    r"(?i)[-+]?0(?:b[01]{1,63}|o[0-7]{1,21}|x[0-9a-f]{1,16})": partial(int, base=0),
    r"[-+]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?": float,
}
"""How Go's YAML reads a number, once its underscores are dropped. The first pattern that fits decides."""


def build(value: object, span: Span) -> Node:
    """Return dicts, lists, strings and texts as nodes. What has no place is put at `span`, and None is left out."""
    if isinstance(value, Node):
        return value
    if isinstance(value, dict):
        entries = {key: build(child, span) for key, child in value.items() if child is not None}
        return Mapping(entries, dict.fromkeys(entries, span), span)
    if isinstance(value, list):
        return Sequence([build(item, span) for item in value if item is not None], span)
    return Scalar.of_text(value if isinstance(value, Text) else Text.placed(str(value), span, "derived"))


def with_entry(node: Node, key: str, value: Node | None) -> Mapping:
    """Return `node` with `key` set, or removed when `value` is None."""
    entries, spans = (dict(node.entries), dict(node.key_spans)) if isinstance(node, Mapping) else ({}, {})
    if value is None:
        entries.pop(key, None)
    else:
        entries[key] = value
        spans.setdefault(key, value.span)
    return Mapping(entries, spans, node.span)


def map_scalars(node: Node, change: Callable[[Scalar], Node]) -> Node:
    """Return `node` with `change` applied to every scalar."""
    if isinstance(node, Scalar):
        return change(node)
    if isinstance(node, Sequence):
        return Sequence([map_scalars(item, change) for item in node.items], node.span)
    return Mapping({key: map_scalars(child, change) for key, child in node.entries.items()}, node.key_spans, node.span)


def substitute(text: Text, pattern: re.Pattern[str], replacement: Callable[[re.Match[str], Text], Text]) -> Text:
    """Return `text` with each match replaced, in one pass. `replacement` is also given the matched part."""
    parts, cursor, length = [], 0, 0
    for match in pattern.finditer(text.value):
        parts += [text[cursor : match.start()], replacement(match, text[match.start() : match.end()])]
        cursor, length = match.end(), length + len(parts[-1].value) + len(parts[-1].pieces)
        if length > limits.EXPANDED_CHARACTERS or len(parts) > 2 * SUBSTITUTIONS:
            raise limits.OVER_LIMIT.error(text.span, "this value grows too large when its variables are substituted")
    return Text.join([*parts, text[cursor:]]) if parts else text


def unknown(typed: Text, why: str) -> Text:
    """Return `typed` as an unresolved text."""
    return Text.unresolved(typed.span, typed.unknown or why, typed.value)


def typed_value(node: Node | None) -> str | float | bool | None:
    """Return a scalar as kubectl and Helm type it."""
    if not isinstance(node, Scalar):
        return None
    if node.plain and isinstance(node.value, str) and node.raw.startswith(tuple("+-.0123456789")):
        digits = node.raw.replace("_", "")
        return next((read(digits) for form, read in _GO_NUMBERS.items() if re.fullmatch(form, digits)), node.value)
    return BOOLEAN_WORDS.get(node.raw, node.value) if node.plain else node.value


def truth_at(node: Node | None, *path: str, default: bool = False) -> bool:
    """Return the YAML 1.1 boolean under `path`, or `default` if there is none."""
    found = node_at(node, *path)
    return BOOLEAN_WORDS.get(found.raw, default) if isinstance(found, Scalar) else default


def count_at(node: Node | None, *path: str) -> int | None:
    """Return the whole number under `path`, or None if there is none or it is negative."""
    text = text_at(node, *path)
    number = parse_number(text.value) if text else None
    return number if isinstance(number, int) and number >= 0 else None


def key_span(node: Node, key: str) -> Span:
    """Return the place of `key` in a mapping, or else that of the node."""
    return node.key_spans.get(key, node.span) if isinstance(node, Mapping) else node.span
