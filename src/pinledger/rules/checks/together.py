"""Which servers run at the same time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pinledger.core.findings import Severity
from pinledger.core.formulas import Formula, Named, maximum, total
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry

_ORDER: tuple[Severity, ...] = ("note", "warning", "error")
_MOST_PROFILES = 50


class Company(NamedTuple):
    members: list[ServerEntry]
    when: str = ""
    """Follows a message, as in " under the profile big"."""
    severity: Severity = "error"
    """The most that a finding on them can be."""


def companies(servers: Sequence[ServerEntry], ledger: Ledger | None) -> list[Company]:
    """The surest first. Every server is in at least one, if only by itself."""
    if ledger is not None and ledger.host.scenarios:
        found = [Company(members, f" in the scenario {name}") for name, members in ledger.host.scenarios.items()]
    else:
        active = [entry for entry in servers if entry.server.launch.active]
        always = [entry for entry in active if not entry.server.launch.profiles]
        idle = [entry for entry in servers if not entry.server.launch.active and entry.server.launch.replicas]
        found, with_the_rest = [Company(active)], []
        for profile in sorted({name for entry in idle for name in entry.server.launch.profiles})[:_MOST_PROFILES]:
            members = [
                entry for entry in servers if profile in entry.server.launch.profiles and entry.server.launch.replicas
            ]
            found.append(Company(members, f" under the profile {profile}", "warning"))
            # A profile is often an alternative that is started by name, with the rest stopped.
            with_the_rest.append(Company([*always, *members], f" if the profile {profile} is added", "note"))
        found += with_the_rest if always and ledger is not None else []
    placed = {entry for company in found for entry in company.members}
    return [*found, *(Company([entry], "", "warning") for entry in servers if entry not in placed)]


def least(*severities: Severity) -> Severity:
    return min(severities, key=_ORDER.index)


def replicas(entry: ServerEntry) -> int:
    """One that is scaled to zero counts once, where it is counted at all."""
    return max(entry.server.launch.replicas, 1)


def at_once(uses: dict[ServerEntry, Formula]) -> Formula:
    """The sum of `uses`, in which a swap group counts as its largest member."""
    groups: dict[object, list[Formula]] = {}
    for entry, use in uses.items():
        group = entry.server.launch.swap_group
        groups.setdefault(entry if group is None else (entry.server.path, group), []).append(use)
    return total(
        members[0]
        if len(members) == 1
        else Named(
            f"the largest of {', '.join(map(str, members[:3]))}{', ...' * (len(members) > 3)}", maximum(*members)
        )
        for members in groups.values()
    )


def called(entry: ServerEntry) -> str:
    return entry.name if entry.steps else entry.server.name
