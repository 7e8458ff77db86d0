"""Reads the modules of NixOS and home-manager that run a client: Open WebUI, LiteLLM and opencode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core import limits
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence
from pinledger.formats.nix.strings import Strings
from pinledger.formats.nix.values import Attributes, Definition, Items
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.nix.options import Option
from pinledger.runtimes.nix.search import modules_in

_MODULES = ("services.open-webui", "services.litellm", "programs.opencode")
_DEFAULT_PORT = "8080"


class NixClient(NamedTuple):
    """A client's process, and the configuration file that its module writes."""

    launch: Launch
    settings: Node


def clients_in(file: File) -> list[NixClient]:
    """Return the clients that the modules of `file` switch on. Raises InputError."""
    try:
        modules = modules_in(file, Strings(), frozenset({"services", "programs"})).plain
        return [client for module in modules for client in _clients_of(module)]
    except RecursionError:
        raise limits.OVER_LIMIT.error(file.start, "its names refer to each other in too long a chain") from None


def _clients_of(module: Option) -> Iterator[NixClient]:
    for path in _MODULES:
        switch = module[path]["enable"]
        own, name = module[path].assuming(switch.conditions), path.partition(".")[2]
        if switch and not own["enable"].is_off:
            port = own["port"].text or (own.unread.text if own.unread else own["port"].text_or(_DEFAULT_PORT))
            argv = [Text.placed(name, own.span), Text.placed("--port", own.span), port]
            launch = Launch(name, own.span, "systemd", argv, env=own["environment"].variables(), env_is_partial=True)
            yield NixClient(launch, _document(own["settings"]))


def _document(option: Option, depth: int = 0) -> Node:
    """Return the settings that are spelled out. Unlike `Option.document`, it enters lists of sets."""
    if depth > limits.NESTING:
        raise limits.OVER_LIMIT.error(option.span, f"nested more than {limits.NESTING} levels deep")
    values = [each.value for each in option.definitions]
    if any(isinstance(value, Attributes) for value in values):
        children = option.children()
        entries = {name: _document(child, depth + 1) for name, child in children.items()}
        return Mapping(entries, {name: child.span for name, child in children.items()}, option.span)
    if option.is_list:
        items = (item for value in values if isinstance(value, Items) for item in value.items)
        options = (Option([Definition(item)], option.strings, item.span) for item in items)
        return Sequence([_document(item, depth + 1) for item in options], option.span)
    text = option.text
    return Scalar(None, "", option.span) if text is None else Scalar.of_text(text)
