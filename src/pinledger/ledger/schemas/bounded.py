"""Asks jsonschema why a document is invalid, in bounded time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from jsonschema import ValidationError
from jsonschema.validators import extend, validator_for

from pinledger.core.limits import Work
from pinledger.core.source import Span
from pinledger.ledger.schemas.shape import matches

SCHEMA_STEPS = 50_000
"""The limit on work, which counts the keywords applied and the items that they are applied to."""
MOST_VIOLATIONS = 100

Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]


def errors_in(data: Any, document: dict[str, Any], at: Span) -> list[ValidationError]:
    """Return the first violations of the schema `document` in `data`. Raises InputError past the limit on work."""
    base = validator_for(document)
    stock = base.VALIDATORS
    work = Work(SCHEMA_STEPS, "the file does not fit its schema, and finding out where")

    # Python's own patterns backtrack without bound, so these three keywords do without them.
    def pattern(validator: Any, wanted: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not matches(wanted, instance):
            yield ValidationError(f"does not match {wanted}")

    def by_pattern(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        for wanted, inner in patterns.items() if isinstance(instance, dict) else ():
            named = {key: inner for key in instance if matches(wanted, key)}
            yield from stock["properties"](validator, named, instance, schema)

    def additional(validator: Any, allowed: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, dict):
            patterns = schema.get("patternProperties", ())
            matched = [key for key in instance if any(matches(wanted, key) for wanted in patterns)]
            known = {"properties": {*schema.get("properties", ()), *matched}}
            yield from stock["additionalProperties"](validator, allowed, instance, known)

    def counted(name: str, keyword: Keyword) -> Keyword:
        def apply(validator: Any, wanted: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
            size = len(instance) if isinstance(instance, dict | list) else 0
            work.spend(1 + (size * size // 16 if name == "uniqueItems" else size // 4), at)
            return keyword(validator, wanted, instance, schema)

        return apply

    keywords = {**stock, "pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    bounded = extend(base, {name: counted(name, keyword) for name, keyword in keywords.items()})  # type: ignore[no-untyped-call]
    # Where it meets `$schema` again, as through `$ref: "#"`, jsonschema would go back to its stock keywords.
    plain = {key: value for key, value in document.items() if key != "$schema"}
    return list(islice(bounded(plain).iter_errors(data), MOST_VIOLATIONS))
