"""Validates a document against a schema, and reports every violation at its line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from pinledger.core.findings import Finding, Rule, did_you_mean, nearest
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.numerals import not_a_number, unambiguous_number
from pinledger.core.secrets import is_secret, mask
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, node_at, to_plain
from pinledger.formulas.tree import spell_path
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.schemas.loader import INVALID_SCHEMA, Schema
from pinledger.ledger.schemas.shape import Shape

if TYPE_CHECKING:
    from jsonschema import ValidationError

Path = tuple[str | int, ...]

VIOLATION = Rule(
    "schema-violation",
    "error",
    "A source has a key or a value that its schema does not allow.",
    "correct the value, or change the schema if it is meant",
)
_MOST_KEYS = 100
_PLAIN_INTEGER = re.compile("[1-9][0-9]{0,17}").fullmatch
_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_MUST = {
    "type": "be of type {}",
    "enum": "be one of {}",
    "const": "be {}",
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be above {}",
    "exclusiveMaximum": "be below {}",
    "multipleOf": "be a multiple of {}",
    "pattern": "match {}",
    "minLength": "have at least {} character(s)",
    "maxLength": "have at most {} character(s)",
    "minItems": "have at least {} item(s)",
    "maxItems": "have at most {} item(s)",
    "minProperties": "have at least {} key(s)",
    "maxProperties": "have at most {} key(s)",
    "uniqueItems": "not repeat an item",
    "contains": "hold an item like {}",
    "not": "not be like {}",
    "anyOf": "take one of the forms {}",
    "oneOf": "take exactly one of the forms {}",
}


def violations(root: Node, schema: Schema, is_all_text: bool) -> list[tuple[Path, Finding]]:
    """Return each violation with the path of its key. If the file `is_all_text`, the schema says what is a number."""
    data = _typed_by(schema.shape, root) if is_all_text else to_plain(root)
    try:
        if schema.quick.is_valid(data):
            return []
    except ValueError:
        pass  # it holds text that is not Unicode, which jsonschema can still judge
    from pinledger.ledger.schemas.bounded import errors_in

    try:
        errors = errors_in(data, schema.document, root.span)
    except RecursionError:
        raise OVER_LIMIT.error(root.span, f"the file does not fit {schema.path}, too deep down to say where") from None
    except re.error as error:
        return [((), INVALID_SCHEMA.at(root.span, f"{schema.path} has a pattern that Python cannot read: {error}"))]
    found = [pair for error in errors for pair in _explain(error, root, schema.shape, is_all_text)]
    if not errors and not _has_stray_bytes(data):
        # The two differ on a few keywords. The standard's reading is the quick one's.
        paths = [tuple(error.instance_path) for error in schema.quick.iter_errors(data)]
        found = [(path, VIOLATION.at(_place(root, path), f"{_called(path)} does not fit the schema")) for path in paths]
    return list({(path, finding.message): (path, finding) for path, finding in found}.values())


def _has_stray_bytes(data: Any) -> bool:
    return any("\ud800" <= character <= "\udfff" for character in json.dumps(data, ensure_ascii=False))


def _typed_by(shape: Shape, node: Node) -> Any:
    if isinstance(node, Mapping):
        integers, words = shape.integer_keys, shape.word_keys
        data = {}
        for key, child in node.entries.items():
            if type(child) is Scalar and (key in words or (key in integers and _PLAIN_INTEGER(child.raw))):
                data[key] = child.raw if key in words else int(child.raw)  # nearly every key
            else:
                data[key] = _typed_by(shape.child(key), child)
        return data
    if not isinstance(node, Scalar):
        return to_plain(node)
    if (shape.is_numeric or shape.is_only_bounded) and (number := unambiguous_number(node.raw)) is not None:
        if node.raw.lstrip("+-").isdigit():
            return number
        if "number" in shape.types or shape.is_only_bounded:
            return float(number)
    return _TRUTH.get(node.raw.lower(), node.raw) if "boolean" in shape.types else node.raw


def _called(path: Path) -> str:
    return spell_path(path) or "the file"


def _is_secret(root: Node, path: Path) -> bool:
    entries = DocumentEntry((), root).select(path, strict=False)
    return is_secret(_called(path)) or any(isinstance(entry, DocumentEntry) and entry.is_hidden for entry in entries)


def _place(root: Node, path: Path) -> Span:
    """Return a scalar's own characters, or the key that a collection stands under."""
    node, parent = node_at(root, *path) or root, node_at(root, *path[:-1])
    return (
        parent.key_spans[str(path[-1])]
        if path and isinstance(parent, Mapping) and not isinstance(node, Scalar)
        else node.span
    )


