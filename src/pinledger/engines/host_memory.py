"""The host memory that a server's settings ask for, term by term. Weights and the process itself come on top."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from pinledger.core.quantities import UNITS, Quantity, parse_number
from pinledger.core.text import Text
from pinledger.engines.server import Server
from pinledger.engines.settings import figure, is_given, is_several, is_switched_on, runs_vllm_v0, setting, since
from pinledger.engines.topology import local_ranks
from pinledger.formulas.tree import Formula, Input, KnobFormat, Named, lift, total
from pinledger.formulas.values import Unknown
from pinledger.repo.workspace import Workspace

if TYPE_CHECKING:
    from pinledger.engines.model_config import Model

_GIB = UNITS["GiB"]
_NOTHING = Quantity.of(0, _GIB)
_OFFLOAD_IN_SHM, _LMCACHE_IS_APART = (0, 27), (0, 23)
_IN_PROCESS_LMCACHE = re.compile(r'"kv_connector"\s*:\s*"LMCacheConnector(?:V1\w*)?"')
UNLIMITED_CACHE = Unknown("--cache-ram is -1, so the prompt cache has no limit", "give it a size", _GIB)


class MemoryContext(Struct, frozen=True):
    server: Server
    prefix: str
    model: Model | None
    workspace: Workspace | None


class MemoryUse(Struct, frozen=True):
    """What one term comes to for one server."""

    size: Formula
    knob: Input
    """The setting that sizes it."""
    is_in_shm: bool = False


class MemoryKind(Struct, frozen=True):
    use: Callable[[MemoryContext], MemoryUse | None]
    """None where the server's settings leave it off."""
    note: str
    is_pinned: bool = True
    may_stay_below: bool = False
    """Whether the model, and not only the setting, decides if that much is ever taken."""


class MemoryTerm(Struct, frozen=True):
    size: Named
    knob: Input
    is_pinned: bool
    is_in_shm: bool
    is_certain: bool
    """False for a default, and for a bound that may never be reached."""


def _on(server: Server, name: str) -> Input | None:
    knob = server.knobs.get(name)
    return None if knob is None or figure(knob) == 0 else knob


def _per_rank(context: MemoryContext, knob: Input | None) -> MemoryUse | None:
    return None if knob is None else MemoryUse(knob * local_ranks(context.server), knob)


def _swap(context: MemoryContext) -> MemoryUse | None:
    return _per_rank(context, _on(context.server, "swap_space")) if runs_vllm_v0(context.server) else None


def _cpu_offload(context: MemoryContext) -> MemoryUse | None:
    return _per_rank(context, _on(context.server, "cpu_offload_gb"))


def _connector_setting(server: Server, key: str) -> Text | None:
    """A number in --kv-transfer-config, where it is typed."""
    config = server.knobs.get("kv_transfer_config")
    if config is None or config.typed is None:
        return None
    match = re.search(rf'"{re.escape(key)}"\s*:\s*"?([^\s,}}"]*)', config.typed.value)
    return config.typed[match.start(1) : match.end(1)] if match else None


def _connector_bytes(context: MemoryContext, key: str) -> Input | None:
    text = _connector_setting(context.server, key)
    if text is None:
        return None
    number, unit = None if text.unknown else parse_number(text.value), UNITS["B"]
    value = (
        Unknown(text.unknown or f"{key} is no plain number", "", unit) if number is None else Quantity.of(number, unit)
    )
    return Input(context.prefix + key, value, text.span, "knob", text.origin, text, KnobFormat(key, unit, grain=2**20))


def _kv_offload(context: MemoryContext) -> MemoryUse | None:
    server = context.server
    knob, config = _on(server, "kv_offloading_size"), str(setting(server, "kv_transfer_config") or "")
    if knob is None and not config:
        return None
    if knob is None and (each := _connector_bytes(context, "cpu_bytes_to_use_per_rank")) is not None:
        return _per_rank(context, each)
    is_lmcache = knob is not None and setting(server, "kv_offloading_backend") == "lmcache"
    knob = _connector_bytes(context, "cpu_bytes_to_use") if knob is None else knob
    if knob is None or (is_lmcache and since(server, *_LMCACHE_IS_APART)):
        return None
    size: Formula = knob
    if is_several(server, "data_parallel_size"):
        ranks_in_engine = server.knobs["tensor_parallel_size"] * server.knobs["pipeline_parallel_size"]
        size = knob * (server.derived["ranks"] / ranks_in_engine)
    is_simple = is_switched_on(server, "VLLM_USE_SIMPLE_KV_OFFLOAD") or "SimpleCPUOffload" in config
    return MemoryUse(size, knob, is_in_shm=since(server, *_OFFLOAD_IN_SHM) and not is_lmcache and not is_simple)


def _lmcache(context: MemoryContext) -> MemoryUse | None:
    server = context.server
    config = server.knobs.get("kv_transfer_config")
    if config is not None and config.typed is not None and not is_given(server, "kv_offloading_size"):
        if not _IN_PROCESS_LMCACHE.search(config.typed.value):
            is_unread = config.typed.unknown and '"kv_connector"' not in config.typed.value
            return MemoryUse(lift(Unknown(config.typed.unknown, "", _GIB)), config) if is_unread else None
    elif setting(server, "enable_lmcache") is not True:
        return None
    from pinledger.engines.lmcache import pool_size

    passed = _connector_setting(server, "lmcache.max_local_cpu_size")
    return _per_rank(context, pool_size(server, context.workspace, f"{context.prefix}max_local_cpu_size", passed))


