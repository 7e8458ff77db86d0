"""Holds what a ledger says of the machine that its servers run on."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.source import Span
from pinledger.formats.kernel import PARAMETER_UNITS
from pinledger.formulas.tree import Input
from pinledger.hardware.products import Product
from pinledger.ledger.entries import Entry, Group, Leaf
from pinledger.ledger.schemas.shape import Shape
from pinledger.ledger.servers import ServerEntry


class Card(Struct):
    """One entry of `host.gpus`, with the servers that run on it."""

    name: str
    memory: Input
    """The memory of one card. `reserve` is for one card too."""
    reserve: Input | None = None
    runs: list[ServerEntry] = field(default_factory=list)
    unified: bool = False
    products: tuple[Product, ...] = ()
    """What the catalogue says that it can be. Empty if only its memory is known."""
    stated_product: Input | None = None
    stated_count: Input | None = None
    guess: str = ""
    """Where it was guessed from, unless someone has confirmed it."""

    @property
    def count(self) -> int:
        """Return how many cards this stands for."""
        stated = None if self.stated_count is None else self.stated_count.value
        return int(stated.low) if isinstance(stated, Quantity) else 1

    def facts(self) -> dict[str, Input]:
        """Return what formulas can name under `host.gpus.NAME`."""
        facts = {"memory": self.memory, "reserve": self.reserve}
        facts |= {"product": self.stated_product, "count": self.stated_count}
        return {key: fact for key, fact in facts.items() if fact is not None}


class Host(Struct):
    """The machine's RAM, kernel parameters and cards, and the scenarios that run on it."""

    ram: Input | None = None
    kernel: list[Entry] = field(default_factory=list)
    """The sources that hold kernel parameters, as `module.parameter`."""
    cards: list[Card] = field(default_factory=list)
    scenarios: dict[str, list[ServerEntry]] = field(default_factory=dict)
    """The servers that run together in each of the ledger's scenarios."""

    @property
    def has_guess(self) -> bool:
        return any(card.guess for card in self.cards)

    def facts(self) -> list[Input]:
        """Return the sizes that the ledger states for the host and its cards."""
        stated = [self.ram, *(fact for card in self.cards for fact in card.facts().values())]
        return [fact for fact in stated if fact is not None]

    def entry(self) -> Entry:
        """Return the entry behind `host.ram`, `host.gpus.NAME.memory` and `host.gpus.NAME.reserve`."""

        def group(steps: tuple[str, ...], **facts: Input | None) -> Group:
            return Group(
                steps, None, {key: Leaf((*steps, key), fact) for key, fact in facts.items() if fact is not None}
            )

        host, gpus = group(("host",), ram=self.ram), group(("host", "gpus"))
        for card in self.cards:
            gpus.members[card.name] = group(("host", "gpus", card.name), **card.facts())
        host.members["gpus"] = gpus
        return host


def catalogue_memory(name: str, product: Product, span: Span | None) -> Input:
    """Return a product's memory as the fact `name`, placed where the product was named."""
    kind = "as nvidia-smi reports it" if product.reported_mib else "its nominal size"
    return Input(name, Quantity.of(product.memory_mib, "MiB"), span, "fact", note=f"{product.name}, {kind}")


def kernel_shape(schema: dict[str, Any] | None = None) -> Shape:
    """Return a shape that gives kernel parameters their units, beside a source's `schema`. Fixes go by whole GiB."""
    modules = {
        module: {
            "properties": {key: {"x-unit": unit, "x-step": 2**30 // UNITS[unit].scale} for key, unit in units.items()}
        }
        for module, units in PARAMETER_UNITS.items()
    }
    return Shape(schema or {}, [schema, {"properties": modules}])
