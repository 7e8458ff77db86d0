"""How a service is reached, and what it is allowed to do."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at, text_at, texts_at
from pinledger.runtimes.docker.health import health_check, in_shell
from pinledger.runtimes.docker.network import parse_ports, set_mode
from pinledger.runtimes.launch import Privileges, capability_names
from pinledger.runtimes.network import ContainerPort, Network, PublishedPort
from pinledger.runtimes.probes import Probe

_TRUE = ("true", "yes", "y", "on")


def read_privileges(service: Node) -> Privileges:
    """Return what the service's container is allowed to do."""
    switch, added = text_at(service, "privileged"), texts_at(service, "cap_add")
    return Privileges(
        is_privileged=switch is not None and switch.value.lower() in _TRUE,
        capabilities=capability_names(added),
        user=text_at(service, "user"),
        is_known=not any(text.unknown for text in (switch, *added) if text),
    )


def read_health_check(service: Node) -> tuple[Probe, ...]:
    """Return the service's health check, unless it has none or switches it off."""
    check = node_at(service, "healthcheck")
    if check is None or string_at(check, "disable").lower() in _TRUE or string_at(check, "test", 0) == "NONE":
        return ()
    script = text_at(check, "test")
    timings = (text_at(check, key) for key in ("start_period", "interval", "retries"))
    return (health_check(check.span, in_shell(script) if script else texts_at(check, "test"), *timings),)


def read_network(service: Node, name: Text) -> Network:
    """Return the names, networks and ports of the service called `name`."""
    network = Network("own")
    if (mode := text_at(service, "network_mode")) and mode.value:
        set_mode(network, mode)
    else:
        joined = {string_at(item): item for item in items_at(service, "networks")} | entries_at(service, "networks")
        network.aliases = {key: tuple(texts_at(node, "aliases")) for key, node in joined.items()} or {"default": ()}
    network.names = (name, *filter(None, (text_at(service, key) for key in ("container_name", "hostname"))))
    if (hosts := node_at(service, "extra_hosts")) or items_at(service, "links"):
        listed = (text.value.replace("=", ":").partition(":")[0] for text in texts_at(hosts))
        links = (text.value.partition(":")[2] for text in texts_at(service, "links"))
        network.extra_hosts = frozenset({*entries_at(hosts), *listed, *links})
    network.ports = tuple(map(ContainerPort, texts_at(service, "expose")))
    if network.mode != "host":  # Docker discards them there.
        network.published = tuple(port for item in items_at(service, "ports") for port in _published(item))
    return network


def _published(item: Node) -> list[PublishedPort]:
    if short := text_at(item):
        return parse_ports(short)
    target, published = text_at(item, "target"), text_at(item, "published")
    if target is None or string_at(item, "protocol").lower() not in ("", "tcp"):
        return []
    is_fixed = published is not None and (published.unknown or published.value.isdecimal())
    return [PublishedPort(target, published if is_fixed else None, string_at(item, "host_ip"))]
