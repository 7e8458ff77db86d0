"""What SGLang requires of its KV cache, and of the tiers and stores behind it."""

from __future__ import annotations

from pinledger.engines.conditions import (
    above,
    below,
    conflict,
    family,
    needs,
    on,
    one_of,
    other_than,
    refused,
)
from pinledger.engines.constraints import Constraint, Facts, Versions, divides
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_CP,
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    DP_ATTENTION,
    HICACHE,
    LATENT_ATTENTION,
    NO_RADIX_CACHE,
    PIPELINE,
    PREFILL_ONLY,
    SPARSE_ATTENTION,
    SPECULATION,
    TREE_DRAFT,
    TWO_BATCH_OVERLAP,
    UNIFIED_MEMORY,
    algorithm,
    backend,
    backend_other_than,
    enforced_in,
)
from pinledger.engines.sglang.ranks import attention_groups
from pinledger.formulas.tree import Formula, floor

_LMCACHE = on("enable_lmcache")
_LINKER = on("enable_unified_cache_external_linker")
_STORAGE = on("hicache_storage_backend")
_BUFFER_ONLY = one_of("hicache_host_memory_mode", "buffer_only")
_UNIFIED_KEYS = one_of("hicache_storage_key_scheme", "unified")
_NO_KV_CACHE = on("prefill_only_disable_kv_cache")
_WEIGHT_VERSIONS = on("enable_prefill_weight_versions")
_INT8_MAMBA = on("enable_int8_mamba_checkpoint")
_REPLAY = on("enable_linear_replayssm")
_REPLAY_SPEC = on("enable_linear_replayssm_spec")
_HISPARSE = on("enable_hisparse")
_ONLY_FA3 = one_of("attention_backend", "fa3").unless(on("prefill_attention_backend") | on("decode_attention_backend"))
# These back ends and modes replace the page size or the chunk size that is given.
_SIZES_REPLACED = backend_other_than("triton", "flashinfer", "fa3", "torch_native") | on("enable_mis")
_SIZES_REPLACED |= on("dllm_algorithm")


def _chunk(s: Facts) -> Formula:
    """Return the prefill chunk of one group of DP attention."""
    groups = attention_groups(s.settings)
    return s["chunked_prefill_size"] if groups is None else floor(s["chunked_prefill_size"] / groups)


