"""What SGLang requires of its unified pool for KV and recurrent state."""

from __future__ import annotations

from pinledger.engines.conditions import family, term
from pinledger.engines.rows import excludes, needs
from pinledger.engines.sglang.constraints.features import (
    DECODE_CP,
    DISAGGREGATED,
    HICACHE,
    NOT_MOONCAKE,
    OTHER_TRANSFER,
    PIPELINE,
    SPECULATION,
    STAGING_BUFFER,
    TREE_DRAFT,
    UNIFIED_MEMORY,
    V1,
    algorithm,
    algorithm_other_than,
    backend,
    backend_other_than,
    for_phase,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    DSA,
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    PLAIN_ATTENTION,
    SLIDING_LAYERS,
)
from pinledger.engines.sglang.constraints.platforms import BLACKWELL, NOT_CUDA

_POOL = "arg_groups/kv_cache_hook.py handle_unified_memory_pool"
_DCP = "arg_groups/kv_cache_hook.py _validate_unified_memory_dcp"
_LAYOUT = "arg_groups/kv_cache_hook.py handle_page_major_kv_layout"

_SPLIT, _WITH_DCP = UNIFIED_MEMORY & DISAGGREGATED, UNIFIED_MEMORY & DECODE_CP
_OFFLOAD = _SPLIT & "disaggregation_decode_enable_offload_kvcache"
_HOST_POOL = term("disaggregation_decode_retraction_backup=host_pool")
_EAGLE, _SPARSE = UNIFIED_MEMORY & algorithm("EAGLE", "EAGLE3"), UNIFIED_MEMORY & DSA
_SPLIT_DRAFT = algorithm("DFLASH").unless(NOT_MOONCAKE) & "speculative_draft_attention_backend=trtllm_mha|fa4"
_FOR_LATENT = ("triton", "fa3", "trtllm_mla", "flashinfer", "cutedsl_mla", "flashmla", "dsa")
_FOR_OTHERS = ("triton", "fa3", "fa4", "flashinfer", "trtllm_mha")
_OTHER_LINEAR = for_phase("decode", "=nvidia_kda|ptx_kda|intel_xpu", "linear_attn")
_OTHER_LINEAR |= for_phase("prefill", "=nvidia_kda|ptx_kda|intel_xpu|flydsl", "linear_attn")
_LATENT_LINEAR = for_phase("decode", "=cutedsl|helion", "linear_attn") | for_phase(
    "prefill", "=cutedsl|helion", "linear_attn"
)

CONSTRAINTS = (
    needs("enable_page_major_kv_layout", UNIFIED_MEMORY, _LAYOUT, since=V1),
    excludes(
        UNIFIED_MEMORY,
        "enable_two_batch_overlap enable_lmcache enable_unified_cache_external_linker",
        _POOL,
        since=(0, 5, 22),
    ),
    excludes(
        UNIFIED_MEMORY, switch("SGLANG_DISABLE_LAZY_COMPACTION") | "device=mps enable_dsa_fp4_indexer", _POOL, since=V1
    ),
    excludes(UNIFIED_MEMORY, algorithm_other_than("EAGLE", "EAGLE3", "DSPARK", "DFLASH"), _POOL, since=V1),
    excludes(UNIFIED_MEMORY, TREE_DRAFT.unless(algorithm("DSPARK", "DFLASH")), _POOL, since=V1),
    excludes(_EAGLE, HICACHE | _HOST_POOL | PLAIN_ATTENTION | family("DeepseekV3"), _POOL, since=(0, 5, 22)),
    excludes(UNIFIED_MEMORY & PIPELINE, "enable_streaming_session enable_session_radix_cache", _POOL, since=V1),
    excludes(UNIFIED_MEMORY & PIPELINE, HICACHE & "hicache_host_memory_mode=buffer_only", _POOL, since=V1),
    excludes(_SPLIT, PIPELINE | "enable_hisparse", _POOL, since=(0, 5, 18)),
    excludes(_SPLIT, OTHER_TRANSFER | STAGING_BUFFER | SPECULATION.unless(_SPLIT_DRAFT), _POOL, since=V1),
    excludes(
        _SPLIT & "disaggregation_transfer_backend=nixl",
        NOT_CUDA | "SGLANG_DISAGGREGATION_NIXL_BACKEND!=UCX",
        _POOL,
        since=V1,
    ),
    excludes(
        _OFFLOAD,
        "hicache_storage_backend!=file"
        | LATENT_ATTENTION
        | LINEAR_ATTENTION
        | SLIDING_LAYERS.unless("disable_hybrid_swa_memory"),
        _POOL,
        since=(0, 5, 21),
    ),
    excludes(_SPLIT & _HOST_POOL, LINEAR_ATTENTION, _POOL, since=(0, 5, 21)),
    needs(_WITH_DCP, LATENT_ATTENTION, _DCP, since=(0, 5, 20)),
    excludes(_WITH_DCP, DISAGGREGATED | backend_other_than("flashinfer", "trtllm_mla", "cutedsl_mla"), _DCP, since=V1),
    excludes(_WITH_DCP, family("Dots3Note").unless("disable_hybrid_swa_memory"), _DCP, since=V1),
    excludes(_WITH_DCP & algorithm("DSPARK", "DFLASH"), backend("flashinfer"), _DCP, since=V1),
    excludes(UNIFIED_MEMORY, "mamba_backend!=triton kv_cache_dtype=nvfp4|fp4_mx_block16", _LAYOUT, since=V1),
    excludes(UNIFIED_MEMORY, backend("torch_native", "flex_attention") | _OTHER_LINEAR, _LAYOUT, since=V1),
    excludes(UNIFIED_MEMORY & LATENT_ATTENTION, backend_other_than(*_FOR_LATENT).unless(DECODE_CP), _LAYOUT, since=V1),
    excludes(
        UNIFIED_MEMORY.unless(LATENT_ATTENTION), backend_other_than(*_FOR_OTHERS) | _LATENT_LINEAR, _LAYOUT, since=V1
    ),
    needs(_SPARSE, "kv_cache_dtype=fp8_e4m3 dsa_prefill_backend&dsa_decode_backend" | BLACKWELL, _LAYOUT, since=V1),
    excludes(_SPARSE, "dsa_prefill_backend!=flashmla_kv dsa_decode_backend!=flashmla_kv", _LAYOUT, since=V1),
    excludes(
        _SPARSE, SPECULATION | DECODE_CP | DISAGGREGATED | HICACHE | "enable_return_indexer_topk", _LAYOUT, since=V1
    ),
)
