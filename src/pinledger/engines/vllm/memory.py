"""The share of a card that vLLM claims, and the host memory that its settings ask for."""

from __future__ import annotations

import re

from pinledger.core.findings import Severity
from pinledger.core.quantities import UNITS, Quantity, parse_number
from pinledger.core.text import Text
from pinledger.engines import lmcache
from pinledger.engines.engine import GpuShare
from pinledger.engines.host_memory import MemoryContext, MemoryKind, MemoryUse, per_rank, weight_offload
from pinledger.engines.settings import Settings, is_given, is_several, is_switched_on, nonzero, setting, since
from pinledger.engines.vllm.arguments import runs_v0
from pinledger.formulas.tree import Formula, Input, KnobFormat, lift
from pinledger.formulas.values import Unknown

_CHECKS_FREE_MEMORY, _LMCACHE_IS_APART, _OFFLOAD_IN_SHM = (0, 9, 2), (0, 23), (0, 27)
_IN_PROCESS_LMCACHE = re.compile(r'"kv_connector"\s*:\s*"LMCacheConnector(?:V1\w*)?"')


def _shortfall(settings: Settings) -> Severity:
    """Return how grave it is when the share is not free. Without the extensible cache, vLLM does not start."""
    if setting(settings, "enable_sleep_mode") is True:
        return "note"
    is_fixed = setting(settings, "enable_extensible_kv_cache") in (None, False)
    return settings.by_version() if is_fixed and since(settings, *_CHECKS_FREE_MEMORY) else "warning"


def _takes_what_is_free(settings: Settings) -> bool:
    return setting(settings, "enable_extensible_kv_cache") is True and not is_given(settings, "gpu_memory_utilization")


def _swap(context: MemoryContext) -> MemoryUse | None:
    return per_rank(context, nonzero(context.settings, "swap_space")) if runs_v0(context.settings) else None


def _connector_setting(settings: Settings, key: str) -> Text | None:
    """Return a number in --kv-transfer-config, with the place where it is typed."""
    config = settings.knobs.get("kv_transfer_config")
    if config is None or config.typed is None:
        return None
    match = re.search(rf'"{re.escape(key)}"\s*:\s*"?([^\s,}}"]*)', config.typed.value)
    return config.typed[match.start(1) : match.end(1)] if match else None


def _connector_bytes(context: MemoryContext, key: str) -> Input | None:
    text = _connector_setting(context.settings, key)
    if text is None:
        return None
    number, unit = None if text.unknown else parse_number(text.value), UNITS["B"]
    value = (
        Unknown(text.unknown or f"{key} is no plain number", "", unit) if number is None else Quantity.of(number, unit)
    )
    return Input(context.prefix + key, value, text.span, "knob", text.origin, text, KnobFormat(key, unit, grain=2**20))


def _kv_offload(context: MemoryContext) -> MemoryUse | None:
    settings = context.settings
    knob, config = nonzero(settings, "kv_offloading_size"), str(setting(settings, "kv_transfer_config") or "")
    if knob is None and not config:
        return None
    if knob is None and (each := _connector_bytes(context, "cpu_bytes_to_use_per_rank")) is not None:
        return per_rank(context, each)
    is_lmcache = knob is not None and setting(settings, "kv_offloading_backend") == "lmcache"
    knob = _connector_bytes(context, "cpu_bytes_to_use") if knob is None else knob
    if knob is None or (is_lmcache and since(settings, *_LMCACHE_IS_APART)):
        return None
    size: Formula = knob
    if is_several(settings, "data_parallel_size"):
        ranks_in_engine = settings.knobs["tensor_parallel_size"] * settings.knobs["pipeline_parallel_size"]
        size = knob * (settings.derived["ranks"] / ranks_in_engine)
    is_simple = is_switched_on(settings, "VLLM_USE_SIMPLE_KV_OFFLOAD") or "SimpleCPUOffload" in config
    return MemoryUse(size, knob, is_in_shm=since(settings, *_OFFLOAD_IN_SHM) and not is_lmcache and not is_simple)


def _lmcache(context: MemoryContext) -> MemoryUse | None:
    settings = context.settings
    config = settings.knobs.get("kv_transfer_config")
    if config is None or config.typed is None or is_given(settings, "kv_offloading_size"):
        return None
    if _IN_PROCESS_LMCACHE.search(config.typed.value):
        return lmcache.pool_use(context, _connector_setting(settings, "lmcache.max_local_cpu_size"))
    is_unread = config.typed.unknown and '"kv_connector"' not in config.typed.value
    return MemoryUse(lift(Unknown(config.typed.unknown, "", UNITS["GiB"])), config) if is_unread else None


GPU_SHARE = GpuShare(
    knob="gpu_memory_utilization",
    shortfall=_shortfall,
    fixed_cache="kv_cache_memory_bytes",
    takes_what_is_free=_takes_what_is_free,
)
HOST_MEMORY = {
    "swap": MemoryKind(_swap, "on each rank, by the V0 engine only"),
    "cpu_offload": weight_offload("cpu_offload_gb"),
    "kv_offload": MemoryKind(_kv_offload, "in total over one engine's ranks"),
    "lmcache": MemoryKind(_lmcache, lmcache.NOTE),
}
