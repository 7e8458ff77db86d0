"""What vLLM requires of speculative decoding."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, read
from pinledger.engines.constraints import BATCH_TOO_SMALL, Facts, UndecidedError, known
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.settings import since
from pinledger.engines.vllm.constraints.model_kinds import keys, lacks_mtp

_POST_INIT, _VERIFY = "config/speculative.py __post_init__", "config/speculative.py _verify_args"
ANY_DRAFT = "speculative_config? spec_method spec_tokens?"
_SHORT_FORMS = {"method": "spec_method", "model": "spec_model", "num_speculative_tokens": "spec_tokens"}
_NEED_A_MODEL = ("eagle", "eagle3", "medusa", "mlp_speculator", "draft_model", "custom_class", "")
_SYNTHETIC = "speculative_config.synthetic_acceptance_rates? speculative_config.synthetic_acceptance_length?"
_OBJECTS = (0, 10, 1)
"""Earlier releases check the same JSON in other ways."""


def _key(s: Facts, key: str) -> object:
    """Return a key of the speculative config, which a flag of its own may give. A model can bring its own config."""
    if s.model_config is not None and "speculators_config" in keys(s):
        raise UndecidedError
    short = _SHORT_FORMS.get(key, "")
    return read(s, short if s.has(short) else f"speculative_config.{key}")


def draft_method(s: Facts) -> str:
    """Return the speculative method that is named, or "" if none is."""
    method = str(_key(s, "method") or ("ngram" if _key(s, "model") in ("ngram", "[ngram]") else ""))
    return "mtp" if method.endswith("_mtp") else method


def draft_tokens(s: Facts) -> int:
    """Return the number of speculative tokens. Raises UndecidedError if it is not given."""
    tokens = _key(s, "num_speculative_tokens")
    return known(tokens if isinstance(tokens, int) else None)


def speculates(s: Facts) -> bool:
    return holds(s, *ANY_DRAFT.split())


def drafts_with_itself(s: Facts) -> bool:
    return draft_method(s) == "mtp" and not _key(s, "model")


def _lacks_tokens(s: Facts) -> bool:
    """Return whether nothing gives the number of tokens. A draft model's config may, and so does suffix decoding."""
    is_defaulted = _key(s, "model") not in (None, "ngram") or draft_method(s) == "suffix"
    is_implied = since(s.settings, 0, 34) and not draft_method(s).startswith("ngram")
    return _key(s, "num_speculative_tokens") is None and not is_defaulted and not is_implied


def _is_above_the_lookup_range(s: Facts) -> bool:
    least, most = (count(s, f"speculative_config.prompt_lookup_{end}") for end in ("min", "max"))
    return draft_method(s).startswith("ngram") and least > most


def _splits_the_draft_otherwise(s: Facts) -> bool:
    size = count(s, "speculative_config.draft_tensor_parallel_size")
    has_draft = draft_method(s) in ("mtp", "eagle", "eagle3", "draft_model")
    return has_draft and size not in (1, count(s, "tensor_parallel_size", 1))


def _is_short_of_tokens(s: Facts) -> bool:
    return count(s, "max_num_batched_tokens") < count(s, "max_num_seqs") * (draft_tokens(s) + 1)


CONSTRAINTS = (
    *(
        excludes(f"{flag}?", f"speculative_config.{key}?", "engine/arg_utils.py create_speculative_config")
        for key, flag in _SHORT_FORMS.items()
    ),
    refuses(
        ANY_DRAFT,
        "speculative decoding without num_speculative_tokens",
        "add it to --speculative-config",
        _VERIFY,
        since=_OBJECTS,
        when=_lacks_tokens,
    ),
    refuses(
        "spec_tokens?",
        "--spec-tokens {value}",
        "make it at least 1",
        _VERIFY,
        rule=VALUE_REFUSED,
        when=lambda s: draft_tokens(s) < 1,
    ),
    refuses(
        ANY_DRAFT,
        "this speculative method without a draft model",
        "add a model to --speculative-config, or use ngram or mtp",
        _POST_INIT,
        since=(0, 11),
        when=lambda s: (
            draft_method(s) in _NEED_A_MODEL
            and not _key(s, "model")
            and not _key(s, "subfolder")
            and draft_tokens(s) > 0
        ),
    ),
    refuses(
        ANY_DRAFT,
        "MTP for a model that has no MTP layers",
        "use ngram, or name a draft model",
        _POST_INIT,
        since=(0, 11),
        when=lambda s: drafts_with_itself(s) and lacks_mtp(s),
    ),
    refuses(
        ANY_DRAFT,
        "prompt_lookup_min above prompt_lookup_max",
        "change one of them",
        _POST_INIT,
        when=_is_above_the_lookup_range,
    ),
    refuses(
        "speculative_config.tensor_parallel_size?",
        "tensor_parallel_size in --speculative-config",
        "write draft_tensor_parallel_size",
        _VERIFY,
        since=(0, 15),
        rule=VALUE_REFUSED,
    ),
    refuses(
        "speculative_config.draft_tensor_parallel_size",
        "a draft_tensor_parallel_size that is neither 1 nor the model's",
        "remove the key",
        "config/speculative.py _verify_and_get_draft_tp",
        when=_splits_the_draft_otherwise,
    ),
    refuses(
        "speculative_config.max_model_len",
        "a draft whose max_model_len is above the window",
        "lower it",
        "config/speculative.py _maybe_override_draft_max_model_len",
        when=lambda s: (
            draft_method(s) in ("mtp", "eagle", "eagle3", "draft_model")
            and count(s, "speculative_config.max_model_len") > s.number("window")
        ),
    ),
    needs(_SYNTHETIC, "speculative_config.rejection_sample_method=synthetic", _VERIFY, since=(0, 20)),
    needs(
        "speculative_config.rejection_sample_method=synthetic",
        _SYNTHETIC,
        "config/speculative.py _resolve_synthetic_acceptance_rates",
        since=(0, 20),
    ),
    excludes("speculative_config.subfolder", "speculative_config.model", _POST_INIT),
    refuses(
        "async_scheduling",
        "--async-scheduling with this speculative method",
        "remove the flag: vLLM turns it on where it can",
        "config/vllm.py __post_init__",
        since=(0, 11, 1),
        before=(0, 33),
        when=lambda s: draft_method(s) in ("ngram", "suffix", "medusa", "mlp_speculator"),
    ),
    excludes(
        "async_scheduling",
        "speculative_config.disable_padded_drafter_batch",
        "config/vllm.py __post_init__",
        since=(0, 14),
    ),
    refuses(
        "kv_sharing_fast_prefill",
        "--kv-sharing-fast-prefill with EAGLE or MTP",
        "remove one of them",
        "config/vllm.py __post_init__",
        when=lambda s: draft_method(s) in ("eagle", "eagle3", "mtp"),
    ),
    refuses(
        "enable_lora",
        "LoRA with a token budget below each sequence's speculative tokens and one more",
        "raise --max-num-batched-tokens",
        "engine/arg_utils.py create_engine_config",
        since=(0, 11, 1),
        rule=BATCH_TOO_SMALL,
        when=_is_short_of_tokens,
    ),
    excludes(
        "speculative_config.enable_adaptive_verification",
        "enable_lora enforce_eager return_sampling_mask",
        "config/vllm.py _validate_adaptive_verification",
        since=(0, 32),
    ),
    needs(
        "per_request_spec_decode_metrics=summary|detailed",
        "speculative_config spec_method spec_model",
        "config/vllm.py __post_init__",
    ),
    excludes("speculative_config.rejection_sample_method=fly", "speculative_config.num_speculative_tokens=1", _VERIFY),
)
