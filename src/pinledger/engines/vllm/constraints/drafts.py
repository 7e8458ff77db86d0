"""What vLLM requires of particular ways to draft, verify and watermark tokens."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import Predicate, count, holds, numbers
from pinledger.engines.constraints import BATCH_TOO_SMALL, Facts, known
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.settings import figure, since
from pinledger.engines.vllm.constraints.speculation import (
    ANY_DRAFT,
    draft_method,
    draft_tokens,
    drafts_with_itself,
    speculates,
)

_POST_INIT, _VERIFY = "config/speculative.py __post_init__", "config/speculative.py _verify_args"
_SYNTHETIC = "config/speculative.py _resolve_synthetic_acceptance_rates"
_WATERMARK = "config/vllm.py _check_supports_watermarking"
_RATES, _LENGTH = (f"speculative_config.synthetic_acceptance_{key}" for key in ("rates", "length"))
_ADAPTIVE, _SAMPLER = "speculative_config.enable_adaptive_verification", "speculative_config.rejection_sample_method"
_NO_MODEL = "speculative_config.method=ngram|ngram_gpu|suffix"
_FEWEST_SEQS = 128
_LOOKS_AHEAD = ("eagle", "eagle3", "mtp", "draft_model", "dflash", "dfly")
_MTP_IN_ONE_STAGE = {
    ("deepseek_v3", "glm4_moe", "qwen3_next"): ((0, 14), (0, 30)),
    ("deepseek_v32", "glm_moe_dsa"): ((0, 22), (0, 28)),
    ("qwen3_5", "qwen3_5_moe"): ((0, 22), (0, 30)),
}
"""The releases in which the MTP layers of these types of model are known not to run in a pipeline."""
_SUFFIX_BOUNDS = {
    "max_tree_depth": "at least 1",
    "max_cached_requests": "at least 0",
    "max_spec_factor": "at least 0",
    "min_token_prob": "at least 0 and at most 1",
}


def _has_mtp_of(*types: str) -> Predicate:
    return lambda s: drafts_with_itself(s) and s.model.type in types


def _draft_slots(s: Facts) -> int:
    """Return the fewest tokens of the budget that parallel drafting sets aside."""
    is_parallel = holds(s, "speculative_config.parallel_drafting") or draft_method(s) == "dflash"
    sequences = 1 if since(s.settings, 0, 28) else count(s, "max_num_seqs", _FEWEST_SEQS)
    return (draft_tokens(s) - 1) * sequences if is_parallel else 0


def _reuses_part_of_the_layers(s: Facts) -> bool:
    layers = known(figure(s.model.number("num_nextn_predict_layers")))
    is_read = _has_mtp_of("deepseek_v3", "glm4_moe")(s)
    return is_read and 0 < layers < draft_tokens(s) and draft_tokens(s) % layers > 0


def _has_unfit_rates(s: Facts) -> bool:
    rates = numbers(s, _RATES)
    return len(rates) != draft_tokens(s) or rates != sorted(rates, reverse=True)


def _splits_the_draft_context_otherwise(s: Facts) -> bool:
    size = count(s, "speculative_config.draft_decode_context_parallel_size")
    has_draft = draft_method(s) in ("mtp", "eagle", "eagle3")
    return has_draft and size not in (1, count(s, "decode_context_parallel_size", 1))


CONSTRAINTS = (
    *(
        refuses(
            "pipeline_parallel_size>1",
            "pipeline parallelism with this model's MTP layers",
            "use tensor parallelism, or vLLM 0.30 or later",
            "config/model.py verify_with_parallel_config",
            since=first,
            before=before,
            when=_has_mtp_of(*types),
        )
        for types, (first, before) in _MTP_IN_ONE_STAGE.items()
    ),
    refuses(
        ANY_DRAFT,
        "parallel drafting whose draft tokens use up the token budget",
        "raise --max-num-batched-tokens, or draft fewer tokens for fewer sequences",
        "config/vllm.py _set_max_num_scheduled_tokens",
        since=(0, 20),
        before=(0, 34),
        rule=BATCH_TOO_SMALL,
        when=lambda s: count(s, "max_num_batched_tokens") <= _draft_slots(s),
    ),
    refuses(
        ANY_DRAFT,
        "a token budget that is not above the drafter's speculative tokens",
        "raise --max-num-batched-tokens, or draft fewer tokens",
        "config/vllm.py _set_max_num_scheduled_tokens",
        since=(0, 35),
        rule=BATCH_TOO_SMALL,
        when=lambda s: draft_method(s) in _LOOKS_AHEAD and count(s, "max_num_batched_tokens") <= draft_tokens(s),
    ),
    refuses(
        "max_num_scheduled_tokens",
        "--max-num-scheduled-tokens {value}, which leaves too little of the token budget for drafting",
        "lower it, or raise --max-num-batched-tokens",
        "config/vllm.py _set_max_num_scheduled_tokens",
        before=(0, 28),
        rule=BATCH_TOO_SMALL,
        when=lambda s: 0 < count(s, "max_num_batched_tokens") - _draft_slots(s) < count(s, "max_num_scheduled_tokens"),
    ),
    excludes(
        _ADAPTIVE,
        "speculative_config.use_local_argmax_reduction",
        _POST_INIT,
        since=(0, 35),
        when=lambda s: draft_method(s) in ("eagle", "eagle3"),
    ),
    bounded("max_num_scheduled_tokens", "above 0", "config/vllm.py _set_max_num_scheduled_tokens", when=speculates),
    refuses(
        ANY_DRAFT,
        "more speculative tokens than MTP layers, unless they are a multiple of the layers",
        "change num_speculative_tokens",
        _POST_INIT,
        since=(0, 11),
        before=(0, 34),
        when=_reuses_part_of_the_layers,
    ),
    *(
        bounded(
            f"speculative_config.suffix_decoding_{key}",
            bounds,
            "config/speculative.py _validate_suffix_decoding",
            before=(0, 34),
            when=lambda s: draft_method(s) == "suffix",
        )
        for key, bounds in _SUFFIX_BOUNDS.items()
    ),
    excludes(f"{_RATES}?", f"{_LENGTH}?", _SYNTHETIC),
    bounded(_RATES, "at least 0 and at most 1", _SYNTHETIC),
    refuses(
        f"{_RATES}?",
        "synthetic acceptance rates that rise, or that are not one for each speculative token",
        "correct the list",
        _SYNTHETIC,
        rule=VALUE_REFUSED,
        when=_has_unfit_rates,
    ),
    refuses(
        f"{_LENGTH}?",
        "a synthetic acceptance length below 1, or above the speculative tokens and one more",
        "correct the value",
        _SYNTHETIC,
        rule=VALUE_REFUSED,
        when=lambda s: any(not 1 <= length <= draft_tokens(s) + 1 for length in numbers(s, _LENGTH)),
    ),
    refuses(
        "speculative_config.draft_decode_context_parallel_size",
        "a draft_decode_context_parallel_size that is neither 1 nor the model's",
        "remove the key",
        "config/speculative.py _verify_and_get_draft_dcp",
        when=_splits_the_draft_context_otherwise,
    ),
    needs(
        "eplb_config.draft_num_redundant_experts?",
        "enable_eplb",
        "config/speculative.py _verify_draft_eplb_config",
        when=speculates,
    ),
    excludes(
        "eplb_config.draft_num_redundant_experts?",
        "!speculative_config.draft_enable_eplb",
        "config/speculative.py _verify_draft_eplb_config",
    ),
    excludes("speculative_config.parallel_drafting", _NO_MODEL, _VERIFY, since=(0, 35)),
    excludes(
        "speculative_config.draft_lm_head_quantization? speculative_config.dspark_draft_topk? "
        "speculative_config.index_share_for_mtp_iteration? speculative_config.prefill_context_kv_only",
        _NO_MODEL,
        _POST_INIT,
        since=(0, 35),
    ),
    excludes(f"{_SAMPLER}=fly", "speculative_config.method=extract_hidden_states", _VERIFY),
    refuses(
        f"{_SAMPLER}=fly",
        "a fly_window_size that is not below num_speculative_tokens",
        "lower it",
        _VERIFY,
        when=lambda s: count(s, "speculative_config.fly_window_size") >= draft_tokens(s),
    ),
    refuses(
        f"{_SAMPLER}=synthetic",
        "a fly_window_size that is not below num_speculative_tokens",
        "lower it",
        _VERIFY,
        since=(0, 35),
        when=lambda s: count(s, "speculative_config.fly_window_size") >= draft_tokens(s),
    ),
    excludes(f"{_SAMPLER}=fly|synthetic", "masked_token_ids", _VERIFY),
    excludes(
        _ADAPTIVE,
        "pipeline_parallel_size>1 compilation_config.cudagraph_mode=NONE enable_return_routed_experts",
        "config/vllm.py _validate_adaptive_verification",
        since=(0, 31),
        when=lambda s: not holds(s, "speculative_config.prefill_context_kv_only"),
    ),
    excludes(
        _ADAPTIVE,
        "compilation_config.decode_cudagraph_capture_request_sizes=[]",
        "config/vllm.py _validate_adaptive_verification",
        when=lambda s: not holds(s, "speculative_config.prefill_context_kv_only", "compilation_config.cudagraph_mode?"),
    ),
    needs(
        "watermark_config",
        "speculative_config.draft_sample_method=probabilistic",
        _WATERMARK,
        when=speculates,
    ),
    excludes("watermark_config", f"{_SAMPLER}=synthetic|fly|block", _WATERMARK),
    excludes("watermark_config", _NO_MODEL, _WATERMARK, since=(0, 33)),
    needs(
        "watermark_config",
        "watermark_config.algorithm=dual_key_gumbel watermark_config.allow_target_only_watermarking",
        _WATERMARK,
        when=speculates,
    ),
    excludes("watermark_config.key?", "watermark_config.key_file?", "config/watermarking.py read_key_file"),
    bounded("watermark_config.key", f"below {2**64}", "config/watermarking.py validate_watermark_settings"),
)
