"""What vLLM takes a model for. Each answer is True only where the config makes it certain."""

from __future__ import annotations

from pinledger.engines.conditions import holds
from pinledger.engines.constraints import Facts, UndecidedError, Versions
from pinledger.formats.document import Node, items_at, string_at

_ENCODERS = ("bert", "roberta", "xlm-roberta", "modernbert", "nomic_bert")
_WITHOUT_MTP = frozenset(
    {"llama", "mistral", "mixtral", "phi3", "granite", "gpt_oss", "gemma2", "gemma3", "gemma4", "nemotron_h"}
    | {"qwen2", "qwen2_moe", "qwen2_vl", "qwen2_5_vl", "qwen3", "qwen3_moe", "qwen3_vl", "qwen3_vl_moe", *_ENCODERS}
)
GATED_DELTA_NETS = ("qwen3_next", "qwen3_5", "qwen3_5_moe")
_HYBRIDS = (*GATED_DELTA_NETS, "nemotron_h", "jamba", "bamba", "falcon_h1", "granitemoehybrid", "lfm2", "kimi_linear")
MICROBATCHING = "enable_dbo ubatch_size>1"
_HYBRIDS_OPT_IN = Versions((0, 11, 1), (0, 26))
"""The releases in which a hybrid model or an encoder caches no prefixes unless it is told to."""


def keys(s: Facts) -> dict[str, Node]:
    """Return the config's top level. Raises UndecidedError if an override that cannot be read may change it."""
    if s.model.unread_override is not None:
        raise UndecidedError
    return s.model.top


def architecture(s: Facts) -> str:
    return next(map(string_at, items_at(keys(s).get("architectures"))), "")


def is_encoder(s: Facts) -> bool:
    return s.model.type in _ENCODERS and bool(architecture(s))


def is_generative(s: Facts) -> bool:
    is_known = s.model.type in (*_WITHOUT_MTP, *_HYBRIDS, "deepseek_v3", "glm4_moe")
    return is_known and architecture(s).endswith(("ForCausalLM", "ForConditionalGeneration"))


def is_hybrid(s: Facts) -> bool:
    """Return whether some layers keep a recurrent state in place of keys and values."""
    return s.model.type in _HYBRIDS


def is_multimodal(s: Facts) -> bool:
    return "vision_config" in keys(s) and architecture(s).endswith("ForConditionalGeneration")


def is_text_only(s: Facts) -> bool:
    has_towers = any(key.endswith("_config") and "quantization" not in key for key in keys(s))
    return not has_towers and (is_encoder(s) or (is_generative(s) and architecture(s).endswith("ForCausalLM")))


def lacks_mtp(s: Facts) -> bool:
    """Return whether the model has no layers for multi-token prediction."""
    return s.model.type in _WITHOUT_MTP and not any("mtp" in key or "nextn" in key for key in (*keys(s), *s.model.text))


def caches_prefixes(s: Facts) -> bool | None:
    """Return whether prefix caching is on, or None where that depends on the model and the release."""
    if holds(s, "enable_prefix_caching", "!enable_prefix_caching"):
        return holds(s, "enable_prefix_caching")
    version = s.settings.version
    is_opt_in = version is not None and _HYBRIDS_OPT_IN.include(version)
    return False if is_opt_in and s.model_config is not None and (is_hybrid(s) or is_encoder(s)) else None
