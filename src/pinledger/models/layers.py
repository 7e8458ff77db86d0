"""What each layer of a model keeps for a request, for the architectures whose layout has been verified.

Each row of `LAYOUTS` follows its model's file in vllm/model_executor/models/. tests/real/test_vllm_layers.py holds most
rows against the layers that vLLM itself builds, and tests/engines/test_boot_figures.py the main ones against logs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from pinledger.core.quantities import Quantity
from pinledger.formats.document import entries_at, items_at, string_at
from pinledger.formulas.tree import Formula, Input, lift
from pinledger.models.config import ModelConfig
from pinledger.models.lock_file import LONGEST_LIST

FULL, SLIDING, RECURRENT = "full", "sliding", "recurrent"
_KINDS = {
    **dict.fromkeys(("full_attention", "attention", "hybrid", "*"), FULL),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), SLIDING),
    **dict.fromkeys(("linear_attention", "mamba", "conv", "M"), RECURRENT),
    **dict.fromkeys(("moe", "mlp", "E", "-"), ""),
}
"""By a config's word for a layer. The last row keeps nothing."""


class AttentionLayers(NamedTuple):
    """Layers that keep values for each token."""

    kind: Literal["full", "sliding", "latent"]
    layers: Formula
    heads: Formula | None
    """None for latent attention, whose one vector every rank keeps whole."""
    width: Formula
    """The values that one head keeps for one token: its key and its value."""
    reach: Formula | None = None
    """The tokens that a sliding or chunked layer looks back over."""


class RecurrentLayers(NamedTuple):
    """Layers that keep a state of one size, however long the request is."""

    layers: Formula
    state: Formula
    convolution: Formula
    """Both are counts of values in one layer."""


class CacheLayout(NamedTuple):
    attention: Sequence[AttentionLayers] = ()
    recurrent: RecurrentLayers | None = None
    may_be_fp8: bool = False
    """Whether engines give it an 8-bit cache unasked on some cards, as they do with sparse attention."""


class LayoutError(Exception):
    """The layout cannot be told. The message ends the sentence "the cache is not counted, as ..."."""


def cache_layout(config: ModelConfig) -> CacheLayout:
    """Return what the model's layers keep. Raises LayoutError."""
    if config.unread_override is not None:
        raise LayoutError(f"{config.unread_override} may change the model's shape")
    if config.type not in LAYOUTS:
        raise LayoutError(f"the layers of {config.type or 'this architecture'} have not been verified")
    if config.type != "gemma4" and entries_at(config.text.get("per_layer_config")):
        raise LayoutError("the model's layers differ from each other")
    if string_at(config.text.get("is_causal")) == "false" or _word(config, "use_bidirectional_attention") == "true":
        return CacheLayout()
    return LAYOUTS[config.type](config)


def _word(config: ModelConfig, key: str) -> str:
    return string_at(config.text.get(key)).lower()


def _number(config: ModelConfig, *keys: str) -> Input:
    """Return the first of `keys` that the config states, or else Transformers' default. Raises LayoutError."""
    if (found := config.number(*keys)) is not None:
        return found
    if (default := _DEFAULTS.get(config.type, {}).get(keys[0])) is None:
        raise LayoutError(f"the model's config has no {keys[0]}")
    return _fact(config, keys[0], default, "the default of its architecture")


def _count(config: ModelConfig, *keys: str) -> int:
    value = _number(config, *keys).value
    if not isinstance(value, Quantity) or not 1 <= value.low <= LONGEST_LIST:
        raise LayoutError(f"the model's {keys[0]} is out of range")
    return int(value.low)


def _fact(config: ModelConfig, name: str, number: int, note: str) -> Input:
    node = config.text.get("model_type") or config.top["model_type"]
    return Input(f"{config.prefix}model.{name}", Quantity.of(number), node.span, "fact", note=note)


def _layers(config: ModelConfig, kinds: Sequence[str], kind: str) -> Input:
    if kinds.count(kind) == len(kinds) and (every := config.layers) is not None and every.value == len(kinds):
        return every
    return _fact(config, f"{kind}_layers", kinds.count(kind), "counted from the model's config")


def _listed(config: ModelConfig, words: Sequence[str]) -> list[str]:
    """Return the kind of each layer that `words` describe, without those of a built-in draft."""
    if unknown := next((word for word in words if word not in _KINDS), None):
        raise LayoutError(f"layers of the kind {unknown} have not been verified")
    return [_KINDS[word] for word in words][
        : _count(config, "num_hidden_layers") if config.layers is not None else None
    ]


def _kinds(config: ModelConfig, partial: str = SLIDING, period: tuple[str, int] | None = None) -> list[str]:
    """Return each layer's kind. Without a list of them, the last layer of each period is full."""
    if config.layer_types:
        return _listed(config, config.layer_types)
    count = _count(config, "num_hidden_layers", "n_layer")
    if period is None:
        return [FULL if config.sliding_window is None else SLIDING] * count
    length = _count(config, period[0]) if config.number(period[0]) is not None else period[1]
    return [partial if (index + 1) % length else FULL for index in range(count)]


