"""What an engine's HTTP API accepts from a client."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from pinledger.engines.settings import Settings

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi

OPENAI_CHAT, ANTHROPIC_CHAT, OLLAMA_CHAT = "/v1/chat/completions", "/v1/messages", "/api/chat"


class ToolGap(Struct, frozen=True):
    """Why a server is of no use to a client that sends tools."""

    outcome: str
    """The end of the sentence "the client sends tools, and the server ..."."""
    remedy: str
    is_certain: bool = False


class HttpApi(Struct, frozen=True, kw_only=True):
    """An engine's declaration of the requests that it takes."""

    paths: tuple[str, ...]
    """Every path at which some release of it takes a chat request."""
    prefix: str = ""
    """The knob that puts a prefix before those paths."""
    certificate: str = ""
    """The knob that turns on TLS."""
    checks_name: Callable[[Settings], bool] = lambda settings: False
    """Returns whether a request for any name but the served ones is refused."""
    tool_gap: Callable[[Settings], ToolGap | None] = lambda settings: None
    reserves_output: bool = False
    """Whether a request is refused when its prompt and its `max_tokens` together exceed the window."""
    window_is_default: bool = False
    """Whether a model's own settings, or a request to the engine's own API, can replace the window."""
    live: Callable[[], LiveApi] | None = None
    """Returns what `verify` asks it. It is a function so that no other command imports that."""
