"""The host memory that a server's settings ask for, term by term. Weights and the process itself come on top."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec import Struct

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.settings import Settings, nonzero
from pinledger.formulas.tree import Formula, Input, Named, lift, total
from pinledger.formulas.values import Unknown
from pinledger.models.config import ModelConfig
from pinledger.repo.workspace import Workspace

_GIB = UNITS["GiB"]
_NOTHING = Quantity.of(0, _GIB)


class MemoryContext(Struct, frozen=True):
    """What an engine's terms are worked out from."""

    settings: Settings
    local_ranks: Formula
    prefix: str
    """What the names of the server's knobs start with in a ledger, such as `llm.`."""
    model: ModelConfig | None
    workspace: Workspace | None

    @property
    def name(self) -> str:
        return f"{self.prefix}host_memory"


class MemoryUse(Struct, frozen=True):
    """What one term comes to for one server."""

    size: Formula
    knob: Input
    """The setting that sizes it."""
    is_in_shm: bool = False
    unbounded_remedy: str = ""
    """How to give the term a size, if it is set to grow without limit."""
    is_incidental: bool = False
    """Whether it fills only as a side effect, which some builds and workloads never have."""


class MemoryKind(Struct, frozen=True):
    """An engine's declaration of one term."""

    use: Callable[[MemoryContext], MemoryUse | Unknown | None]
    """Returns None where the settings leave the term off, and an Unknown to leave it out of the total with a note."""
    note: str
    is_pinned: bool = True
    may_stay_below: bool = False
    """Whether the model, and not only the setting, decides if that much is ever taken."""
    figures: Callable[[Settings], Mapping[str, Formula]] | None = None
    """Returns further figures that a ledger can name beside the term."""


class MemoryTerm(Struct, frozen=True):
    """A term that is on for one server."""

    size: Named
    knob: Input
    is_pinned: bool
    is_in_shm: bool
    is_certain: bool
    """False for a default, and for a bound that may never be reached."""
    unbounded_remedy: str
    is_incidental: bool


class HostMemory(Struct):
    """One server's terms, and their total."""

    total: Named
    terms: dict[str, MemoryTerm]
    left_out: dict[str, Unknown]
    """The terms that are on, and are not in the total since their size is not known."""
    kinds: Mapping[str, MemoryKind]
    context: MemoryContext

    def knobs(self) -> dict[str, Input]:
        """Return the settings that size a term and are no knobs of the engine, such as LMCache's."""
        named = {term.knob.name.removeprefix(self.context.prefix): term.knob for term in self.terms.values()}
        return {name: knob for name, knob in named.items() if name not in self.context.settings.knobs}

    def parts(self) -> dict[str, Formula]:
        """Return what a formula can name under `host_memory`."""
        sizes = {key: lift(self.left_out.get(key, _NOTHING)) for key in self.kinds}
        if sizes:
            sizes["pinned"] = _sum([term.size for term in self.terms.values() if term.is_pinned])
        for kind in self.kinds.values():
            sizes.update(kind.figures(self.context.settings) if kind.figures else {})
        named: dict[str, Formula] = {
            key: Named(f"{self.context.name}.{key}", size, self.total.span) for key, size in sizes.items()
        }
        return named | {key: term.size for key, term in self.terms.items()}


def host_memory(kinds: Mapping[str, MemoryKind], context: MemoryContext) -> HostMemory:
    """Work out each of an engine's `kinds` of term for one server."""
    terms, left_out = {}, {}
    for key, kind in kinds.items():
        use = kind.use(context)
        if isinstance(use, Unknown):
            left_out[key] = use
        elif use is not None:
            is_certain = use.knob.origin != "engine-default" and not (kind.may_stay_below or use.is_incidental)
            size = Named(f"{context.name}.{key}", use.size, use.knob.span, _GIB, kind.note)
            terms[key] = MemoryTerm(
                size, use.knob, kind.is_pinned, use.is_in_shm, is_certain, use.unbounded_remedy, use.is_incidental
            )
    note = f"without {' and '.join(left_out)}, whose size is not known" if left_out else ""
    in_all = _sum([term.size for term in terms.values()])
    return HostMemory(
        Named(context.name, in_all, context.settings.launch.span, _GIB, note), terms, left_out, kinds, context
    )


def unknown_host_memory(reason: str, context: MemoryContext) -> HostMemory:
    """Return the host memory of a server whose engine declares no terms."""
    unknown = lift(Unknown(reason, "add up its terms in a value", _GIB))
    return HostMemory(Named(context.name, unknown, context.settings.launch.span, _GIB), {}, {}, {}, context)


def per_rank(context: MemoryContext, knob: Input | None) -> MemoryUse | None:
    """Return the use of a term that each rank on this host takes once."""
    return None if knob is None else MemoryUse(knob * context.local_ranks, knob)


def weight_offload(knob: str) -> MemoryKind:
    """Declare a term for the weights that each rank keeps in host memory, up to `knob`."""
    return MemoryKind(
        lambda context: per_rank(context, nonzero(context.settings, knob)), "weights, on each rank", may_stay_below=True
    )


def _sum(sizes: list[Named]) -> Formula:
    return total(sizes) if sizes else lift(_NOTHING)
