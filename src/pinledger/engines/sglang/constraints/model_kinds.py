"""What SGLang takes a model for."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, family, text
from pinledger.engines.constraints import Facts, UndecidedError, known
from pinledger.engines.settings import figure
from pinledger.formats.document import Node, entries_at, items_at, string_at


def key(s: Facts, name: str) -> Node | None:
    """Return a key of the model's config. Raises UndecidedError if an override that cannot be read may change it."""
    if s.model.unread_override is not None:
        raise UndecidedError
    return s.model.text.get(name) or s.model.top.get(name)


def size(s: Facts, *names: str) -> int:
    """Return the first of these numbers that the config has. Raises UndecidedError if it has none."""
    return int(known(figure(s.model.number(*names))))


def with_key(words: str, name: str) -> Condition:
    """Return the condition that the config sets a key to something other than null, false or nothing."""

    def holds(s: Facts) -> bool:
        node = key(s, name)
        return bool(entries_at(node) or items_at(node)) or string_at(node) not in ("", "false")

    return Condition(words, holds)


def with_value(words: str, name: str, value: str) -> Condition:
    return Condition(words, lambda s: string_at(key(s, name)) == value)


def checkpoint_quantization(s: Facts) -> str:
    return string_at(s.model.top.get("quantization_config"), "quant_method").lower()


def stored_as(words: str, *methods: str) -> Condition:
    return Condition(words, lambda s: s.model.unread_override is None and checkpoint_quantization(s) in methods)


def _is_minimax_nvfp4(s: Facts) -> bool:
    experts = string_at(key(s, "quantization_config"), "moe_quant_format")
    is_stored = checkpoint_quantization(s) == "mxfp8" and experts == "nvfp4-pack-quantized"
    return text(s, "quantization", "minimax_m3_nvfp4" if is_stored else "") == "minimax_m3_nvfp4"


UNQUANTIZED = Condition("a checkpoint that is not quantized", lambda s: key(s, "quantization_config") is None)
LATENT_ATTENTION = Condition("a model with latent attention", lambda s: s.model.is_mla)
PLAIN_ATTENTION = Condition("a model with plain attention in every layer", lambda s: s.model.has_plain_attention)
CHUNKED_ATTENTION = with_key("a model with chunked attention", "attention_chunk_size")
ENCODER_DECODER = family("WhisperFor", "MllamaFor", "MossVLFor").named("an encoder-decoder model")
LINEAR_ATTENTION = family("Qwen3Next", "Qwen3_5", "NemotronH", "KimiLinear").named("a model with linear attention")
SLIDING_LAYERS = family("GptOss", "Gemma4For", "MiMoV2").named("a model with sliding-window layers")

KIMI_K3, KIMI_K31 = family("KimiK3").named("Kimi K3"), family("KimiK31").named("Kimi K3.1")
GLM5, QWEN4 = family("Glm5Next").named("GLM-5 Next"), family("Qwen4Exp").named("Qwen4")
MUSE, ERGO = family("MuseSpark").named("Muse Spark"), family("ErgoFor").named("Ergo")
NEMOTRON_H, INKLING2 = family("NemotronH").named("Nemotron-H"), family("Inkling2").named("Inkling 2")
MINIMAX_NVFP4 = (family("MiniMaxM3Sparse") & Condition("", _is_minimax_nvfp4)).named("MiniMax-M3 in NVFP4")
V4 = family("DeepseekV4").named("DeepSeek V4")
V41 = Condition("DeepSeek V4.1", lambda s: V4(s) and string_at(s.model.top.get("model_type")) == "deepseek_v41")

DSA = family("DeepseekV3", "GlmMoeDsa", "Glm5Next", "HYV4", "MistralLarge", "LongcatFlash", "Dots3Note", "GigaChat4")
DSA = (DSA & with_key("", "index_topk")).named("a model with DeepSeek's sparse attention")
SPARSE_ATTENTION = Condition(
    "a model with sparse attention",
    lambda s: "index_topk" in s.model.text or family("DeepseekV4", "MiniMaxM3", "KimiK31", "Glm5")(s),
)
SHARED_KV = DSA & with_key("layers that share their KV", "kv_sharing_config")
