"""What llama-server's API accepts, after server.cpp and `oaicompat_chat_params_parse` in tools/server."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pinledger.engines.http_api import ANTHROPIC_CHAT, OLLAMA_CHAT, OPENAI_CHAT, HttpApi, ToolGap
from pinledger.engines.llama_cpp.conditions import LAST_WITHOUT_JINJA
from pinledger.engines.settings import Settings, given, since

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi


def _tool_gap(settings: Settings) -> ToolGap | None:
    jinja = given(settings, "jinja")
    is_off = not since(settings, LAST_WITHOUT_JINJA + 1) if jinja is None else jinja.value is False
    return ToolGap("refuses them without Jinja templates", "start it with --jinja", True) if is_off else None


def _live() -> LiveApi:
    from pinledger.engines.llama_cpp.live import LIVE

    return LIVE


HTTP_API = HttpApi(
    paths=(OPENAI_CHAT, "/chat/completions", ANTHROPIC_CHAT, OLLAMA_CHAT),
    prefix="api_prefix",
    certificate="ssl_cert_file",
    tool_gap=_tool_gap,
    live=_live,
)
