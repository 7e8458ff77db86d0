"""A window that the KV pool cannot admit."""

from __future__ import annotations

from pinledger.core.findings import Rule
from pinledger.core.formulas import Input, Named, floor, maximum
from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.values import Unknown
from pinledger.engines.settings import figure, given, is_several, setting
from pinledger.ledger.entries import Entry
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.checks.checklist import Check, Checklist

ABOVE_POOL = Rule(
    "window-above-pool",
    "error",
    "The KV pool does not hold one request of the full window.",
    "lower the window, or give the cache more memory",
)
_BYTES_A_VALUE = {"auto": 2, "float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}


def check_pool(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    if checks.ledger is not None and server.engine in ("vllm", "sglang"):
        _against_observation(checks, entry, checks.ledger.observations.of(entry))
    if entry.model is not None and (size := given(server, "kv_cache_memory_bytes")) is not None:
        _against_fixed_size(checks, entry, size)
    if (cap := given(server, "max_total_tokens")) is not None and (
        asked := given(server, "context_length")
    ) is not None:
        message = "--max-total-tokens is {by} below the window, so SGLang refuses a request that long"
        checks.require(Check(ABOVE_POOL, asked <= cap, message, entry, "raise it, or lower the window", "warning"))


def _reading(observed: Entry, name: str) -> Input | None:
    found = observed.get(name)
    leaf = None if found is None else found.formula
    return leaf if isinstance(leaf, Input) and not isinstance(leaf.value, Unknown) else None


def _against_observation(checks: Checklist, entry: ServerEntry, observed: Entry) -> None:
    server = entry.server
    knob = given(server, "max_model_len" if server.engine == "vllm" else "context_length")
    at = entry.span if knob is None else knob.span
    if server.engine == "sglang":
        if (pool := _reading(observed, "kv_pool")) is not None:
            message = "the observed pool is {by} below the window, so SGLang refuses a request that long"
            severity = "note" if knob is None else "warning"
            checks.require(Check(ABOVE_POOL, server.derived["window"] <= pool, message, entry, "", severity, at))  # type: ignore[arg-type]
    elif (concurrency := _reading(observed, "concurrency")) is not None:
        # The pool line would mislead: before 0.21, a hybrid model prints far less than it holds.
        message = "the boot measured room for {left} of one request of the full window, so vLLM does not start"
        checks.require(Check(ABOVE_POOL, concurrency >= 1, message, entry, at=at))


def _against_fixed_size(checks: Checklist, entry: ServerEntry, size: Input) -> None:
    from pinledger.engines.model_config import KV_HEADS

    server, model = entry.server, entry.model
    assert model is not None
    kind, knobs = setting(server, "kv_cache_dtype"), server.knobs
    layers, heads, head_size = model.number("num_hidden_layers"), model.number(*KV_HEADS), model.head_size
    is_plain = model.has_plain_attention and not (kind == "auto" and model.may_quantize_kv)
    is_split = any(is_several(server, f"{phase}_context_parallel_size") for phase in ("decode", "prefill"))
    if (
        not is_plain
        or is_split
        or kind not in _BYTES_A_VALUE
        or not figure(size)
        or given(server, "num_gpu_blocks_override")
    ):
        return
    if layers is None or heads is None or head_size is None:
        return
    on_rank = floor(layers / knobs["pipeline_parallel_size"]) * maximum(floor(heads / knobs["tensor_parallel_size"]), 1)
    token = Named("one token", 2 * on_rank * head_size * Quantity.of(_BYTES_A_VALUE[str(kind)], "B"))
    needed = Named("one request", server.derived["window"] * token, None, UNITS["GiB"])
    message = "one request of the full window needs {left} of KV cache on each GPU, so vLLM does not start"
    checks.require(Check(ABOVE_POOL, needed <= size, message, entry, subject="bytes"))
