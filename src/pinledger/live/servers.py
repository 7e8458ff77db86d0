"""Verifies one server: it asks the engine, then reads what the runtime started, then the boot log."""

from __future__ import annotations

import io
import shlex
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Collecting, Finding
from pinledger.discovery.models import server_models
from pinledger.engines.engine import Unsupported
from pinledger.engines.identify import identify
from pinledger.engines.live import Child, Comparison, Inquiry, LiveApi, UnreachedError
from pinledger.engines.server import Server
from pinledger.engines.settings import is_given, text_of
from pinledger.ledger.observations.contradictions import CONTRADICTS
from pinledger.ledger.observations.selection import select_records
from pinledger.live import settings
from pinledger.live.addresses import BaseUrl
from pinledger.live.http import HttpClient
from pinledger.live.instances import CommandLine, Instance, listening_port, local_endpoint, outermost
from pinledger.live.outcomes import LiveOutcome
from pinledger.live.targets import Target
from pinledger.repo.workspace import Workspace
from pinledger.rules.live import DIFFERS

_SET_BY_A_ROUTER = ("host", "port", "alias")


class _SwappedModel(Struct):
    model: str
    state: str = ""
    cmd: str = ""


class _Swapped(Struct):
    """llama-swap's `/running`. Any path under `/upstream` would load a model."""

    running: list[_SwappedModel]


