"""What a runtime really started: the one record that containers, pods, units and processes are all read into."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.clients.listeners import listener_of, port_number
from pinledger.engines.live import UnreachedError
from pinledger.live.addresses import on_this_host
from pinledger.runtimes.launch import Launch

_LAST_PORT = 65535


class CommandLine(NamedTuple):
    """A command line with its variables. A word or a value is None where the runtime does not show it."""

    argv: list[str | None]
    variables: dict[str, str | None] | None
    """None if they cannot be read."""
    after_entrypoint: bool = False


class Instance(Struct, kw_only=True):
    """One container, pod or process that stands for a server of the repository."""

    name: str
    """As messages name it, such as `container llm-1`. No two instances share one."""
    closeness: int = 0
    """How many signs tie it to the server. Where several servers claim it, the closest has it."""
    state: str = ""
    """What it is doing if it is not running, such as `exited`."""
    commands: list[CommandLine] = field(default_factory=list)
    """The command lines among which the server's own is, the likeliest first."""
    has_more_variables: bool = False
    image_variables: dict[str, str] = field(default_factory=dict)
    is_generated: bool = False
    """Whether a chart or an operator made it, and so may have added flags."""
    image: str = ""
    digests: list[str] = field(default_factory=list)
    memory_limit: int | None = None
    """In bytes, with 0 for no limit. None if the runtime was not asked."""
    published: dict[int, list[tuple[str, int]]] | None = None
    """The host's addresses and ports for each port of a container."""
    own_address: str = ""
    """A container's address, where this host is its gateway."""
    pid: int = 0
    log: Callable[[], bytes] | None = None
    """Returns its output since it started. Raises UnreachedError."""
    get: Callable[[int, str], bytes] | None = None
    """Returns the body at a port and a path, where only the runtime can reach it. Raises UnreachedError."""


def outermost(launch: Launch) -> Launch:
    """Return the launch that the runtime starts and that callers reach: a model's proxy or router, or itself."""
    return launch.front or launch


def own_name(launch: Launch) -> str:
    """Return the name of the service, unit or workload, without that of a program in it, an overlay or a host."""
    name = launch.name.partition("/")[0]
    is_units_own = launch.runtime == "systemd" and not launch.hosts  # as in `llm@big.service`
    return name if is_units_own else re.split("[@~]", name)[0]


def listening_port(launch: Launch) -> int | None:
    """Return the port that the launch itself binds, if the repository settles it."""
    return port_number(launch.listen.port) if launch.listen else listener_of(launch, launch.span.path).port


def local_endpoint(launch: Launch, instance: Instance | None) -> tuple[str, int]:
    """Return the address and port at which this host reaches a launch. Raises UnreachedError."""
    port, network, remedy = listening_port(launch), launch.network, "give its address with --url"
    if network.mode == "host":
        bound = launch.listen.host.value if launch.listen and not launch.listen.host.unknown else ""
        found = [(bound, port)] if port else []
    else:
        published: dict[int, list[tuple[str, int]]] = {}
        for one in network.published:
            if (target := port_number(one.target)) and (outer := port_number(one.published)):
                published.setdefault(target, []).append((one.host_ip, outer))
        published = published if instance is None or instance.published is None else instance.published
        # An image may choose the port, which is then the only one worth publishing.
        port = port or (next(iter(published)) if len(published) == 1 else None)
        found = published.get(port or 0, [])
        if port and not found and instance is not None and instance.own_address:
            return instance.own_address, port
    found = [(bound, outer) for bound, outer in found if outer <= _LAST_PORT]
    if not found:
        raise UnreachedError("it publishes no port" if port else "the repository does not settle its port", remedy)
    for bound, outer in found:
        if host := on_this_host(bound):
            return host, outer
    raise UnreachedError(f"it listens on {found[0][0]}, which is not an address of this host", remedy)
