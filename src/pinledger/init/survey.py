"""Finds what could go in a new ledger: servers and env files that no ledger has yet, and that CI will see too."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections import Counter
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.check.scan import server_report
from pinledger.check.scope import files_under
from pinledger.core.findings import InputError
from pinledger.discovery.duplicates import ServerPlace, started_by_deployments
from pinledger.discovery.servers import discover
from pinledger.engines.server import Server
from pinledger.formats.env import Dialect, EnvFile, read_env_as
from pinledger.formats.registry import without_sample_suffix
from pinledger.init.dialects import dialect_of
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.checkout import cloned
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.compose.launchers import is_given_env_file
from pinledger.runtimes.registry import may_hold_launches

_ENV_FILE = re.compile(r"(?:^|/)\.env(?:\.[^/]+)?$|\.env$")
_NOT_ENV = (".json", ".yaml", ".yml", ".toml", ".md", ".py", ".js", ".ts")
_NOT_DEPLOYED = re.compile(r"(?:^|/)[_.]?(?:tests?|testdata|fixtures|archived?|deprecated)/", re.IGNORECASE)


class FoundServer(NamedTuple):
    """A server that no ledger names yet."""

    path: str
    server: Server
    env_files: tuple[str, ...] = ()
    """The env files that a script hands to Compose with it."""


class FoundEnv(Struct, frozen=True):
    """An env file that no ledger names yet, with its dialect if something shows it."""

    path: str
    dialect: Dialect | None
    env: EnvFile


class Folder(Struct):
    """The servers and env files that would go in one ledger."""

    servers: list[FoundServer] = field(default_factory=list)
    envs: list[FoundEnv] = field(default_factory=list)


class Survey(Struct):
    """What a place holds for `init`, by folder."""

    ledgers: list[str]
    """The ledgers that are there already."""
    folders: dict[str, Folder] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file that was left out."""

    def folder_of(self, path: str) -> Folder:
        return self.folders.setdefault(posixpath.dirname(path), Folder())


def survey(workspace: Workspace, place: str) -> Survey:
    """Find the servers and env files under `place` that belong in new ledgers, and say why others are left out."""
    checkout = cloned(workspace)
    taken = _in_ledgers(workspace, place)
    found = Survey(sorted(set(taken.values())))
    paths = files_under(checkout, [place])
    defined = {path: discover(checkout, path).servers for path in paths if may_hold_launches(path)}
    repeated = started_by_deployments([ServerPlace.of(path, server) for path in defined for server in defined[path]])
    for path in paths:
        if path in taken:
            continue
        is_env = _ENV_FILE.search(without_sample_suffix(path)) is not None and not path.endswith(_NOT_ENV)
        servers = [server for server in defined.get(path, ()) if ServerPlace.of(path, server) not in repeated]
        if (servers or is_env) and _NOT_DEPLOYED.search(path[len(place) :]):
            found.left_out[path] = "in a folder of tests or archives; name that folder to include it"
        elif servers:
            _add_servers(found, path, servers, discover(workspace, path).servers)
        elif is_env:
            _add_env(found, checkout, path)
    for folder in found.folders.values():
        folder.servers = [_with_env_files(checkout, server, folder.envs) for server in folder.servers]
    return found


def _in_ledgers(workspace: Workspace, place: str) -> dict[str, str]:
    """Return each file under `place` that is a ledger or a ledger's source, with that ledger."""
    taken = {}
    for ledger in filter(is_ledger, workspace.tree.files()):
        taken[ledger] = ledger
        with contextlib.suppress(InputError):
            sources = load_ledger(workspace, ledger).sources.values()
            taken.update({path: ledger for source in sources for path in source.paths})
    return {path: taken[path] for path in files_under(workspace, [place]) if path in taken}


def _add_servers(found: Survey, path: str, in_ci: list[Server], here: list[Server]) -> None:
    names, as_here = Counter(server.name for server in in_ci), [_pinned(server) for server in here]
    for server in in_ci:
        if names[server.name] > 1:
            found.left_out[path] = "servers in it share a name, so a ledger cannot tell them apart"
        elif _pinned(server) not in as_here:
            found.left_out[path] = "its knobs come from a git-ignored file, so its pins would differ in CI"
        else:
            found.folder_of(path).servers.append(FoundServer(path, server))


def _with_env_files(workspace: Workspace, found: FoundServer, envs: list[FoundEnv]) -> FoundServer:
    """Add the env files that a script hands to Compose with this server.

    A sample counts only in place of the file itself, and a `.env` is read without being named.
    """
    if found.server.launch.runtime != "compose":
        return found
    given = [env.path for env in envs if is_given_env_file(workspace, found.path, env.path)]
    given = [path for path in given if posixpath.splitext(path)[0] not in given]
    return found if list(map(posixpath.basename, given)) == [".env"] else found._replace(env_files=tuple(given))


def _pinned(server: Server) -> tuple[str | None, ...]:
    report = server_report(ServerEntry((), server))
    return report.name, report.image, *(f"{knob.text} {knob.origin}" for knob in report.derived.values())


def _add_env(found: Survey, workspace: Workspace, path: str) -> None:
    try:
        file = workspace.file(path)
    except InputError as error:
        found.left_out[path] = str(error)
        return
    dialect = dialect_of(workspace, path)
    env = read_env_as(file, dialect)
    if dialect is None and any(finding.severity == "error" for finding in env.findings_for(())):
        found.left_out[path] = "it has errors, and nothing shows which program reads it; try `pinledger read`"
    elif env.values or env.refused:
        found.folder_of(path).envs.append(FoundEnv(path, dialect, env))