def _heads(config: ModelConfig) -> Formula:
    if config.kv_heads is None and config.type in _ONE_KEY_A_HEAD and config.heads is not None:
        return config.heads
    return _number(config, "num_key_value_heads", "multi_query_group_num")


def _width(config: ModelConfig) -> Formula:
    if config.number("head_dim", "kv_channels") is not None or "head_dim" in _DEFAULTS.get(config.type, {}):
        return 2 * _number(config, "head_dim", "kv_channels")
    return 2 * (_number(config, "hidden_size", "n_embd") / _number(config, "num_attention_heads", "n_head"))


def _attention(config: ModelConfig, kinds: Sequence[str], reach: str = "sliding_window") -> list[AttentionLayers]:
    heads, width, found = _heads(config), _width(config), []
    if FULL in kinds:
        found.append(AttentionLayers("full", _layers(config, kinds, FULL), heads, width))
    if SLIDING in kinds:
        found.append(AttentionLayers("sliding", _layers(config, kinds, SLIDING), heads, width, _number(config, reach)))
    return found


def _grouped(period: tuple[str, int] | None = None) -> Callable[[ModelConfig], CacheLayout]:
    return lambda config: CacheLayout(_attention(config, _unshared(config, _kinds(config, SLIDING, period))))


def _unshared(config: ModelConfig, kinds: list[str]) -> list[str]:
    """Leave out the last layers, where those read an earlier layer's cache."""
    is_shared = config.number("num_kv_shared_layers") is not None
    return kinds[: -_count(config, "num_kv_shared_layers")] if is_shared else kinds


def _gemma4(config: ModelConfig) -> CacheLayout:
    has_own_heads = _word(config, "attention_k_eq_v") == "true"
    heads = _number(config, "num_global_key_value_heads") if has_own_heads else _heads(config)
    width = 2 * _number(config, "global_head_dim", "head_dim")
    groups = _attention(config, _unshared(config, _kinds(config, SLIDING, ("sliding_window_pattern", 6))))
    return CacheLayout([g._replace(heads=heads, width=width) if g.reach is None else g for g in groups])


def _llama4(config: ModelConfig) -> CacheLayout:
    if config.number("attention_chunk_size") is None:
        return CacheLayout(_attention(config, _kinds(config)))
    kinds = [
        SLIDING if string_at(has_rope) == "1" else FULL for has_rope in items_at(config.text.get("no_rope_layers"))
    ]
    kinds = kinds or _kinds(config, SLIDING, ("no_rope_layer_interval", 4))
    return CacheLayout(_attention(config, kinds, "attention_chunk_size"))


def _mimo(config: ModelConfig) -> CacheLayout:
    kinds = [SLIDING if string_at(each) == "1" else FULL for each in items_at(config.text.get("hybrid_layer_pattern"))]
    if not kinds:
        raise LayoutError("the model's config has no hybrid_layer_pattern")

    def group(kind: Literal["full", "sliding"], start: str, reach: Formula | None) -> AttentionLayers:
        width = _number(config, f"{start}head_dim") + _number(config, f"{start}v_head_dim")
        heads = _number(config, f"{start}num_key_value_heads")
        return AttentionLayers(kind, _layers(config, kinds, kind), heads, width, reach)

    return CacheLayout([group("full", "", None), group("sliding", "swa_", _number(config, "sliding_window"))])


def _latent_layers(config: ModelConfig, layers: Formula) -> AttentionLayers:
    return AttentionLayers(
        "latent", layers, None, _number(config, "kv_lora_rank") + _number(config, "qk_rope_head_dim")
    )


def _latent(config: ModelConfig) -> CacheLayout:
    group = _latent_layers(config, _number(config, "num_hidden_layers"))
    return CacheLayout([group], may_be_fp8=config.number("index_topk") is not None)


def _gated_delta_net(config: ModelConfig) -> CacheLayout:
    kinds, key_size = _kinds(config, RECURRENT, ("full_attention_interval", 4)), _number(config, "linear_key_head_dim")
    values = _number(config, "linear_num_value_heads") * _number(config, "linear_value_head_dim")
    channels = 2 * _number(config, "linear_num_key_heads") * key_size + values
    convolution = channels * (_number(config, "linear_conv_kernel_dim") - 1)
    state = RecurrentLayers(_layers(config, kinds, RECURRENT), values * key_size, convolution)
    return CacheLayout(_attention(config, kinds), state)


