"""Checks that a server listens where its Services, published ports, probes and proxy call it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pinledger.core.findings import Finding, Label, Rule
from pinledger.core.text import Text
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.llama_swap.process import listen_address
from pinledger.runtimes.network import ListenAddress

ON_LOOPBACK = Rule(
    "listens-on-loopback",
    "error",
    "A server listens on its container's loopback address, and is called from outside the container.",
    "make it listen on 0.0.0.0",
)
OTHER_PORT = Rule(
    "port-mismatch",
    "error",
    "A Service, a published port, a probe or a proxy calls another port than the server listens on.",
    "make the two ports the same",
)
_LOOPBACK = re.compile(r"127(?:\.[0-9]+){3}|localhost|\[?::1\]?")


class PortUse(NamedTuple):
    """A port of a container that is called from outside it."""

    caller: str
    """The words before the port in a message, such as "Service llm sends to"."""
    typed: Text
    number: str
    """The port's number, or its name if the container declares none of that name."""


def check_listening(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check the address of each server, and once that of each proxy which starts some of them."""
    fronts = set()
    for entry in servers:
        launch = entry.server.launch
        findings = list(_check_proxy(launch))
        if launch.front is None or launch.network is not launch.front.network:
            others = (other.server.launch for other in servers if other is not entry)
            housemates = [other for other in others if other.network is launch.network]
            findings += _check_container(launch, launch.listen, housemates)
        elif id(launch.front) not in fronts and launch.proxied_port is not None:
            fronts.add(id(launch.front))
            findings += _check_container(launch.front, listen_address(launch.front), [])
        for finding in findings:
            checks.report(finding, entry)


def _check_container(launch: Launch, listen: ListenAddress | None, housemates: list[Launch]) -> Iterator[Finding]:
    """Yield the faults of `launch`, which shares its container with the servers in `housemates`."""
    network = launch.network
    if listen is None or network.mode not in ("own", "host") or (network.mode, launch.runtime) == ("host", "shell"):
        return
    # Any one of a container's published ports and Services may be the server's, and the rest for metrics or peers.
    groups = [uses for uses in (list(_forwarded(launch)), *([use] for use in _probed(launch))) if uses]
    if not listen.host.unknown and _LOOPBACK.fullmatch(listen.host.value):
        yield from _check_loopback(launch, listen, [use for uses in groups for use in uses], housemates)
    if listen.port.unknown or not listen.port.value.isdecimal() or network.has_sidecar or housemates:
        return
    for uses in groups:
        if any(use.typed.unknown or use.number == listen.port.value for use in uses):
            continue
        named = set(re.findall(r"[0-9]{2,5}\b", " ".join(word.value for word in _words(launch))))
        if named.isdisjoint(use.number for use in uses):
            # A script may start a second listener beside the server.
            yield _other_port(uses[0], listen, is_certain=launch.command_span is None)
            return


def _check_loopback(
    launch: Launch, listen: ListenAddress, uses: list[PortUse], housemates: list[Launch]
) -> Iterator[Finding]:
    network = launch.network
    is_alone = not (network.has_sidecar or housemates or launch.command_span)
    use = next((use for use in uses if use.number == listen.port.value), uses[0] if uses and is_alone else None)
    where = f"the server listens on {listen.host.value}{_by_default(listen.host)}"
    if use is not None:
        message = f"{where}, which cannot be reached from outside its container"
        related = [Label(use.typed.span, f"{use.caller} this port")]
        # A sidecar can bind the same port on the pod's own address.
        yield ON_LOOPBACK.at(
            listen.host.span, message, related=related, severity="warning" if network.has_sidecar else None
        )


def _check_proxy(launch: Launch) -> Iterator[Finding]:
    listen, called = launch.listen, launch.proxied_port
    if listen is None or called is None or called.unknown:
        return
    if launch.network.published and (launch.front is None or launch.network is not launch.front.network):
        ports = [port.published for port in launch.network.published]
        if all(port and not port.unknown and port.value != called.value for port in ports):
            message = f"its proxy calls port {called.value}, which the container does not publish"
            yield OTHER_PORT.at(called.span, message)
    elif not listen.port.unknown and listen.port.value != called.value:
        use = PortUse("its proxy calls", called, called.value)
        yield _other_port(use, listen, is_certain=launch.command_span is None)


def _other_port(use: PortUse, listen: ListenAddress, is_certain: bool) -> Finding:
    undeclared = "" if use.number.isdecimal() else ", a name that the container does not declare"
    listens = f"the server listens on {listen.port.value}{_by_default(listen.port)}"
    return OTHER_PORT.at(
        use.typed.span,
        f"{use.caller} port {use.number}{undeclared}, and {listens}",
        severity=None if is_certain else "warning",
        related=[Label(listen.port.span, "the server's port")],
    )


def _forwarded(launch: Launch) -> Iterator[PortUse]:
    for service in launch.network.services():
        yield from (_use(f"Service {service.name} sends to", port.target, launch) for port in service.ports)
    yield from (_use("the host forwards to", port.target, launch) for port in launch.network.published)


def _probed(launch: Launch) -> Iterator[PortUse]:
    for probe in launch.probes:
        if probe.port is not None and not probe.host:
            yield _use(f"the {probe.kind} probe calls", probe.port, launch)


def _use(caller: str, port: Text, launch: Launch) -> PortUse:
    number = next((one.number for one in launch.network.ports if one.name == port.value), port)
    return PortUse(caller, number if number.unknown else port, number.value)


def _words(launch: Launch) -> Iterator[Text]:
    """Yield the words of the server and its set-up, in which a further listener's port would be named."""
    for process in (launch, *launch.setup):
        yield from process.argv


def _by_default(part: Text) -> str:
    return " by default" if part.origin == "engine-default" else ""
