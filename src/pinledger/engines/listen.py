"""The address that a server listens on, from its settings and its engine's defaults."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.builder import ServerBuilder
from pinledger.runtimes.network import ListenAddress

EVERY_INTERFACE, LOOPBACK = "0.0.0.0", "127.0.0.1"


def default_text(builder: ServerBuilder, default: str | None) -> Text:
    """Return a default as located text. It is unresolved if it is None, or if something unread may replace it."""
    # Any other image may set the engine's variables itself.
    is_preset = builder.grammar.reads_variables and builder.launch.container.image is not None
    if builder.doubt:
        return Text.unresolved(builder.home, builder.doubt, "")
    if builder.has_own_entrypoint or (is_preset and not builder.build.is_official):
        return Text.unresolved(builder.home, "the image may set it", "")
    if default is None:
        return Text.unresolved(builder.home, "its default differs between builds", "")
    return Text.placed(default, builder.home, "engine-default")


def host_and_port(builder: ServerBuilder, host: str | None, port: str | None) -> ListenAddress:
    """Return the address in the knobs `host` and `port`, with these defaults for those that are not set."""

    def part(name: str, default: str | None) -> Text:
        knob = builder.knobs.get(name)
        return default_text(builder, default) if knob is None or knob.typed is None else knob.typed

    return ListenAddress(part("host", host), part("port", port))
