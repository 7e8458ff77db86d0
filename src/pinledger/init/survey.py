"""Finds what could go in a new ledger: servers and env files that no ledger has yet, and that CI will see too."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections import Counter
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.check.report import ServerKey
from pinledger.check.scan import server_report
from pinledger.check.scope import files_under
from pinledger.core.findings import InputError
from pinledger.discovery.duplicates import ServerPlace, started_by_deployments
from pinledger.discovery.servers import discover
from pinledger.discovery.undeployed import ARCHIVES_AND_DOCS
from pinledger.engines.server import Server
from pinledger.formats.env import Dialect, EnvFile, read_env_as
from pinledger.formats.registry import without_sample_suffix
from pinledger.init.charts import ChartKeys, chart_of
from pinledger.init.dialects import dialect_of
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.checkout import cloned
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import NOTHING_TO_CHECK
from pinledger.runtimes.compose.launchers import is_given_env_file
from pinledger.runtimes.kubernetes.rendering import CHART_FILE, is_rendering
from pinledger.runtimes.registry import has_reader

_ENV_FILE = re.compile(r"(?:^|/)\.env(?:\.[^/]+)?$|\.env$")
_NOT_ENV = (".json", ".yaml", ".yml", ".toml", ".md", ".py", ".js", ".ts")
_NOT_DEPLOYED = re.compile(
    rf"(?:^|/)[_.]*(?:tests?|testdata|e2e|fixtures|{ARCHIVES_AND_DOCS}|examples?|samples?)/"
    r"|(?:^|[/._-])(?:example|sample)s?(?:[._-][^/]*)?\Z|\.(?:template|dist)\Z|(?:^|/)ci/[^/]*values[^/]*\Z",
    re.IGNORECASE,
)
_ADDRESS_KNOBS = ("host", "port", "api_key")
_ENGINE_KNOB = re.compile(r"MAX_(?:NUM_)?SEQS|MODEL_LEN|GPU_MEM|GPU_LAYERS|KV_CACHE|VRAM|(?:^|_)CTX(?:_|$)")
_RENDER_IT = "run `pinledger init --render` to take in the servers of Helm charts"
_SHARED_NAME = "servers in it share a name, so a ledger cannot tell them apart"
_PRIVATE = "its knobs come from a git-ignored file, so its pins would differ in CI"


class FoundServer(NamedTuple):
    """A server that no ledger names yet."""

    path: str
    server: Server
    env_files: tuple[str, ...] = ()
    """The env files that a script hands to Compose with it."""
    chart: ChartKeys | None = None
    """What renders it, if Helm does."""


class FoundEnv(Struct, frozen=True):
    """An env file that no ledger names yet, with its dialect if something shows it."""

    path: str
    dialect: Dialect | None
    env: EnvFile


class Survey(Struct):
    """What a place holds for `init`."""

    ledgers: list[str]
    """The ledgers that are there already."""
    counts: Counter[str]
    """The number of servers in each file, whether or not they belong in a ledger."""
    servers: list[FoundServer] = field(default_factory=list)
    unnamed: dict[str, list[FoundServer]] = field(default_factory=dict)
    """By ledger, the servers that are in its files and in no ledger."""
    envs: list[FoundEnv] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file that was left out."""
    has_unrendered_chart: bool = False

    @property
    def has_deployment(self) -> bool:
        """Whether there is anything but examples and wrappers, and so something for CI to check."""
        return bool(self.ledgers or self.servers or self.envs or {_SHARED_NAME, _PRIVATE} & {*self.left_out.values()})


