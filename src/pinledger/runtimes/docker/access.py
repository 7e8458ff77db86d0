"""The options of `docker run` that say how a container is reached and what it is allowed to do."""

from __future__ import annotations

import re

from pinledger.core.text import Text
from pinledger.runtimes.docker.health import health_check, in_shell
from pinledger.runtimes.docker.network import parse_ports, set_mode
from pinledger.runtimes.launch import Privileges, capability_names
from pinledger.runtimes.network import ContainerPort, Network
from pinledger.runtimes.probes import Probe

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


def command_words(value: Text) -> list[Text] | None:
    """Return the words of a command that is given as a JSON list, which Podman allows, and None for any other."""
    if not value.value.startswith("["):
        return None
    return [value[slice(*item.span(1))] for item in re.finditer(r'"([^"]*)"', value.value)]


def read_health_check(options: Options) -> tuple[Probe, ...]:
    """Return the health check that the options give the container, if they give one."""
    last = dict(options)
    command = last.get("--health-cmd")
    if command is None or command.value == "none" or "--no-healthcheck" in last:
        return ()
    words = command_words(command) or in_shell(command)
    timings = (last.get(f"--health-{name}") for name in ("start-period", "interval", "retries"))
    return (health_check(command.span, words, *timings),)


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
