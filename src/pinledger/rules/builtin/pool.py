"""A window that the KV pool cannot admit."""

from __future__ import annotations

from pinledger.core.findings import Label, Rule, Severity
from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.settings import figure, given, is_given, is_several, setting
from pinledger.formulas.tree import Input, Named, floor, maximum
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.window import window_knob

ABOVE_POOL = Rule(
    "window-above-pool",
    "error",
    "The KV pool does not hold one request of the full window.",
    "lower the window, or give the cache more memory",
)
BOOT_FAILED = Rule(
    "boot-failed",
    "error",
    "The boot that was last observed failed, and no setting has changed since.",
    "mend the cause; if it lay elsewhere, observe a boot that succeeds",
)
_SERVES_LESS = {"sglang": "kv_pool", "llama.cpp": "window"}
"""These engines start all the same, and refuse a request that is longer than this reading."""
_ROUND = 256
_BYTES_A_VALUE = {"auto": 2, "float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}


def check_pool(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    if checks.ledger is not None and entry.name in checks.ledger.observations.records:
        _against_observation(checks, entry, checks.ledger.observations.of(entry))
    if entry.model is not None and (size := given(server, "kv_cache_memory_bytes")) is not None:
        _against_fixed_size(checks, entry, size)
    cap, asked = given(server, "max_total_tokens"), given(server, "context_length")
    if cap is not None and asked is not None:
        message = "--max-total-tokens is {by} below the window, so SGLang refuses a request that long"
        checks.require(Check(ABOVE_POOL, asked <= cap, message, entry, "raise it, or lower the window", "warning"))


def _reading(observed: Entry, name: str) -> Input | None:
    found = observed.get(name)
    leaf = None if found is None else found.formula
    return leaf if isinstance(leaf, Input) and not isinstance(leaf.value, Unknown) else None


def _against_observation(checks: Checklist, entry: ServerEntry, observed: Entry) -> None:
    server = entry.server
    knob, window = window_knob(server), server.derived.get("window")
    at = entry.span if knob is None else knob.span
    concurrency = _reading(observed, "concurrency") if server.engine.name == "vllm" else None
    if concurrency is not None:
        # The pool line would mislead: before 0.21, a hybrid model prints far less than it holds.
        message = "the boot measured room for {left} of one request of the full window, so vLLM does not start"
        tokens = None if window is None else checks.number(floor(window * concurrency / _ROUND) * _ROUND)
        remedy = f"lower the window to about {tokens}, or give the cache more memory" if tokens else ""
        checks.require(Check(ABOVE_POOL, concurrency >= 1, message, entry, remedy, at=at))
    error = _reading(observed, "boot_error")
    if error is not None and concurrency is None:  # a failed boot keeps only a concurrency that explains it
        rule = ABOVE_POOL if "max seq len" in str(error.value) else BOOT_FAILED
        related = [Label(error.span, "recorded here")] if error.span else []
        # Ollama goes on serving when one model does not load.
        severity: Severity = "warning" if server.engine.name == "ollama" else "error"
        message = f"the last boot with these settings failed: {error.value}"
        place = at if rule is ABOVE_POOL else entry.span
        checks.report(rule.at(place, message, severity=severity, related=related), entry)
    if window is None or server.engine.name not in _SERVES_LESS:
        return
    if (served := _reading(observed, _SERVES_LESS[server.engine.name])) is not None:
        message = "the boot measured room for {right} in one request, and the window is {left}"
        checks.require(
            Check(ABOVE_POOL, window <= served, message, entry, "", "note" if knob is None else "warning", at)
        )


def _against_fixed_size(checks: Checklist, entry: ServerEntry, size: Input) -> None:
    from pinledger.engines.model_config import KV_HEADS

    server, model = entry.server, entry.model
    assert model is not None
    kind, knobs = setting(server, "kv_cache_dtype"), server.knobs
    layers, heads, head_size = model.number("num_hidden_layers"), model.number(*KV_HEADS), model.head_size
    is_plain = model.has_plain_attention and not (kind == "auto" and model.may_quantize_kv)
    is_split = any(is_several(server, f"{phase}_context_parallel_size") for phase in ("decode", "prefill"))
    is_sized_by_bytes = figure(size) and not is_given(server, "num_gpu_blocks_override")
    if not (is_plain and is_sized_by_bytes and kind in _BYTES_A_VALUE) or is_split:
        return
    if layers is None or heads is None or head_size is None:
        return
    on_rank = floor(layers / knobs["pipeline_parallel_size"]) * maximum(floor(heads / knobs["tensor_parallel_size"]), 1)
    token = Named("one token", 2 * on_rank * head_size * Quantity.of(_BYTES_A_VALUE[str(kind)], "B"))
    needed = Named("one request", server.derived["window"] * token, None, UNITS["GiB"])
    message = "one request of the full window needs {left} of KV cache on each GPU, so vLLM does not start"
    checks.require(Check(ABOVE_POOL, needed <= size, message, entry, subject="bytes"))
