"""The settings that vLLM refuses."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.constraints import (
    ABOVE_POOL,
    ABOVE_RAM,
    BATCH_TOO_SMALL,
    NOT_DIVISIBLE,
    SOME_VERSIONS,
    Constraint,
    Facts,
    UndecidedError,
    Versions,
    divides,
    known,
)
from pinledger.engines.settings import figure
from pinledger.engines.vllm.arguments import runs_v0
from pinledger.formulas.tree import Formula, Named, floor, lift, maximum

_V0_CHUNKS_ABOVE = 32768
_SMALL_CARD = 70 * 2**30
_SMALLEST_BUDGET, _LARGEST_BUDGET, _FEWEST_SEQS = 2048, 16384, 256
"""The bounds of vLLM's defaults, which depend on the GPU."""
_BYTES_A_VALUE = {"auto": 2, "float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}


def _sequences(s: Facts) -> Formula:
    if s.has("max_num_seqs"):
        return s["max_num_seqs"]
    return Named("the default max_num_seqs, at its least", lift(_FEWEST_SEQS))


def _prefills_at_once(s: Facts) -> bool:
    if s.has("enable_chunked_prefill"):
        return s.value("enable_chunked_prefill") is False
    if not runs_v0(s.settings) or s.settings.unresolved:
        return False
    with suppress(UndecidedError):  # an unknown window leaves the check unproven, which is reported
        return s.number("window") <= _V0_CHUNKS_ABOVE
    return True


def _has_default_budget(s: Facts) -> bool:
    return not s.has("max_num_batched_tokens") and not s.settings.unresolved and s.is_on("enable_chunked_prefill")


def _largest_default_budget(s: Facts) -> int:
    is_small = bool(s.card_memory) and all((figure(size) or _SMALL_CARD) < _SMALL_CARD for size in s.card_memory)
    budget = _SMALLEST_BUDGET if is_small else _LARGEST_BUDGET
    return budget * 2 if s.value("performance_mode") == "throughput" else budget


def _splits_decode_context(s: Facts) -> bool:
    return s.is_several("decode_context_parallel_size") and not s.is_several("prefill_context_parallel_size")


def _kv_head_copies(s: Facts) -> Formula:
    return Named("copies of each KV head", maximum(floor(s["tensor_parallel_size"] / known(s.model.kv_heads)), 1))


def _has_plain_fixed_cache(s: Facts) -> bool:
    is_split = s.is_several("decode_context_parallel_size") or s.is_several("prefill_context_parallel_size")
    is_plain = s.model.has_plain_attention and not (s.value("kv_cache_dtype") == "auto" and s.model.may_quantize_kv)
    return is_plain and not is_split and s.number("kv_cache_memory_bytes") > 0 and not s.has("num_gpu_blocks_override")


def _cache_of_one_request(s: Facts) -> Formula:
    width = Quantity.of(known(_BYTES_A_VALUE.get(str(s.value("kv_cache_dtype")))), "B")
    layers = floor(known(s.model.layers) / s["pipeline_parallel_size"])
    heads = maximum(floor(known(s.model.kv_heads) / s["tensor_parallel_size"]), 1)
    token = Named("one token", 2 * (layers * heads) * known(s.model.head_size) * width)
    return Named("one request", s["window"] * token, None, UNITS["GiB"])


CONSTRAINTS = (
    Constraint(
        knobs=("max_num_batched_tokens",),
        when=lambda s: s.has("max_num_seqs") or Versions(before=(0, 10, 2)).include(s.settings.version),
        requires=lambda s: _sequences(s) <= s["max_num_batched_tokens"],
        message="the token budget, {right}, is below max_num_seqs, {left}, so vLLM does not start",
        fix="raise --max-num-batched-tokens",
        upstream="vllm/config/scheduler.py verify_max_model_len",
        rule=BATCH_TOO_SMALL,
    ),
    Constraint(
        knobs=("max_num_batched_tokens",),
        when=_prefills_at_once,
        requires=lambda s: s["window"] <= s["max_num_batched_tokens"],
        message="with chunked prefill off, the token budget, {right}, is below the window, {left}, "
        "so vLLM does not start",
        fix="raise the budget, lower the window, or turn chunked prefill on",
        upstream="vllm/config/scheduler.py verify_max_model_len",
        versions=SOME_VERSIONS,
        rule=BATCH_TOO_SMALL,
    ),
    Constraint(
        knobs=("max_num_seqs",),
        when=lambda s: s.number("max_num_seqs") > _SMALLEST_BUDGET and _has_default_budget(s),
        requires=lambda s: s["max_num_seqs"] <= _largest_default_budget(s),
        message="max_num_seqs, {left}, is above the default token budget of at most {right}, so vLLM does not start",
        fix="raise --max-num-batched-tokens",
        upstream="vllm/engine/arg_utils.py get_batch_defaults",
        versions=SOME_VERSIONS,
        effect="likely-refused",
        rule=BATCH_TOO_SMALL,
    ),
    Constraint(
        knobs=("max_num_active_seqs",),
        requires=lambda s: s["max_num_active_seqs"] <= s["max_num_seqs"],
        message="max_num_active_seqs, {left}, is above max_num_seqs, {right}, so vLLM does not start",
        fix="change one of them",
        upstream="vllm/config/scheduler.py",
    ),
    Constraint(
        knobs=("long_prefill_token_threshold",),
        requires=lambda s: s["long_prefill_token_threshold"] <= s["window"],
        message="long_prefill_token_threshold, {left}, is above window, {right}, so vLLM does not start",
        fix="change one of them",
        upstream="vllm/config/scheduler.py verify_max_model_len",
    ),
    Constraint(
        knobs=("data_parallel_size_local",),
        requires=lambda s: s["data_parallel_size_local"] <= s["data_parallel_size"],
        message="data_parallel_size_local, {left}, is above data_parallel_size, {right}, so vLLM does not start",
        fix="change one of them",
        upstream="vllm/config/parallel.py _validate_parallel_config",
    ),
    Constraint(
        knobs=("enable_expert_parallel",),
        when=lambda s: s.is_on("enable_expert_parallel"),
        requires=lambda s: not s.model.is_dense,
        message="vLLM refuses expert parallelism for a model without experts",
        fix="remove the flag",
        upstream="vllm/config/model.py _verify_with_expert_parallelism",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=_splits_decode_context,
        requires=lambda s: divides(s["decode_context_parallel_size"], s["tensor_parallel_size"]),
        message="the decode context parallel size does not divide the tensor parallel size",
        fix=NOT_DIVISIBLE.remedy,
        upstream="vllm/config/parallel.py _validate_parallel_config",
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=lambda s: _splits_decode_context(s) and not s.model.is_mla and s.model.heads is not None,
        requires=lambda s: s["decode_context_parallel_size"] <= _kv_head_copies(s),
        message="decode context parallelism of {left} needs as many copies of each KV head, and there are {right}",
        fix="lower it",
        upstream="vllm/config/model.py verify_with_parallel_config",
        versions=Versions(since=(0, 11, 1)),
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=lambda s: _splits_decode_context(s) and not s.model.is_mla and s.model.heads is not None,
        requires=lambda s: divides(
            s["decode_context_parallel_size"], floor(known(s.model.heads) / known(s.model.kv_heads))
        ),
        message="the decode context parallel size does not divide the query heads of each KV head",
        fix=NOT_DIVISIBLE.remedy,
        upstream="vllm/config/model.py verify_with_parallel_config",
        versions=Versions(since=(0, 11, 1)),
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    Constraint(
        knobs=("kv_cache_memory_bytes",),
        when=_has_plain_fixed_cache,
        requires=lambda s: _cache_of_one_request(s) <= s["kv_cache_memory_bytes"],
        message="one request of the full window needs {left} of KV cache on each GPU, so vLLM does not start",
        fix=ABOVE_POOL.remedy,
        upstream="vllm/v1/core/kv_cache_utils.py check_enough_kv_cache_memory",
        rule=ABOVE_POOL,
    ),
    # The V1 engine allocates no swap space, and still refuses too much of it, even by default.
    Constraint(
        knobs=(),
        requires=lambda s: s["swap_space"] * s["tensor_parallel_size"] <= Fraction(7, 10) * known(s.ram),
        message="swap space on all tensor-parallel ranks is {left}, and vLLM refuses more than 70% of RAM, {right}",
        fix="lower --swap-space",
        upstream="vllm/config/cache.py verify_with_parallel_config",
        versions=SOME_VERSIONS,
        rule=ABOVE_RAM,
    ),
)