def survey(workspace: Workspace, place: str) -> Survey:
    """Find the servers and env files under `place` that belong in new ledgers, and say why others are left out.

    Raises InputError if there is nothing at all.
    """
    checkout = cloned(workspace)
    (taken, named), paths = _in_ledgers(workspace, place), files_under(checkout, [place])
    defined = {path: discover(checkout, path).servers for path in paths if has_reader(checkout, path)}
    found = Survey(sorted(set(taken.values())), Counter({path: len(servers) for path, servers in defined.items()}))
    found.has_unrendered_chart = not is_rendering() and any(posixpath.basename(path) == CHART_FILE for path in paths)
    repeated = started_by_deployments([ServerPlace.of(path, server) for path in defined for server in defined[path]])
    envs = [path for path in paths if _ENV_FILE.search(without_sample_suffix(path)) and not path.endswith(_NOT_ENV)]
    for path in paths:
        is_env = path in envs
        servers = [server for server in defined.get(path, ()) if ServerPlace.of(path, server) not in repeated]
        if path in taken:
            servers = [one for one in servers if (one.path, one.name) not in named and not _is_bare_wrapper(one)]
            if servers and not discover(checkout, path).is_rendered:
                unnamed = (_with_env_files(checkout, FoundServer(path, server), envs) for server in servers)
                found.unnamed.setdefault(taken[path], []).extend(unnamed)
        elif is_env and not servers and any(defined.values()) and _NOT_DEPLOYED.search(path[len(place) :]):
            continue  # Nobody expects a sample env file in a ledger, though it may stand in for a server's own.
        elif (servers or is_env) and _NOT_DEPLOYED.search(path[len(place) :]):
            found.left_out[path] = "an example, a test or an archive; name it to include it"
        elif servers and discover(checkout, path).is_rendered:
            _add_rendered(found, checkout, path, servers)
        elif servers:
            _add_servers(found, path, servers, discover(workspace, path).servers)
        elif is_env:
            _add_env(found, checkout, path)
    if not (found.servers or found.envs or found.ledgers or found.left_out):
        message = "found no model server that could be read, and no env file, so nothing was written"
        remedy = "`pinledger scan` lists what it sees and cannot read; files that git ignores are passed over"
        raise NOTHING_TO_CHECK.error(None, message, _RENDER_IT if found.has_unrendered_chart else remedy)
    found.servers = [_with_env_files(checkout, server, envs) for server in found.servers]
    if any(defined.values()):
        _drop_unrelated_envs(found)
    return found


def _in_ledgers(workspace: Workspace, place: str) -> tuple[dict[str, str], set[ServerKey]]:
    """Return the ledger of each file under `place` that is a ledger or a source, and the servers that any names."""
    taken, named = {}, set[ServerKey]()
    for ledger in filter(is_ledger, workspace.tree.files()):
        taken[ledger] = ledger
        with contextlib.suppress(InputError):
            loaded = load_ledger(workspace, ledger)
            taken.update({path: ledger for source in loaded.sources.values() for path in source.paths})
            named.update((entry.server.path, entry.server.name) for entry in loaded.servers)
    return {path: taken[path] for path in files_under(workspace, [place]) if path in taken}, named


def _add_servers(found: Survey, path: str, in_ci: list[Server], here: list[Server]) -> None:
    names, as_here = Counter(server.name for server in in_ci), [_pinned(server) for server in here]
    for server in in_ci:
        if _is_bare_wrapper(server):
            found.left_out[path] = "a wrapper that sets nothing of its own"
        elif names[server.name] > 1:
            found.left_out[path] = _SHARED_NAME
        elif _pinned(server) not in as_here:
            found.left_out[path] = _PRIVATE
        else:
            found.servers.append(FoundServer(path, server))


def _add_rendered(found: Survey, workspace: Workspace, path: str, servers: list[Server]) -> None:
    chart, rendered = chart_of(workspace, path)
    as_a_source = [_pinned(server) for server in rendered]
    for server in servers:
        if _pinned(server) in as_a_source:
            found.servers.append(FoundServer(path, server, chart=chart))
        else:
            found.left_out[path] = "a ledger's `chart:` cannot install it as the repository does"


def _is_bare_wrapper(server: Server) -> bool:
    """Return whether a script starts an engine with only what its caller passes, apart from an address."""
    stated = (name for name, knob in server.knobs.items() if knob.typed is not None and not knob.typed.unknown)
    return server.launch.runtime == "shell" and all(name in _ADDRESS_KNOBS for name in stated)


def _drop_unrelated_envs(found: Survey) -> None:
    """Leave out the env files that have no engine's knob. Servers that load one read it in any case."""
    for env in list(found.envs):
        if not any(map(_ENGINE_KNOB.search, env.env.values)):
            found.envs.remove(env)
            found.left_out[env.path] = "an env file with no knob of a model server; name it to include it"


def _with_env_files(workspace: Workspace, found: FoundServer, envs: list[str]) -> FoundServer:
    """Add the env files that a script hands to Compose with this server.

    A sample counts only in place of the file itself, and a `.env` is read without being named.
    """
    if found.server.launch.runtime != "compose":
        return found
    beside = (path for path in envs if posixpath.dirname(path) == posixpath.dirname(found.path))
    given = [path for path in beside if is_given_env_file(workspace, found.path, path)]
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
        found.envs.append(FoundEnv(path, dialect, env))
