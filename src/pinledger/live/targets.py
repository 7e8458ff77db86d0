"""Chooses the servers to verify: those that ledgers name or gather, and those that are only found in the files."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct, field

from pinledger.check.scope import files_reached
from pinledger.core.findings import Collecting, Finding, did_you_mean
from pinledger.discovery.duplicates import ServerPlace, started_by_deployments
from pinledger.discovery.servers import FileServers, discover
from pinledger.discovery.undeployed import is_set_aside
from pinledger.discovery.unread_servers import is_in_unread_language, unread_servers
from pinledger.engines.server import Server
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import is_ledger, owner_of
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace, under
from pinledger.rules.live import UNREACHED
from pinledger.rules.workflow import USAGE
from pinledger.runtimes.registry import has_reader


class Target(Struct, eq=False):
    """A server to verify."""

    entry: ServerEntry
    names: set[str]
    """What SOURCE may call it: its own name, and each source that names or gathers it."""
    ledgers: list[Ledger] = field(default_factory=list)

    @property
    def server(self) -> Server:
        return self.entry.server


class Targets(Struct):
    """The servers that could be verified, and the ledgers that were read for them."""

    servers: list[Target] = field(default_factory=list)
    ledgers: list[Ledger] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """What could not be read, and so may hide a server."""


def find_targets(workspace: Workspace, ledgers: Sequence[str], paths: Sequence[str]) -> Targets:
    """Return the servers of `ledgers` and those under `paths`, each once. A ledger's reading of a server counts."""
    found, by_place = Targets(), dict[tuple[str, str], Target]()
    for path in ledgers:
        with Collecting(found.findings):
            found.ledgers.append(load_ledger(workspace, path))
    for ledger in found.ledgers:
        found.findings += [fault for fault in ledger.findings if fault.severity == "error"]
        for source in ledger.sources.values():
            entries = [entry for entry in source.parts if isinstance(entry, ServerEntry)]
            found.findings += [] if entries else [fault for fault in source.faults if fault.severity == "error"]
            for entry in entries:
                server = entry.server
                target = by_place.setdefault((server.path, server.name), Target(entry, {server.name}))
                target.names |= {source.name, entry.name}
                target.ledgers.append(ledger)
    discovered = [pair for path in _files(workspace, paths) for pair in _servers_in(workspace, path, paths, found)]
    repeated = started_by_deployments([place for place, _ in discovered])
    for place, server in discovered:
        if place not in repeated and (server.path, server.name) not in by_place:
            entry = ServerEntry((server.name,), server, workspace=workspace)
            by_place[server.path, server.name] = Target(entry, {server.name})
    found.servers = list(by_place.values())
    return found


def _files(workspace: Workspace, paths: Sequence[str]) -> list[str]:
    asked_aside = under([path for path in paths if is_set_aside(f"{path}/")])
    files = files_reached(workspace, paths) if paths else []
    return [
        path
        for path in files
        if not (is_ledger(path) or owner_of(path) or (is_set_aside(path) and not asked_aside(path)))
    ]


def _servers_in(
    workspace: Workspace, path: str, asked: Sequence[str], found: Targets
) -> list[tuple[ServerPlace, Server]]:
    is_read = has_reader(workspace, path)
    defined = discover(workspace, path) if is_read else FileServers()
    if not defined.servers:
        found.findings += [finding for finding in defined.findings if finding.severity == "error"]
    for unread in unread_servers(workspace, path, defined, asked) if is_read or is_in_unread_language(path) else ():
        message = f"{unread.name or 'a server here'} cannot be compared: {unread.reason}"
        found.findings.append(UNREACHED.at(unread.span, message, "name the servers to verify, or their folder"))
    return [(ServerPlace.of(path, server), server) for server in defined.servers]


def named(targets: Targets, name: str) -> list[Target]:
    """Return the servers that answer to `name`. Raises InputError if none does."""
    if chosen := [target for target in targets.servers if name in target.names]:
        return chosen
    known = {HOST, *(each for target in targets.servers for each in target.names)}
    raise USAGE.error(None, f"there is no server, source or path {name}", did_you_mean(name, known))
