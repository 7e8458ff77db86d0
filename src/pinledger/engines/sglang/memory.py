"""The host memory that SGLang's settings ask for."""

from __future__ import annotations

from pinledger.core.quantities import UNITS
from pinledger.engines import lmcache
from pinledger.engines.host_memory import MemoryContext, MemoryKind, MemoryUse, per_rank, weight_offload
from pinledger.engines.settings import figure, setting
from pinledger.formulas.tree import lift
from pinledger.formulas.values import Unknown

_BY_RATIO = Unknown("it is --hicache-ratio times a pool that is measured at boot", "set --hicache-size", UNITS["GiB"])


def _hicache(context: MemoryContext) -> MemoryUse | None:
    settings = context.settings
    if setting(settings, "enable_hierarchical_cache") is False:
        return None
    size = settings.knobs["hicache_size"]
    if (number := figure(size)) is None or number > 0:
        return per_rank(context, size)
    return MemoryUse(lift(_BY_RATIO), settings.knobs["hicache_ratio"])


def _lmcache(context: MemoryContext) -> MemoryUse | None:
    return lmcache.pool_use(context) if setting(context.settings, "enable_lmcache") is True else None


HOST_MEMORY = {
    "cpu_offload": weight_offload("cpu_offload_gb"),
    "hicache": MemoryKind(_hicache, "on each rank"),
    "lmcache": MemoryKind(_lmcache, lmcache.NOTE),
}
