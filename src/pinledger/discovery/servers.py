"""Finds the model servers that a file defines."""

from __future__ import annotations

import posixpath

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.engines.registry import identify, mentions_engine
from pinledger.engines.server import Server
from pinledger.formats.document import SYNTAX
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.command import see_through
from pinledger.runtimes.launch import FileLaunches, Launch, Unresolved
from pinledger.runtimes.registry import read_launches
from pinledger.runtimes.scripts import reader as script
from pinledger.runtimes.scripts import templates

_SERVER_STEPS = 30
_NAME_STEPS, _REPEAT_STEPS = 600, 10
"""Looking for the name that an unknown one stands for is slow the first time."""


class FileServers(Struct):
    """What one file defines."""

    servers: list[Server] = field(default_factory=list)
    others: list[Launch] = field(default_factory=list)
    """Launches of no known engine."""
    findings: list[Finding] = field(default_factory=list)
    """Of the file as a whole. Those of one server are on that server, and on its launch."""
    gaps: list[Unresolved] = field(default_factory=list)
    """What the file's reader could not resolve."""
    unparsed: File | None = None
    """The file, if it may start a server that neither `servers` nor `others` stands for."""

    @property
    def unresolved(self) -> list[Unresolved]:
        """With what only looks like a server. That is searched for here, since `check` has no use for it."""
        from pinledger.discovery import suspected_servers

        found = [*self.gaps, *suspected_servers.in_launches(self.others)]
        return found or ([*suspected_servers.in_text(self.unparsed)] if self.unparsed else [])


def defined_by(found: FileLaunches, workspace: Workspace) -> FileServers:
    """Raises InputError past a limit."""
    defined = FileServers(findings=list(found.findings), gaps=list(found.unresolved))
    work = limits.Work(limits.SERVER_STEPS, "reading this file's servers")
    unknown_names: set[str] = set()
    launches = []
    # All are counted before any is read, so that too many words are refused at once.
    for outer in found.launches:
        for launch in see_through(outer, workspace, work):
            work.spend(len(launch.argv) + len(launch.env) + len(launch.findings), launch.span)
            launches.append(launch)
    for launch in launches:
        if server := _server(launch, workspace):
            defined.servers.append(server)
            new_names = set(server.unknown_names) - unknown_names
            unknown_names |= new_names
            steps = _SERVER_STEPS + len(server.unknown_names) * _REPEAT_STEPS + len(new_names) * _NAME_STEPS
            work.spend(steps, launch.span)
        else:
            defined.others.append(launch)
    if not defined.servers:
        # A script that breaks off may do so before the line that starts its server.
        scripts = (launch for launch in defined.others if launch.runtime == "shell")
        defined.findings += [f for one in scripts for f in one.findings if f.rule in (SYNTAX.id, limits.OVER_LIMIT.id)]
    return defined


def _server(launch: Launch, workspace: Workspace) -> Server | None:
    server = identify(launch, workspace)
    if server and (server.findings or launch.findings):
        from pinledger.runtimes.placeholders import with_placeholders_open

        if opened := with_placeholders_open(launch, [*server.findings, *launch.findings]):
            return identify(opened, workspace)
    return server


def defined_in(workspace: Workspace, path: str) -> FileServers:
    """For a file that was asked for by name. Raises InputError."""
    return workspace.remember(
        ("defined", path), lambda: defined_by(read_launches(workspace, workspace.file(path)), workspace)
    )


def is_worth_parsing(path: str, text: str) -> bool:
    """A Compose file may take its image and command from other files, and a unit may only run a script."""
    return mentions_engine(text) or "compose" in posixpath.basename(path) or path.endswith(".service")


def discover(workspace: Workspace, path: str) -> FileServers:
    """For a file that was only come across: its faults count only if it defines a server, or plainly means to."""
    file = None
    try:
        file = workspace.file(path)
        if not is_worth_parsing(path, file.text):
            return FileServers()
        defined = defined_in(workspace, path)
    except InputError as error:
        defined = FileServers(findings=list(error.findings))
    if defined.servers:
        return defined
    if not defined.findings:
        return replace(defined, unparsed=file) if script.may_hold(path) or templates.may_hold(path) else defined
    from pinledger.discovery.broken_files import faults_that_count

    findings = faults_that_count(workspace, path, defined.findings)
    is_reported = any(finding.severity != "note" for finding in findings)
    return replace(defined, findings=findings, unparsed=None if is_reported else file)
