"""The command line of llama-swap itself, which says where its configuration is."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from pinledger.core.text import Text
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.network import ListenAddress

_IMAGES_OWN_CONFIG = "/app/config.yaml"


def is_llama_swap(launch: Launch) -> bool:
    """Return whether `launch` runs llama-swap, by its image or its command."""
    return any("llama-swap" in text.value for text in (launch.container.image, *launch.argv) if text)


def config_file(launch: Launch) -> str:
    """Return the path of its `-config`, or "" where it has only a `-config-dir`."""
    return _option(launch.argv, "config") or ("" if config_folder(launch) else _IMAGES_OWN_CONFIG)


def config_folder(launch: Launch) -> str:
    """Return the path of its `-config-dir`, or "" where it has none."""
    return _option(launch.argv, "config-dir")


def _option(argv: Sequence[Text], name: str) -> str:
    """Return an option's last value. Go takes one dash or two, and the value after `=` or as the next word."""
    values = re.findall(rf"(?:^|\s)--?{name}[=\s]+[\"']?([^\s\"';]+)", " ".join(word.value for word in argv))
    return posixpath.normpath(values[-1]) if values else ""


def listen_address(launch: Launch) -> ListenAddress | None:
    """Return the address in its `-listen`, or None if that is not stated plainly."""
    host, _, port = _option(launch.argv, "listen").rpartition(":")
    if not port.isdecimal():
        return None
    span = next(word.span for word in reversed(launch.argv) if f":{port}" in word.value)
    return ListenAddress(Text.placed(host or "0.0.0.0", span), Text.placed(port, span))
