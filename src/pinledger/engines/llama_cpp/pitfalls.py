"""The settings with which llama-server starts, and then is slow, fails requests or drops a setting."""

from __future__ import annotations

import re

from pinledger.engines.builder import SETTING_IGNORED
from pinledger.engines.constraints import BATCH_TOO_SMALL, Constraint, Facts, Versions
from pinledger.engines.llama_cpp.conditions import QUANTIZED, cache_types, names_a_template, stock_backend, uses_jinja
from pinledger.engines.settings import figure, text_of
from pinledger.formulas.tree import Formula, minimum

_CUDA_KERNELS = ("f16", "bf16", "f32", "q8_0", "q4_0", "f8_e4m3")
_ENCODER = re.compile(r"bert|roberta|gemma.embedding|t5")
_DECODER_NAME = re.compile(r"qwen|mistral|harrier|jina.*(?:v[45]|code)|nomic-embed-code|octen|f2llm", re.IGNORECASE)


def _needs_cuda_kernel(s: Facts) -> bool:
    """Return whether flash attention must run on a stock CUDA build. Under `auto`, only a quantized V needs it."""
    is_needed = s.is_on("flash_attn") or (s.value("cache_type_v") in QUANTIZED and s.value("flash_attn") is not False)
    return is_needed and stock_backend(s) == "cuda" and figure(s.settings.knobs.get("n_gpu_layers")) != 0


def _reads_input_whole(s: Facts) -> bool:
    """Return whether an input must fit one batch. A decoder that pools its last token can take it in parts."""
    pooling = s.value("pooling")
    if not (s.is_on("embedding") or s.is_on("rerank")) or pooling == "last":
        return False
    if pooling in ("mean", "cls", "none"):
        return True
    if s.model_config is not None:
        return _ENCODER.search(s.model.type) is not None
    names = [text for name in ("model", "hf_repo", "hf_file", "model_url") if (text := text_of(s.settings, name))]
    return bool(names) and not any(text.unknown or _DECODER_NAME.search(text.value) for text in names)


def _longest_input(s: Facts) -> Formula:
    trained = s.model_config.trained_length if s.model_config else None
    if trained is None:
        return s["window"]
    return minimum(s["window"], trained) if s.has("ctx_size") and s.number("ctx_size") > 0 else trained


def _whole_input(knob: str) -> Constraint:
    return Constraint(
        knobs=("embedding", "rerank"),
        when=_reads_input_whole,
        requires=lambda s: s[knob] >= _longest_input(s),
        message="an input must fit one batch of {left} tokens, so a longer one fails though the window is {right}",
        fix="raise --ubatch-size and --batch-size to the window, or lower the window",
        upstream="tools/server/server-context.cpp can_split, update_slots",
        effect="harmful",
        rule=BATCH_TOO_SMALL,
        group="embedding batch",
    )


PITFALLS = (
    Constraint(
        knobs=("cache_type_v", "cache_type_k"),
        when=_needs_cuda_kernel,
        requires=lambda s: len(set(cache_types(s))) == 1 and cache_types(s)[0] in _CUDA_KERNELS,
        message="a stock CUDA build has no flash attention kernel for these cache types, so attention is far slower",
        fix="give K and V the same type: f16, bf16, q8_0 or q4_0",
        upstream="ggml/src/ggml-cuda/fattn.cu ggml_cuda_get_best_fattn_kernel",
        versions=Versions(since=(6301,)),
        effect="harmful",
    ),
    _whole_input("ubatch_size"),
    _whole_input("batch_size"),
    Constraint(
        knobs=("chat_template",),
        when=lambda s: names_a_template(s) and uses_jinja(s) is True,
        requires=lambda s: s.value("chat_template") == "chatml" or s.is_on("embedding") or s.is_on("rerank"),
        message="with Jinja, --chat-template is the template's own text, so every prompt is just `{value}`",
        fix="remove it, name a file with --chat-template-file, or pass --no-jinja for a built-in template",
        upstream="common/chat.cpp common_chat_templates_init",
        effect="harmful",
    ),
    Constraint(
        knobs=("cache_reuse", "context_shift"),
        when=lambda s: figure(s.settings.knobs.get("cache_reuse")) not in (None, 0) or s.is_on("context_shift"),
        requires=lambda s: not (s.has("mmproj") or s.has("mmproj_url")) or s.value("mmproj_auto") is False,
        message="llama-server turns off --cache-reuse and --context-shift when it loads a projector",
        fix="remove the setting, or serve text only",
        upstream="tools/server/server-context.cpp load_model",
        effect="harmful",
        rule=SETTING_IGNORED,
    ),
)
