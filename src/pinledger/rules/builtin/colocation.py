"""Which servers run at the same time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pinledger.core.findings import InputError, Severity
from pinledger.core.source import File
from pinledger.formats.document import Node, items_at, string_at
from pinledger.formats.yaml import read_yaml
from pinledger.formulas.tree import Formula, Named, maximum, total
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.runtimes.launch import Launch

_ORDER: tuple[Severity, ...] = ("note", "warning", "error")
_MOST_PROFILES = 50
_MOST_NAMED = 3
_FIXED_PORT = re.compile(r"(?:^|:)[1-9][0-9]*\Z|\}\Z")


class ServerGroup(NamedTuple):
    members: list[ServerEntry]
    when: str = ""
    """Follows a message, as in " under the profile big"."""
    severity: Severity = "error"
    """The most that a finding on them can be."""


def companies(servers: Sequence[ServerEntry], ledger: Ledger | None) -> list[ServerGroup]:
    """The surest first. Every server is in at least one, if only by itself."""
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
    placed = {entry for company in found for entry in company.members}
    return [*found, *(ServerGroup([entry], "", "warning") for entry in servers if entry not in placed)]


def mildest(*severities: Severity) -> Severity:
    return min(severities, key=_ORDER.index)


def replicas(entry: ServerEntry) -> int:
    """One that is scaled to zero counts once, where it is counted at all."""
    return max(entry.server.launch.replicas, 1)


def at_once(uses: dict[ServerEntry, Formula]) -> Formula:
    """The sum of `uses`, in which servers that replace each other count as the largest of them."""
    groups: dict[object, list[Formula]] = {}
    for entry, use in uses.items():
        launch = entry.server.launch
        group = launch.swap_group or (len(uses) > 1 and _published_port(launch))
        groups.setdefault((entry.server.path, group) if group else entry, []).append(use)
    return total(members[0] if len(members) == 1 else _largest(members) for members in groups.values())


def _largest(members: list[Formula]) -> Formula:
    more = ", ..." if len(members) > _MOST_NAMED else ""
    return Named(f"the largest of {', '.join(map(str, members[:_MOST_NAMED]))}{more}", maximum(*members))


def _published_port(launch: Launch) -> str:
    """Two Compose services that publish one port of the host cannot run together."""
    ports = (
        items_at(_document(launch.span.file), "services", launch.name, "ports") if launch.runtime == "compose" else []
    )
    published = (string_at(ports[0], "published") or string_at(ports[0]).rpartition(":")[0]) if ports else ""
    return published if _FIXED_PORT.search(published) else ""


@lru_cache(maxsize=1)
def _document(file: File) -> Node | None:
    try:
        return next(iter(read_yaml(file, [])), None)
    except InputError:
        return None


def name_of(entry: ServerEntry) -> str:
    return entry.name if entry.steps else entry.server.name
