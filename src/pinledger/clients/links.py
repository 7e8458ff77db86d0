"""Links each call to the servers that answer it, through routers and gateways."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from pinledger.clients.addresses import AddressBook, Miss, Reach, Url
from pinledger.clients.calls import Call
from pinledger.clients.listeners import Listener, Offer, Place
from pinledger.clients.nearby import NearbyIndex, home_folder
from pinledger.core.source import Span
from pinledger.repo.workspace import folders_above

_VARIABLE = re.compile(r"os\.environ/(\w+)|\{env:(\w+)\}|\$\{(\w+)\}")
_FILLED_IN = re.compile(r"[$<]|\{\{|os\.environ/")
_MOST_GATEWAYS = 3
_GATEWAY_PORT = 4000
_UPSTREAM = "/upstream/"
"""Under this path, llama-swap picks the model by the next part of the path."""


class Route(Struct, frozen=True, kw_only=True):
    """One way in which a call may be answered."""

    first: Listener
    """The process at the address."""
    offer: Offer | None = None
    """The server in the end. None where that is not known, or is someone else's."""
    is_certain: bool = False
    miss: Miss | None = None
    known_names: tuple[str, ...] | None = None
    """The names that `first` does take, if it refuses the one asked for."""
    via: Call | None = None
    """The gateway's own call that passes the request on."""

    @property
    def is_direct(self) -> bool:
        return self.offer is not None and self.offer is self.first.offer and not self.first.routed_names


class Link(Struct, frozen=True):
    """A call, with the ways in which it may be answered. Several are alternatives, of which one must suit it."""

    call: Call
    url: Url
    routes: Sequence[Route]
    owner: Listener | None = None
    """The gateway whose own call this is, if that is known."""

    @property
    def gateway(self) -> Listener | None:
        """The gateway that answers at the address, if one does."""
        return next((route.first for route in self.routes if route.first.is_gateway and not route.miss), None)

    @property
    def paths(self) -> set[str | None]:
        """The files that define its client, its gateway and its servers."""
        paths = {self.call.found_in, self.call.span.path, self.call.site.project, self.call.ledger}
        for route in self.routes:
            paths |= {route.first.site.project, route.offer.path if route.offer else None}
            paths.add(route.via.found_in if route.via else None)
        return paths

    @property
    def servers(self) -> list[Offer]:
        """The servers that may answer. Those that take the name asked for are preferred."""
        reached = [route for route in self.routes if route.miss is None]
        offers = [route.offer for route in [r for r in reached if r.known_names is None] or reached if route.offer]
        return list({(offer.path, offer.name): offer for offer in offers}.values())


def link_calls(
    calls: Sequence[Call], listeners: Sequence[Listener], may_be_service: Callable[[str], bool]
) -> list[Link]:
    """Return a link for each call whose address leads to one of the repository's servers or gateways."""
    return list(_Linker(calls, listeners, may_be_service).links())


