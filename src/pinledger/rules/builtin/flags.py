"""Flags that an engine refuses together, or with this model."""

from __future__ import annotations

from pinledger.core.findings import Label, Rule, Severity
from pinledger.engines.settings import figure, given, setting, since
from pinledger.formulas.tree import Input, remainder
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist

CONFLICT = Rule(
    "flags-conflict",
    "error",
    "Each flag is valid alone, but the engine refuses to start with them together, or with this model.",
    "change one of them",
)
_AT_MOST = {
    "max_num_active_seqs": "max_num_seqs",
    "long_prefill_token_threshold": "window",
    "data_parallel_size_local": "data_parallel_size",
}
_OFF = (False, "off", "disabled", "false", "0")
_QUANTIZED = ("q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1")
_QUANTIZED_BLOCK = 32
_MOST_SLOTS = 256


def check_flags(checks: Checklist, entry: ServerEntry) -> None:
    if check := _BY_ENGINE.get(entry.server.engine.name):
        check(checks, entry)


def _refuse(
    checks: Checklist, entry: ServerEntry, knobs: list[Input], message: str, remedy: str, severity: Severity = "error"
) -> None:
    related = [Label(knob.span, "with this") for knob in knobs[1:] if knob.span and knob.origin != "engine-default"]
    checks.report(CONFLICT.at(knobs[0].span, message, remedy, severity=severity, related=related), entry)


def _vllm(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    for name, ceiling in _AT_MOST.items():
        if (knob := given(server, name)) is not None:
            limit = server.derived[ceiling] if ceiling in server.derived else server.knobs[ceiling]
            message = f"{name}, {{left}}, is above {ceiling}, {{right}}, so vLLM does not start"
            checks.require(Check(CONFLICT, knob <= limit, message, entry, subject=name, is_about_ranks=True))
    if entry.model is not None and setting(server, "enable_expert_parallel") is True and entry.model.is_dense:
        message = "vLLM refuses expert parallelism for a model without experts"
        _refuse(checks, entry, [server.knobs["enable_expert_parallel"]], message, "remove the flag")


def _sglang(checks: Checklist, entry: ServerEntry) -> None:
    server, knobs = entry.server, entry.server.knobs
    chunk, page = given(server, "chunked_prefill_size"), given(server, "page_size")
    if (
        chunk is not None
        and page is not None
        and (figure(chunk) or 0) > 0
        and setting(server, "disaggregation_mode") != "decode"
    ):
        message = "the prefill chunk is no multiple of the page size, so SGLang does not start"
        checks.require(Check(CONFLICT, remainder(chunk, page) == 0, message, entry, subject="page"))
    if (node := given(server, "node_rank")) is not None:
        message = "node_rank counts from 0, so with {right} nodes there is no node {left}"
        checks.require(Check(CONFLICT, node < knobs["nnodes"], message, entry, severity="warning", subject="node"))
    if setting(server, "enable_hierarchical_cache") is not True:
        return
    if setting(server, "disable_radix_cache") is True:
        both = [knobs["disable_radix_cache"], knobs["enable_hierarchical_cache"]]
        message = "SGLang refuses the hierarchical cache without the radix cache"
        _refuse(checks, entry, both, message, "remove one of the two", "error" if since(server, 0, 5) else "warning")
    ratio = given(server, "hicache_ratio")
    if ratio is not None and figure(knobs["hicache_size"]) == 0 and not since(server, 0, 5, 6):
        message = "this SGLang refuses a host pool that is smaller than the device pool"
        checks.require(Check(CONFLICT, ratio >= 1, message, entry, "raise --hicache-ratio", server.by_version()))


def _llama_cpp(checks: Checklist, entry: ServerEntry) -> None:
    server, knobs, model = entry.server, entry.server.knobs, entry.model
    if (slots := given(server, "parallel")) is not None and (figure(slots) or 0) > _MOST_SLOTS:
        message = "llama-server refuses more than {right} slots"
        checks.require(Check(CONFLICT, slots <= _MOST_SLOTS, message, entry, "lower --parallel", subject="slots"))
    keys, values, flash = (knobs[name] for name in ("cache_type_k", "cache_type_v", "flash_attn"))
    is_flash_off = flash.value in _OFF
    if is_flash_off and values.value in _QUANTIZED:
        message = "llama-server refuses a quantized V cache with flash attention off"
        _refuse(checks, entry, [values, flash], message, "turn flash attention on, or quantize only the K cache")
    if is_flash_off and setting(server, "split_mode") == "tensor":
        message = "llama-server refuses --split-mode tensor with flash attention off"
        _refuse(checks, entry, [knobs["split_mode"], flash], message, "turn flash attention on")
    if model is None or not (typed := [knob for knob in (keys, values) if knob.typed is not None]):
        return
    if model.is_mla:
        if isinstance(keys.value, str) and isinstance(values.value, str) and keys.value != values.value:
            message = "recent builds of llama-server refuse different K and V cache types for an MLA model"
            _refuse(checks, entry, typed, message, "give both the same type", server.by_version("warning"))
    elif (head := model.head_size) is not None and (blocked := [knob for knob in typed if knob.value in _QUANTIZED]):
        message = (
            f"{blocked[0].value} stores blocks of {_QUANTIZED_BLOCK} values, which do not divide the model's head size"
        )
        that = remainder(head, _QUANTIZED_BLOCK) == 0
        checks.require(Check(CONFLICT, that, message, entry, "use f16", at=blocked[0].span, subject="block"))


_BY_ENGINE = {"vllm": _vllm, "sglang": _sglang, "llama.cpp": _llama_cpp}
