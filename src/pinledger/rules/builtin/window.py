"""The window against the model's limit, and against the batch budget."""

from __future__ import annotations

from pinledger.core.findings import Rule, Severity
from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.server import Server
from pinledger.engines.settings import figure, given, is_given, runs_vllm_v0, setting, since
from pinledger.formulas.tree import Formula, Input, Named, floor, lift
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist

ABOVE_MODEL = Rule(
    "window-above-model",
    "error",
    "A server is set to a longer window than its model has positions for.",
    "lower the window, or extend the model's RoPE scaling",
)
BATCH_TOO_SMALL = Rule(
    "batch-too-small",
    "error",
    "vLLM's token budget is below one token a sequence, or below the window while chunked prefill is off.",
    "raise --max-num-batched-tokens",
)
_WINDOW_KNOBS = {
    "vllm": "max_model_len",
    "sglang": "context_length",
    "llama.cpp": "ctx_size",
    "ollama": "context_length",
}
_V0_CHUNKS_ABOVE = 32768
_SMALL_CARD = 70 * 2**30
_SMALLEST_BUDGET, _LARGEST_BUDGET, _FEWEST_SEQS = 2048, 16384, 256
"""Of vLLM's defaults, which depend on the GPU."""


def window_knob(server: Server) -> Input | None:
    return given(server, _WINDOW_KNOBS.get(server.engine.name, ""))


def check_window(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    if entry.model is not None and (knob := window_knob(server)) is not None:
        _against_model(checks, entry, knob)
    if server.engine.name == "vllm":
        if (budget := given(server, "max_num_batched_tokens")) is not None:
            _against_budget(checks, entry, budget)
        elif (seqs := given(server, "max_num_seqs")) is not None and (figure(seqs) or 0) > _SMALLEST_BUDGET:
            _against_default_budget(checks, entry, seqs)


def _against_model(checks: Checklist, entry: ServerEntry, knob: Input) -> None:
    server, model = entry.server, entry.model
    assert model is not None
    if model.doubt is not None:
        checks.skip(entry, model.doubt.span, f"the model's limits are not checked, as {model.doubt} cannot be read")
        return
    length = model.length()
    if length is None:
        checks.skip(entry, knob.span, "the window is not checked, as the model's config does not decide its limit")
        return
    asked: Formula = knob
    severity: Severity = "warning"
    remedy = ""
    if server.engine.name in ("llama.cpp", "ollama"):
        outcome, remedy = "so the rest cannot be used", "lower it"
        if is_given(server, "parallel") and checks.number(server.derived["slots"]) != 1:
            is_shared = setting(server, "kv_unified") is not False
            asked = floor(knob / server.derived["slots"])
            outcome = "even with all slots in use" if is_shared else outcome
    elif model.allows_longer():
        outcome = "so the server starts, and fails on a request that long"
    else:
        outcome = "so the server does not start"
        severity = server.by_version() if length.depends_on_version else "error"
    if length.depends_on_version and since(server, 0, 30):
        remedy = "from vLLM 0.30, YaRN's factor does not raise the limit: override max_position_embeddings too"
    limit = length.limit if isinstance(length.limit, Input) else Named("model limit", length.limit)
    message = f"the window, {{left}}, is above the model's limit of {{right}}, {outcome}"
    checks.require(Check(ABOVE_MODEL, asked <= limit, message, entry, remedy, severity, knob.span))


def _against_budget(checks: Checklist, entry: ServerEntry, budget: Input) -> None:
    server, window = entry.server, entry.server.derived["window"]
    seqs: Formula | None = given(server, "max_num_seqs")
    if seqs is None and not since(server, 0, 10, 2):
        seqs = Named("the default max_num_seqs, at its least", lift(_FEWEST_SEQS))
    if seqs is not None:
        message = "the token budget, {right}, is below max_num_seqs, {left}, so vLLM does not start"
        checks.require(Check(BATCH_TOO_SMALL, seqs <= budget, message, entry, subject="seqs"))
    if not _prefills_at_once(checks, server):
        return
    if checks.ledger and entry.model is None and setting(server, "max_model_len") is FROM_THE_MODEL:
        message = "the token budget is not checked against the window, which is the model's own"
        checks.skip(entry, budget.span, message, "give the source a `model:`, its Hugging Face config.json")
    message = "with chunked prefill off, the token budget, {right}, is below the window, {left}, so vLLM does not start"
    remedy = "raise the budget, lower the window, or turn chunked prefill on"
    checks.require(Check(BATCH_TOO_SMALL, window <= budget, message, entry, remedy, server.by_version()))


def _prefills_at_once(checks: Checklist, server: Server) -> bool:
    if (chunked := given(server, "enable_chunked_prefill")) is not None:
        return chunked.value is False
    if not runs_vllm_v0(server) or server.unresolved:
        return False
    return (checks.number(server.derived["window"]) or 0) <= _V0_CHUNKS_ABOVE


def _against_default_budget(checks: Checklist, entry: ServerEntry, seqs: Input) -> None:
    server = entry.server
    if setting(server, "enable_chunked_prefill") is not True or server.unresolved:
        return
    cards = [card for card in checks.ledger.host.cards if entry in card.runs] if checks.ledger else []
    is_small = bool(cards) and all((figure(card.memory) or _SMALL_CARD) < _SMALL_CARD for card in cards)
    budget = _SMALLEST_BUDGET if is_small else _LARGEST_BUDGET
    budget *= 2 if setting(server, "performance_mode") == "throughput" else 1
    message = "max_num_seqs, {left}, is above the default token budget of at most {right}, so vLLM does not start"
    checks.require(Check(BATCH_TOO_SMALL, seqs <= budget, message, entry, severity=server.by_version("warning")))
