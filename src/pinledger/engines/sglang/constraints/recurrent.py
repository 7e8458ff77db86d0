"""What SGLang requires for layers with a recurrent state: Mamba and linear attention."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term
from pinledger.engines.rows import excludes, fails, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    HICACHE,
    PREFILL_ONLY,
    RAGGED_VERIFY,
    SPECULATION,
    TREE_DRAFT,
    V1,
    algorithm,
    backend_other_than,
    for_phase,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    LINEAR_ATTENTION,
    NEMOTRON_H,
    PLAIN_ATTENTION,
    key,
    with_key,
    with_value,
)
from pinledger.engines.sglang.constraints.platforms import BLACKWELL, CUDA, NOT_CUDA, SM120
from pinledger.formats.document import items_at, string_at

_MAMBA = "arg_groups/mamba_hook.py"
_RADIX = "arg_groups/model_hook.py handle_mamba_radix_cache"
_LINEAR = "arg_groups/attention_hook.py handle_linear_attn_backend"
_MAMBA2 = "arg_groups/attention_hook.py _validate_mamba2_replayssm_spec"

_INT8, _ROUNDING = term("enable_int8_mamba_checkpoint"), term("enable_mamba_cache_stochastic_rounding")
_REPLAY, _REPLAY_SPEC = term("enable_linear_replayssm"), term("enable_linear_replayssm_spec")
_MAMBA2_REPLAY = _REPLAY_SPEC & NEMOTRON_H
_EXTRA_BUFFER = term(
    "mamba_radix_cache_strategy=extra_buffer|extra_buffer_lazy mamba_scheduler_strategy=extra_buffer|extra_buffer_lazy"
)
_RADIX_OFF = "disable_radix_cache" | DECODE_ONLY
_NO_BUFFER = term("mamba_radix_cache_strategy=no_buffer").unless(_RADIX_OFF) & LINEAR_ATTENTION
_BUFFERED = (_EXTRA_BUFFER & LINEAR_ATTENTION).named("an extra buffer for linear attention").unless(DECODE_ONLY)
_BUFFERED_BY_DEFAULT = LINEAR_ATTENTION.unless(
    "mamba_radix_cache_strategy!=auto mamba_scheduler_strategy!=auto linear_attn_backend!=triton"
    | term("disable_overlap_schedule").unless("page_size>1")
).named("the extra buffer that is the default for linear attention")
_TRACKED = _BUFFERED.unless(_RADIX_OFF)
_TRACKED_BY_DEFAULT = _BUFFERED_BY_DEFAULT.unless(_RADIX_OFF)
_SHORT_INTERVAL = Condition(
    "a --mamba-track-interval below the draft tokens",
    lambda s: count(s, "mamba_track_interval") < count(s, "speculative_num_draft_tokens", 0),
    ("mamba_track_interval",),
)
_SPLIT_PAGE = Condition(
    "a --mamba-track-interval that is no multiple of --page-size",
    lambda s: count(s, "mamba_track_interval", 256) % (count(s, "page_size", 1) or 1) != 0,
    ("page_size",),
).unless(backend_other_than("triton", "flashinfer", "fa3"))  # the others replace the page size
_SPLIT_CHUNK = Condition(
    "a --page-size that neither divides 64 nor is a multiple of it",
    lambda s: (page := count(s, "page_size")) > 0 and bool(page % 64 and 64 % page),
    ("page_size",),
).unless(with_key("", "mamba_chunk_size") | NEMOTRON_H)
_WIDE_STATE = term("mamba_ssm_dtype!=bfloat16") | with_value("a float32 state", "mamba_ssm_dtype", "float32").unless(
    "mamba_ssm_dtype SGLANG_MAMBA_SSM_DTYPE"
)
_MAMBA_DRAFT = Condition(
    "Mamba layers in its drafter", lambda s: "mamba" in map(string_at, items_at(key(s, "mtp_layers_block_type")))
)


def _decode(test: str) -> Condition:
    return for_phase("decode", test, "linear_attn")


CONSTRAINTS = (
    needs(_ROUNDING, "mamba_ssm_dtype=float16", _MAMBA),
    excludes(_ROUNDING, NOT_CUDA | SM120.unless("mamba_backend=flashinfer"), _MAMBA),
    refuses(
        "mamba_max_states_per_path=0 mamba_max_states_per_path<-1",
        "{value} states for a path",
        "use 1 or more, or -1 for no limit",
        _MAMBA,
    ),
    excludes(_INT8, HICACHE | "radix_cache_backend", _MAMBA),
    excludes(_INT8, "enable_lmcache enable_unified_memory", _MAMBA, since=V1),
    excludes(_BUFFERED, "disable_radix_cache", _RADIX, since=(0, 5, 10), before=(0, 5, 14)),
    excludes(_TRACKED, _SHORT_INTERVAL | _SPLIT_PAGE | _SPLIT_CHUNK, _RADIX, since=(0, 5, 10)),
    excludes(_SHORT_INTERVAL | _SPLIT_PAGE | _SPLIT_CHUNK, _TRACKED_BY_DEFAULT, _RADIX, since=V1),
    excludes(_TRACKED, "linear_attn_backend!=triton", _RADIX, since=(0, 5, 14)),
    excludes(_TRACKED, "device=hpu|mps", _RADIX, since=(0, 5, 22)),
    excludes(_EXTRA_BUFFER.unless(_RADIX_OFF), family("Lfm2ForCausalLM"), _RADIX, since=(0, 5, 9)),
    excludes(
        "mamba_scheduler_strategy=extra_buffer_lazy" & _BUFFERED,
        "speculative_num_draft_tokens?",
        _RADIX,
        since=(0, 5, 13),
        before=(0, 5, 15),
    ),
    excludes(
        "mamba_radix_cache_strategy=extra_buffer_lazy" & LINEAR_ATTENTION,
        (DECODE_ONLY & "disaggregation_decode_enable_radix_cache").unless("SGLANG_DECODE_STATE_FREE_RADIX?"),
        _RADIX,
        since=V1,
    ),
    excludes(
        _EXTRA_BUFFER.unless(_RADIX_OFF), PLAIN_ATTENTION | family("Deepseek", "GptOss", "Gemma"), _RADIX, since=V1
    ),
    excludes(_NO_BUFFER, "page_size>1 attention_backend=trtllm_mha", _RADIX, since=(0, 5, 14)),
    needs(_NO_BUFFER, "disable_overlap_schedule", _RADIX, since=(0, 5, 14)),
    fails(
        (SPECULATION & family("Qwen3Next", "Qwen3_5", "NemotronH") & CUDA).unless(
            _RADIX_OFF | "enable_mis" | _EXTRA_BUFFER
        ),
        "this SGLang refuses speculative decoding for a model with linear attention and the default radix cache",
        "add --mamba-scheduler-strategy extra_buffer, or --disable-radix-cache",
        _RADIX,
        since=(0, 5, 10),
        before=(0, 5, 14),
    ),
    fails(
        "linear_attn_decode_backend=flashkda"
        | _decode("=flydsl").unless("mamba_ssm_dtype=bfloat16")
        | "linear_attn_verify_backend=flydsl",
        "SGLang has {value} for prefill only",
        "give it as --linear-attn-prefill-backend",
        _LINEAR,
        since=(0, 5, 15),
    ),
    excludes(
        (_decode("=flashinfer") | "linear_attn_verify_backend=flashinfer") & BLACKWELL,
        _WIDE_STATE,
        _LINEAR,
        since=(0, 5, 10),
    ),
    excludes(_REPLAY, _decode("!=triton|helion|flashkda"), _LINEAR, since=(0, 5, 18)),
    excludes(_REPLAY, DISAGGREGATED | _REPLAY_SPEC | "linear_replayssm_cache_len<1", _LINEAR),
    excludes(_REPLAY.unless(DETERMINISTIC), _TRACKED | _TRACKED_BY_DEFAULT, _LINEAR, since=(0, 5, 16)),
    excludes(_REPLAY_SPEC, PREFILL_ONLY | TREE_DRAFT | "linear_attn_verify_backend=aiter", _LINEAR),
    excludes(_REPLAY_SPEC.unless(NEMOTRON_H), _decode("!=triton|flashinfer|flashkda"), _LINEAR),
    needs(
        _REPLAY_SPEC & RAGGED_VERIFY,
        algorithm("DSPARK", "DFLASH") & "linear_attn_verify_backend=triton|nv_cutedsl",
        _LINEAR,
    ),
    needs(_MAMBA2_REPLAY, SPECULATION & "mamba_backend=flashinfer", _MAMBA2, since=V1),
    excludes(
        _MAMBA2_REPLAY, NOT_CUDA | _MAMBA_DRAFT | RAGGED_VERIFY | switch("SGLANG_ENABLE_PP_SPEC"), _MAMBA2, since=V1
    ),
    excludes(
        _MAMBA2_REPLAY, _ROUNDING | "dtype=half|float16|float|float32 speculative_num_draft_tokens>8", _MAMBA2, since=V1
    ),
)
