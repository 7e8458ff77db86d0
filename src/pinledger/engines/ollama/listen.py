"""How Ollama reads OLLAMA_HOST, after `Host` in envconfig/config.go."""

from __future__ import annotations

import re

from pinledger.core.text import Text
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.listen import EVERY_INTERFACE, LOOPBACK, default_text
from pinledger.runtimes.network import ListenAddress

_ADDRESS = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:\[(?P<bracketed>[^\]]*)\]|(?P<host>[^/:]*|[^/]*:[^/]*:[^/]*))(?::(?P<port>[0-9]*))?(?:/.*)?"
)
_PORTS = {"http": "80", "https": "443"}
_USUAL_PORT = "11434"


def listen_address(builder: ServerBuilder) -> ListenAddress:
    """Return the address in OLLAMA_HOST, which the official image sets to every interface."""
    knob = builder.knobs.get("host")
    if knob is None or knob.typed is None:
        host = EVERY_INTERFACE if builder.build.is_official and "OLLAMA_HOST" not in builder.launch.env else LOOPBACK
        return ListenAddress(default_text(builder, host), default_text(builder, _USUAL_PORT))
    typed = knob.typed
    match = None if typed.unknown or len(typed.value) > 300 else _ADDRESS.fullmatch(typed.value)
    if match is None:
        unread = Text.unresolved(typed.span, typed.unknown or "OLLAMA_HOST is not an address", "")
        return ListenAddress(unread, unread)

    def part(group: str, default: str) -> Text:
        start, end = match.span(group)
        return typed[start:end] if start < end else Text.placed(default, typed.span, "engine-default")

    host_group = "host" if match["bracketed"] is None else "bracketed"
    return ListenAddress(part(host_group, EVERY_INTERFACE), part("port", _PORTS.get(match["scheme"], _USUAL_PORT)))
