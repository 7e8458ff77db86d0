"""A container's startup, liveness and readiness probes."""

from __future__ import annotations

from typing import Literal

from pinledger.core.quantities import PLAIN, UNITS, Quantity
from pinledger.formats.document import Node, entries_at, node_at, string_at, text_at, texts_at
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.kubernetes.nodes import count_at
from pinledger.runtimes.probes import Probe

KINDS: tuple[Literal["startup", "liveness", "readiness"], ...] = ("startup", "liveness", "readiness")
_SCHEMES = {"httpGet": "http", "tcpSocket": "tcp", "grpc": "grpc"}


def read_probes(container: Node) -> tuple[Probe, ...]:
    """Return the probes that `container` states, with Kubernetes' default for each timing that it leaves out."""
    probes = []
    for kind in KINDS:
        node = node_at(container, f"{kind}Probe")
        if node is None or not entries_at(node):
            continue
        handler = next((key for key in _SCHEMES if node_at(node, key)), "")
        probes.append(
            Probe(
                kind,
                node.span,
                _timing(node, "initialDelaySeconds", 0, "s"),
                _timing(node, "periodSeconds", 10, "s"),
                _timing(node, "failureThreshold", 3, ""),
                tuple(texts_at(node, "exec", "command")),
                text_at(node, handler, "port"),
                text_at(node, handler, "path"),
                string_at(node, handler, "scheme").lower() or _SCHEMES.get(handler, ""),
                string_at(node, handler, "host"),
            )
        )
    return tuple(probes)


def _timing(probe: Node, key: str, default: int, unit_name: str) -> Input:
    """Return one of a probe's numbers as a knob. The API server takes a zero as not set."""
    text, count, unit = text_at(probe, key), count_at(probe, key), UNITS.get(unit_name, PLAIN)
    if text is None or count == 0:
        return Input(key, Quantity(default, default, unit), probe.span, origin="engine-default")
    value = Unknown(text.unknown or "it is not a number", unit=unit) if count is None else Quantity(count, count, unit)
    return Input(key, value, text.span, origin=text.origin, typed=text)
