"""What answers on the network: each launch's names and ports, and what a server offers its clients, as plain data."""

from __future__ import annotations

import re

from msgspec import Struct

from pinledger.clients.calls import Site
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.engines.engine import Unsupported
from pinledger.engines.http_api import ANTHROPIC_CHAT, OPENAI_CHAT, ToolGap
from pinledger.engines.server import Server
from pinledger.engines.settings import is_given, text_of
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.llama_swap.process import is_llama_swap, listen_address
from pinledger.runtimes.router import PRESET_SETTING

Port = int | None
"""None is a port that cannot be known, which may be any."""
Place = tuple[str, int]
_ANOTHERS_PORT = -1
_GATEWAY_IMAGE = re.compile(r"(?:^|/)litellm(?:-database|-non_root)?(?:[:@]|$)")


class Offer(Struct, frozen=True, kw_only=True):
    """What a model server offers its clients."""

    path: str
    name: str
    span: Span
    names: tuple[str, ...] = ()
    """The names that it serves its model under."""
    names_span: Span | None = None
    checks_name: bool = False
    window: int | None = None
    window_span: Span | None = None
    window_is_default: bool = False
    reserves_output: bool = False
    paths: tuple[str, ...] = ()
    """Empty where they are not known."""
    scheme: str = ""
    tool_gap: ToolGap | None = None
    is_official: bool = False
    """Whether it runs the engine's own image, which starts nothing else."""


class ServiceAddress(Struct, frozen=True):
    """A Service's name, with the pod's port behind each of its ports."""

    name: str
    namespace: str
    span: Span
    ports: tuple[tuple[Port, Port], ...]


class Listener(Struct, eq=False, kw_only=True):
    """A process that a client may reach."""

    site: Site
    span: Span
    port: Port = None
    port_span: Span | None = None
    names: frozenset[str] = frozenset()
    published: tuple[tuple[Port, Port], ...] = ()
    """The host's ports, each with the container's port behind it."""
    services: tuple[ServiceAddress, ...] = ()
    program: str = ""
    mounted: tuple[str | Span, ...] = ()
    """The repository's files and folders that it has mounted, and the ConfigMap entries."""
    offer: Offer | None = None
    paths: tuple[str, ...] = ()
    """For llama-swap, the paths at which it takes a chat request and picks the model by name."""
    is_gateway: bool = False
    is_switched_off: bool = False
    has_more_models: bool = False
    """True for a gateway or a router that may know models which the repository does not list."""
    front: Place | None = None
    """The llama-swap or router through which it is reached."""
    routed_names: tuple[str, ...] = ()
    """The names by which that picks it."""

    @property
    def place(self) -> Place:
        return self.span.path, self.span.start


def port_number(text: Text | None) -> Port:
    return int(text.value) if text and not text.unknown and re.fullmatch("[0-9]{1,5}", text.value) else None


def site_of(launch: Launch, found_in: str) -> Site:
    """Return where `launch`, which was read from the file `found_in`, runs."""
    network = launch.network
    urls = {name: text for name, text in launch.env.items() if text.value.startswith("http") or name.endswith("_BASE")}
    place = (network.mode, network.shared_with, frozenset(network.aliases), network.namespace)
    return Site(
        launch.runtime, found_in, launch.name, *place, launch.active and not launch.caveat, urls, network.extra_hosts
    )


