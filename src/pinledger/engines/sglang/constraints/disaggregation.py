"""What SGLang requires of servers that do only the encoding, the prefill or the decode."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term
from pinledger.engines.rows import excludes, needs
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    HICACHE,
    OTHER_TRANSFER,
    PIPELINE,
    PREFILL_ONLY,
    RUST_SERVER,
    SPECULATION,
    STAGING_BUFFER,
    V1,
    algorithm_other_than,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import INKLING2, KIMI_K3, MUSE, V4

_PD = "arg_groups/pd_disaggregation_hook.py handle_pd_disaggregation"
_COMPLETE = "arg_groups/pd_disaggregation_hook.py _validate_prefill_complete"
_ENCODERS = "arg_groups/pd_disaggregation_hook.py handle_encoder_disaggregation"
_CACHE = "arg_groups/kv_cache_hook.py handle_cache_compatibility"
_HANDOFF_AT = "arg_groups/validation_hook.py _validate_external_encoder_handoff"

_DECODE_RADIX = DECODE_ONLY & "disaggregation_decode_enable_radix_cache"
_DECODE_OFFLOAD = term("disaggregation_decode_enable_offload_kvcache")
_HOST_RECEIVE = term("disaggregation_decode_host_receive_threshold<1")
_HOST_POOL = term("disaggregation_decode_retraction_backup=host_pool")
_FAKE_TRANSFER = term("disaggregation_transfer_backend=fake")
_ROLE_SWITCH = term("enable_pd_role_switch")
_PREFILL_COMPLETE = term("disaggregation_decode_allocation_policy=prefill_complete")
_ENCODER, _LANGUAGE = term("encoder_only"), term("language_only")
_HANDOFF = switch("SGLANG_ENABLE_EXTERNAL_ENCODER_HANDOFF")
_HAS_ENCODER = family(
    *("Qwen2VL", "Qwen2_5", "Qwen2Audio", "Qwen3VL", "Qwen3Omni", "Qwen3_5", "InternS2", "Dots3", "Kimi", "MiMoV2"),
    *("Glm5Next", "MiniMaxM3", "MuseSpark", "Inkling"),
).named("a multimodal model whose encoder it can serve apart")
_SHARED_TIERS = HICACHE & (
    DECODE_ONLY | "hicache_storage_backend" | (~term("hicache_write_policy=write_back")).named("no write-back")
)
_OWN_BOOTSTRAP_PORT = Condition(
    "a --disaggregation-bootstrap-port other than --port",
    lambda s: count(s, "disaggregation_bootstrap_port") not in (8998, count(s, "port", 30000)),
).unless(OTHER_TRANSFER)

CONSTRAINTS = (
    excludes(_DECODE_RADIX, SPECULATION, _PD, since=(0, 5, 11), before=(0, 5, 21)),
    excludes(_DECODE_RADIX, algorithm_other_than("EAGLE", "EAGLE3", "DFLASH", "DSPARK"), _PD, since=(0, 5, 21)),
    excludes(_DECODE_RADIX, OTHER_TRANSFER, _PD, since=(0, 5, 11), before=(0, 5, 14)),
    excludes(_DECODE_RADIX, _FAKE_TRANSFER | "enable_hisparse", _PD),
    needs("disaggregation_decode_radix_cache_prompt_only", _DECODE_RADIX, _PD),
    excludes(STAGING_BUFFER & DISAGGREGATED, OTHER_TRANSFER, _PD, since=(0, 5, 13)),
    excludes(PREFILL_ONLY, _FAKE_TRANSFER, _PD, since=(0, 5, 10)),
    needs(_HOST_RECEIVE, DECODE_ONLY, _PD),
    excludes(_HOST_RECEIVE, _ROLE_SWITCH | "enable_hisparse disaggregation_decode_retraction_backup=cpu_tensor", _PD),
    excludes("disaggregation_enable_kv_checksum" & DISAGGREGATED, V4, _PD, since=V1),
    excludes(_ROLE_SWITCH & DISAGGREGATED, SPECULATION | "moe_a2a_backend!=none ep_size>1 pp_size>1 dcp_size>1", _PD),
    excludes(_ROLE_SWITCH & DISAGGREGATED, "enable_dp_attention_local_control_broadcast&attn_dp_size>1", _PD, since=V1),
    excludes(RUST_SERVER & PREFILL_ONLY, _OWN_BOOTSTRAP_PORT | "dp_size>1", _PD, since=V1),
    needs(_PREFILL_COMPLETE, DISAGGREGATED, _COMPLETE),
    excludes(_PREFILL_COMPLETE, ATTENTION_CP | _ROLE_SWITCH | _ENCODER | _LANGUAGE | "enable_hisparse", _COMPLETE),
    excludes(_PREFILL_COMPLETE, OTHER_TRANSFER | _HOST_RECEIVE | _DECODE_RADIX | _SHARED_TIERS, _COMPLETE, since=V1),
    excludes(_PREFILL_COMPLETE, STAGING_BUFFER | RUST_SERVER | "decoupled_spec_role!=null", _COMPLETE, since=V1),
    excludes(_PREFILL_COMPLETE & PIPELINE, DECODE_ONLY | "disaggregation_transfer_backend=nixl", _COMPLETE, since=V1),
    excludes(_PREFILL_COMPLETE & PREFILL_ONLY, "optimistic_prefill_attempts<0", "arg_groups/serving_hook.py"),
    needs(_DECODE_OFFLOAD | _HOST_POOL, DECODE_ONLY, _CACHE),
    needs(_DECODE_OFFLOAD, "hicache_storage_backend", _CACHE, since=(0, 5, 10)),
    excludes(_HOST_POOL | _HOST_RECEIVE, DECODE_CP | _DECODE_OFFLOAD, _CACHE),
    excludes(
        _HOST_POOL | _HOST_RECEIVE, term("enable_priority_scheduling").unless("disable_priority_preemption"), _CACHE
    ),
    needs("enable_prefix_mm_cache", _ENCODER, _ENCODERS),
    excludes(_ENCODER, _LANGUAGE | DISAGGREGATED, _ENCODERS),
    excludes("enable_token_space_processor", _ENCODER | _LANGUAGE, _ENCODERS),
    needs(_ENCODER | _LANGUAGE, _HAS_ENCODER, _ENCODERS, since=(0, 5, 13)),
    excludes(_LANGUAGE & "enable_adaptive_dispatch_to_encoder", KIMI_K3 | MUSE | INKLING2, _ENCODERS, since=V1),
    needs(_HANDOFF, _LANGUAGE & RUST_SERVER, _HANDOFF_AT, since=V1),
    excludes(_HANDOFF, "pp_size>1 dp_size>1 attn_dp_size>1 enable_adaptive_dispatch_to_encoder", _HANDOFF_AT, since=V1),
    excludes(_HANDOFF, "encoder_transfer_backend!=auto|zmq_to_scheduler", _HANDOFF_AT, since=V1),
    needs(
        "decoupled_spec_role!=null",
        "decoupled_spec_bind_endpoint&decoupled_spec_connect_endpoints?&decoupled_spec_rank?",
        "server_args.py PortArgs.init_new",
    ),
)
