"""Validates part of a located document against a pydantic model, and reports each fault at its line."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from pinledger.core.findings import Finding, InputError, Rule, did_you_mean
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, items_at, node_at, string_at
from pinledger.formulas.parser import FormulaSyntaxError
from pinledger.formulas.tree import spell_path
from pinledger.formulas.values import INVALID_FORMULA

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

Model = TypeVar("Model", bound="BaseModel")

INVALID_LEDGER = Rule(
    "ledger-invalid",
    "error",
    "A ledger, pin or observation file has a key, a shape or a version that pinledger does not accept.",
    "correct it as docs/ledger-file.md describes",
)
_EXPECTED = {
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "a mapping of `key: value`"),
    "list_type": "a list",
    "string_type": "a single value",
    "string_pattern_mismatch": "some text",
    "bool_parsing": "true or false",
}


def as_typed(node: Node) -> Any:
    """Return `node` as dicts, lists and the scalars' own text. Raises InputError for a YAML tag."""
    if type(node) is Mapping:
        return {key: as_typed(child) for key, child in node.entries.items()}
    if not isinstance(node, Scalar):
        return list(map(as_typed, items_at(node)))
    if node.tag and node.tag.startswith("!"):
        message = f"YAML takes `{node.tag}` for a tag, and drops it from the value"
        raise INVALID_LEDGER.error(node.span, message, "write `not` for a negation, and put other text in quotes")
    return None if node.value is None else node.raw


def require_version(root: Node, newest: int, key: str = "version") -> None:
    """Raise InputError if a later release wrote the file. Call it first: its keys would only be reported as unknown."""
    version, place = string_at(root, key), node_at(root, key)
    if place is not None and version.isascii() and version.isdigit() and int(version[:9]) > newest:
        message = f"this file has format {key} {version[:9]}, and this pinledger reads up to {newest}"
        raise INVALID_LEDGER.error(place.span, message, "upgrade pinledger")


def validated(model: type[Model], node: Node | None, around: Span, what: str) -> Model:
    """Return `node` as a `model`. Raises InputError with every fault, placed `around` if there is no node."""
    from pydantic_core import ValidationError

    given = {} if node is None else as_typed(node)
    if isinstance(given, dict):
        # A section with nothing under it yet is as good as none.
        given = {key: item for key, item in given.items() if item is not None or key not in _keys(model)}
    try:
        return model.model_validate({} if given is None else given)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    # A misspelt key is also a missing one, and is reported once.
    misspelt_in = {fault["loc"][:-1] for fault in faults if fault["type"] == "extra_forbidden"}
    faults = [fault for fault in faults if fault["type"] != "missing" or fault["loc"][:-1] not in misspelt_in]
    raise InputError(*(_finding(fault, model, node, around, what) for fault in faults))


def formula_finding(error: FormulaSyntaxError, node: Node | None, around: Span) -> Finding:
    """Return the finding for a formula that does not parse, placed at the offending characters of `node`."""
    span = node.text[error.start : error.end].span if isinstance(node, Scalar) else around
    return INVALID_FORMULA.at(span, str(error), error.remedy)


def _finding(fault: ErrorDetails, model: type[BaseModel], node: Node | None, span: Span, what: str) -> Finding:
    path: list[str | int] = []
    for step in fault["loc"]:
        if (child := node_at(node, step)) is not None:
            span = node.key_spans[str(step)] if isinstance(node, Mapping) else child.span
            node = child
            path.append(step)
    kind, last = fault["type"], fault["loc"][-1] if fault["loc"] else ""
    if isinstance(cause := fault.get("ctx", {}).get("error"), FormulaSyntaxError):
        return formula_finding(cause, node, span)
    if kind == "extra_forbidden":
        is_cut_at_comma = isinstance(node, Scalar) and node.value is None and not str(last).isidentifier()
        remedy = "inside { }, quote text that holds a comma" if is_cut_at_comma else ""
        known = _keys_at(model, fault["loc"][:-1])
        where = spell_path(path[:-1]) or what
        return INVALID_LEDGER.at(span, f"{where} has no key {last}", remedy or did_you_mean(str(last), known))
    where = spell_path(path) or what
    if kind == "missing":
        example = "add `version: 1`" if last == "version" else f"add `{last}:`"
        return INVALID_LEDGER.at(span, f"{where} lacks the key {last}", example)
    place = node.span if isinstance(node, Scalar) and node.raw else span
    if kind in _EXPECTED:
        return INVALID_LEDGER.at(place, f"{where} must be {_EXPECTED[kind]}")
    said = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    return INVALID_LEDGER.at(place, f"{where}: {said[:1].lower()}{said[1:]}")


@cache
def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _keys_at(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    for step in path:
        model = next(_models_in(_keys(model).get(str(step))), model)
    return list(_keys(model))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and hasattr(annotation, "model_fields"):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
