"""Resolves a client's address as the network would, to the processes that may answer it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pinledger.clients.calls import Call, Site
from pinledger.clients.listeners import Listener, Port, ServiceAddress
from pinledger.clients.nearby import NearbyIndex
from pinledger.core.findings import nearest
from pinledger.core.source import Span
from pinledger.core.text import Text

_URL = re.compile(
    r"(?:(https?)://(?:[^/?#\s]*@)?)?([\w.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?(/[^?#\s]*)?(?:[?#].*)?", re.IGNORECASE
)
_SERVICE = re.compile(r"([\w-]+)(?:\.([\w-]+)(\.svc(?:\.[\w.-]+)?)?)?")
_SERVER_WORD = re.compile(r"vllm|sglang|llama|\Allm\b")
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "0.0.0.0", "[::1]"})
_CONTAINERS_HOST = frozenset({"host.docker.internal", "host.containers.internal", "172.17.0.1"})


class Url(NamedTuple):
    scheme: str
    """It is "" where the address is typed with a port and no scheme."""
    host: str
    port: int
    path: str
    """Without a final slash."""

    @classmethod
    def parse(cls, text: Text | None) -> Url | None:
        """Return the parts of an address, or None if it is not a known HTTP URL."""
        if text is None or text.unknown or not (match := _URL.fullmatch(text.value)) or not (match[1] or match[3]):
            return None
        scheme = (match[1] or "").lower()
        port = int(match[3] or (443 if scheme == "https" else 80))
        return cls(scheme, match[2].lower().rstrip("."), port, (match[4] or "").rstrip("/"))

    @property
    def is_on_host(self) -> bool:
        return self.host in _LOOPBACK or self.host in _CONTAINERS_HOST

    def __str__(self) -> str:
        """Return it without the credentials and the query, which may be secret."""
        return f"{self.scheme}://{self.host}:{self.port}{self.path}".removeprefix("://")


class Miss(NamedTuple):
    """Why an address that is meant for a listener does not reach it."""

    cause: str
    """The end of the sentence "the client calls this address, but ..."."""
    remedy: str
    span: Span | None = None


class Reach(NamedTuple):
    """One listener that an address may mean."""

    listener: Listener
    is_certain: bool
    """Whether the repository shows that the client and the listener share a network."""
    miss: Miss | None = None


class AddressBook:
    """The repository's listeners, by each name and port that leads to them."""

    def __init__(self, listeners: Iterable[Listener], may_be_service: Callable[[str], bool]) -> None:
        """`may_be_service` returns whether some manifest or chart of the repository may make a Service of a name."""
        self._may_be_service = may_be_service
        self._by_namespace: dict[str, list[tuple[Listener, ServiceAddress]]] = defaultdict(list)
        self._by_project: dict[str, list[Listener]] = defaultdict(list)
        self._by_name = NearbyIndex[Listener]()
        self._by_service = NearbyIndex[tuple[Listener, ServiceAddress]]()
        """By a Service's name alone, and by its name with its namespace."""
        self._by_host_port = NearbyIndex[tuple[Listener, Port]]()
        self._by_model = NearbyIndex[Listener]()
        for listener in listeners:
            path = listener.site.project
            self._by_project[path].append(listener)
            for name in listener.names:
                self._by_name.add(name, path, listener)
            for service in listener.services:
                self._by_service.add(service.name, path, (listener, service))
                for namespace in _namespaces(service):
                    self._by_service.add((service.name, namespace), path, (listener, service))
                    self._by_namespace[namespace] += [(listener, service)] if listener.offer else []
            for port, target in _host_ports(listener):
                self._by_host_port.add(port, path, (listener, target))
            for name in listener.offer.names if listener.offer else ():
                self._by_model.add(name, path, listener)

    def resolve(self, call: Call, url: Url) -> list[Reach]:
        """Return the listeners that `url` may mean to `call`. Someone else's address gives none."""
        site = call.site
        if url.host in _LOOPBACK and site.mode != "host":
            return self._in_own_network(call, url)
        if url.is_on_host:
            return self._on_host(call, url)
        if url.host in site.extra_hosts:
            return []
        by_name = [] if site.runtime == "kubernetes" else self._by_container_name(call, url)
        found = by_name or (self._by_service_name(call, url) if site.runtime in ("", "kubernetes") else [])
        return found or self._left_behind(call, url)

    def _left_behind(self, call: Call, url: Url) -> list[Reach]:
        """Return a miss for a name that nothing here has, if it plainly meant a server that was renamed or removed."""
        site, match = call.site, _SERVICE.fullmatch(url.host)
        if match is None or not site.is_active:
            return []
        name, stated, _ = match.groups()
        if site.runtime == "compose":
            # On any other network, a container of another project may have the name.
            is_closed = not stated and site.networks == {"default"} and not self._by_name.everywhere(name)
            servers = [one for one in self._by_project.get(site.project, ()) if is_closed and one.offer]
            servers = [one for one in servers if not _refuses(one, call.model_name)]
            named = {one.site.name: one for one in servers if one.port == url.port and _SERVER_WORD.search(name)}
            cause = f"its project has no service {name}"
        else:
            namespace = stated or site.namespace
            servers_there = self._by_namespace.get(namespace, []) if namespace and (match[3] or site.runtime) else []
            serving = set(self._by_model.everywhere(call.model_name))
            named = {service.name: one for one, service in servers_there if one in serving or _SERVER_WORD.search(name)}
            named = {} if url.scheme == "https" or not named or self._may_be_service(name) else named
            cause = f"the repository has no Service {name} in namespace {namespace}"
        if not named:
            return []
        meant = nearest(name, named, cutoff=0) or ""
        return [
            Reach(named[meant], False, Miss(cause, f"call a server that is there, such as {meant}, or remove this"))
        ]

    def behind_service(self, name: str, namespace: str) -> list[Listener]:
        """Return the listeners that a Service of this name selects, in a namespace that may be this one."""
        named = [pair for pair in self._by_service.everywhere(name) if _may_equal(pair[1].namespace, namespace)]
        return [one for one, _ in _applied(named)]

    def _in_own_network(self, call: Call, url: Url) -> list[Reach]:
        """Resolve `localhost` in a container, where it is that container, its pod, or those that share its network."""
        site, project = call.site, self._by_project.get(call.site.project, [])
        together = [one for one in project if _network_owner(one.site) == _network_owner(site)]
        if found := [Reach(one, True) for one in together if one.port == url.port]:
            return found
        # A variable from a shared env file may be meant for programs on the host.
        is_meant = call.is_exact or (call.address is not None and call.address.origin != "env-file")
        if site.mode != "own" or site.runtime != "compose" or not is_meant or len(together) > 1:
            return []
        return [
            Reach(
                one, False, Miss(f"in its container, {url.host} is not {one.site.name}", _call_by_name(one), one.span)
            )
            for one in project
            if one.offer and url.port in (one.port, *(port for port, _ in one.published))
        ]

    def _on_host(self, call: Call, url: Url) -> list[Reach]:
        if call.site.runtime == "kubernetes":
            return []
        found = [
            Reach(one, one.site.project == call.site.project)
            for one, target in self._by_host_port.near(url.port, call)
            if _may_equal(target, one.port) or one.offer is None
        ]
        if self._by_host_port.everywhere(url.port):
            return found
        # Any other program may have this port. Only the model's name shows that one of ours is meant.
        serving = self._by_model.near(call.model_name, call)
        if any(one.offer is None or one in serving for one, _ in self._by_host_port.everywhere(None)):
            return []
        misses = []
        for one in serving:
            if ports := [port for port, target in _host_ports(one) if port and target == one.port]:
                cause = f"{one.site.name}, which serves that model, is on the host's port {ports[0]}"
                misses.append(Reach(one, False, Miss(cause, f"call port {ports[0]}", one.span)))
        return misses

    def _by_container_name(self, call: Call, url: Url) -> list[Reach]:
        site = call.site
        found = []
        for owner in self._by_name.near(url.host, call):
            is_own = owner.site.project == site.project and site.runtime == "compose" and site.mode == "own"
            sharing = [one for one in self._by_project[owner.site.project] if one.site.shared_with in owner.names]
            for one in (owner, *sharing):
                miss = None
                if owner.site.mode == "host" or (site.runtime and site.mode == "host"):
                    # The host's own resolver may know the name all the same.
                    if owner.site.project == site.project and site.runtime == "compose":
                        cause = "a service's name does not resolve to or from the host's network"
                        remedy = "call the server's port on the host" if site.mode == "host" else _call_by_name(one)
                        found.append(Reach(one, False, Miss(cause, remedy, one.span)))
                    continue
                if is_own and owner.site.mode == "own" and site.networks.isdisjoint(owner.site.networks):
                    miss = Miss(f"it shares no network with {owner.site.name}", "put both on one network", owner.span)
                elif not _may_equal(one.port, url.port):
                    is_published = (url.port, one.port) in one.published
                    cause = f"{one.site.name} listens on port {one.port}"
                    cause += f", and {url.port} is only the host's port" if is_published else ""
                    miss = Miss(cause, f"call port {one.port}", one.port_span or one.span)
                found.append(Reach(one, is_own, miss))
        return found

    def _by_service_name(self, call: Call, url: Url) -> list[Reach]:
        if not (match := _SERVICE.fullmatch(url.host)):
            return []
        name, stated, is_qualified = match.groups()
        in_cluster, namespace = call.site.runtime == "kubernetes", stated or call.site.namespace
        named = self._by_service.near(name, call)
        here = self._by_service.near((name, namespace), call)
        # Without `.svc`, a name of two parts may as well be a host in someone's domain.
        if not here and (is_qualified or not stated or (in_cluster and url.scheme != "https")):
            here = [(one, service) for one, service in named if _may_equal(service.namespace, namespace)]
        found = []
        for one, service in _applied(here):
            # A chart's Service is typed in a template, and its pods and clients belong to the values.
            is_together = call.found_in == service.span.path or (
                call.found_in == one.site.project and not service.namespace
            )
            is_certain = namespace in _namespaces(service) or (not namespace and is_together)
            targets = [target for port, target in service.ports if _may_equal(port, url.port)]
            # A server is often parked for a while, and a gateway is not.
            if is_certain and in_cluster and call.site.is_active and one.is_gateway and one.is_switched_off:
                miss = Miss(f"the gateway behind {name} is switched off", "switch it on, or call a server", one.span)
                found.append(Reach(one, False, miss))
            elif not targets and service.ports:
                ports = " or ".join(str(port) for port, _ in service.ports)
                miss = Miss(f"Service {name} has only port {ports}", f"call port {ports}", service.span)
                found.append(Reach(one, is_certain, miss))
            elif any(_may_equal(target, one.port) for target in targets):
                found.append(Reach(one, is_certain))
        if not here and not stated and in_cluster:
            for one, service in named[:1]:
                cause = f"Service {name} is in namespace {service.namespace}, and the client in {namespace}"
                found.append(Reach(one, False, Miss(cause, f"call {name}.{service.namespace}", service.span)))
        return found


