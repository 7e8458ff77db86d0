"""What vLLM's API accepts, after `_is_model_supported` and `render_chat` in vllm/entrypoints."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pinledger.engines.http_api import ANTHROPIC_CHAT, OPENAI_CHAT, HttpApi, ToolGap
from pinledger.engines.settings import Settings, is_given, text_of

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi

_PARSES_ITS_OWN = re.compile(r"gpt[-_]?oss|(?:mi|mini|dev|magi|code)stral|mixtral", re.IGNORECASE)
"""The models whose tokenizer or chat format reads tool calls without a parser."""


def _checks_name(settings: Settings) -> bool:
    return not is_given(settings, "enable_lora") and "VLLM_SKIP_MODEL_NAME_VALIDATION" not in settings.launch.env


def _tool_gap(settings: Settings) -> ToolGap | None:
    model = text_of(settings, "model")
    if is_given(settings, "enable_auto_tool_choice") or (model and _PARSES_ITS_OWN.search(model.value)):
        return None
    # A folder's name does not say which model is in it.
    is_named = model is not None and not model.unknown and not model.value.startswith(("/", "."))
    remedy = "add --enable-auto-tool-choice, and the --tool-call-parser for its model"
    return ToolGap("answers 400 to them", remedy, is_named and not is_given(settings, "tokenizer_mode"))


def _live() -> LiveApi:
    from pinledger.engines.vllm.live import LIVE

    return LIVE


HTTP_API = HttpApi(
    paths=(OPENAI_CHAT, ANTHROPIC_CHAT),
    prefix="root_path",
    certificate="ssl_certfile",
    checks_name=_checks_name,
    tool_gap=_tool_gap,
    reserves_output=True,
    live=_live,
)
