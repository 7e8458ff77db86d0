"""What SGLang requires of a KV cache that is sharded between the ranks of a prefill server."""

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
)
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_CP,
    DP_ATTENTION,
    LATENT_ATTENTION,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    SPECULATION,
    STAGING_BUFFER,
    TWO_BATCH_OVERLAP,
    UNIFIED_MEMORY,
    enforced_in,
)

_SHARDING = on("enable_kv_cache_sharding")
_EXCLUDED = (
    *(
        on("dllm_algorithm"),
        on("radix_cache_backend"),
        on("enable_streaming_session"),
        on("enable_session_radix_cache"),
    ),
    *(on("enable_flexkv"), on("enable_lmcache"), on("enable_hisparse"), on("enable_dynamic_chunking") & PIPELINE),
    *(UNIFIED_MEMORY, DECODE_CP, TWO_BATCH_OVERLAP, STAGING_BUFFER, below("chunked_prefill_size", 1)),
    other_than("disaggregation_transfer_backend", "mooncake", "mooncake_tcp", "nixl"),
    SPECULATION.unless(family("GlmMoeDsa")),
    one_of("attention_backend", "triton", "flashinfer").unless(on("prefill_attention_backend") | family("Qwen4")),
)
_WITHOUT_CP = _SHARDING.unless(PREFILL_CP | ATTENTION_CP)

ROWS = enforced_in(
    "arg_groups/kv_shard_hook.py handle_kv_cache_sharding",
    needs(_SHARDING, PREFILL_ONLY),
    conflict(_SHARDING, *_EXCLUDED, since=(1, 0)),
    needs(_SHARDING, LATENT_ATTENTION | PREFILL_CP, since=(1, 0)),
    conflict(_WITHOUT_CP, DP_ATTENTION, since=(1, 0)),
    needs(_WITHOUT_CP, above("tp_size", 1), since=(1, 0)),
)
