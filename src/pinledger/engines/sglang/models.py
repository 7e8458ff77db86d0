"""The models that SGLang loads."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.engines.settings import Settings, is_switched_on, text_of
from pinledger.models.references import ModelReference


def models(server: Settings) -> Iterator[ModelReference]:
    """Yield its model, and the draft of speculative decoding unless that is the model's own MTP layer."""
    on_modelscope, model = is_switched_on(server, "SGLANG_USE_MODELSCOPE"), text_of(server, "model_path")
    if model:
        yield ModelReference.by_name_or_path("model", model, text_of(server, "revision"), on_modelscope)
    if (draft := text_of(server, "speculative_draft_model_path")) and not (model and model.value == draft.value):
        revision = text_of(server, "speculative_draft_model_revision")
        yield ModelReference.by_name_or_path("draft", draft, revision, on_modelscope)
