"""A Hugging Face config.json, as each engine reads it once its own overrides are applied."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

from msgspec import Struct

from pinledger.core.quantities import PLAIN, UNITS, Quantity, parse_number
from pinledger.core.source import Span
from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.server import Server
from pinledger.engines.settings import figure, given, is_given, is_switched_on, json_object, setting, since
from pinledger.formats.document import Mapping, Node, Scalar, entries_at, items_at, string_at
from pinledger.formulas.tree import Formula, Input, Named, cases, floor, lift, maximum, minimum, round_up
from pinledger.formulas.values import Unknown

HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
KV_HEADS = ("n_head_kv", "num_kv_heads", "num_key_value_heads", "multi_query_group_num")
YARN_IS_INCLUDED = (0, 30)
"""From this vLLM on, `max_position_embeddings` is taken to include YaRN's factor."""

_TEXT_CONFIGS = ("thinker_config", "text_config", "llm_config", "language_config")
_OVERRIDES = ("hf_overrides", "json_model_override_args")
_ROPE = ("rope_parameters", "rope_scaling")
_POSITIONS, _ORIGINAL = "max_position_embeddings", "original_max_position_embeddings"
_VLLM_LENGTHS = (
    *(_POSITIONS, "n_positions", "max_seq_len", "seq_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)
_SGLANG_LENGTHS = ("max_sequence_length", "seq_length", "max_seq_len", "model_max_length", _POSITIONS)
_YARN = ("yarn", "deepseek_yarn", "deepseek_llama_scaling")
_NEVER_SCALED = ("su", "longrope", "llama3")
_LONGER_ALLOWED = {"vllm": "VLLM_ALLOW_LONG_MAX_MODEL_LEN", "sglang": "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"}
_LLAMA_EXTENSIONS = ("override_kv", "rope_scaling", "rope_scale", "rope_freq_scale", "yarn_orig_ctx")
_LLAMA_CAPS_SLOTS = 7324
_FULL_ATTENTION = frozenset(
    {"llama", "mistral", "mixtral", "phi3", "granite", "glm4", "glm4_moe", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"}
    | {"qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"}
)
_LINEAR_SIZES = ("num_key_heads", "key_head_dim", "num_value_heads", "value_head_dim", "conv_kernel_dim")
_BYTES_IN_32_VALUES = {"f32": 128, "f16": 64, "bf16": 64, "q8_0": 34, "q5_1": 24, "q5_0": 22, "q4_1": 20}
_BYTES_IN_32_VALUES |= {"q4_0": 18, "iq4_nl": 18}


class Length(Struct, frozen=True):
    limit: Formula
    """The longest window that the engine accepts for the model."""
    default: Formula
    """The window when no flag sets one."""
    depends_on_version: bool = False


class Model:
    """A key that the file lacks is None, never a default: Transformers has defaults of its own for each model type."""

    def __init__(self, root: Node, server: Server, prefix: str) -> None:
        self._server, self._prefix = server, prefix
        self._inputs: dict[str, Input] = {}
        self._top = dict(entries_at(root))
        self._text = _text_part(self._top)
        self.doubt: Input | None = None
        """A knob that may override any key, and cannot be read."""
        for name in (*_OVERRIDES, *(("rope_scaling",) if server.engine.name == "vllm" else ())):
            if (knob := given(server, name)) is not None:
                self._override(name, knob)
        self.type = string_at(self._text.get("model_type") or self._top.get("model_type")).removesuffix("_text")

    def _override(self, name: str, knob: Input) -> None:
        data = json_object(knob)
        if data is None or knob.span is None:
            self.doubt = knob
            return
        changes = entries_at(_as_node(data if name in _OVERRIDES else {name: data}, knob.span, 4))
        changes = changes | _text_part(changes)
        if any(key in changes for key in _ROPE):
            self._text = {key: node for key, node in self._text.items() if key not in _ROPE}
        self._text, self._top = self._text | changes, self._top | changes

    def number(self, *keys: str, within: dict[str, Node] | None = None) -> Input | None:
        """The first of `keys` that holds a number above zero."""
        for key in keys:
            node = (self._text if within is None else within).get(key)
            number = parse_number(node.raw) if isinstance(node, Scalar) and node.plain else None
            if node is not None and number is not None and number > 0:
                name = f"{self._prefix}model.{'rope.' if key == 'factor' else ''}{key}"
                value = Quantity.of(number) if self.doubt is None else Unknown(f"{self.doubt} may change it", "", PLAIN)
                fact = Input(name, value, node.span, "fact", note=f"{node.span.path}:{node.span.line}")
                return self._inputs.setdefault(f"{name}={number}", fact)
        return None

    @property
    def is_mla(self) -> bool:
        return self.number("kv_lora_rank") is not None

    @property
    def is_dense(self) -> bool:
        hints = (key for key in (*self._text, *self._top) if "expert" in key or "moe" in key or "block_config" in key)
        has_experts = any(string_at(self._text.get(key)) not in ("0", "false") for key in hints)
        return self.doubt is None and "num_hidden_layers" in self._text and not has_experts and "moe" not in self.type

    @property
    def head_size(self) -> Formula | None:
        hidden, heads = self.number("hidden_size"), self.number(*HEADS)
        if (stated := self.number("head_dim")) is not None or hidden is None or heads is None:
            return stated
        return floor(hidden / heads)

    @property
    def has_plain_attention(self) -> bool:
        """Whether every layer keeps keys and values for every token."""
        layers = {string_at(layer) for layer in items_at(self._text.get("layer_types"))}
        return self.type in _FULL_ATTENTION and self._sliding_window() is None and layers <= {"full_attention"}

    @property
    def may_quantize_kv(self) -> bool:
        scheme = entries_at(self._top.get("quantization_config"))
        return any(key.startswith("kv_") and (entries_at(node) or string_at(node)) for key, node in scheme.items())

    def _sliding_window(self) -> Input | None:
        return None if string_at(self._text.get("use_sliding_window")) == "false" else self.number("sliding_window")

    def _ropes(self) -> list[tuple[str, dict[str, Node]]]:
        """Each kind of layer's RoPE type and parameters."""
        rope = next((found for key in _ROPE if (found := entries_at(self._text.get(key)))), {})
        nested = [entries_at(node) for node in rope.values() if entries_at(node)]
        return [(string_at(each.get("rope_type") or each.get("type")), each) for each in nested or [rope] if each]

    def length(self) -> Length | None:
        """None where the config does not decide it."""
        engine = self._server.engine.name
        if engine == "vllm":
            return self._vllm_length()
        if engine == "sglang":
            return self._sglang_length()
        trained = self.number(_POSITIONS, "n_positions", "seq_length")
        is_extended = is_given(self._server, *_LLAMA_EXTENSIONS)
        return None if trained is None or is_extended else Length(trained, trained)

    def _vllm_length(self) -> Length | None:
        stated = [found for key in _VLLM_LENGTHS if (found := self.number(key)) is not None]
        longest: Formula | None = self.number("model_max_length")
        if longest is None and not stated:
            return None
        longest = _least(stated) if longest is None else longest
        if setting(self._server, "disable_sliding_window") is True and (window := self._sliding_window()) is not None:
            longest = minimum(longest, window)
        ropes = [] if "gemma3" in self.type else self._ropes()
        limit, has_yarn = longest, any(kind in _YARN for kind, _ in ropes)
        for kind, rope in ropes:
            factor, original = self.number("factor", within=rope), self.number(_ORIGINAL, within=rope)
            is_included = kind in _NEVER_SCALED or (kind in _YARN and since(self._server, *YARN_IS_INCLUDED))
            if factor is not None and not is_included:
                limit = floor((original if kind == "yarn" and original is not None else longest) * factor)
        short = self.number(_ORIGINAL) if any(kind == "longrope" for kind, _ in ropes) else None
        default = limit if short is None else short
        if (allowed := self.number("model_max_length", within=self._top)) is not None and allowed is not limit:
            limit = maximum(limit, allowed)
        return Length(limit, default, has_yarn)

    def _sglang_length(self) -> Length | None:
        limit: Formula | None = self.number(*_SGLANG_LENGTHS)
        if limit is None:
            return None
        ropes = self._ropes()
        for kind, rope in ropes if len(ropes) == 1 else ():
            factor = self.number("factor", within=rope)
            if factor is not None and _ORIGINAL not in rope and kind != "llama3":
                limit = floor(limit * factor)
        return Length(limit, limit)

    def allows_longer(self) -> bool:
        """Whether the engine starts with a window above the model's limit."""
        server, variable = self._server, _LONGER_ALLOWED.get(self._server.engine.name)
        if variable is None:
            return False
        text = server.launch.env.get(variable)
        if text is None:
            return server.engine.name == "sglang" and since(server, 0, 4, 6) and not since(server, 0, 5, 1)
        return bool(text.unknown) or is_switched_on(server, variable)

    def window(self, configured: Formula) -> Formula:
        """`configured` as the model lowers it, or the model's own length where no flag sets one."""
        server, length = self._server, self.length()
        if length is None:
            return configured
        if getattr(configured, "value", None) is FROM_THE_MODEL:
            return self._whole_context(length.default) if server.engine.name == "llama.cpp" else length.default
        is_uncapped = server.engine.name == "llama.cpp" and not since(server, _LLAMA_CAPS_SLOTS)
        is_unsure = self.doubt is not None or (length.depends_on_version and server.version is None)
        return configured if is_uncapped or is_unsure or self.allows_longer() else minimum(configured, length.limit)

    def _whole_context(self, trained: Formula) -> Formula:
        """llama-server's `--ctx-size 0` is the model's length over all slots."""
        server = self._server
        share = round_up(floor(trained / server.derived["slots"]), 256)
        window = cases(server.knobs["kv_unified"], trained, minimum(share, trained))
        cap = server.knobs.get("kv_unified_per_slot")
        return minimum(window, cap) if cap is not None and figure(cap) != 0 else window

    def checkpoint_size(self) -> Formula | None:
        """One of llama-server's context checkpoints: the state of the layers that cannot be rolled back."""
        layers = [string_at(layer) for layer in items_at(self._text.get("layer_types"))]
        if self.has_plain_attention:
            size: Formula | None = lift(0)
        elif "linear_attention" in layers:
            size = self._recurrent_state(layers.count("linear_attention"))
        elif "sliding_attention" in layers and self.number("num_kv_shared_layers") is None:
            size = self._sliding_state(layers.count("sliding_attention"))
        else:
            return None
        if size is None:
            return None
        return Named(f"{self._prefix}checkpoint_size", size * Quantity.of(1, "B"), None, UNITS["MiB"])

    def _recurrent_state(self, layers: int) -> Formula | None:
        sizes = [found for key in _LINEAR_SIZES if (found := self.number(f"linear_{key}")) is not None]
        if len(sizes) < len(_LINEAR_SIZES):
            return None
        key_heads, key_size, value_heads, value_size, kernel = sizes
        convolution = (kernel - 1) * (2 * key_heads * key_size + value_heads * value_size)
        return layers * (convolution + value_heads * value_size * key_size) * 4  # kept as 32-bit floats

    def _sliding_state(self, layers: int) -> Formula | None:
        window, heads, size = self._sliding_window(), self.number(*KV_HEADS), self.head_size
        widths = [_BYTES_IN_32_VALUES.get(str(setting(self._server, f"cache_type_{part}")), 0) for part in "kv"]
        if setting(self._server, "swa_full") is True:
            return lift(0)
        if window is None or heads is None or size is None or not all(widths):
            return None
        return layers * window * heads * size * Fraction(sum(widths), 32)


def _least(lengths: Iterable[Formula]) -> Formula:
    first, *others = lengths
    return minimum(first, *others) if others else first


def _text_part(config: dict[str, Node]) -> dict[str, Node]:
    """The language model's keys, which a multimodal config nests."""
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
