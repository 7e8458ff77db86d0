"""Finds a schema, and gathers the files that it refers to into one document."""

from __future__ import annotations

import posixpath
from typing import Any
from urllib.parse import unquote

import jsonschema_rs
from msgspec import Struct

from pinledger.core import limits
from pinledger.core.findings import Finding, Rule, did_you_mean
from pinledger.core.quantities import UNITS
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, node_at, to_plain, walk
from pinledger.formats.registry import read_document
from pinledger.ledger.schemas.keywords import misspelt_keywords
from pinledger.ledger.schemas.shape import Shape, follow
from pinledger.repo.letter_case import case_remedy
from pinledger.repo.workspace import Workspace, beside, folders_above

INVALID_SCHEMA = Rule(
    "schema-invalid",
    "error",
    "A schema is not valid JSON Schema, or refers to something that is not in the repository.",
    "correct the schema",
)
SCHEMA_FILES = 128
_BUNDLED = "x-bundled"
_PROSE = ("title", "description", "$comment")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


class Schema(Struct, frozen=True):
    """A valid schema, with the files that it refers to bundled into its document."""

    path: str
    document: dict[str, Any]
    shape: Shape
    quick: jsonschema_rs.Validator
    """The validator that says whether a file is valid, a hundred times faster than jsonschema says why it is not."""
    doubts: list[Finding]
    constraints: Any
    """The document without its prose, so that rewording a description moves no pin."""


def schema_path(workspace: Workspace, ledger: str, name: str) -> str | None:
    """Return the path of the schema `name`, which is relative to the ledger or to a schemas/ folder at or above it."""
    path = beside(ledger, name)
    return path if workspace.tree.is_file(path) else workspace.found_above(ledger, f"schemas/{name}")


def load_schema(workspace: Workspace, ledger: str, name: str, named_at: Span) -> Schema:
    """Load a ledger's schema, once for the whole run. Raises InputError if it is missing or invalid."""
    path = schema_path(workspace, ledger, name)
    if path is None:
        known = [file for top in folders_above(ledger) for file in workspace.names_in(posixpath.join(top, "schemas"))]
        message = f"there is no schema {name}, beside the ledger or in a schemas/ folder above it"
        places = [beside(ledger, name), *(posixpath.join(top, "schemas", name) for top in folders_above(ledger))]
        if meant := next(filter(None, map(workspace.in_other_case, places)), None):
            raise INVALID_SCHEMA.error(named_at, message, case_remedy(meant))
        raise INVALID_SCHEMA.error(named_at, message, did_you_mean(name, known) or "add it, or correct its name")
    return workspace.remember(("schema", path), lambda: _Bundle(workspace).schema(path, named_at), repo_wide=True)


class _Bundle:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.roots: dict[str, Node] = {}
        self.documents: dict[str, dict[str, Any]] = {}
        self.references: list[tuple[dict[str, Any], Span]] = []

    def schema(self, path: str, named_at: Span) -> Schema:
        self.add(path, named_at)
        document, *others = self.documents.values()
        if others:
            document[_BUNDLED] = {str(index): other for index, other in enumerate(others, 1)}
        for holder, span in self.references:
            if follow(document, holder["$ref"]) is None:
                raise INVALID_SCHEMA.error(span, f"$ref {span.text} leads nowhere", "point it at a definition")
        for holder, span in self.references:
            if _leads_back(document, holder, span):
                raise INVALID_SCHEMA.error(span, f"$ref {span.text} leads back to itself", "break the cycle")
        try:
            quick = jsonschema_rs.validator_for(document, validate_formats=False, retriever=_refuse)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = node_at(self.roots[path], *getattr(error, "instance_path", ())) or self.roots[path]
            raise INVALID_SCHEMA.error(place.span, f"not a valid schema: {str(error).splitlines()[0]}") from None
        doubts = [
            INVALID_SCHEMA.at(
                span, f"{word} is no keyword, and is ignored", f"did you mean {meant}?", severity="warning"
            )
            for root in self.roots.values()
            for span, word, meant in misspelt_keywords(root)
        ]
        return Schema(path, document, Shape(document, [document]), quick, doubts, _without_prose(document))

    def add(self, path: str, named_at: Span) -> str:
        """Add a file to the bundle, and return the pointer to its schema there."""
        if path not in self.documents:
            if len(self.documents) >= SCHEMA_FILES:
                raise limits.OVER_LIMIT.error(named_at, f"a schema refers to over {SCHEMA_FILES} files")
            file = self.workspace.file(path, named_at)
            root = self.roots[path] = read_document(file, "json" if path.endswith(".json") else "yaml")
            if not isinstance(root, Mapping) or not root.entries:
                raise INVALID_SCHEMA.error(root.span, "a schema must be a mapping with at least one keyword")
            self.documents[path] = to_plain(root)
            self.documents[path].pop("$id", None)  # references are by file, never by address
            self.visit(path)
        index = list(self.documents).index(path)
        return f"#/{_BUNDLED}/{index}" if index else "#"

    def visit(self, path: str) -> None:
        for steps, node in walk(self.roots[path]):
            keyword = steps[-1] if steps and isinstance(node, Scalar) else None
            if steps[-1:] == ("x-unit",) and keyword is None and steps[-2:-1] != ("properties",):
                raise INVALID_SCHEMA.error(node.span, "x-unit must be the name of one unit")
            if keyword == "x-unit" and to_plain(node) not in UNITS:
                raise INVALID_SCHEMA.error(
                    node.span, f"{node.span.text} is not a unit", did_you_mean(node.span.text, UNITS)
                )
            if keyword == "x-step" and not (type(step := to_plain(node)) in (int, float) and step > 0):
                raise INVALID_SCHEMA.error(node.span, "x-step must be a number above zero")
            if keyword == "$ref":
                holder: Any = self.documents[path]
                for part in steps[:-1]:
                    holder = holder[part]
                target, _, pointer = str(holder["$ref"]).partition("#")
                if ":" in target:
                    raise INVALID_SCHEMA.error(node.span, "a remote $ref is never fetched", "copy it into schemas/")
                base = self.add(beside(path, unquote(target)) if target else path, node.span)
                holder["$ref"] = base + pointer if pointer[:1] in ("", "/") else f"#{pointer}"
                self.references.append((holder, node.span))


def _without_prose(part: Any) -> Any:
    if isinstance(part, list):
        return [_without_prose(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: item if key in ("const", "enum") else _without_prose(item)
        for key, item in part.items()
        if not (key in _PROSE and isinstance(item, str))
    }


def _leads_back(document: dict[str, Any], start: dict[str, Any], span: Span) -> bool:
    """Return whether a reference reaches itself without moving into the data, which no validator would finish."""
    pending, seen = [(follow(document, start["$ref"]), 1)], set()
    while pending:
        schema, depth = pending.pop()
        if depth > limits.NESTING:
            raise limits.OVER_LIMIT.error(span, f"this $ref leads through more than {limits.NESTING} others")
        if schema is start:
            return True
        if isinstance(schema, list):
            pending += [(item, depth) for item in schema]
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            pending += [(schema[keyword], depth) for keyword in _IN_PLACE if keyword in schema]
            pending += [(follow(document, schema["$ref"]), depth + 1)] if isinstance(schema.get("$ref"), str) else []
    return False


def _refuse(address: str) -> Any:
    raise ValueError(f"{address} is never fetched")
