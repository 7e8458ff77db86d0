"""A Hugging Face config.json as located facts, with a deployment's overrides applied."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from pinledger.core.quantities import PLAIN, Quantity, parse_number
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, Scalar, entries_at, items_at, string_at
from pinledger.formulas.tree import Formula, Input, floor
from pinledger.formulas.values import Unknown

POSITIONS, ORIGINAL_POSITIONS = "max_position_embeddings", "original_max_position_embeddings"
_HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
_KV_HEADS = ("n_head_kv", "num_kv_heads", "num_key_value_heads", "multi_query_group_num")
_TEXT_CONFIGS = ("thinker_config", "text_config", "llm_config", "language_config")
_ROPE = ("rope_parameters", "rope_scaling")
_FULL_ATTENTION = frozenset(
    {"llama", "mistral", "mixtral", "phi3", "granite", "glm4", "glm4_moe", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"}
    | {"qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"}
)
_OVERRIDE_DEPTH = 4


class ConfigOverride(NamedTuple):
    """A knob whose JSON replaces part of a model's config."""

    knob: Input
    key: str = ""
    """The one key that the JSON replaces. Without one, the JSON maps keys to their new values."""


class Rope(NamedTuple):
    """The RoPE scaling of one kind of layer."""

    kind: str
    parameters: dict[str, Node]


class ModelConfig:
    """The shape of a model, read from any located tree that has the keys of a Hugging Face config.

    A key that the tree lacks gives None, never a default: Transformers has defaults of its own for each model type.
    """

    def __init__(self, root: Node, prefix: str = "", overrides: Iterable[ConfigOverride] = ()) -> None:
        self.prefix = prefix
        """What the names of its facts start with, such as `llm.`."""
        self.top = dict(entries_at(root))
        self.text = _text_part(self.top)
        """The language model's keys, which a multimodal config nests inside `top`."""
        self.unread_override: Input | None = None
        """A knob that may override any key and cannot be read, which makes every number unknown."""
        self._facts: dict[str, Input] = {}
        for override in overrides:
            self._apply(override)
        self.type = string_at(self.text.get("model_type") or self.top.get("model_type")).removesuffix("_text")

    def _apply(self, override: ConfigOverride) -> None:
        knob, key = override
        try:
            data = json.loads(knob.value) if isinstance(knob.value, str) else None
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict) or knob.span is None:
            self.unread_override = knob
            return
        changes = entries_at(_as_node({key: data} if key else data, knob.span, _OVERRIDE_DEPTH))
        changes = changes | _text_part(changes)
        if any(name in changes for name in _ROPE):
            self.text = {name: node for name, node in self.text.items() if name not in _ROPE}
        self.text, self.top = self.text | changes, self.top | changes

    def number(self, *keys: str, within: dict[str, Node] | None = None) -> Input | None:
        """Return the first of `keys` that holds a number above zero, looking in `text` unless `within` is given."""
        for key in keys:
            node = (self.text if within is None else within).get(key)
            number = parse_number(node.raw) if isinstance(node, Scalar) and node.plain else None
            if node is not None and number is not None and number > 0:
                name, doubt = f"{self.prefix}model.{'rope.' if key == 'factor' else ''}{key}", self.unread_override
                value = Quantity.of(number) if doubt is None else Unknown(f"{doubt} may change it", "", PLAIN)
                fact = Input(name, value, node.span, "fact", note=f"{node.span.path}:{node.span.line}")
                return self._facts.setdefault(f"{name}={number}", fact)
        return None

    @property
    def layers(self) -> Input | None:
        return self.number("num_hidden_layers")

    @property
    def heads(self) -> Input | None:
        return self.number(*_HEADS)

    @property
    def kv_heads(self) -> Input | None:
        return self.number(*_KV_HEADS)

    @property
    def head_size(self) -> Formula | None:
        hidden, heads = self.number("hidden_size"), self.heads
        if (stated := self.number("head_dim")) is not None or hidden is None or heads is None:
            return stated
        return floor(hidden / heads)

    @property
    def trained_length(self) -> Input | None:
        """The positions that the config states, before any RoPE scaling."""
        return self.number(POSITIONS, "n_positions", "seq_length")

    @property
    def sliding_window(self) -> Input | None:
        return None if string_at(self.text.get("use_sliding_window")) == "false" else self.number("sliding_window")

    @property
    def layer_types(self) -> list[str]:
        return [string_at(layer) for layer in items_at(self.text.get("layer_types"))]

    @property
    def ropes(self) -> list[Rope]:
        rope = next((found for key in _ROPE if (found := entries_at(self.text.get(key)))), {})
        nested = [entries_at(node) for node in rope.values() if entries_at(node)]
        return [Rope(string_at(each.get("rope_type") or each.get("type")), each) for each in nested or [rope] if each]

    @property
    def is_mla(self) -> bool:
        """Whether it has multi-head latent attention."""
        return self.number("kv_lora_rank") is not None

    @property
    def is_dense(self) -> bool:
        """Whether it certainly has no experts."""
        hints = (key for key in (*self.text, *self.top) if "expert" in key or "moe" in key or "block_config" in key)
        has_experts = "moe" in self.type or any(string_at(self.text.get(key)) not in ("0", "false") for key in hints)
        return self.unread_override is None and "num_hidden_layers" in self.text and not has_experts

    @property
    def has_plain_attention(self) -> bool:
        """Whether every layer keeps keys and values for every token."""
        is_full = self.sliding_window is None and set(self.layer_types) <= {"full_attention"}
        return self.type in _FULL_ATTENTION and is_full

    @property
    def may_quantize_kv(self) -> bool:
        """Whether its quantization scheme says anything of the KV cache."""
        scheme = entries_at(self.top.get("quantization_config"))
        return any(key.startswith("kv_") and (entries_at(node) or string_at(node)) for key, node in scheme.items())


def _text_part(config: dict[str, Node]) -> dict[str, Node]:
    for key in _TEXT_CONFIGS:
        config = entries_at(config.get(key)) or config
    return config


def _as_node(data: object, span: Span, depth: int) -> Node:
    if isinstance(data, dict) and depth:
        entries = {str(key): _as_node(item, span, depth - 1) for key, item in data.items()}
        return Mapping(entries, dict.fromkeys(entries, span), span)
    if isinstance(data, bool):
        return Scalar(data, str(data).lower(), span)
    if isinstance(data, str | int | float):
        return Scalar(data, str(data), span, plain=not isinstance(data, str))
    return Scalar(None, "", span)