def _hicache(context: MemoryContext) -> MemoryUse | None:
    server = context.server
    if setting(server, "enable_hierarchical_cache") is False:
        return None
    size = server.knobs["hicache_size"]
    if (number := figure(size)) is None or number > 0:
        return _per_rank(context, size)
    gap = Unknown("it is --hicache-ratio times a pool that is measured at boot", "set --hicache-size", _GIB)
    return MemoryUse(lift(gap), server.knobs["hicache_ratio"])


def _completes_text(server: Server) -> bool:
    """Prompts are saved only for completions, and a router leaves that to the servers that it starts."""
    is_router = not server.knobs.keys().isdisjoint(("models_preset", "models_dir")) and "model" not in server.knobs
    return not is_router and not any(setting(server, name) is True for name in ("embedding", "rerank"))


def _prompt_cache(context: MemoryContext) -> MemoryUse | None:
    knob = _on(context.server, "cache_ram")
    if knob is None or not _completes_text(context.server):
        return None
    return MemoryUse(lift(UNLIMITED_CACHE) if (figure(knob) or 0) < 0 else knob, knob)


def _checkpoints(context: MemoryContext) -> MemoryUse | None:
    server, knob = context.server, _on(context.server, "ctx_checkpoints")
    size = context.model.checkpoint_size() if context.model is not None else None
    if knob is None or size is None or not _completes_text(server):
        return None
    return MemoryUse(knob * server.derived["slots"] * size, knob)


_CPU_OFFLOAD = MemoryKind(_cpu_offload, "weights, on each rank", may_stay_below=True)
_LMCACHE = MemoryKind(_lmcache, "LMCache's pool, on each rank")
TERMS: dict[str, dict[str, MemoryKind]] = {
    "vllm": {
        "swap": MemoryKind(_swap, "on each rank, by the V0 engine only"),
        "cpu_offload": _CPU_OFFLOAD,
        "kv_offload": MemoryKind(_kv_offload, "in total over one engine's ranks"),
        "lmcache": _LMCACHE,
    },
    "sglang": {"cpu_offload": _CPU_OFFLOAD, "hicache": MemoryKind(_hicache, "on each rank"), "lmcache": _LMCACHE},
    "llama.cpp": {
        "prompt_cache": MemoryKind(_prompt_cache, "fills as prompts are saved", is_pinned=False),
        "checkpoints": MemoryKind(_checkpoints, "for each slot", is_pinned=False, may_stay_below=True),
    },
}


class HostMemory(Struct):
    name: str
    total: Named
    terms: dict[str, MemoryTerm]
    """Those that are on."""
    context: MemoryContext

    def knobs(self) -> dict[str, Input]:
        """The settings that size a term and are no knobs of the engine, such as LMCache's."""
        named = {term.knob.name.removeprefix(self.context.prefix): term.knob for term in self.terms.values()}
        return {name: knob for name, knob in named.items() if name not in self.context.server.knobs}

    def parts(self) -> dict[str, Formula]:
        """What a formula can name under it."""
        server = self.context.server
        sizes: dict[str, Formula] = dict.fromkeys(TERMS.get(server.engine.name, ()), lift(_NOTHING))
        if sizes:
            sizes["pinned"] = _sum([term.size for term in self.terms.values() if term.is_pinned])
        if "checkpoints" in sizes and "ctx_checkpoints" in server.knobs:
            sizes["checkpoint_count"] = server.knobs["ctx_checkpoints"] * server.derived["slots"]
            if _leaves_out_checkpoints(server, self.terms):
                remedy = f"give the source a `model:`, or multiply {self.name}.checkpoint_count by a measured size"
                sizes["checkpoints"] = lift(Unknown("a checkpoint's size depends on the model", remedy, _GIB))
        named: dict[str, Formula] = {
            key: Named(f"{self.name}.{key}", size, self.total.span) for key, size in sizes.items()
        }
        return named | {key: term.size for key, term in self.terms.items()}


def _sum(sizes: list[Named]) -> Formula:
    return total(sizes) if sizes else lift(_NOTHING)


def _leaves_out_checkpoints(server: Server, terms: dict[str, MemoryTerm]) -> bool:
    return "checkpoints" not in terms and _on(server, "ctx_checkpoints") is not None and _completes_text(server)


def host_memory(context: MemoryContext) -> HostMemory:
    server, name = context.server, f"{context.prefix}host_memory"
    terms = {}
    for key, kind in TERMS.get(server.engine.name, {}).items():
        if (use := kind.use(context)) is not None:
            is_certain = use.knob.origin != "engine-default" and not kind.may_stay_below
            size = Named(f"{name}.{key}", use.size, use.knob.span, _GIB, kind.note)
            terms[key] = MemoryTerm(size, use.knob, kind.is_pinned, use.is_in_shm, is_certain)
    if server.engine.name in TERMS:
        formula = _sum([term.size for term in terms.values()])
    else:
        formula = lift(
            Unknown(f"no settings of {server.engine.name} are known to size it", "add up its terms in a value", _GIB)
        )
    note = "without checkpoints, whose size is not known" if _leaves_out_checkpoints(server, terms) else ""
    return HostMemory(name, Named(name, formula, server.launch.span, _GIB, note), terms, context)
