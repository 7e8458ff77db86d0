"""Sorts servers and env files by the host that they are for, as far as the repository shows it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct, field

from pinledger.engines.devices import asks_for_gpu, vendor
from pinledger.engines.server import Server
from pinledger.init.names import stem
from pinledger.init.survey import FoundEnv, FoundServer

_HOST_FOLDER = re.compile(
    r"(?:.*/)?(?:hosts?|machines|nodes|boxes|envs|environments|clusters|sites|systems|host_vars)/([^/]+)(?=/|\.nix\Z)"
)


class FoundHost(Struct):
    """The servers and env files that go in one ledger."""

    name: str
    """What the repository calls it, if anything."""
    servers: list[FoundServer] = field(default_factory=list)
    envs: list[FoundEnv] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*(found.path for found in self.servers), *(found.path for found in self.envs)]))

    @property
    def folder(self) -> str:
        """The innermost folder that holds all its files."""
        return posixpath.commonpath([posixpath.dirname(path) for path in self.paths])

    @property
    def gpu_servers(self) -> list[FoundServer]:
        """The servers that use a GPU, even if by a claim or an operator's setting that is not read."""
        return [found for found in self.servers if asks_for_gpu(found.server) or _shows_gpu(found.server)]

    @property
    def is_in_cluster(self) -> bool:
        return any(found.server.launch.runtime == "kubernetes" for found in self.servers)


def hosts_of(servers: Iterable[FoundServer], envs: Iterable[FoundEnv]) -> list[FoundHost]:
    """Return one host for all that is found, unless folders, inventories, overlays or selectors tell of more."""
    hosts: dict[object, FoundHost] = {}
    for found in servers:
        (folder, named), launch = _host_folder(found.path), found.server.launch
        # Ansible names a server's hosts. Any other variant is a Kustomize overlay.
        variant = "-".join(sorted({host for _, host, _ in launch.hosts})) or found.server.name.partition("@")[2]
        variant = variant or (stem(found.chart.values[-1]) if found.chart and found.chart.values else "")
        terms = [(one.label, value.value) for term in launch.node_terms for one in term for value in one.values]
        name = "-".join(dict.fromkeys(filter(None, [named, variant, _node_name(*terms[-1]) if terms else ""])))
        key = folder, variant, frozenset(terms), launch.runtime == "kubernetes"
        hosts.setdefault(key, FoundHost(name)).servers.append(found)
    for env in envs:
        folder, name = _host_folder(env.path)
        beside = (host for host in hosts.values() if any(_is_beside(env.path, found.path) for found in host.servers))
        host = next(beside, None) or hosts.setdefault((folder, "", frozenset(), False), FoundHost(name))
        host.envs.append(env)
    return list(hosts.values())


def _shows_gpu(server: Server) -> bool:
    terms = (requirement for term in server.launch.node_terms for requirement in term)
    words = " ".join(word for one in terms for word in (one.label, *(value.value for value in one.values)))
    return server.launch.runtime == "kubernetes" and (vendor(server) is not None or "gpu" in words.lower())


def _host_folder(path: str) -> tuple[str, str]:
    """Return a folder such as `hosts/NAME` that holds the file, and the name. Both are empty if there is none."""
    match = _HOST_FOLDER.match(path)
    return (match[0], match[1]) if match else ("", "")


def _node_name(label: str, value: str) -> str:
    return label.rpartition("/")[2] if value in ("true", "yes", "") else value


def _is_beside(path: str, other: str) -> bool:
    return posixpath.dirname(path) == posixpath.dirname(other)
