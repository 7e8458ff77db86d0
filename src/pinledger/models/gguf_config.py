"""Restates a GGUF's metadata as a Hugging Face config, so that one set of checks serves both."""

from __future__ import annotations

from itertools import cycle, islice

from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, to_plain
from pinledger.models.lock_file import LONGEST_LIST, LockedModel

_KEYS = {
    "max_position_embeddings": "context_length",
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "vocab_size": "vocab_size",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "kv_lora_rank": "attention.kv_lora_rank",
    "sliding_window": "attention.sliding_window",
    "num_kv_shared_layers": "attention.shared_kv_layers",
    "num_experts": "expert_count",
}
_LINEAR_KEYS = {
    "linear_num_key_heads": "ssm.group_count",
    "linear_key_head_dim": "ssm.state_size",
    "linear_num_value_heads": "ssm.time_step_rank",
    "linear_value_head_dim": "ssm.state_size",
    "linear_conv_kernel_dim": "ssm.conv_kernel",
}
_MODEL_TYPES = {
    "qwen2moe": "qwen2_moe",
    "qwen3moe": "qwen3_moe",
    "qwen2vl": "qwen2_vl",
    "qwen3vl": "qwen3_vl",
    "qwen3vlmoe": "qwen3_vl_moe",
    "qwen3next": "qwen3_next",
    "qwen35": "qwen3_5",
    "qwen35moe": "qwen3_5_moe",
    "glm4moe": "glm4_moe",
    "gpt-oss": "gpt_oss",
    "deepseek2": "deepseek_v2",
}
_GATED_DELTA_NETS = ("qwen3next", "qwen35", "qwen35moe")
_SLIDING_PERIODS = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "cohere2": 4}
"""llama.cpp has these in its code: the last layer of each period attends to every token."""


def transformers_config(model: LockedModel) -> Mapping:
    """Return a locked model's config under Hugging Face's keys. Each figure keeps its place in the lock."""
    if model.format != "gguf":
        return model.config
    kind = model.architecture
    names = _KEYS | (_LINEAR_KEYS if kind in _GATED_DELTA_NETS else {})
    entries: dict[str, Node] = {"model_type": _word(_MODEL_TYPES.get(kind, kind), model.span)}
    entries |= {name: node for name, key in names.items() if (node := model.metadata(key)) is not None}
    if layers := _layer_types(model):
        entries["layer_types"] = Sequence([_word(layer, model.span) for layer in layers], model.span)
    return Mapping(entries, {name: node.span for name, node in entries.items()}, model.config.span)


def _layer_types(model: LockedModel) -> list[str]:
    kind = model.architecture
    if kind in _GATED_DELTA_NETS:
        partial, period = "linear_attention", _count(model, "full_attention_interval") or 4
    elif kind in _SLIDING_PERIODS and _count(model, "attention.sliding_window"):
        partial, period = (
            "sliding_attention",
            _count(model, "attention.sliding_window_pattern") or _SLIDING_PERIODS[kind],
        )
    else:
        return []
    layers = max(_count(model, "block_count") - _count(model, "nextn_predict_layers"), 0)
    return list(
        islice(cycle([partial] * (min(period, LONGEST_LIST) - 1) + ["full_attention"]), min(layers, LONGEST_LIST))
    )


def _count(model: LockedModel, key: str) -> int:
    value = to_plain(node) if (node := model.metadata(key)) else 0
    return value if type(value) is int and value > 0 else 0


def _word(word: str, span: Span) -> Scalar:
    return Scalar(word, word, span)
