"""The options of `docker run` that say how a container is reached and what it is allowed to do."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.runtimes.docker.network import parse_ports, set_mode
from pinledger.runtimes.launch import Privileges, capability_names
from pinledger.runtimes.network import ContainerPort, Network

Options = list[tuple[str, Text]]
"""Each option's long name and its value. An unresolved run of options has the name ""."""


def _values(options: Options, *names: str) -> list[Text]:
    return [value for option, value in options if option in names]


def read_privileges(options: Options) -> Privileges:
    """Return what the options allow the container to do."""
    last = dict(options)
    switch, added = last.get("--privileged"), _values(options, "--cap-add")
    return Privileges(
        is_privileged=switch is not None and not switch.value.endswith("=false"),
        capabilities=capability_names(added),
        user=last.get("--user"),
        is_known="" not in last and not any(value.unknown for value in added),
    )


def read_network(options: Options) -> Network:
    """Return the names and ports that the options give the container."""
    last = dict(options)
    network = Network("unknown" if "" in last else "own")
    for mode in _values(options, "--network", "--net"):
        set_mode(network, mode)
    if pod := last.get("--pod"):
        network.mode, network.shared_with = "shared", pod.value
    network.names = tuple(last[option] for option in ("--name", "--hostname") if option in last)
    network.aliases = dict.fromkeys(network.aliases, tuple(_values(options, "--network-alias", "--net-alias")))
    network.ports = tuple(ContainerPort(port) for port in _values(options, "--expose"))
    if network.mode != "host":  # Docker discards them there.
        network.published = tuple(port for value in _values(options, "--publish") for port in parse_ports(value))
    return network
