"""The bounds and forms of values that vLLM checks in code, where the generated tables cannot see them."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from pinledger.engines.args.scalars import json_text
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import Predicate, count, entries, holds, numbers, read, term
from pinledger.engines.constraints import Constraint, Facts, known
from pinledger.engines.flags import Version
from pinledger.engines.rows import bounded, refuses
from pinledger.engines.settings import figure
from pinledger.engines.vllm.constraints.model_kinds import is_generative, is_multimodal

_COMPILATION, _BUCKETS = "config/compilation.py __post_init__", "config/observability.py"
_ARGUMENTS, _REFS = "entrypoints/common/cli_args.py", "mm_tensor_refs_config"
_POSITIVE = {
    "encoder_cudagraph_token_budgets": (0, 22),
    "decoder_replay_cudagraph_capture_sizes": (0, 32),
    "encoder_cudagraph_max_token_budget": (0, 34),
}
_LAYOUTS = ("NHD", "HND", "LBNHC", "LBHNC", "LHBNC", "BLHNC", "BLNHC", "BHLNC")
_EFFORTS = "none minimal low medium high xhigh max"
_HISTOGRAMS = (
    "request_latency time_to_first_token inter_token_latency iteration_tokens request_params_n "
    "request_num_preemptions request_tokens kv_cache_residency"
)
_CACHE_KINDS = (
    "full_attention mla_attention sliding_window sliding_window_mla mamba chunked_local_attention "
    "sink_full_attention encoder_only_attention cross_attention unknown"
)


def _malformed(path: str, fault: str, fix: str, upstream: str, since: Version, when: Predicate) -> Constraint:
    return refuses(
        f"{path}?", f"{term(path).text} with {fault}", fix, upstream, since=since, rule=VALUE_REFUSED, when=when
    )


def _keyed_by(path: str, names: str, upstream: str, since: Version) -> Constraint:
    fix = f"use {', '.join(names.split())}"
    return _malformed(
        path,
        "a key that it does not know",
        fix,
        upstream,
        since,
        lambda s: bool(entries(s, path).keys() - names.split()),
    )


def _are_no_buckets(bounds: Any) -> bool:
    if not isinstance(bounds, list) or any(isinstance(bound, str) for bound in bounds):
        return False
    are_numbers = bool(bounds) and all(type(bound) in (int, float) for bound in bounds)
    return not are_numbers or any(low >= high for low, high in pairwise([0, *bounds]))


def _counts_cpus_down(s: Facts) -> bool:
    ranges = re.findall(r"\b([0-9]{1,9})-([0-9]{1,9})\b", str(read(s, "numa_bind_cpus")))
    return any(int(first) > int(last) for first, last in ranges)


def _mixes_device_names(s: Facts) -> bool:
    return len({name.strip().isdecimal() for name in str(read(s, "device_ids")).split(",") if name.strip()}) > 1


def _masks_past_the_vocabulary(s: Facts) -> bool:
    tokens = numbers(s, "masked_token_ids")
    if any(token < 0 for token in tokens):
        return True
    return is_generative(s) and max(tokens, default=0) >= known(figure(s.model.number("vocab_size")))


def _has_malformed_adapter(s: Facts) -> bool:
    text = str(read(s, "lora_modules"))
    is_one_object = text.startswith("{") and text.count("{") == 1 and "=" not in text and '"path"' in text
    return is_one_object and (bool(json_text(text).fault) or '"name"' not in text)


def _lists_above(sizes: str, largest: str, limit: str, least_default: int) -> Constraint:
    """Return a row by which no listed CUDA graph size is above the largest. vLLM first drops those above `limit`."""
    sizes, largest = f"compilation_config.{sizes}", f"compilation_config.{largest}"

    def is_above(s: Facts) -> bool:
        are_captured = not holds(s, "enforce_eager", "optimization_level=0", "compilation_config.cudagraph_mode?")
        most = count(s, limit, least_default)
        return are_captured and any(count(s, largest) < size <= most for size in numbers(s, sizes))

    fault, upstream = f"a size above {term(largest).text}", "config/vllm.py _split_cudagraph_capture_sizes"
    return _malformed(sizes, fault, "keep only the list", upstream, (0, 34), is_above)


CONSTRAINTS = (
    *(bounded(f"compilation_config.{key}", "above 0", _COMPILATION, since=first) for key, first in _POSITIVE.items()),
    *(
        bounded(
            f"compilation_config.encoder_cudagraph_max_{key}_per_batch",
            "at least 0",
            _COMPILATION,
            when=lambda s: holds(s, "compilation_config.cudagraph_mm_encoder"),
        )
        for key in ("vision_items", "frames")
    ),
    bounded("compilation_config.compile_ranges_endpoints", "above 0", "config/vllm.py _set_compile_ranges"),
    _lists_above(
        "prefill_cudagraph_capture_token_sizes", "max_prefill_cudagraph_capture_tokens", "max_num_batched_tokens", 2048
    ),
    _lists_above(
        "decode_cudagraph_capture_request_sizes", "max_decode_cudagraph_capture_requests", "max_num_seqs", 128
    ),
    bounded(
        "eplb_config.log_balancedness_interval",
        "above 0",
        "config/parallel.py _validate_eplb_config",
        before=(0, 20),
        when=lambda s: holds(s, "eplb_config.log_balancedness"),
    ),
    bounded("numa_bind_nodes", "at least 0", "config/parallel.py _validate_numa_bind_nodes"),
    _malformed(
        "numa_bind_cpus",
        "a range that counts down",
        "write the lower CPU first",
        "config/parallel.py _validate_numa_bind_cpus",
        (0, 20),
        _counts_cpus_down,
    ),
    _malformed(
        "device_ids",
        "both numbers and UUIDs",
        "use one kind",
        "engine/arg_utils.py _resolve_device_ids",
        (0, 24),
        _mixes_device_names,
    ),
    _malformed(
        "masked_token_ids",
        "a token that is not in the model's vocabulary",
        "remove that token",
        "config/model.py _verify_masked_token_ids",
        (0, 35),
        _masks_past_the_vocabulary,
    ),
    _malformed(
        "mm_processor_kwargs.device",
        "a name that PyTorch does not know",
        "write cpu or cuda",
        "config/multimodal.py get_mm_processor_device_type",
        (0, 28),
        lambda s: is_multimodal(s) and holds(s, "mm_processor_kwargs.device=gpu|auto"),
    ),
    _malformed(
        "lora_modules",
        "an object that is not JSON, or that has no name",
        'write NAME=PATH, or {"name": "NAME", "path": "PATH"}',
        f"{_ARGUMENTS} LoRAParserAction",
        (0, 6, 4),
        _has_malformed_adapter,
    ),
    refuses(
        "VLLM_KV_CACHE_LAYOUT",
        "VLLM_KV_CACHE_LAYOUT={value}",
        f"use {', '.join(_LAYOUTS)}",
        "config/cache.py _layout_from_name",
        since=(0, 29),
        rule=VALUE_REFUSED,
        when=lambda s: read(s, "VLLM_KV_CACHE_LAYOUT") not in _LAYOUTS,
    ),
    _keyed_by("attention_config.backend_per_kind", _CACHE_KINDS, "config/attention.py", (0, 35)),
    _keyed_by("custom_histogram_buckets", _HISTOGRAMS, _BUCKETS, (0, 35)),
    _malformed(
        "custom_histogram_buckets",
        "bounds that are not rising numbers above 0",
        "correct the list",
        _BUCKETS,
        (0, 32),
        lambda s: any(map(_are_no_buckets, entries(s, "custom_histogram_buckets").values())),
    ),
    _keyed_by("reasoning_effort_map", _EFFORTS, _ARGUMENTS, (0, 35)),
    _malformed(
        "reasoning_effort_map",
        "a value that is not text",
        "put it in quotes",
        _ARGUMENTS,
        (0, 33),
        lambda s: not all(isinstance(value, str) for value in entries(s, "reasoning_effort_map").values()),
    ),
    _malformed(
        "profiler_config.torch_profiler_activities",
        "an activity that is listed twice",
        "list each once",
        "config/profiler.py _validate_profiler_config",
        (0, 31),
        lambda s: (
            type(names := read(s, "profiler_config.torch_profiler_activities")) is list
            and len(set(map(str, names))) < len(names)
        ),
    ),
    _malformed(
        "profiler_config.proton_profiler_dir",
        "a URI",
        "name a local folder",
        "config/profiler.py _validate_profiler_config",
        (0, 28),
        lambda s: bool(re.match(r"\w\w+://", str(read(s, "profiler_config.proton_profiler_dir")))),
    ),
    _malformed(
        _REFS,
        "no s3_allowed_uri_prefix that starts with s3://",
        "add one",
        "config/mm_tensor_refs.py _validate",
        (0, 35),
        lambda s: not str(read(s, f"{_REFS}.s3_allowed_uri_prefix")).startswith("s3://"),
    ),
    _malformed(
        _REFS,
        "max_reserved_bytes below twice max_request_bytes",
        "raise it",
        "config/mm_tensor_refs.py _validate",
        (0, 35),
        lambda s: 2 * count(s, f"{_REFS}.max_request_bytes", 2**30) > count(s, f"{_REFS}.max_reserved_bytes", 2**33),
    ),
)
