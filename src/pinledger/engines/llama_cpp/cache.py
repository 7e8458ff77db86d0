"""The KV cache and recurrent state that one llama.cpp context allocates, as a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from operator import add

from msgspec import Struct

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.floors import NOTHING, by_word, unknown
from pinledger.formulas.tree import Formula, Input, Operand, computed, lift, total
from pinledger.formulas.values import Value
from pinledger.models.gguf_shape import GgufLayer
from pinledger.models.lock_file import LockedModel

BYTES_IN_32_VALUES = {"f32": 128, "f16": 64, "bf16": 64, "q8_0": 34, "f8_e4m3": 32, "q5_1": 24, "q5_0": 22}
BYTES_IN_32_VALUES |= {"q4_1": 20, "q4_0": 18, "iq4_nl": 18}
BYTES_PER_VALUE = {name: Quantity.of(Fraction(size, 32), UNITS["B"]) for name, size in BYTES_IN_32_VALUES.items()}

_PARTS: dict[str, Callable[[GgufLayer], int]] = {
    "full_keys": lambda layer: 0 if layer.is_sliding else layer.keys,
    "full_values": lambda layer: 0 if layer.is_sliding else layer.values,
    "sliding_keys": lambda layer: layer.keys if layer.is_sliding else 0,
    "sliding_values": lambda layer: layer.values if layer.is_sliding else 0,
    "state": lambda layer: layer.state,
}


class CachePlan(Struct, frozen=True, kw_only=True):
    """How much room a server's settings give each kind of layer."""

    full_cells: Operand
    """The tokens that a layer with full attention holds, over all slots."""
    sliding_cells: Operand
    states: Operand
    """The copies of a recurrent layer's state."""
    key_bytes: Operand
    value_bytes: Operand


def bytes_per_value(cache_type: Input | None, offered: Sequence[str] = ()) -> Formula:
    """Return the bytes of one cached number under a knob such as `cache_type_k`. Without the knob it is f16."""
    if cache_type is None:
        return lift(BYTES_PER_VALUE["f16"])
    if isinstance(cache_type.value, str) and cache_type.value not in BYTES_PER_VALUE:
        return unknown(f"the size of a `{cache_type.value}` cache is not known")
    return by_word(cache_type, BYTES_PER_VALUE, offered)


def cache_size(
    plan: CachePlan, layers: Sequence[GgufLayer], model: LockedModel, prefix: str, first: Formula | None = None
) -> Formula:
    """Return the bytes that these layers cache, or only those from the layer `first` on.

    The model's figures become inputs whose names start with `prefix`, and which cite its place in the lock.
    """
    counts = {
        part: _count(prefix, part, sizes, model, first)
        for part, size_of in _PARTS.items()
        if any(sizes := [size_of(layer) for layer in layers])
    }
    terms = []
    for kind, cells in (("full", plan.full_cells), ("sliding", plan.sliding_cells)):
        halves = ((f"{kind}_keys", plan.key_bytes), (f"{kind}_values", plan.value_bytes))
        if token := [counts[part] * size for part, size in halves if part in counts]:
            terms.append(lift(cells) * reduce(add, token))
    if "state" in counts:
        terms.append(lift(plan.states) * counts["state"] * BYTES_PER_VALUE["f32"])
    return total(terms) if terms else NOTHING


def _count(prefix: str, part: str, sizes: list[int], model: LockedModel, first: Formula | None) -> Formula:
    """Return the sum of one part over the layers."""

    def from_layer(start: Value) -> Value:
        assert isinstance(start, Quantity)
        return Quantity.of(sum(sizes[int(start.low) :]))

    if first is not None:
        return computed(f"{part}_from_layer", from_layer, first)
    each = "slot" if part == "state" else "token"
    note = f"numbers for each {each}, in {sum(map(bool, sizes))} layers; {model.span.path}:{model.span.line}"
    return Input(prefix + part, Quantity.of(sum(sizes)), model.span, "fact", note=note)
