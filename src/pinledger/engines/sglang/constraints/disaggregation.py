"""What SGLang requires of servers that do only the encoding, the prefill or the decode."""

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
    ALL_TO_ALL,
    ATTENTION_CP,
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    PIPELINE,
    PREFILL_ONLY,
    SPECULATION,
    STAGING_BUFFER,
    enforced_in,
)

_DECODE_RADIX = on("disaggregation_decode_enable_radix_cache")
_DECODE_OFFLOAD = on("disaggregation_decode_enable_offload_kvcache")
_HOST_RECEIVE = below("disaggregation_decode_host_receive_threshold", 1)
_HOST_POOL = one_of("disaggregation_decode_retraction_backup", "host_pool")
_FAKE_TRANSFER = one_of("disaggregation_transfer_backend", "fake")
_ROLE_SWITCH = on("enable_pd_role_switch")
_PREFILL_COMPLETE = one_of("disaggregation_decode_allocation_policy", "prefill_complete")
_ENCODER, _LANGUAGE = on("encoder_only"), on("language_only")
_HAS_ENCODER = family(
    *("Qwen2VL", "Qwen2_5", "Qwen2Audio", "Qwen3VL", "Qwen3Omni", "Qwen3_5", "InternS2", "Dots3", "Kimi", "MiMoV2"),
    *("Glm5Next", "MiniMaxM3", "MuseSpark", "Inkling"),
).named("a multimodal model whose encoder it can serve apart")

ROWS = [
    *enforced_in(
        "arg_groups/pd_disaggregation_hook.py handle_pd_disaggregation",
        conflict(DECODE_ONLY & _DECODE_RADIX, SPECULATION, since=(0, 5, 11), before=(0, 5, 21)),
        conflict(
            STAGING_BUFFER & DISAGGREGATED,
            other_than("disaggregation_transfer_backend", "mooncake", "mooncake_tcp", "nixl"),
            since=(0, 5, 13),
        ),
        conflict(_HOST_RECEIVE, one_of("disaggregation_decode_retraction_backup", "cpu_tensor")),
        conflict(PREFILL_ONLY, _FAKE_TRANSFER, since=(0, 5, 10)),
        conflict(DECODE_ONLY & _DECODE_RADIX, on("enable_hisparse"), _FAKE_TRANSFER),
        needs(on("disaggregation_decode_radix_cache_prompt_only"), DECODE_ONLY, _DECODE_RADIX),
        needs(_HOST_RECEIVE, DECODE_ONLY),
        conflict(_HOST_RECEIVE, on("enable_hisparse"), _ROLE_SWITCH),
        conflict(_ROLE_SWITCH & DISAGGREGATED, above("ep_size", 1), ALL_TO_ALL, PIPELINE, DECODE_CP, SPECULATION),
        needs(_PREFILL_COMPLETE, DISAGGREGATED),
        conflict(_PREFILL_COMPLETE, ATTENTION_CP, _ROLE_SWITCH, _ENCODER, _LANGUAGE, on("enable_hisparse")),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py handle_cache_compatibility",
        conflict(_HOST_POOL, on("enable_priority_scheduling").unless(on("disable_priority_preemption"))),
        needs(_DECODE_OFFLOAD, DECODE_ONLY),
        needs(_DECODE_OFFLOAD, on("hicache_storage_backend"), since=(0, 5, 10)),
        needs(_HOST_POOL, DECODE_ONLY),
        conflict(_HOST_POOL, DECODE_CP, _DECODE_OFFLOAD),
    ),
    *enforced_in(
        "arg_groups/pd_disaggregation_hook.py handle_encoder_disaggregation",
        needs(on("enable_prefix_mm_cache"), _ENCODER),
        conflict(_ENCODER, _LANGUAGE, DISAGGREGATED),
        conflict(on("enable_token_space_processor"), _ENCODER, _LANGUAGE),
        needs(_ENCODER | _LANGUAGE, _HAS_ENCODER, since=(0, 5, 13)),
    ),
]
