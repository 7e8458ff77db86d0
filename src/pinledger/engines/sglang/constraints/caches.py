"""What SGLang requires of its KV cache: its pages, its type, and the radix cache over it."""

from __future__ import annotations

from typing import Unpack

from pinledger.engines.conditions import Condition, count, family, holds, term
from pinledger.engines.constraints import Constraint, Facts, divides
from pinledger.engines.rows import RowScope, bounded, excludes, needs, refuses
from pinledger.engines.settings import since
from pinledger.engines.sglang.constraints.features import (
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    HICACHE,
    RUST_SERVER,
    SPECULATION,
    UNIFIED_MEMORY,
    V1,
    algorithm,
    algorithm_other_than,
    backend_other_than,
    for_phase,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    PLAIN_ATTENTION,
    QWEN4,
    SPARSE_ATTENTION,
    size,
    with_key,
    with_value,
)
from pinledger.engines.sglang.constraints.platforms import HOPPER, NOT_CUDA, NPU, SM100, SM120
from pinledger.engines.sglang.ranks import attention_groups
from pinledger.formulas.tree import Formula, floor

_CACHE = "arg_groups/kv_cache_hook.py handle_cache_compatibility"
_NO_KV = "arg_groups/kv_cache_hook.py validate_prefill_only_disable_kv_cache_args"
_DEQUANT = "arg_groups/kv_cache_hook.py handle_nvfp4_prefill_kv_dequant_dtype"
_KV4 = "arg_groups/kv_cache_hook.py handle_kv4_compatibility"
_KV8 = "arg_groups/kv_cache_hook.py handle_mxfp8_kv_cache_compatibility, handle_int8_kv_cache_compatibility"


def _model_replaces_page_size(s: Facts) -> bool:
    """Return whether the model is known to set the page size, as one with a recurrent state did before 0.5.14."""
    if s.model_config is None:
        return False
    keeps_pages = since(s.settings, 0, 5, 14) or holds(
        s, "disable_radix_cache mamba_scheduler_strategy!=auto|no_buffer"
    )
    return SPARSE_ATTENTION(s) or (
        not keeps_pages and (LINEAR_ATTENTION | family("FalconH1", "Lfm2", "GraniteMoeH"))(s)
    )


_NO_KV_CACHE, _WEIGHT_VERSIONS = term("prefill_only_disable_kv_cache"), term("enable_prefill_weight_versions")
_NVFP4, _INT8 = term("kv_cache_dtype=nvfp4"), term("kv_cache_dtype=int8")
_NATIVE_NVFP4 = _NVFP4 & SM100
_TLRU = term("radix_eviction_policy=tlru")
# These back ends and modes replace the page size or the chunk size that is given.
_SIZES_REPLACED = backend_other_than("triton", "flashinfer", "fa3", "torch_native") | "enable_mis dllm_algorithm"
_SIZES_REPLACED |= "enable_kv_cache_sharding speculative_draft_attention_backend=trtllm_mha"
_SIZES_REPLACED |= Condition("", _model_replaces_page_size)
_BY_PHASE = term("prefill_attention_backend decode_attention_backend")
_FA4_PREFILL = for_phase("prefill", "=fa4")
_ODD_ROPE = Condition("rotary keys that are not 64 wide", lambda s: size(s, "qk_rope_head_dim") != 64)
_NO_ROPE = with_value("no rotary keys", "qk_rope_head_dim", "0")


def _chunk(s: Facts) -> Formula:
    """Return the prefill chunk of one group of DP attention."""
    groups = attention_groups(s.settings)
    return s["chunked_prefill_size"] if groups is None else floor(s["chunked_prefill_size"] / groups)


def _has_idle_threshold(s: Facts) -> bool:
    threshold, estimate = (
        count(s, f"radix_eviction_policy_config.{name}", 0) for name in ("threshold", "next_prompt_estimate")
    )
    return not 0 <= estimate < threshold


