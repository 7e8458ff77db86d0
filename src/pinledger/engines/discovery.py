"""Finds the model servers that a file defines."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field, replace

from pinledger.core.findings import Finding, InputError
from pinledger.engines.registry import MENTION, identify
from pinledger.engines.server import Server
from pinledger.launches.command import see_through
from pinledger.launches.discovery import read_launches
from pinledger.launches.launch import Found, Launch, Unresolved
from pinledger.readers.workspace import Workspace


@dataclass(slots=True)
class Defined:
    """What one file defines."""

    servers: list[Server] = field(default_factory=list)
    others: list[Launch] = field(default_factory=list)
    """Launches of no known engine."""
    findings: list[Finding] = field(default_factory=list)
    """Of the file as a whole. Those of one server are on that server, and on its launch."""
    unresolved: list[Unresolved] = field(default_factory=list)


def defined_by(found: Found, workspace: Workspace) -> Defined:
    defined = Defined(findings=list(found.findings), unresolved=list(found.unresolved))
    for outer in found.launches:
        for launch in see_through(outer, workspace):
            if server := identify(launch, workspace):
                defined.servers.append(server)
            else:
                defined.others.append(launch)
    return defined


def defined_in(workspace: Workspace, path: str) -> Defined:
    """For a file that was asked for by name. Raises InputError."""
    return workspace.remember(
        ("defined", path), lambda: defined_by(read_launches(workspace, workspace.file(path)), workspace)
    )


def discover(workspace: Workspace, path: str) -> Defined:
    """For a file that was only come across: its faults count only if it defines a server, or plainly means to."""
    try:
        text = workspace.file(path).text
        # A Compose file may take its image and command from other files.
        if not MENTION.search(text) and "compose" not in posixpath.basename(path):
            return Defined()
        defined = defined_in(workspace, path)
    except InputError as error:
        defined = Defined(findings=list(error.findings))
    if defined.servers:
        return defined
    from pinledger.engines.intent import means_to_define_server

    if defined.findings and not means_to_define_server(workspace, path):
        return replace(defined, findings=[])
    return defined
