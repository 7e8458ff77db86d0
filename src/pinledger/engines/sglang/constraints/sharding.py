"""What SGLang requires of a KV cache that is sharded between the ranks of a prefill server."""

from __future__ import annotations

from pinledger.engines.conditions import family, term
from pinledger.engines.rows import excludes, needs
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DP_ATTENTION,
    HICACHE,
    OTHER_TRANSFER,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    SPECULATION,
    STAGING_BUFFER,
    TREE_DRAFT,
    V1,
    algorithm_other_than,
    backend_other_than,
    for_phase,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    CHUNKED_ATTENTION,
    DSA,
    ENCODER_DECODER,
    LATENT_ATTENTION,
    PLAIN_ATTENTION,
    QWEN4,
    SHARED_KV,
    SPARSE_ATTENTION,
    with_key,
)
from pinledger.engines.sglang.constraints.platforms import BLACKWELL, HOPPER

_SHARD = "arg_groups/kv_shard_hook.py handle_kv_cache_sharding"
_BACKEND = "arg_groups/kv_shard_hook.py validate_kv_shard_attention_backend"
_STORAGE = "arg_groups/kv_shard_hook.py check_kv_shard_storage"
_SINCE = (0, 5, 22)

_SHARDING = term("enable_kv_cache_sharding")
_WITHOUT_CP = _SHARDING.unless(PREFILL_CP | ATTENTION_CP)
_SPARSE, _DENSE = _SHARDING & DSA, _SHARDING.unless(SPARSE_ATTENTION | QWEN4)
_TRTLLM = _DENSE & for_phase("prefill", "=trtllm_mla")
_STORED = _SHARDING & HICACHE & "hicache_storage_backend"
_EXCLUDED = term(
    "dllm_algorithm radix_cache_backend enable_streaming_session enable_session_radix_cache enable_flexkv "
    "enable_lmcache enable_hisparse enable_dynamic_chunking&pp_size>1 enable_unified_memory dcp_size>1 "
    "enable_two_batch_overlap chunked_prefill_size<1"
)
_OTHER_DRAFT = algorithm_other_than("EAGLE") | (SPECULATION & (TREE_DRAFT | "enable_multi_layer_eagle"))

CONSTRAINTS = (
    needs(_SHARDING, PREFILL_ONLY, _SHARD),
    excludes(_SHARDING, _EXCLUDED | STAGING_BUFFER | ENCODER_DECODER | CHUNKED_ATTENTION, _SHARD, since=_SINCE),
    excludes(_SHARDING, OTHER_TRANSFER | _OTHER_DRAFT | SPECULATION.unless(family("GlmMoeDsa")), _SHARD, since=_SINCE),
    excludes(
        _SHARDING,
        "enable_unified_cache_external_linker&unified_cache_external_linker_backend!=mooncake",
        _SHARD,
        since=V1,
    ),
    needs(_SHARDING, LATENT_ATTENTION | (PREFILL_CP & ATTENTION_CP), _SHARD, since=_SINCE),
    excludes(_WITHOUT_CP, DP_ATTENTION, _SHARD, since=_SINCE),
    needs(_WITHOUT_CP, "tp_size>1", _SHARD, since=_SINCE),
    needs(
        _DENSE & (HOPPER | for_phase("prefill", "=fa3")).named(""),
        "page_size>1",
        _SHARD,
        since=_SINCE,
        when=~backend_other_than("fa3"),
    ),
    excludes(
        _STORED, "hicache_storage_backend!=file|mooncake hicache_host_memory_mode=buffer_only" | DSA, _STORAGE, since=V1
    ),
    needs(_STORED, "hicache_storage_key_scheme=unified", _STORAGE, since=V1),
    excludes(
        _SPARSE & HICACHE,
        "hicache_io_backend!=kernel hicache_mem_layout!=layer_first|page_first",
        _SHARD,
        since=(0, 5, 23),
    ),
    needs(_SHARDING & QWEN4 & with_key("", "indexer_n_heads"), PREFILL_CP & ATTENTION_CP, _BACKEND, since=V1),
    needs(_SPARSE, PREFILL_CP & "cp_strategy=interleave", _BACKEND, since=(0, 5, 23)),
    excludes(
        _SPARSE,
        for_phase("prefill", "!=dsa") | PIPELINE | SHARED_KV | "enable_dsa_cache_layer_split",
        _BACKEND,
        since=V1,
    ),
    excludes(
        _SPARSE,
        "dsa_prefill_backend!=trtllm dsa_decode_backend!=trtllm kv_cache_dtype!=auto|fp8_e4m3",
        _BACKEND,
        since=(0, 5, 23),
    ),
    needs(_SPARSE, "dsa_prefill_backend&dsa_decode_backend&kv_cache_dtype" | BLACKWELL, _BACKEND, since=(0, 5, 23)),
    excludes(_DENSE, for_phase("prefill", "!=fa3|trtllm_mla"), _BACKEND, since=_SINCE),
    excludes(_TRTLLM, ATTENTION_CP | "disable_chunked_prefix_cache" | PLAIN_ATTENTION, _BACKEND, since=_SINCE),
)
