"""Finds misspelt keywords. JSON Schema ignores a keyword that it does not know, so `maximun` would check nothing."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core.findings import nearest
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Sequence

_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_HOLD_SCHEMAS = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"}
    | {"additionalProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems"}
)
_KEYWORDS = (
    _BY_NAME
    | _HOLD_SCHEMAS
    | {"type", "enum", "const", "required", "dependentRequired", "dependencies", "pattern", "uniqueItems", "$ref"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}
)
_OURS = frozenset({"x-unit", "x-step"})
_ANNOTATIONS = frozenset({"$schema", "$id", "$comment", "title", "description", "default", "examples", "format"})
_KNOWN = _KEYWORDS | _OURS | _ANNOTATIONS
_MOST_UNKNOWN = 100


def misspelt_keywords(root: Node) -> Iterator[tuple[Span, str, str]]:
    """Yield each misspelt keyword's place, its spelling, and the keyword that it is near to."""
    pending, unknown = [root], set[str]()
    while pending and len(unknown) < _MOST_UNKNOWN:
        schema = pending.pop()
        if isinstance(schema, Sequence):
            pending += schema.items
        elif isinstance(schema, Mapping):
            for word, below in schema.entries.items():
                if word in _HOLD_SCHEMAS:
                    pending.append(below)
                elif word in _BY_NAME and isinstance(below, Mapping):
                    pending += below.entries.values()
                elif word not in _KNOWN and word not in unknown and len(unknown) < _MOST_UNKNOWN:
                    unknown.add(word)
                    is_extension = word.startswith(("x-", "x_"))
                    if meant := nearest(word.replace("_", "-"), _OURS if is_extension else _KEYWORDS, cutoff=0.85):
                        yield schema.key_spans[word], word, meant
