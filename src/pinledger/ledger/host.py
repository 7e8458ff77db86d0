"""What a ledger says of the machine that its servers run on."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

from pinledger.core.quantities import UNITS
from pinledger.formats.kernel import PARAMETER_UNITS
from pinledger.formulas.tree import Input
from pinledger.ledger.entries import Entry, Group, Leaf
from pinledger.ledger.schemas.shape import Shape
from pinledger.ledger.servers import ServerEntry


class Card(Struct):
    name: str
    memory: Input
    reserve: Input | None
    runs: list[ServerEntry]
    unified: bool


class Host(Struct):
    ram: Input | None = None
    kernel: list[Entry] = field(default_factory=list)
    """The sources that hold kernel parameters, as `module.parameter`."""
    cards: list[Card] = field(default_factory=list)
    scenarios: dict[str, list[ServerEntry]] = field(default_factory=dict)
    """Which servers run together, where the ledger says."""

    def facts(self) -> list[Input]:
        stated = [self.ram, *(fact for card in self.cards for fact in (card.memory, card.reserve))]
        return [fact for fact in stated if fact is not None]

    def entry(self) -> Entry:
        """`host.ram`, `host.gpus.NAME.memory` and `host.gpus.NAME.reserve`."""

        def group(steps: tuple[str, ...], **facts: Input | None) -> Group:
            return Group(
                steps, None, {key: Leaf((*steps, key), fact) for key, fact in facts.items() if fact is not None}
            )

        host, gpus = group(("host",), ram=self.ram), group(("host", "gpus"))
        for card in self.cards:
            gpus.members[card.name] = group(("host", "gpus", card.name), memory=card.memory, reserve=card.reserve)
        host.members["gpus"] = gpus
        return host


def kernel_shape(schema: dict[str, Any] | None = None) -> Shape:
    """Gives kernel parameters their units, beside whatever a source's own `schema` says. Fixes go by whole GiB."""
    modules = {
        module: {
            "properties": {key: {"x-unit": unit, "x-step": 2**30 // UNITS[unit].scale} for key, unit in units.items()}
        }
        for module, units in PARAMETER_UNITS.items()
    }
    return Shape(schema or {}, [schema, {"properties": modules}])
