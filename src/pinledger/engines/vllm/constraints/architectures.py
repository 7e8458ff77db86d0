"""The settings that single architectures refuse."""

from __future__ import annotations

from typing import NamedTuple

from pinledger.engines.conditions import count, holds, term, variable
from pinledger.engines.constraints import Constraint, Facts, known
from pinledger.engines.flags import Version
from pinledger.engines.rows import refuses
from pinledger.engines.settings import figure
from pinledger.engines.vllm.constraints.model_kinds import MICROBATCHING, architecture
from pinledger.formats.document import items_at, string_at

_PIPELINE, _CONTEXT = "pipeline_parallel_size>1", "decode_context_parallel_size>1 prefill_context_parallel_size>1"
_FLASHINFER = "attention_backend=FLASHINFER attention_config.backend=FLASHINFER"
_MODELS, _ENGRAM = "model_executor/models/config.py", "config/engram.py verify_model_config"


class RefusedSettings(NamedTuple):
    """Settings that each stop the architectures whose names start with `prefix`."""

    prefix: str
    terms: str
    since: Version
    before: Version | None = None
    config_key: str = ""
    """A key that the model's config must also set."""
    unless_key: str = ""
    """A key by which the model's config lifts the refusal."""
    given: str = ""
    """A term that must also hold."""
    upstream: str = _MODELS


_UNSUPPORTED = (
    RefusedSettings("AliceAIForCausalLM", f"{_PIPELINE} speculative_config.method=eagle3", (0, 33)),
    RefusedSettings("DiffusionGemmaForBlockDiffusion", _FLASHINFER, (0, 24), (0, 35)),
    RefusedSettings(
        "DiffusionGemmaForBlockDiffusion",
        "!attention_config.use_trtllm_attention kv_cache_dtype=nvfp4 decode_context_parallel_size>1",
        (0, 35),
        given=_FLASHINFER,
    ),
    RefusedSettings("Qwen4ExpFor", "speculative_config.method=suffix|eagle|eagle3|medusa", (0, 29)),
    RefusedSettings("Qwen4ExpFor", MICROBATCHING, (0, 29), config_key="ple_layer_ids"),
    RefusedSettings(
        "Qwen4ExpFor",
        "load_format=ipc_cache|sharded_state weight_transfer_config engram_config.peer_group_fetch=async "
        "engram_config.disk_offload engram_config.embedding_across_dp",
        (0, 35),
        given="engram_config.peer_group_size",
        upstream=_ENGRAM,
    ),
    *(
        RefusedSettings(prefix, MICROBATCHING, (0, 35), config_key="engram_layer_ids", upstream="config/vllm.py")
        for prefix in ("DeepseekV41ForCausalLM", "HYV4Flash")
    ),
    RefusedSettings("DeepseekV41ForCausalLM", "engram_config.disk_offload", (0, 34), upstream=_ENGRAM),
    RefusedSettings(
        "HYV4Flash",
        "engram_config.dp_shared_memory engram_config.embedding_across_dp engram_config.disk_offload",
        (0, 35),
        upstream=_ENGRAM,
    ),
    RefusedSettings(
        "UnlimitedOCRForCausalLM",
        f"{_PIPELINE} {_CONTEXT} enable_dbo enable_lora speculative_config quantization kv_transfer_config "
        "kv_cache_dtype=fp8|fp8_e4m3|fp8_e5m2",
        (0, 34),
        config_key="unlimited_ocr2",
    ),
    RefusedSettings(
        "Qwen3_5ForSlotDecision",
        f"kv_transfer_config kv_offloading_size? speculative_config {_CONTEXT} {MICROBATCHING}",
        (0, 35),
    ),
    RefusedSettings("Qwen3_5ForSlotDecision", "attention_backend=FLASH_ATTN|FLASHINFER|FLEX_ATTENTION", (0, 35)),
    RefusedSettings("UnlimitedOCRForCausalLM", "attention_backend=FLASHINFER", (0, 25), (0, 34)),
    RefusedSettings(
        "UnlimitedOCRForCausalLM", "attention_backend=TRITON_ATTN|FLEX_ATTENTION", (0, 35), config_key="unlimited_ocr2"
    ),
    RefusedSettings("NemotronLabsDiffusionForCausalLM", "diffusion_config", (0, 35)),
    RefusedSettings(
        "NemotronLabsDiffusionModel", f"{_PIPELINE} attention_backend=FLASHINFER", (0, 35), unless_key="ar_mode"
    ),
    RefusedSettings(
        "NemotronLabsDiffusionModel",
        "attention_config.flash_attn_version=2|3",
        (0, 35),
        unless_key="ar_mode",
        given="attention_backend=FLASH_ATTN",
    ),
    RefusedSettings("WhisperForConditionalGeneration", "enable_prompt_embeds", (0, 29), upstream="config/model.py"),
)


def _sets(s: Facts, key: str) -> bool:
    node = s.model.text.get(key)
    return bool(items_at(node)) or string_at(node).lower() not in ("", "false")


def _row(entry: RefusedSettings, setting: str) -> Constraint:
    def applies(s: Facts) -> bool:
        has_key = (not entry.config_key or _sets(s, entry.config_key)) and not _sets(s, entry.unless_key)
        is_given = not entry.given or holds(s, *entry.given.split())
        return architecture(s).startswith(entry.prefix) and has_key and is_given

    beside = f" beside {term(entry.given).text}" if entry.given else ""
    message = f"{term(setting).text}{beside} for this model's architecture"
    if entry.before is None:
        return refuses(setting, message, "remove it", entry.upstream, since=entry.since, when=applies)
    return refuses(setting, message, "remove it", entry.upstream, since=entry.since, before=entry.before, when=applies)


def _lacks_sixteen_heads_for_each_kv_head(s: Facts) -> bool:
    ranks = max(count(s, "tensor_parallel_size", 1), 1)
    heads, kv_heads = known(figure(s.model.heads)) // ranks, max(known(figure(s.model.kv_heads)) // ranks, 1)
    return architecture(s).startswith("MiniMaxM3Sparse") and heads != 16 * kv_heads


CONSTRAINTS = (
    *(_row(entry, setting) for entry in _UNSUPPORTED for setting in entry.terms.split()),
    refuses(
        "kv_cache_dtype=nvfp4",
        "an NVFP4 cache for MiniMax-M3 unless each rank has 16 query heads for each KV head",
        "use fewer tensor-parallel ranks, or fp8",
        _MODELS,
        since=(0, 34),
        when=_lacks_sixteen_heads_for_each_kv_head,
    ),
    refuses(
        "enable_lora",
        "LoRA for Inkling with its multimem all-reduce",
        "set INKLING_MULTIMEM_AR=0",
        "config/lora.py verify_with_model_config",
        since=(0, 26),
        when=lambda s: architecture(s).startswith("InklingFor") and variable(s, "INKLING_MULTIMEM_AR") != "0",
    ),
    refuses(
        "compilation_config.mode=1|2|3",
        "to compile Unlimited-OCR-2",
        "remove the mode",
        _MODELS,
        since=(0, 34),
        when=lambda s: _sets(s, "unlimited_ocr2") and not holds(s, "enforce_eager"),
    ),
    refuses(
        "max_num_scheduled_tokens",
        "--max-num-scheduled-tokens below the window for a model that prefills each prompt at once",
        "raise it, or remove it",
        _MODELS,
        since=(0, 35),
        when=lambda s: (
            architecture(s) == "Qwen3_5ForSlotDecision" and count(s, "max_num_scheduled_tokens") < s.number("window")
        ),
    ),
)