def _kimi_linear(config: ModelConfig) -> CacheLayout:
    linear = entries_at(config.text.get("linear_attn_config"))
    heads, size, kernel = (config.number(k, within=linear) for k in ("num_heads", "head_dim", "short_conv_kernel_size"))
    kinds = [FULL] * len(items_at(linear.get("full_attn_layers"))) + [RECURRENT] * len(
        items_at(linear.get("kda_layers"))
    )
    if heads is None or size is None or kernel is None or not kinds:
        raise LayoutError("the model's linear_attn_config is incomplete")
    state = RecurrentLayers(_layers(config, kinds, RECURRENT), heads * size * size, 3 * heads * size * (kernel - 1))
    is_k3 = string_at(config.top.get("model_type")) != "kimi_linear"
    return CacheLayout([_latent_layers(config, _layers(config, kinds, FULL))], state, may_be_fp8=is_k3)


def _mamba(config: ModelConfig, layers: Formula) -> RecurrentLayers:
    inner = _number(config, "mamba_num_heads", "mamba_n_heads") * _number(config, "mamba_head_dim", "mamba_d_head")
    size = _number(config, "ssm_state_size", "mamba_d_state")
    channels = inner + 2 * _number(config, "n_groups", "mamba_n_groups") * size
    return RecurrentLayers(layers, inner * size, channels * (_number(config, "conv_kernel", "mamba_d_conv") - 1))


def _mamba_hybrid(config: ModelConfig) -> CacheLayout:
    blocks = [string_at(block) for block in items_at(config.text.get("layers_block_type"))]
    kinds = _listed(config, list(string_at(config.text.get("hybrid_override_pattern"))) or blocks or config.layer_types)
    if not kinds:
        raise LayoutError("the model's config does not list its layers")
    state = _mamba(config, _layers(config, kinds, RECURRENT)) if RECURRENT in kinds else None
    return CacheLayout(_attention(config, kinds), state)


def _falcon_h1(config: ModelConfig) -> CacheLayout:
    """Every layer has both attention and a Mamba mixer."""
    return CacheLayout(_attention(config, _kinds(config)), _mamba(config, _number(config, "num_hidden_layers")))


def _lfm2(config: ModelConfig) -> CacheLayout:
    full = len(items_at(config.text.get("full_attn_idxs")))
    kinds = _listed(config, config.layer_types) or [FULL] * full + [RECURRENT] * (
        _count(config, "num_hidden_layers") - full
    )
    convolution = _number(config, "hidden_size") * (_number(config, "conv_L_cache") - 1)
    return CacheLayout(
        _attention(config, kinds), RecurrentLayers(_layers(config, kinds, RECURRENT), lift(0), convolution)
    )


_ONE_KEY_A_HEAD = ("llama", "gpt2", "gpt_neox", "opt", "phi")
"""These take the number of attention heads where the config gives no number of KV heads."""
_DEFAULTS = {
    **{kind: {"head_dim": 256} for kind in ("gemma", "gemma2", "gemma3n", "gemma4")},
    "gemma3": {"head_dim": 256, "num_key_value_heads": 4, "sliding_window": 4096},
}
_GROUPED = (
    *_ONE_KEY_A_HEAD,
    *("mistral", "mixtral", "ministral3", "phi3", "phimoe", "granite", "granitemoe", "gemma", "smollm3", "starcoder2"),
    *("qwen2", "qwen2_moe", "qwen2_vl", "qwen2_5_vl", "qwen3", "qwen3_moe", "qwen3_vl", "qwen3_vl_moe", "mimo"),
    *("glm", "glm4", "glm4_moe", "glm4v", "glm4v_moe", "minimax_m2", "seed_oss", "cohere", "olmo2", "olmoe"),
    *("ernie4_5", "ernie4_5_moe", "nemotron"),
)
ENCODERS = ("bert", "roberta", "xlm-roberta", "modernbert", "nomic_bert")
LAYOUTS: dict[str, Callable[[ModelConfig], CacheLayout]] = {
    **dict.fromkeys(_GROUPED, _grouped()),
    **dict.fromkeys(("gemma2", "gpt_oss"), _grouped(("", 2))),
    **dict.fromkeys(("cohere2", "olmo3"), _grouped(("sliding_window_pattern", 4))),
    "gemma3": _grouped(("sliding_window_pattern", 6)),
    "gemma3n": _grouped(("", 5)),
    "gemma4": _gemma4,
    "llama4": _llama4,
    "mimo_v2_flash": _mimo,
    **dict.fromkeys(("deepseek_v2", "deepseek_v3", "deepseek_v32", "kimi_k2", "glm4_moe_lite", "glm_moe_dsa"), _latent),
    **dict.fromkeys(("qwen3_next", "qwen3_5", "qwen3_5_moe"), _gated_delta_net),
    "kimi_linear": _kimi_linear,
    **dict.fromkeys(("nemotron_h", "granitemoehybrid"), _mamba_hybrid),
    "falcon_h1": _falcon_h1,
    **dict.fromkeys(("lfm2", "lfm2_moe"), _lfm2),
    **dict.fromkeys(ENCODERS, lambda config: CacheLayout()),
}
"""By the `model_type` of a config's language model."""
