"""Works out what a schema says of one key: its type, its unit and the settings that it may take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from pinledger.core.quantities import UNITS, Number, Unit, exact, unit_of_name
from pinledger.formulas.tree import KnobFormat
from pinledger.formulas.values import Unknown

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def follow(document: dict[str, Any], reference: str) -> Any:
    """Return what a local `$ref` points at, or None."""
    if reference[1:2] not in ("", "/"):
        return next((schema for schema in _mappings(document) if schema.get("$anchor") == reference[1:]), None)
    target: Any = document
    for part in unquote(reference).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        choices = {str(index): item for index, item in enumerate(target)} if isinstance(target, list) else target
        target = choices.get(key) if isinstance(choices, dict) else None
    return target


def _mappings(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, dict):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _mappings(item)


class Shape:
    """Every subschema that may apply at one place, with references and combinations opened."""

    def __init__(self, document: dict[str, Any], schemas: list[Any]) -> None:
        self._document = document
        self._children: dict[str | int, Shape] = {}
        self._knob_formats: dict[tuple[str, str, Number], KnobFormat] = {}
        opened: dict[int, dict[str, Any]] = {}
        pending = list(schemas)
        while pending:
            schema = pending.pop(0)
            if isinstance(schema, dict) and id(schema) not in opened:
                opened[id(schema)] = schema
                pending += [follow(document, schema["$ref"])] if "$ref" in schema else []
                pending += [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
                pending += [schema.get("then"), schema.get("else")]
        self._schemas = list(opened.values())

    def child(self, step: str | int) -> Shape:
        """Return the shape of the key or list item under this one."""
        if not self._schemas:
            return self
        if step not in self._children:
            below = [inner for schema in self._schemas for inner in _subschemas(schema, step)]
            self._children[step] = Shape(self._document, below)
        return self._children[step]

    @cached_property
    def keys(self) -> list[str]:
        """The keys that its `properties` name."""
        return [key for schema in self._schemas for key in schema.get("properties", ())]

    @cached_property
    def integer_keys(self) -> frozenset[str]:
        return frozenset(key for key in self.keys if self.child(key).types == {"integer"})

    @cached_property
    def word_keys(self) -> frozenset[str]:
        return frozenset(key for key in self.keys if self.child(key).types == {"string"})

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that it may have. Empty where the schema does not say."""
        found = {_JSON_TYPES.get(type(choice), "") for choice in self._listed}
        for schema in self._schemas:
            declared = schema.get("type", [])
            found.update([declared] if isinstance(declared, str) else declared)
        return frozenset(found)

    @cached_property
    def is_numeric(self) -> bool:
        return not self.types.isdisjoint(("integer", "number"))

    @cached_property
    def is_only_bounded(self) -> bool:
        """Whether it has a bound but no type. JSON Schema would let any text pass that."""
        return not self.types and any(keyword in schema for schema in self._schemas for keyword in _BOUNDS)

    @cached_property
    def is_text(self) -> bool:
        """Whether the schema says that it is a string, so that it is never read as a number."""
        return "string" in self.types and not self.is_numeric and self._first("x-unit") is None

    @cached_property
    def _listed(self) -> list[Any]:
        return [item for s in self._schemas for item in (*s.get("enum", ()), *([s["const"]] if "const" in s else ()))]

    def unit(self, key: str) -> Unit:
        """Return its `x-unit`, or else the unit that the name `key` ends in."""
        return UNITS.get(self._first("x-unit")) or unit_of_name(key)

    @cached_property
    def _units(self) -> list[str]:
        return sorted({schema["x-unit"] for schema in self._schemas if "x-unit" in schema})

    def unit_doubt(self, name: str) -> Unknown | None:
        """Return an unknown value if branches such as `then` and `else` give it different units."""
        if len(self._units) < 2:
            return None
        return Unknown(f"the schema gives {name} several units: {', '.join(self._units)}", "give it one x-unit")

    def knob_format(self, name: str, key: str, grain: Number) -> KnobFormat:
        """Return the unit, step, bounds and choices that a fix must keep to for the knob `name`."""
        if (name, key, grain) not in self._knob_formats:
            self._knob_formats[name, key, grain] = self._knob_format(name, key, grain)
        return self._knob_formats[name, key, grain]

    def narrowed(self, knob_format: KnobFormat) -> KnobFormat:
        """Return an engine's format for a knob, kept within this schema's step and bounds."""
        own = self.knob_format(knob_format.name, "", knob_format.grain)
        highest = min((bound for bound in (own.maximum, knob_format.maximum) if bound is not None), default=None)
        lowest = max(own.minimum, knob_format.minimum)
        return replace(
            knob_format,
            step=own.step or knob_format.step,
            minimum=lowest,
            maximum=highest,
            choices=own.choices or knob_format.choices,
        )

    def _knob_format(self, name: str, key: str, grain: Number) -> KnobFormat:
        """Keep to the bounds of every subschema, so that a fix is valid whichever of them applies."""
        multiples, steps = self._numbers("multipleOf"), self._numbers("x-step")[:1]
        grain = _common_multiple(multiples) or (min(grain, Fraction(1, 100)) if "number" in self.types else grain)
        lows = [*self._numbers("minimum"), *((n // grain + 1) * grain for n in self._numbers("exclusiveMinimum"))]
        highs = [*self._numbers("maximum"), *((-(-n // grain) - 1) * grain for n in self._numbers("exclusiveMaximum"))]
        numbers = [exact(Fraction(str(choice))) for choice in self._listed if type(choice) in (int, float)]
        words = [choice for choice in self._listed if isinstance(choice, str)]
        # `anyOf: [{const: auto}, {type: integer}]` lists a word, yet leaves the numbers open.
        within = [n for n in numbers if all(n >= low for low in lows) and all(n <= high for high in highs)]
        choices = [*(within or numbers), *words] if numbers or not self.is_numeric else []
        step = _common_multiple([*steps, *multiples]) if steps else None
        return KnobFormat(
            name, self.unit(key), "", grain, step, max(lows, default=0), min(highs, default=None), choices
        )

    def _first(self, keyword: str) -> Any:
        return next((schema[keyword] for schema in self._schemas if keyword in schema), None)

    def _numbers(self, keyword: str) -> list[Number]:
        found = [schema[keyword] for schema in self._schemas if keyword in schema]
        return [exact(Fraction(str(one))) for one in found if type(one) in (int, float) and abs(one) < 1e300]


UNTYPED = Shape({}, [])


def _common_multiple(numbers: list[Number]) -> Number | None:
    if not numbers:
        return None
    return exact(Fraction(math.lcm(*(n.numerator for n in numbers)), math.gcd(*(n.denominator for n in numbers))))


def _subschemas(schema: dict[str, Any], step: str | int) -> list[Any]:
    if isinstance(step, int):
        items = schema.get("items")
        leading = items if isinstance(items, list) else schema.get("prefixItems", [])
        return [leading[step] if step < len(leading) else items]
    named = [schema["properties"][step]] if step in schema.get("properties", ()) else []
    named += [inner for pattern, inner in schema.get("patternProperties", {}).items() if matches(pattern, step)]
    return named or [schema.get("additionalProperties")]


def matches(pattern: str, text: str) -> bool:
    """Match a pattern as the standard reads it, in bounded time. Text that is not Unicode matches nothing."""
    try:
        return _matcher(pattern)(text)
    except ValueError:
        return False


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], bool]:
    import jsonschema_rs

    return jsonschema_rs.validator_for({"pattern": pattern}).is_valid
