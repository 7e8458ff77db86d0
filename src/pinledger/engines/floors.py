"""The least memory that a server can need: its weights and its cache, as formulas over its knobs and its model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Severity
from pinledger.core.quantities import UNITS, Number, Quantity
from pinledger.engines.settings import Settings, figure
from pinledger.formulas.tree import Formula, Input, KnobFormat, Named, Operand, lift, lookup
from pinledger.formulas.values import Table, Unknown
from pinledger.models.config import ModelConfig
from pinledger.models.lock_file import LockedModel

GIB = UNITS["GiB"]
NOTHING = lift(Quantity.of(0, GIB))


class FloorContext(Struct, frozen=True, kw_only=True):
    """What an engine works out a floor from. It has a locked model, a config, or both."""

    settings: Settings
    """Its `window` is already as the model limits it."""
    prefix: str
    """What the names of the server's knobs start with in a ledger, such as `llm.`."""
    model: LockedModel | None
    config: ModelConfig | None
    drafts: Sequence[LockedModel] = ()
    projectors: Sequence[LockedModel] = ()

    def fact_name(self, key: str) -> str:
        """Return the name for a figure of the model, such as `llm.model.weights`."""
        return f"{self.prefix}model.{key}"

    def named(self, key: str, formula: Operand, note: str = "", *, in_gib: bool = True) -> Named:
        """Return `formula` as the term `memory.KEY`, which is explained and pinned under that name."""
        unit = GIB if in_gib else None
        return Named(f"{self.prefix}memory.{key}", lift(formula), self.settings.launch.span, unit, note)


class Floor(Struct, frozen=True, kw_only=True):
    """One server's memory. A figure that cannot be known is `unknown(reason)`, and the other figures still count."""

    weights: Formula
    """The tensors of all the files that it loads, wherever they are placed."""
    cache: Formula
    """Its KV cache and recurrent state, wherever they are placed."""
    gpu_weights: Formula
    """The least of the weights that must be in GPU memory. It must never be above what the real engine takes."""
    gpu_cache: Formula
    """The same of the cache."""
    window_cache: Formula | None = None
    """For an engine that starts with whatever cache there is room for, what the window that was asked for takes."""
    host: Formula | None = None
    """What its settings move from the GPU to the host's RAM."""
    spread: Literal["each-rank", "over-cards"]
    """Whether the GPU figures are those of the fullest rank, on its own card, or are divided among all its cards."""
    equal_ranks: Operand = 1
    """For `each-rank`, how many ranks on this host each hold that much."""
    keeps_to_share: bool = True
    """Whether an engine with a share of the card refuses to go above it."""
    may_sleep: bool = False
    """Whether it can be told to give up its GPU memory, and so take turns with another server."""
    most_cards: int | None = None
    """For `over-cards`, the most cards that its settings let it use."""
    card_loads: Sequence[Formula] = ()
    """For `over-cards`, what each card holds where the settings fix the proportions."""
    cache_for_room: Callable[[Formula], Formula] | None = None
    """Returns the GPU cache of an engine that picks its default context from the memory of its cards."""
    when_short: Literal["refuses", "spills"]
    """For `spills`, the GPU figures are what it takes to move nothing to the CPU beyond what was asked for."""
    severity: Severity = "error"
    """The most that a shortfall can be. Lower it where the figures rest on a guess, such as an unknown version."""
    overhead: Quantity
    """The least that public logs show beside weights and cache: on each card for `each-rank`, and else in all."""
    downloads_to: str = ""
    """The folder in its container for the models that it fetches by name, if that is known."""
    remedy: str = ""
    """What to do about a shortfall, in the engine's own flags."""


def unknown(reason: str) -> Formula:
    """Return a size that cannot be known. `reason` ends the sentence "... is not counted, as ..."."""
    return lift(Unknown(reason, "", GIB))


def several(settings: Settings, name: str) -> Input | None:
    """Return a count of ranks, or None if it is certainly one."""
    knob = settings.knobs.get(name)
    return None if knob is None or figure(knob) == 1 else knob


def by_word(knob: Input, rows: Mapping[str, Quantity | Number], offered: Sequence[str] = ()) -> Formula:
    """Return the row for a knob whose value is a word, such as a cache type. A fix may suggest those `offered`."""
    table = Table([(word, row if isinstance(row, Quantity) else Quantity.of(row)) for word, row in rows.items()])
    knob_format = KnobFormat(knob.name.rpartition(".")[2], choices=offered) if offered else None
    return lookup(table, replace(knob, format=knob_format))