def _explain(error: ValidationError, root: Node, shape: Shape, is_all_text: bool) -> Iterator[tuple[Path, Finding]]:
    path: Path = tuple(error.absolute_path)
    node, keyword = node_at(root, *path), str(error.validator)
    for step in path:
        shape = shape.child(step)
    if isinstance(node, Mapping) and keyword in _KEY_FAULTS:
        yield from _KEY_FAULTS[keyword](error, path, node, shape, _place(root, path))
        return
    if isinstance(node, Scalar) and node.text.unknown:
        return  # its reader has said why it cannot be known
    name, place = _called(path), _place(root, path)
    is_word_for_number = (
        isinstance(node, Scalar) and is_all_text and shape.is_numeric and isinstance(error.instance, str)
    )
    if isinstance(node, Scalar) and is_word_for_number and keyword == "type":
        if unambiguous_number(node.raw) is None:
            yield path, not_a_number(name, node.raw, place, shape.unit(str(path[-1])))
        else:
            yield path, VIOLATION.at(place, f"{name} must be a whole number, and is {node.raw}", "write it in digits")
        return
    wanted = json.dumps(error.validator_value, ensure_ascii=False, default=str)
    must = _MUST.get(keyword, "not be there" if error.validator is None else f"satisfy {keyword}: {{}}")
    actual = f", and is {mask(node.raw)[:60]!r}" if isinstance(node, Scalar) and not _is_secret(root, path) else ""
    note = error.schema.get("description") if isinstance(error.schema, dict) else None
    message = f"{name} must {must.format(wanted if len(wanted) < 200 else wanted[:197] + '...')}{actual}"
    yield path, VIOLATION.at(place, message, details=[note] if isinstance(note, str) else [])


def _strangers(node: Mapping, shape: Shape) -> list[str]:
    strangers = (key for key in node.entries if key not in shape.keys and not shape.child(key).types)
    return list(islice(strangers, _MOST_KEYS))


def _unknown_keys(
    error: ValidationError, path: Path, node: Mapping, shape: Shape, place: Span
) -> Iterator[tuple[Path, Finding]]:
    absent = [key for key in shape.keys if key not in node.entries]
    for key in islice((key for key in node.entries if repr(key) in error.message), _MOST_KEYS):
        meant = nearest(key, absent)
        remedy = f"did you mean {meant}?" if meant else "remove it, or add it to the schema"
        message = f"{_called((*path, key))} is not a key that the schema knows"
        yield (*path, meant or key), VIOLATION.at(node.key_spans[key], message, remedy)


def _missing_keys(
    error: ValidationError, path: Path, node: Mapping, shape: Shape, place: Span
) -> Iterator[tuple[Path, Finding]]:
    rules: Any = error.validator_value
    wanted = (
        rules if isinstance(rules, list) else [key for given in rules if given in node.entries for key in rules[given]]
    )
    absent = [key for key in shape.keys if key not in node.entries]
    for key in (key for key in wanted if key not in node.entries):
        typo = next((other for other in _strangers(node, shape) if nearest(other, [*absent, key]) == key), None)
        if typo is None:
            yield (
                (*path, key),
                VIOLATION.at(place, f"{_called(path)} lacks {key}, which the schema requires", f"add {key}"),
            )
        else:
            message = f"{_called((*path, typo))} is not a key that the schema knows"
            yield (*path, key), VIOLATION.at(node.key_spans[typo], message, did_you_mean(typo, [key]))


_KEY_FAULTS = {
    "additionalProperties": _unknown_keys,
    "unevaluatedProperties": _unknown_keys,
    "required": _missing_keys,
    "dependentRequired": _missing_keys,
}
