"""What SGLang requires of the tiers and stores behind its KV cache."""

from __future__ import annotations

from pinledger.engines.conditions import term
from pinledger.engines.constraints import Constraint, Versions
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    DP_ATTENTION,
    HICACHE,
    NO_RADIX_CACHE,
    PIPELINE,
    PREFILL_ONLY,
    SPECULATION,
    V1,
    algorithm_other_than,
)
from pinledger.engines.sglang.constraints.model_kinds import LATENT_ATTENTION
from pinledger.engines.sglang.constraints.platforms import ROCM

_CACHE = "arg_groups/kv_cache_hook.py handle_cache_compatibility"
_HICACHE = "arg_groups/hicache_hook.py"

_LMCACHE, _LINKER = term("enable_lmcache"), term("enable_unified_cache_external_linker")
_STORAGE, _BUFFER_ONLY = term("hicache_storage_backend"), term("hicache_host_memory_mode=buffer_only")
_UNIFIED_KEYS = term("hicache_storage_key_scheme=unified")
_PAGE_UNIFIED = term("hicache_mem_layout=page_unified")
_OTHER_LINKER = term("unified_cache_external_linker_backend!=mooncake")
_HOST_POOL = HICACHE | (DECODE_ONLY & "disaggregation_decode_enable_offload_kvcache")
_DECODE_TIERS = DECODE_ONLY & "disaggregation_decode_enable_offload_kvcache&disaggregation_decode_enable_radix_cache"

CONSTRAINTS = (
    Constraint(
        knobs=("hicache_ratio",),
        when=lambda s: s.is_on("enable_hierarchical_cache") and s.number("hicache_size") == 0,
        requires=lambda s: s["hicache_ratio"] >= 1,
        message="this SGLang refuses a host pool that is smaller than the device pool",
        fix="raise --hicache-ratio",
        upstream="mem_cache/memory_pool_host.py HostKVCache",
        versions=Versions(before=(0, 5, 6)),
    ),
    refuses(
        NO_RADIX_CACHE & HICACHE,
        "the hierarchical cache without the radix cache",
        "remove one of the two",
        _CACHE,
        since=(0, 5, 1),
    ),
    needs(HICACHE & DECODE_ONLY, "disaggregation_decode_enable_radix_cache", _CACHE, since=(0, 5, 10)),
    excludes(_LMCACHE, HICACHE | _LINKER | NO_RADIX_CACHE | SPECULATION | DP_ATTENTION, _CACHE, since=(0, 5, 21)),
    excludes(_LMCACHE, _BUFFER_ONLY | DISAGGREGATED | "dcp_size>1 enable_streaming_session", _CACHE, since=(0, 5, 21)),
    bounded("hicache_host_memory_fraction", "above 0 and at most 1", _HICACHE),
    needs("enable_linker_mla_dedup", _LINKER, _HICACHE),
    excludes("enable_linker_mla_dedup", _OTHER_LINKER, _HICACHE),
    excludes(_LINKER, NO_RADIX_CACHE | HICACHE | _STORAGE | "radix_cache_backend", _HICACHE, since=(0, 5, 23)),
    needs(_LINKER & PIPELINE, PREFILL_ONLY, _HICACHE, since=V1),
    excludes(_LINKER & PIPELINE, DP_ATTENTION | _OTHER_LINKER, _HICACHE, since=V1),
    needs(
        (_LINKER & "hicache_storage_backend_extra_config").unless(
            "unified_cache_external_linker_backend!=mooncake|mori"
        ),
        "unified_cache_external_linker_config?",
        _HICACHE,
        since=V1,
    ),
    excludes("hicache_storage_backend=kvcr" & HICACHE, _DECODE_TIERS, _HICACHE),
    excludes(
        "disaggregation_decode_host_receive_threshold<1" & DECODE_ONLY,
        _UNIFIED_KEYS
        | term("hicache_storage_backend=mooncake|npu_memcache|kvcr").unless("hicache_io_backend=kernel_ascend"),
        _HICACHE,
        since=V1,
    ),
    needs(_HOST_POOL & (_BUFFER_ONLY | _UNIFIED_KEYS), _STORAGE, _HICACHE),
    excludes(_BUFFER_ONLY, DECODE_ONLY & _HOST_POOL, _HICACHE),
    needs(_HOST_POOL & _PAGE_UNIFIED & _STORAGE, _UNIFIED_KEYS, _HICACHE),
    excludes(_HOST_POOL & _PAGE_UNIFIED, term("hicache_io_backend!=kernel").unless(_UNIFIED_KEYS), _HICACHE),
    needs(_HOST_POOL & "hicache_storage_head_partition? hicache_storage_layer_partition?", _UNIFIED_KEYS, _HICACHE),
    excludes(
        _HOST_POOL & _UNIFIED_KEYS, "hicache_storage_head_partition<1 hicache_storage_layer_partition<1", _HICACHE
    ),
    excludes(_HOST_POOL & _UNIFIED_KEYS, SPECULATION | DECODE_CP | "hicache_storage_backend!=file|mooncake", _HICACHE),
    needs(HICACHE & DECODE_CP, LATENT_ATTENTION, _HICACHE, since=(0, 5, 17)),
    excludes(
        HICACHE & DECODE_CP, _BUFFER_ONLY | algorithm_other_than("DSPARK", "DFLASH").unless(ROCM), _HICACHE, since=V1
    ),
    excludes(HICACHE & DECODE_CP, "enable_hisparse", _HICACHE, since=(0, 5, 17)),
)
