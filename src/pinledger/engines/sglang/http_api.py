"""What SGLang's API accepts, after 1.0.1's http_server.py and `_tool_call_parsing_active` in srt/entrypoints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pinledger.engines.http_api import ANTHROPIC_CHAT, OLLAMA_CHAT, OPENAI_CHAT, HttpApi, ToolGap
from pinledger.engines.settings import is_given

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi

_NO_PARSER = ToolGap("returns the model's tool calls as plain text", "add the --tool-call-parser for its model")


def _live() -> LiveApi:
    from pinledger.engines.sglang.live import LIVE

    return LIVE


HTTP_API = HttpApi(
    paths=(OPENAI_CHAT, ANTHROPIC_CHAT, OLLAMA_CHAT),
    prefix="fastapi_root_path",
    certificate="ssl_certfile",
    tool_gap=lambda settings: None if is_given(settings, "tool_call_parser") else _NO_PARSER,
    reserves_output=True,
    live=_live,
)
