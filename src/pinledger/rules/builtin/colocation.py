"""Which servers run at the same time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pinledger.core.findings import Severity
from pinledger.formulas.tree import Formula, Named, maximum, total
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.runtimes.launch import Launch

_ORDER: tuple[Severity, ...] = ("note", "warning", "error")
_MOST_PROFILES = 50
_MOST_NAMED = 3


class ServerGroup(NamedTuple):
    """Servers that may run at the same time."""

    members: list[ServerEntry]
    when: str = ""
    """Follows a message, as in " under the profile big"."""
    severity: Severity = "error"
    """The most that a finding on them can be."""


def server_groups(servers: Sequence[ServerEntry], ledger: Ledger | None) -> list[ServerGroup]:
    """Return the groups of servers that may run together, surest first. Every server is in at least one."""
    files: dict[str, list[ServerEntry]] = {}
    for entry in servers:
        if ledger is not None and len(entry.steps) > 1:
            files.setdefault(entry.server.path, []).append(entry)
    if files:  # Nothing shows that servers which a pattern gathers from different files run together.
        named = server_groups([entry for entry in servers if len(entry.steps) == 1], ledger)
        return [*named, *(group for members in files.values() for group in server_groups(members, None))]
    hosts = sorted({host for entry in servers for host in entry.server.launch.hosts}) if ledger is None else []
    by_host = dict.fromkeys(tuple(e for e in servers if host in e.server.launch.hosts) for host in hosts)
    if len(by_host) > 1:
        return [group for members in by_host for group in _on_one_host(members, None)]
    return _on_one_host(servers, ledger)


def _on_one_host(servers: Sequence[ServerEntry], ledger: Ledger | None) -> list[ServerGroup]:
    if ledger is not None and ledger.host.scenarios:
        found = [ServerGroup(members, f" in the scenario {name}") for name, members in ledger.host.scenarios.items()]
    else:
        active = [entry for entry in servers if entry.server.launch.active]
        always = [entry for entry in active if not entry.server.launch.profiles]
        startable = [entry for entry in servers if entry.server.launch.replicas]
        idle = [entry for entry in startable if not entry.server.launch.active]
        found, with_the_rest = [ServerGroup(active)], []
        for profile in sorted({name for entry in idle for name in entry.server.launch.profiles})[:_MOST_PROFILES]:
            members = [entry for entry in startable if profile in entry.server.launch.profiles]
            found.append(ServerGroup(members, f" under the profile {profile}", "warning"))
            # A profile is often an alternative that is started by name, with the rest stopped.
            with_the_rest.append(ServerGroup([*always, *members], f" if the profile {profile} is added", "note"))
        found += with_the_rest if always and ledger is not None else []
    placed = {entry for group in found for entry in group.members}
    return [*found, *(ServerGroup([entry], "", "warning") for entry in servers if entry not in placed)]


def mildest(*severities: Severity) -> Severity:
    return min(severities, key=_ORDER.index)


def replicas(entry: ServerEntry) -> int:
    """Return a server's replicas. One that is scaled to zero counts once, where it is counted at all."""
    return max(entry.server.launch.replicas, 1)


def at_once(uses: dict[ServerEntry, Formula]) -> Formula:
    """Return the sum of `uses`, in which servers that replace each other count as the largest of them."""
    groups: dict[object, list[Formula]] = {}
    for entry, use in uses.items():
        groups.setdefault(exclusive_group(entry), []).append(use)
    return total(members[0] if len(members) == 1 else _largest(members) for members in groups.values())


def exclusive_group(entry: ServerEntry) -> object:
    """Return a key that is equal for servers that replace each other, and for no others."""
    group = entry.server.launch.swap_group or published_port(entry.server.launch)
    return (entry.server.path, group) if group else entry


def _largest(members: list[Formula]) -> Formula:
    more = ", ..." if len(members) > _MOST_NAMED else ""
    return Named(f"the largest of {', '.join(map(str, members[:_MOST_NAMED]))}{more}", maximum(*members))


def published_port(launch: Launch) -> str:
    """Return the first port of the host that a Compose service takes. Two that take one cannot run together."""
    first = next(iter(launch.network.published), None) if launch.runtime == "compose" else None
    return "" if first is None or first.published is None else f"{first.host_ip}:{first.published.value}"


def name_of(entry: ServerEntry) -> str:
    return entry.name if entry.steps else entry.server.name