ROWS = [
    *enforced_in(
        "arg_groups/validation_hook.py check_server_args",
        Constraint(
            knobs=("chunked_prefill_size",),
            when=(above("chunked_prefill_size", 0) & above("page_size", 1)).unless(DECODE_ONLY | _SIZES_REPLACED).holds,
            requires=lambda s: divides(s["page_size"], _chunk(s)),
            message="the prefill chunk is no multiple of the page size, so SGLang does not start",
            fix="change one of them",
            upstream="",
        ),
    ),
    *enforced_in(
        "mem_cache/memory_pool_host.py HostKVCache",
        Constraint(
            knobs=("hicache_ratio",),
            when=lambda s: s.is_on("enable_hierarchical_cache") and s.number("hicache_size") == 0,
            requires=lambda s: s["hicache_ratio"] >= 1,
            message="this SGLang refuses a host pool that is smaller than the device pool",
            fix="raise --hicache-ratio",
            upstream="",
            versions=Versions(before=(0, 5, 6)),
        ),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py handle_cache_compatibility",
        refused(
            NO_RADIX_CACHE & HICACHE,
            "SGLang refuses the hierarchical cache without the radix cache",
            "remove one of the two",
            since=(0, 5, 1),
        ),
        needs(HICACHE & DECODE_ONLY, on("disaggregation_decode_enable_radix_cache"), since=(0, 5, 10)),
        conflict(_LMCACHE, HICACHE, _LINKER, NO_RADIX_CACHE, SPECULATION, DP_ATTENTION, DECODE_CP, since=(0, 5, 21)),
        conflict(_LMCACHE, on("enable_streaming_session"), _BUFFER_ONLY, DISAGGREGATED, since=(0, 5, 21)),
        conflict(_WEIGHT_VERSIONS, UNIFIED_MEMORY, _LMCACHE, _LINKER, on("dllm_algorithm"), HICACHE, DISAGGREGATED),
        conflict(_WEIGHT_VERSIONS, algorithm("NGRAM", "STANDALONE", "DSPARK")),
        needs(one_of("radix_eviction_policy", "tlru"), on("radix_eviction_policy_config")),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py handle_unified_memory_pool",
        conflict(UNIFIED_MEMORY & HICACHE, algorithm("EAGLE", "EAGLE3"), since=(1, 0)),
        conflict(
            UNIFIED_MEMORY & PIPELINE, on("enable_streaming_session"), on("enable_session_radix_cache"), since=(1, 0)
        ),
        conflict(
            UNIFIED_MEMORY,
            other_than("mamba_backend", "triton"),
            one_of("kv_cache_dtype", "nvfp4", "fp4_mx_block16"),
            since=(1, 0),
        ),
        conflict(UNIFIED_MEMORY, backend("torch_native", "flex_attention"), since=(1, 0)),
        needs(UNIFIED_MEMORY & DECODE_CP, LATENT_ATTENTION, since=(1, 0)),
        conflict(UNIFIED_MEMORY, TWO_BATCH_OVERLAP, _LMCACHE, _LINKER, since=(0, 5, 22)),
        conflict(UNIFIED_MEMORY, algorithm("NGRAM", "STANDALONE"), above("speculative_eagle_topk", 1), since=(1, 0)),
        conflict(UNIFIED_MEMORY & DISAGGREGATED, PIPELINE, _HISPARSE, since=(0, 5, 18)),
        needs(on("enable_page_major_kv_layout"), UNIFIED_MEMORY, since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py validate_prefill_only_disable_kv_cache_args",
        conflict(
            _NO_KV_CACHE,
            one_of("kv_cache_dtype", "nvfp4", "fp4_mx_block16", "mxfp8"),
            other_than("prefill_attention_backend", "fa3", "fa4"),
            since=(0, 5, 13),
        ),
        needs(_NO_KV_CACHE, on("is_embedding"), below("chunked_prefill_size", 0), on("disable_radix_cache")),
        conflict(_NO_KV_CACHE, ATTENTION_CP, on("enable_prefill_cp"), _HISPARSE),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py handle_nvfp4_prefill_kv_dequant_dtype",
        needs(other_than("prefill_kv_cache_dequant_dtype", "auto"), one_of("kv_cache_dtype", "nvfp4")),
        conflict(one_of("kv_cache_dtype", "nvfp4"), DETERMINISTIC, since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/hicache_hook.py",
        conflict(HICACHE & DECODE_CP, _BUFFER_ONLY, since=(1, 0)),
        conflict(_LINKER & PIPELINE, DP_ATTENTION, since=(1, 0)),
        needs(HICACHE & one_of("hicache_mem_layout", "page_unified") & _STORAGE, _UNIFIED_KEYS, since=(1, 0)),
        refused(
            on("hicache_host_memory_fraction").unless(above("hicache_host_memory_fraction", 0))
            | above("hicache_host_memory_fraction", 1),
            "SGLang refuses --hicache-host-memory-fraction {value}",
            "give a fraction above 0 and at most 1",
        ),
        needs(on("enable_linker_mla_dedup"), _LINKER),
        conflict(_LINKER, NO_RADIX_CACHE, on("radix_cache_backend"), HICACHE, _STORAGE, since=(0, 5, 23)),
        needs(_LINKER & PIPELINE, PREFILL_ONLY, since=(1, 0)),
        needs(HICACHE & (_BUFFER_ONLY | _UNIFIED_KEYS), _STORAGE),
        needs(HICACHE & (on("hicache_storage_head_partition") | on("hicache_storage_layer_partition")), _UNIFIED_KEYS),
        conflict(HICACHE & _BUFFER_ONLY, DECODE_ONLY),
        conflict(HICACHE & _UNIFIED_KEYS, SPECULATION, DECODE_CP),
        needs(
            HICACHE & DECODE_CP,
            LATENT_ATTENTION,
            since=(0, 5, 17),
        ),
    ),
    *enforced_in(
        "arg_groups/hisparse_hook.py validate_hisparse",
        conflict(
            _HISPARSE,
            on("enable_mixed_chunk").unless(SPECULATION | DETERMINISTIC | on("dllm_algorithm")),
            algorithm("NGRAM", "STANDALONE"),
            TREE_DRAFT & SPECULATION,
            since=(1, 0),
        ),
        needs(_HISPARSE, on("disable_radix_cache") | DECODE_ONLY),
        needs(_HISPARSE, SPARSE_ATTENTION, since=(0, 5, 10)),
    ),
    *enforced_in(
        "arg_groups/mamba_hook.py",
        needs(on("enable_mamba_cache_stochastic_rounding"), one_of("mamba_ssm_dtype", "float16")),
        conflict(_INT8_MAMBA, HICACHE, on("radix_cache_backend")),
        conflict(_INT8_MAMBA, _LMCACHE, UNIFIED_MEMORY, since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/attention_hook.py handle_linear_attn_backend",
        refused(
            one_of("linear_attn_decode_backend", "flashkda", "flydsl"),
            "SGLang has {value} for prefill only",
            "use triton for decode",
            since=(0, 5, 15),
        ),
        conflict(_REPLAY, other_than("linear_attn_decode_backend", "triton", "helion"), since=(1, 0)),
        conflict(_REPLAY, DISAGGREGATED, _REPLAY_SPEC, below("linear_replayssm_cache_len", 1)),
        needs(_REPLAY_SPEC & family("NemotronH"), SPECULATION, since=(1, 0)),
        conflict(_REPLAY_SPEC, PREFILL_ONLY, above("speculative_eagle_topk", 1)),
    ),
    *enforced_in(
        "arg_groups/memory_hook.py handle_offload_compatibility",
        conflict(on("ple_offload_embedding"), above("cpu_offload_gb", 0), above("offload_group_size", 0)),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py handle_kv4_compatibility",
        conflict(one_of("kv_cache_dtype", "fp4_e2m1"), _ONLY_FA3, since=(0, 5, 7), before=(0, 5, 16)),
        conflict(one_of("kv_cache_dtype", "fp4_mx_block16"), _ONLY_FA3, since=(1, 0)),
        needs(one_of("kv_cache_dtype", "fp4_e4m3_block16"), family("Qwen4"), since=(1, 0)),
    ),
]