def listener_of(launch: Launch, found_in: str, server: Server | None = None) -> Listener:
    """Return how `launch` is reached. `server` is the launch as its engine reads it, if it is a model server."""
    network, image = launch.network, launch.container.image
    words = [word.value for word in launch.argv[:3]]
    listener = Listener(
        site=site_of(launch, found_in),
        span=launch.span,
        is_switched_off=not launch.active,
        program=" ".join([image.value if image else "", *words]),
        offer=offer_of(server) if server else None,
    )
    if launch.front is not None:
        listener.front = launch.front.span.path, launch.front.span.start
        if is_llama_swap(launch.front):
            listener.routed_names = (launch.name.removeprefix(f"{launch.front.name}/"), *launch.aliases)
        else:  # A router's model goes by its section's name, and by its aliases.
            listener.routed_names = (
                launch.name.removeprefix(f"{launch.front.name}/"),
                *(listener.offer.names if listener.offer else ()),
            )
        return listener
    if launch.runtime == "llama-swap":  # Nothing in the repository starts this llama-swap.
        listener.routed_names = (launch.name, *launch.aliases)
    aliases = (alias for names in network.aliases.values() for alias in names)
    listener.names = frozenset(name.value.lower() for name in (*network.names, *aliases))
    listener.published = tuple(
        (port_number(port.published), port_number(port.target)) for port in network.published if port.published
    )
    listener.mounted = tuple(each if isinstance(each, str) else each.span for each in launch.mounted_files().values())
    if launch.listen is not None:
        listener.port, listener.port_span = port_number(launch.listen.port), launch.listen.port.span
        listener.has_more_models = launch.setting(*PRESET_SETTING) is not None
    elif launch.runtime == "llama-swap":
        return listener
    elif is_llama_swap(launch):
        address, is_moved = listen_address(launch), any("-listen" in word.value for word in launch.argv)
        listener.port = port_number(address.port) if address else None if is_moved else 8080
        listener.paths = (OPENAI_CHAT, ANTHROPIC_CHAT)
    elif any(map(_GATEWAY_IMAGE.search, listener.program.split())):
        port = launch.setting("--port", "PORT")
        is_plain = not any("--port" in word.value or " " in word.value for word in launch.argv)
        listener.port = port_number(port) if port else 4000 if is_plain and not launch.env_is_partial else None
        listener.is_gateway, listener.has_more_models = True, "STORE_MODEL_IN_DB" in launch.env
    if server or listener.port or listener.is_gateway:  # Looking for Services is slow.
        listener.services = _services(launch)
    return listener


def _services(launch: Launch) -> tuple[ServiceAddress, ...]:
    named = {port.name: port.number for port in launch.network.ports}
    own = port_number(launch.listen.port) if launch.listen else None
    found = []
    for service in launch.network.services():
        ports = [(port_number(one.port), _target(one.target, named)) for one in service.ports]
        # A headless Service's name is the pod's own address, so no port is mapped.
        ports = [(own, own)] if service.is_headless else ports
        found.append(ServiceAddress(service.name, service.namespace, service.span, tuple(ports)))
    return tuple(found)


def _target(target: Text, named: dict[str, Text]) -> Port:
    """Return the number of a Service's target port. A name that this container does not declare is a sidecar's."""
    if target.value in named:
        return port_number(named[target.value])
    return _ANOTHERS_PORT if not target.unknown and target.value[:1].isalpha() else port_number(target)


def offer_of(server: Server) -> Offer:
    """Return what `server` offers, leaving out whatever an unread setting could change."""
    api, launch = server.engine.http_api, server.launch
    if isinstance(api, Unsupported):
        return Offer(path=server.path, name=server.name, span=launch.span)
    is_read = not server.doubt
    named = _name_text(server)
    names = _split_names(named)
    window = value_or_unknown(server.derived["window"], Evaluator()) if "window" in server.derived else None
    setting = server.window_knob()
    return Offer(
        path=server.path,
        name=server.name,
        span=launch.span,
        names=names,
        names_span=named.span if named else None,
        checks_name=bool(names) and is_read and api.checks_name(server),
        window=int(window.high) if isinstance(window, Quantity) and window.is_exact and window.high > 0 else None,
        window_span=None if setting is None else setting.span,
        window_is_default=api.window_is_default,
        reserves_output=api.reserves_output,
        paths=api.paths if is_read and not is_given(server, api.prefix) else (),
        scheme="https" if is_given(server, api.certificate) else "http" if is_read else "",
        tool_gap=api.tool_gap(server) if is_read else None,
        is_official=server.is_official and launch.command_span is None,
    )


def address_words(server: Server) -> list[str] | None:
    """Return each host name, host port and model name that can lead to `server`, or None if they are slow to tell."""
    launch, network = server.launch, server.launch.network
    ports = [port.published for port in network.published if port.published]
    if launch.runtime != "compose" or network.mode != "own" or any(port.unknown for port in ports):
        return None
    texts = [*network.names, *(alias for aliases in network.aliases.values() for alias in aliases), *ports]
    return [*(text.value.lower() for text in texts), *_split_names(_name_text(server))]


def _name_text(server: Server) -> Text | None:
    """Return the setting that names a server's model to its clients."""
    model = server.engine.model
    if isinstance(model, Unsupported):
        return None
    knob = None if server.doubt else server.model_knob()
    return text_of(server, model.served_name) or (None if knob is None else knob.typed)


def _split_names(named: Text | None) -> tuple[str, ...]:
    return () if named is None or named.unknown else tuple(named.value.replace(",", " ").split())