def _fp4_backends(dtype: str, latent: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return the row for a four-bit cache. `latent` lists the back ends that read it for latent attention."""
    plain = "triton|torch_native|flex_attention"

    def cannot_read(both: str, after_fa4: str) -> Condition:
        return term(f"attention_backend!={both}").unless(_BY_PHASE) | (
            _FA4_PREFILL & for_phase("decode", f"!={after_fa4}")
        )

    unreadable = term("attention_backend=fa3").unless(_BY_PHASE) | NOT_CUDA
    unreadable |= cannot_read(latent, latent) & LATENT_ATTENTION
    unreadable |= cannot_read(f"{plain}|trtllm_mha", plain).unless(LATENT_ATTENTION)
    by_default = (HOPPER & (PLAIN_ATTENTION | family("Qwen3_5", "Qwen3Next", "DeepseekV3For"))).unless(
        _BY_PHASE | SPECULATION | SPARSE_ATTENTION | "attention_backend"
    )
    unreadable |= by_default.named("fa3, the default attention back end on Hopper")
    return excludes(f"kv_cache_dtype={dtype}", unreadable, _KV4, **scope)


CONSTRAINTS = (
    Constraint(
        knobs=("chunked_prefill_size",),
        when=term("chunked_prefill_size>0&page_size>1").unless(DECODE_ONLY | _SIZES_REPLACED),
        requires=lambda s: divides(s["page_size"], _chunk(s)),
        message="the prefill chunk is no multiple of the page size, so SGLang does not start",
        fix="change one of them",
        upstream="arg_groups/validation_hook.py check_server_args",
    ),
    needs(_TLRU, "radix_eviction_policy_config?", _CACHE),
    refuses(
        _TLRU & "radix_eviction_policy_config?",
        "T-LRU unless its threshold is above its next_prompt_estimate, and neither is negative",
        "change --radix-eviction-policy-config",
        _CACHE,
        when=_has_idle_threshold,
    ),
    bounded("swa_prefix_tails", "at least 0", _CACHE),
    excludes(_WEIGHT_VERSIONS, "enable_unified_memory enable_lmcache enable_unified_cache_external_linker", _CACHE),
    excludes(_WEIGHT_VERSIONS, HICACHE | DISAGGREGATED | RUST_SERVER | "dllm_algorithm", _CACHE),
    excludes(_WEIGHT_VERSIONS, algorithm_other_than("EAGLE", "EAGLE3", "DFLASH"), _CACHE),
    needs(_NO_KV_CACHE, "is_embedding&chunked_prefill_size=-1&disable_radix_cache", _NO_KV),
    excludes(_NO_KV_CACHE, "attn_cp_size>1 enable_prefill_cp enable_prefill_context_parallel enable_hisparse", _NO_KV),
    excludes(_NO_KV_CACHE, "kv_cache_dtype=nvfp4|fp4_mx_block16|fp4_e4m3_block16|mxfp8", _NO_KV, since=(0, 5, 13)),
    excludes(_NO_KV_CACHE, "kv_cache_dtype=fp4_e2m1", _NO_KV, before=(0, 5, 16)),
    excludes(_NO_KV_CACHE, for_phase("prefill", "!=fa3|fa4"), _NO_KV, since=(0, 5, 13)),
    needs("prefill_kv_cache_dequant_dtype!=auto", _NVFP4, _DEQUANT),
    excludes(_NVFP4, DETERMINISTIC, _DEQUANT, since=V1),
    excludes(
        _NVFP4,
        "prefill_attention_backend!=flashinfer|trtllm_mha decode_attention_backend!=trtllm_mha",
        _DEQUANT,
        since=(0, 5, 21),
    ),
    excludes(
        _NVFP4.unless("prefill_kv_cache_dequant_dtype!=auto"),
        for_phase("prefill", "!=flashinfer|trtllm_mha") | (for_phase("prefill", "=trtllm_mha") & SM120),
        _DEQUANT,
        since=(0, 5, 21),
    ),
    excludes("prefill_kv_cache_dequant_dtype=nvfp4", ~SM100 | "prefill_attention_backend=flashinfer", _DEQUANT),
    excludes("prefill_kv_cache_dequant_dtype=fp8_e4m3", "prefill_attention_backend=trtllm_mha", _DEQUANT),
    excludes(_NATIVE_NVFP4, algorithm_other_than("EAGLE", "EAGLE3", "NGRAM") | DISAGGREGATED, _KV4, since=(0, 5, 21)),
    excludes(_NATIVE_NVFP4, HICACHE | "enable_lmcache", _KV4, since=(0, 5, 21)),
    needs(_NATIVE_NVFP4 & algorithm("NGRAM"), "speculative_ngram_max_bfs_breadth=1", _KV4, since=(0, 5, 21)),
    excludes(
        _NATIVE_NVFP4 & algorithm("EAGLE", "EAGLE3"),
        "speculative_draft_attention_backend!=trtllm_mha",
        _KV4,
        since=(0, 5, 21),
    ),
    _fp4_backends("fp4_e2m1", "cutlass_mla|flashinfer|trtllm_mla|flashmla", since=(0, 5, 7), before=(0, 5, 16)),
    _fp4_backends("fp4_mx_block16", "flashinfer|trtllm_mla", since=V1),
    needs("kv_cache_dtype=fp4_e4m3_block16", QWEN4 & with_key("an indexer", "indexer_n_heads"), _KV4, since=V1),
    excludes("kv_cache_dtype=mxfp8", NOT_CUDA | (UNIFIED_MEMORY & (HOPPER | SM120)), _KV8, since=V1),
    needs(_INT8 & NPU, SPARSE_ATTENTION, _KV8, since=V1),
    excludes(
        _INT8 & NPU,
        "dtype=half|float16|float|float32" | _ODD_ROPE | (_NO_ROPE & switch("SGLANG_NPU_USE_MLAPO")),
        _KV8,
        since=V1,
    ),
    excludes(
        "indexer_kv_cache_dtype" & NPU,
        PLAIN_ATTENTION,
        "arg_groups/kv_cache_hook.py handle_indexer_kv_cache_compatibility",
    ),
    excludes(
        "ple_offload_embedding",
        "cpu_offload_gb>0 offload_group_size>0",
        "arg_groups/memory_hook.py handle_offload_compatibility",
    ),
    excludes(
        "ple_offload_backend=file", "!ple_offload_embedding", "arg_groups/memory_hook.py handle_offload_compatibility"
    ),
)
