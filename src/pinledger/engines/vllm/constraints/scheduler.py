"""What vLLM requires of its token budget and its number of sequences."""

from __future__ import annotations

from contextlib import suppress

from pinledger.engines.conditions import holds
from pinledger.engines.constraints import BATCH_TOO_SMALL, SOME_VERSIONS, Constraint, Facts, UndecidedError, Versions
from pinledger.engines.rows import at_most, refuses
from pinledger.engines.settings import figure, since
from pinledger.engines.vllm.arguments import runs_v0
from pinledger.engines.vllm.constraints.model_kinds import is_encoder
from pinledger.formulas.tree import Formula, Named, lift

_V0_CHUNKS_ABOVE = 32768
_SMALL_CARD = 70 * 2**30
_SMALLEST_BUDGET, _LARGEST_BUDGET, _FEWEST_SEQS = 2048, 16384, 256
"""The bounds of vLLM's defaults, which depend on the GPU."""
_VERIFY = "config/scheduler.py verify_max_model_len"


def _sequences(s: Facts) -> Formula:
    if s.has("max_num_seqs"):
        return s["max_num_seqs"]
    return Named("the default max_num_seqs, at its least", lift(_FEWEST_SEQS))


def _pools_whole_prompts(s: Facts) -> bool:
    terms = (f"pooler_config.{key}=MEAN|CLS" for key in ("pooling_type", "seq_pooling_type"))
    return since(s.settings, 0, 14) and s.has("pooler_config") and holds(s, *terms)


def _prefills_at_once(s: Facts) -> bool:
    if s.has("enable_chunked_prefill"):
        return s.value("enable_chunked_prefill") is False
    if s.settings.unresolved:
        return False
    if not runs_v0(s.settings):
        return _pools_whole_prompts(s) or (s.model_config is not None and is_encoder(s))
    with suppress(UndecidedError):  # an unknown window leaves the check unproven, which is reported
        return s.number("window") <= _V0_CHUNKS_ABOVE
    return True


def _has_default_budget(s: Facts) -> bool:
    return not s.has("max_num_batched_tokens") and not s.settings.unresolved and s.is_on("enable_chunked_prefill")


def _largest_default_budget(s: Facts) -> int:
    is_small = bool(s.card_memory) and all((figure(size) or _SMALL_CARD) < _SMALL_CARD for size in s.card_memory)
    budget = _SMALLEST_BUDGET if is_small else _LARGEST_BUDGET
    return budget * 2 if s.value("performance_mode") == "throughput" else budget


CONSTRAINTS = (
    Constraint(
        knobs=("max_num_batched_tokens",),
        when=lambda s: s.has("max_num_seqs") or Versions(before=(0, 10, 2)).include(s.settings.version),
        requires=lambda s: _sequences(s) <= s["max_num_batched_tokens"],
        message="the token budget, {right}, is below max_num_seqs, {left}, so vLLM does not start",
        fix="raise --max-num-batched-tokens",
        upstream="config/scheduler.py verify_max_model_len",
        rule=BATCH_TOO_SMALL,
    ),
    Constraint(
        knobs=("max_num_batched_tokens",),
        when=_prefills_at_once,
        requires=lambda s: s["window"] <= s["max_num_batched_tokens"],
        message="with chunked prefill off, the token budget, {right}, is below the window, {left}, "
        "so vLLM does not start",
        fix="raise the budget, lower the window, or turn chunked prefill on",
        upstream="config/scheduler.py verify_max_model_len",
        versions=SOME_VERSIONS,
        rule=BATCH_TOO_SMALL,
    ),
    Constraint(
        knobs=("max_num_seqs",),
        when=lambda s: s.number("max_num_seqs") > _SMALLEST_BUDGET and _has_default_budget(s),
        requires=lambda s: s["max_num_seqs"] <= _largest_default_budget(s),
        message="max_num_seqs, {left}, is above the default token budget of at most {right}, so vLLM does not start",
        fix="raise --max-num-batched-tokens",
        upstream="engine/arg_utils.py get_batch_defaults",
        versions=SOME_VERSIONS,
        effect="likely-refused",
        rule=BATCH_TOO_SMALL,
    ),
    at_most("max_num_active_seqs", "max_num_seqs", _VERIFY),
    at_most("long_prefill_token_threshold", "window", _VERIFY, since=(0, 27)),
    refuses(
        "max_num_partial_prefills>1 max_long_partial_prefills>1",
        "concurrent partial prefills",
        "remove the flag",
        "engine/arg_utils.py _check_feature_supported",
        since=(0, 11, 1),
        before=(0, 27),
    ),
)
