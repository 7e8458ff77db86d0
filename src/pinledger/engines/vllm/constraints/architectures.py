"""The settings that single architectures refuse."""

from __future__ import annotations

from typing import NamedTuple

from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.flags import Version
from pinledger.engines.vllm.constraints.model_kinds import architecture
from pinledger.engines.vllm.constraints.terms import MICROBATCHING, either, holds, refuses
from pinledger.formats.document import items_at, string_at

_PIPELINE, _CONTEXT = "pipeline_parallel_size>1", "decode_context_parallel_size>1 prefill_context_parallel_size>1"
_FLASHINFER = "attention_backend=FLASHINFER attention_config.backend=FLASHINFER"
_MODELS, _ENGRAM = "model_executor/models/config.py", "config/engram.py verify_model_config"


class Unsupported(NamedTuple):
    """Settings that each stop the architectures whose names start with `prefix`."""

    prefix: str
    terms: str
    since: Version
    before: Version | None = None
    config_key: str = ""
    """A key that the model's config must also set."""
    given: str = ""
    """A term that must also hold."""
    upstream: str = _MODELS


_UNSUPPORTED = (
    Unsupported("AliceAIForCausalLM", f"{_PIPELINE} speculative_config.method=eagle3", (0, 33)),
    Unsupported("DiffusionGemmaForBlockDiffusion", _FLASHINFER, (0, 24), (0, 35)),
    Unsupported(
        "DiffusionGemmaForBlockDiffusion",
        "!attention_config.use_trtllm_attention kv_cache_dtype=nvfp4 decode_context_parallel_size>1",
        (0, 35),
        given=_FLASHINFER,
    ),
    Unsupported("Qwen4ExpFor", "speculative_config.method=suffix|eagle|eagle3|medusa", (0, 29)),
    Unsupported("Qwen4ExpFor", MICROBATCHING, (0, 29), config_key="ple_layer_ids"),
    Unsupported(
        "Qwen4ExpFor",
        "load_format=ipc_cache|sharded_state weight_transfer_config engram_config.peer_group_fetch=async "
        "engram_config.disk_offload engram_config.embedding_across_dp",
        (0, 35),
        given="engram_config.peer_group_size",
        upstream=_ENGRAM,
    ),
    *(
        Unsupported(prefix, MICROBATCHING, (0, 35), config_key="engram_layer_ids", upstream="config/vllm.py")
        for prefix in ("DeepseekV41ForCausalLM", "HYV4Flash")
    ),
    Unsupported("DeepseekV41ForCausalLM", "engram_config.disk_offload", (0, 34), upstream=_ENGRAM),
    Unsupported(
        "HYV4Flash",
        "engram_config.dp_shared_memory engram_config.embedding_across_dp engram_config.disk_offload",
        (0, 35),
        upstream=_ENGRAM,
    ),
    Unsupported(
        "UnlimitedOCRForCausalLM",
        f"{_PIPELINE} {_CONTEXT} enable_dbo enable_lora speculative_config quantization kv_transfer_config "
        "kv_cache_dtype=fp8|fp8_e4m3|fp8_e5m2",
        (0, 34),
        config_key="unlimited_ocr2",
    ),
    Unsupported(
        "Qwen3_5ForSlotDecision",
        f"kv_transfer_config kv_offloading_size? speculative_config {_CONTEXT} {MICROBATCHING}",
        (0, 35),
    ),
    Unsupported("WhisperForConditionalGeneration", "enable_prompt_embeds", (0, 29), upstream="config/model.py"),
)


def _row(entry: Unsupported, term: str) -> Constraint:
    def applies(s: Facts) -> bool:
        node = s.model.text.get(entry.config_key)
        has_key = not entry.config_key or bool(items_at(node)) or string_at(node).lower() == "true"
        is_given = not entry.given or holds(s, *entry.given.split())
        return architecture(s).startswith(entry.prefix) and has_key and is_given

    beside = f" beside {either(entry.given)}" if entry.given else ""
    message = f"{either(term)}{beside} for this model's architecture"
    if entry.before is None:
        return refuses(term, message, "remove it", entry.upstream, since=entry.since, when=applies)
    return refuses(term, message, "remove it", entry.upstream, since=entry.since, before=entry.before, when=applies)


CONSTRAINTS = tuple(_row(entry, term) for entry in _UNSUPPORTED for term in entry.terms.split())
