"""Ports and network modes, as `docker run`, Compose and quadlets all write them."""

from __future__ import annotations

import re

from pinledger.core.text import Text
from pinledger.formats.shell.values import masked
from pinledger.runtimes.network import Network, PublishedPort

_PORT_MAPPING = re.compile(r"(?:(?:(\[[^]]*\]|[^:]*):)?([^:]*):)?([^:/]+)(?:/tcp)?", re.IGNORECASE)
_RANGE = re.compile(r"([0-9]{1,5})-([0-9]{1,5})")
_LONGEST_RANGE = 256


def parse_ports(mapping: Text) -> list[PublishedPort]:
    """Return the TCP ports that `[[ADDRESS:]HOST_PORT:]PORT[/PROTOCOL]` publishes."""
    match = _PORT_MAPPING.fullmatch(masked(mapping))
    if not match:
        return []
    address, published, target = (mapping[slice(*match.span(part))] if match[part] else None for part in (1, 2, 3))
    host_ip = address.value.strip("[]") if address else ""
    targets, host_ports = _each_port(target), _each_port(published)
    if len(targets) != len(host_ports):
        # With a range for one port, the runtime picks whichever of the range is free.
        return [PublishedPort(port, None, host_ip) for port in targets]
    return [PublishedPort(port, host_port, host_ip) for port, host_port in zip(targets, host_ports, strict=True)]


def _each_port(ports: Text | None) -> list[Text]:
    if ports is None:
        return []
    if ends := _RANGE.fullmatch(ports.value):
        return [Text.placed(str(port), ports.span) for port in range(int(ends[1]), int(ends[2]) + 1)[:_LONGEST_RANGE]]
    return [ports]


def set_mode(network: Network, mode: Text) -> None:
    """Apply a value of `--network` or `network_mode`."""
    kind, _, other = mode.value.partition(":")
    if mode.unknown:
        network.mode = "unknown"
    elif kind == "host":
        network.mode = "host"
    elif kind in ("container", "service"):
        network.mode, network.shared_with = "shared", other
    elif kind not in ("none", "bridge", "default", "pasta", "slirp4netns", "private"):
        network.aliases.setdefault(kind, ())
