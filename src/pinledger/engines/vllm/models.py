"""The models that vLLM loads."""

from __future__ import annotations

import json
from collections.abc import Iterator

from pinledger.core.text import Text
from pinledger.engines.settings import Settings, given, is_switched_on, text_of
from pinledger.models.references import ModelReference

_WITHOUT_WEIGHTS = ("ngram", "[ngram]", "ngram_gpu", "suffix")


def models(server: Settings) -> Iterator[ModelReference]:
    """Yield its model, and the draft of speculative decoding."""
    on_modelscope, model = is_switched_on(server, "VLLM_USE_MODELSCOPE"), text_of(server, "model")
    if model and (config := text_of(server, "hf_config_path")) and config.value != model.value:
        yield ModelReference("model", Text.unresolved(config.span, "--hf-config-path gives it another's config"))
    elif model:
        yield ModelReference.by_name_or_path("model", model, text_of(server, "revision"), on_modelscope)
    draft = _speculative(server, "model") or text_of(server, "spec_model") or text_of(server, "speculative_model")
    if draft and draft.value not in (*_WITHOUT_WEIGHTS, model and model.value):
        yield ModelReference.by_name_or_path("draft", draft, _speculative(server, "revision"), on_modelscope)


def _speculative(server: Settings, key: str) -> Text | None:
    config = given(server, "speculative_config")
    if config is None or config.span is None or not isinstance(config.value, str):
        return None
    try:
        value = json.loads(config.value)[key]
    except (ValueError, RecursionError, LookupError, TypeError):
        return None
    return Text.aligned(value, config.span) if value and isinstance(value, str) else None