class ServerVisit(Struct):
    """The verification of one server."""

    target: Target
    outcome: LiveOutcome
    workspace: Workspace
    seconds: float
    url: BaseUrl | None
    users_key: str
    key: str = ""
    """The key that the address now being asked may be sent."""

    def run(self, instances: list[Instance], may_send_key: bool) -> None:
        """Compare the server with each of its instances, or with its address alone if it has none."""
        outcome, launch, answering = self.outcome, self.target.server.launch, self._answering()
        key = self.users_key or (own_key(answering) if answering else "")
        outcome.keys.append(key)
        lines: list[str] = []
        each: list[Instance | None] = [*instances] or [None]
        for instance in each:
            if instance is not None and instance.state:
                outcome.others.append(self._stopped(instance))
                continue
            if instance is None or instance is instances[0] or self.url is None:
                self.key = key if may_send_key and self._is_its_own(instance) else ""
                with outcome.reaching():
                    lines += self._ask(instance)
            if instance is not None:
                outcome.compare(instance.name, settings.of_container(outermost(launch), instance))
            if instance is not None and not is_child(self.target.server):
                with outcome.reaching():
                    outcome.compare(instance.name, settings.of_command(self.target.server, instance, self.workspace))
                with outcome.reaching():
                    self._read_log(instance)
        outcome.outputs.append("\n".join(lines).encode())
        self._excuse_requested_window()

    def _answering(self) -> Server | None:
        """Return the server that answers at its address: itself or its router. None for any other proxy."""
        server = self.target.server
        if not is_child(server):
            return server
        return None if server.launch.front is None else identify(server.launch.front, self.workspace)

    def _is_its_own(self, instance: Instance | None) -> bool:
        """Return whether the address is known to be this server's. Any program may have taken a script's port."""
        if self.url is not None or instance is None:
            return self.url is not None
        answering = self._answering()
        return instance.closeness > 0 or answering is None or settings.starts(answering, instance, self.workspace)

    def _stopped(self, instance: Instance) -> Finding:
        message = f"{self.outcome.name} is not running: {instance.name} is {instance.state}"
        return DIFFERS.at(self.outcome.span, message, "read its log, and start it")

    def _ask(self, instance: Instance | None) -> list[str]:
        """Ask the engine, or the proxy in front of it, and return the lines that give readings."""
        server, live = self.target.server, live_api(self.target.server)
        if live is None and not is_child(server):
            if instance is None:
                raise UnreachedError("it is not known what to ask its engine", "run this on its host, without --url")
            self.outcome.unasked.append("its engine, which is not known")
            return []
        witness, get = self._connection(instance)
        models = self.target.entry.models.entries or [(one, None) for one in server_models(server, self.workspace)]
        inquiry = Inquiry(server, get, models)
        if is_child(server):
            self._compare_child(witness, inquiry, live)
        elif live is not None:
            self.outcome.compare(witness, live.ask(inquiry))
        self.outcome.unasked += inquiry.unasked
        return inquiry.lines

    def _connection(self, instance: Instance | None) -> tuple[str, Callable[[str], bytes]]:
        """Return a name for the server's address, and a function that gets a path there."""
        if self.url is not None:
            return str(self.url), HttpClient(self.url, self.seconds, self.key).get
        launch = outermost(self.target.server.launch)
        front = self._answering()
        scheme, prefix = "http", ""
        if front is not None and not isinstance(api := front.engine.http_api, Unsupported):
            scheme = "https" if is_given(front, api.certificate) else scheme
            prefix = text.value.rstrip("/") if (text := text_of(front, api.prefix)) and not text.unknown else ""
        if instance is None or (get := instance.get) is None:
            address = BaseUrl(scheme, *local_endpoint(launch, instance), prefix)
            return str(address), HttpClient(address, self.seconds, self.key).get
        if (port := listening_port(launch)) is None:
            raise UnreachedError("the repository does not settle its port", "forward its port, and add --url")
        return instance.name, lambda path: get(port, prefix + path)

    def _compare_child(self, witness: str, inquiry: Inquiry, live: LiveApi | None) -> None:
        server, front = self.target.server, self.target.server.launch.front
        name = server.name.removeprefix(f"{front.name}/") if front else server.name
        # Only a router's preset has a section for its home.
        routed = live.children if live and server.launch.home else None
        is_swapped, children = routed is None, (routed or _swapped)(inquiry)
        child = children.get(name)
        if child is None and not is_swapped:
            self.outcome.compare(witness, [Comparison("preset", "not known to the router", name, False, None)])
        elif child is None or not child.is_loaded:
            self.outcome.idle = "it is not loaded"
        if child is not None:
            started = Instance(name=witness, commands=[CommandLine([*child.argv], None)])
            ignored = ("port",) if is_swapped else _SET_BY_A_ROUTER
            self.outcome.compare(witness, settings.of_command(server, started, self.workspace, ignored))

    def _read_log(self, instance: Instance) -> None:
        """Keep the log for its readings. It also tells what a mounted file or script held when the server started."""
        if instance.log is None or self.outcome.differences:
            return
        log, found = instance.log(), list[Finding]()
        self.outcome.outputs.append(log)
        with Collecting(found):
            select_records(io.BytesIO(log), self.target.entry, (), {}, "", ())
        self.outcome.others += [
            DIFFERS.at(one.span, one.message, severity=one.severity, details=[f"from the log of {instance.name}"])
            for one in found
            if one.rule == CONTRADICTS.id
        ]

    def _excuse_requested_window(self) -> None:
        """Make another window a warning where requests may choose it, and the runtime shows the right setting."""
        server, told = self.target.server, self.outcome.comparisons
        api, window = server.engine.http_api, server.engine.window
        if isinstance(api, Unsupported) or isinstance(window, Unsupported) or not api.window_is_default:
            return
        if any(one.subject == window.knob and one.agrees for _, one in told):
            told[:] = [(who, replace(one, severity="warning") if one.subject == "window" else one) for who, one in told]


def is_child(server: Server) -> bool:
    """Return whether a proxy or a router starts the server on demand."""
    launch = server.launch
    return launch.front is not None or launch.runtime == "llama-swap" or launch.home is not None


def live_api(server: Server) -> LiveApi | None:
    api = server.engine.http_api
    return None if isinstance(api, Unsupported) or api.live is None else api.live()


def own_key(server: Server) -> str:
    """Return the first key that the repository gives the server, or "" if it gives none that can be read."""
    live = live_api(server)
    text = text_of(server, "api_key") or server.launch.env.get(live.key_variable if live else "")
    keys: Iterable[str] = () if text is None or text.unknown else text.value.replace(",", " ").split()
    return next(iter(keys), "")


def _swapped(inquiry: Inquiry) -> Mapping[str, Child]:
    try:
        return {
            one.model: Child(shlex.split(one.cmd.replace("\\\n", " "), comments=True), one.state == "ready")
            for one in inquiry.json("/running", _Swapped).running
        }
    except ValueError:
        raise UnreachedError("a command at /running has a quote that is never closed") from None