class _Linker:
    def __init__(
        self, calls: Sequence[Call], listeners: Sequence[Listener], may_be_service: Callable[[str], bool]
    ) -> None:
        self.behind: dict[Place, list[Listener]] = defaultdict(list)
        self.unplaced = NearbyIndex[Listener]()
        """The models of each llama-swap whose address no file gives, by name."""
        self.mounting: dict[str, list[tuple[Listener, str | Span]]] = defaultdict(list)
        self.overlays: dict[tuple[str, str], list[Listener]] = defaultdict(list)
        """The Compose servers that run only if their file is added with `-f`, by folder and service."""
        for listener in listeners:
            if listener.offer and listener.site.runtime == "compose" and not listener.site.is_active:
                self.overlays[_service_in_folder(listener)].append(listener)
            if listener.front:
                self.behind[listener.front].append(listener)
            elif listener.site.runtime == "llama-swap":
                for name in listener.routed_names:
                    self.unplaced.add(name, listener.site.project, listener)
            for mounted in listener.mounted:
                self.mounting[mounted if isinstance(mounted, str) else mounted.path].append((listener, mounted))
        self.book = AddressBook(
            (one for one in listeners if one.front is None and one.site.runtime != "llama-swap"), may_be_service
        )
        self.models_of: dict[Listener | None, list[Call]] = defaultdict(list)
        """The models of each gateway. Under None are those of a file that no container mounts."""
        self.gateways = [listener for listener in listeners if listener.is_gateway]
        self.gateway_at = {(one.site.project, one.site.name): one for one in self.gateways}
        placed = [placed for call in calls for placed in self._placed(call)]
        # A gateway's model says more than the variable alone that gives its address.
        taken = {repr(call.address.span) for call in placed if call.address and call.offered_as}
        self.calls = [one for one in placed if one.sign or not one.address or repr(one.address.span) not in taken]

    def links(self) -> Iterator[Link]:
        owners = {id(call): gateway for gateway in self.gateways for call in self._models(gateway)}
        seen = set()
        for call in self.calls:
            url = Url.parse(call.address)
            if url and (url.scheme or call.needs_scheme) and (routes := self._routes(call, url, 0)):
                # Overlays and containers that share a file often make the very same call.
                limits = [limit and limit.count for limit in (call.context, call.input, call.output)]
                key = (
                    repr(call.span),
                    url,
                    call.model_name,
                    *limits,
                    *((id(r.first), r.is_certain, r.miss) for r in routes),
                )
                if key not in seen:
                    seen.add(key)
                    yield Link(call, url, routes, owners.get(id(call)))
        yield from self._broken_references()

    def _broken_references(self) -> Iterator[Link]:
        """Yield a link for each name by which a gateway refers to a model that it does not have."""
        for gateway in self.gateways:
            url = Url("http", gateway.site.name, gateway.port or _GATEWAY_PORT, "")
            for call in (one for one in self._models(gateway) if one.is_reference and one.model_name):
                routes = self._through_gateway(call, Route(first=gateway), 0)
                if all(route.known_names is not None for route in routes):
                    yield Link(call, url, routes, gateway)

    def _placed(self, call: Call) -> Iterator[Call]:
        """Yield the call as each container that mounts its file makes it, or else as it is."""
        own = self.gateway_at.get((call.site.project, call.site.name))
        readers: Sequence[Listener | None] = [own] if call.site.project else self._readers(call)
        for reader in readers or [None]:
            placed = call
            if reader is not None:
                variable = _VARIABLE.fullmatch(call.address.value) if call.address else None
                names = [variable[variable.lastindex or 0]] if variable else call.address_variables
                address = next(filter(None, map(reader.site.urls.get, names)), None)
                placed = replace(call, site=reader.site, address=address or call.address)
            if call.offered_as or call.is_reference:
                self.models_of[reader].append(placed)
            yield placed

    def _readers(self, call: Call) -> list[Listener]:
        span, found = call.span, []
        for path in (span.path, *(folder or "." for folder in folders_above(span.path))):
            for listener, mounted in self.mounting.get(path, ()):
                if isinstance(mounted, Span):
                    is_read = mounted.start <= span.start <= mounted.end
                else:  # A whole folder is mounted for many reasons.
                    is_read = path == span.path or bool(call.sign and re.search(call.sign, listener.program))
                found += [listener] if is_read else []
        return list(dict.fromkeys(found))

    def _routes(self, call: Call, url: Url, depth: int) -> list[Route]:
        reaches = self.book.resolve(call, url)
        reaches = [*reaches, *self._in_overlays(reaches)]
        if not reaches and ((url.is_on_host and call.site.runtime != "kubernetes") or url.host == "llama-swap"):
            return [Route(first=one, offer=one.offer) for one in self.unplaced.near(call.model_name, call)]
        routes = [route for reach in reaches for route in self._answers(call, url, reach, depth)]
        is_ours = any(
            route.first.offer or route.first.is_gateway or route.first.place in self.behind for route in routes
        )
        return routes if is_ours else []

    def _in_overlays(self, reaches: Sequence[Reach]) -> Iterator[Reach]:
        """Yield each reached Compose service as an optional file changes it, which is an alternative to it."""
        reached = {reach.listener.place for reach in reaches}
        for reach in reaches:
            if reach.listener.site.runtime == "compose" and not reach.miss:
                overlays = self.overlays.get(_service_in_folder(reach.listener), ())
                yield from (Reach(one, reach.is_certain) for one in overlays if one.place not in reached)

    def _answers(self, call: Call, url: Url, reach: Reach, depth: int) -> list[Route]:
        listener, name = reach.listener, call.model_name
        is_certain = reach.is_certain and call.site.is_active and listener.site.is_active
        route = Route(first=listener, is_certain=is_certain, miss=reach.miss)
        if reach.miss:
            return [replace(route, offer=listener.offer)]
        if listener.is_gateway:
            return self._through_gateway(call, route, depth) if name and depth < _MOST_GATEWAYS else [route]
        if models := self.behind.get(listener.place):
            names = tuple(name for model in models for name in model.routed_names)
            if url.path.startswith(_UPSTREAM):
                name = max((one for one in names if f"{url.path}/".startswith(f"{_UPSTREAM}{one}/")), default=None)
            picked = [model for model in models if name in model.routed_names]
            if picked or name is None or "*" in names:
                return [replace(route, offer=model.offer) for model in picked] or [route]
            return [replace(route, known_names=names, is_certain=is_certain and not listener.has_more_models)]
        offer = listener.offer
        if offer and offer.checks_name and name and not _is_served(name, offer.names, call):
            return [replace(route, offer=offer, known_names=offer.names)]
        return [replace(route, offer=offer)]

    def _through_gateway(self, call: Call, route: Route, depth: int) -> list[Route]:
        gateway, name = route.first, call.model_name or ""
        models = [one for one in self._models(gateway) if one.offered_as and one is not call]
        picked = [one for one in models if one.offered_as == name] or [
            one
            for one in models
            if fnmatchcase(name, one.offered_as)
            or (not one.is_reference and _is_served(name, [one.model_name or ""], None))
        ]
        routes = []
        for model in [one for one in picked if one.is_reference] or picked:
            if model.is_reference and model.model_name and depth < _MOST_GATEWAYS:
                # An alias whose target is missing has a finding of its own.
                aliased = self._through_gateway(model, route, depth + 1)
                routes += [one for one in aliased if one.known_names is None] or [replace(route, via=model)]
                continue
            asked = replace(model, model=call.model) if "*" in model.offered_as else model
            url = Url.parse(model.address)
            onward = [one for one in self._routes(asked, url, depth + 1) if not one.miss] if url else []
            onward = [one for one in onward if one.known_names is None] or onward
            routes += [
                replace(route, offer=one.offer, via=model, is_certain=route.is_certain and one.is_certain)
                for one in onward
            ] or [replace(route, via=model)]
        if routes:
            return routes
        # LiteLLM's operator can register each server of its namespace under the name of its Service.
        if gateway.site.runtime == "kubernetes" and (own := self.book.behind_service(name, gateway.site.namespace)):
            return [replace(route, offer=server.offer, is_certain=False) for server in own]
        is_listed = any(not one.is_reference for one in models)
        if not is_listed or gateway.has_more_models or any(_FILLED_IN.search(one.offered_as) for one in models):
            return [route]
        return [replace(route, known_names=tuple(one.offered_as for one in models), is_certain=False)]

    def _models(self, gateway: Listener) -> list[Call]:
        """Return the models that a gateway has mounted, or else those of its namespace or under its folder."""
        if gateway in self.models_of:
            return self.models_of[gateway]
        namespace, folder = gateway.site.namespace, home_folder(gateway.site.project)
        self.models_of[gateway] = [
            call
            for call in self.models_of.get(None, ())
            if (
                call.site.namespace == namespace
                if namespace and call.site.namespace
                else folder in folders_above(call.found_in)
            )
        ]
        return self.models_of[gateway]


def _service_in_folder(listener: Listener) -> tuple[str, str]:
    return posixpath.dirname(listener.site.project), listener.site.name


def _is_served(name: str, names: Sequence[str], call: Call | None) -> bool:
    """Return whether `name` is among `names`. A program that was not read may drop a prefix such as `openai/`."""
    is_among = f" {name} " in f" {' '.join(names)} "  # `names` were split at spaces, which a name may hold.
    return is_among or (not (call and call.is_exact) and name.partition("/")[2] in filter(None, names))