def _refuses(listener: Listener, name: str | None) -> bool:
    """Return whether a server would refuse a model's name, which suggests that the client means another."""
    return bool(name and listener.offer and listener.offer.checks_name and name not in listener.offer.names)


def _namespaces(service: ServiceAddress) -> list[str]:
    """Return a Service's namespace. Where its files do not say, a GitOps repository names a folder after it."""
    return [service.namespace] if service.namespace else service.span.path.split("/")[:-1]


def _applied(found: list[tuple[Listener, ServiceAddress]]) -> list[tuple[Listener, ServiceAddress]]:
    """Return the pods that the cluster runs, or all if it runs none. One that is left out answers nobody."""
    return [pair for pair in found if pair[0].site.is_active] or found


def _host_ports(listener: Listener) -> Sequence[tuple[Port, Port]]:
    """Return the ports that a listener takes on a machine where clients run too, each with its own port."""
    if listener.site.runtime == "kubernetes":
        return ()
    is_listening = listener.port is not None or listener.offer is not None
    return [(listener.port, listener.port)] if listener.site.mode == "host" and is_listening else listener.published


def _network_owner(site: Site) -> str:
    """Return the name of the pod or service whose network a process uses."""
    return site.shared_with or site.name.partition("/")[0]


def _call_by_name(listener: Listener) -> str:
    host = "host.docker.internal" if listener.site.mode == "host" else listener.site.name
    return f"call {host}:{listener.port or 'PORT'}"


def _may_equal(one: object, other: object) -> bool:
    """Return whether two ports or namespaces are equal, or either is not known."""
    return not one or not other or one == other
