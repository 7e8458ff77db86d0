"""Gathers the clients and listeners of many files, a few at a time, and links them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct, field

from pinledger.clients.addresses import Url
from pinledger.clients.calls import Call
from pinledger.clients.links import Link, link_calls
from pinledger.clients.listeners import Listener, address_words, listener_of
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.discovery.servers import is_worth_parsing
from pinledger.discovery.undeployed import is_set_aside
from pinledger.discovery.wiring import (
    calls_in,
    emptied_in,
    gateways_in,
    launches_in,
    may_be_service,
    may_hold_wiring,
    mentions_wiring,
    refused_settings,
    unread_client,
)
from pinledger.engines.server import Server
from pinledger.formats.registry import FORMATS
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.rendering import may_be_rendered


class Wiring(Struct):
    """The calls and listeners of some files, as plain data."""

    calls: list[Call] = field(default_factory=list)
    listeners: list[Listener] = field(default_factory=list)
    replacements: list[Listener] = field(default_factory=list)
    """Servers as ledgers read them, with their overrides and models. They replace their files' own readings."""
    put_off: dict[str, list[str] | None] = field(default_factory=dict)
    """The files whose listeners are gathered only if a client turns up, since most repositories have none.

    Each has the words of which a client must use one to reach it, or None if any client may.
    """
    unread: list[Finding] = field(default_factory=list)
    """A warning for each client's file that does not parse, and the faults of those that Flux spoils."""

    def add_calls(self, workspace: Workspace, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self.calls += (calls := calls_in(workspace, path))
                self.unread += refused_settings(calls)
                self.unread += emptied_in(workspace, path) if any(call.is_exact for call in calls) else []
            except InputError as error:
                self.unread += unread_client(workspace, path, error)

    def put_off_listeners(self, workspace: Workspace, paths: Iterable[str]) -> None:
        for path in paths:
            defined = launches_in(workspace, path)
            words = [address_words(server) for server in defined.servers]
            if defined.others or None in words or any(gateways_in(workspace, path)):
                self.put_off[path] = None
            elif words:
                self.put_off[path] = [word for each in words for word in each or ()]

    def add_listeners(self, workspace: Workspace, paths: Iterable[str], with_model: Callable[[Server], Server]) -> None:
        """Add the listeners in `paths`. `with_model` returns a server with its window as its model limits it."""
        for path in paths:
            with suppress(InputError):  # A broken kustomization is reported with the servers that it holds.
                defined = launches_in(workspace, path)
                self.listeners += [listener_of(server.launch, path, with_model(server)) for server in defined.servers]
                self.listeners += [listener_of(launch, path) for launch in defined.others]
                self.listeners += gateways_in(workspace, path)


def has_local_call(parts: Iterable[Wiring]) -> bool:
    """Return whether any call may be to a server of the repository, and not to a hosted API."""
    urls = (Url.parse(call.address) for part in parts for call in part.calls if call.address or call.address_variables)
    return any(url is None or url.port != 443 or "." not in url.host or ".svc" in url.host for url in urls)


def now_needed(parts: Sequence[Wiring]) -> list[str]:
    """Return the files that were put off, and that some call of `parts` may reach."""
    calls = [
        (call, Url.parse(call.address))
        for part in parts
        for call in part.calls
        if call.address or call.address_variables
    ]
    used = {word for call, url in calls if url for word in (url.host, str(url.port), call.model_name)}
    is_open = any(url is None or "*" in call.offered_as for call, url in calls)
    put_off = (pair for part in parts for pair in part.put_off.items())
    return [path for path, words in put_off if is_open or words is None or not used.isdisjoint(words)]


def linked(workspace: Workspace, parts: Sequence[Wiring]) -> list[Link]:
    """Return the links between all the calls and listeners of `parts`."""
    calls = [call for part in parts for call in part.calls]
    # A container's reading of a ConfigMap's variable replaces the ConfigMap's own.
    taken = {_address_place(call) for call in calls if call.site.project}
    calls = [call for call in calls if call.site.project or _address_place(call) not in taken]
    replacements = [listener for part in parts for listener in part.replacements]
    replaced = {(listener.site.project, listener.site.name) for listener in replacements}
    own = (one for part in parts for one in part.listeners if (one.site.project, one.site.name) not in replaced)
    links = link_calls(calls, [*replacements, *own], lambda name: may_be_service(workspace, name))
    return [link for link in links if not _is_retired(link)]


def _is_retired(link: Link) -> bool:
    """Return whether a client was archived while what it called went on changing."""
    return is_set_aside(link.call.found_in) and not any(is_set_aside(one.first.site.project) for one in link.routes)


def _address_place(call: Call) -> tuple[str, int]:
    span = call.address.span if call.address else call.span
    return span.path, span.start


def sorted_by_text(workspace: Workspace, paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the files that may hold a client, and the others that may hold a listener. None of them is parsed."""
    with_clients, others, with_env_files, has_client_variables = [], [], set(), False
    for path in paths:
        is_env = "env" in path and FORMATS["env"].names.search(path) is not None
        try:
            text = File.decode(path, workspace.tree.read(path)).text if is_env or may_hold_wiring(path) else ""
        except OSError:
            continue
        if is_env:
            has_client_variables = has_client_variables or mentions_wiring(text)
        elif mentions_wiring(text) or may_be_rendered(path):
            with_clients.append(path)
        elif text and (is_worth_parsing(path, text) or path.endswith(".ini")):
            others.append(path)
            with_env_files.update([path] if "env_file" in text else [])
    if has_client_variables:
        return [*with_clients, *sorted(with_env_files)], [path for path in others if path not in with_env_files]
    return with_clients, others


def links_of_files(workspace: Workspace, described: Sequence[Call] = ()) -> list[Link]:
    """Return the links of the repository's files, and of the calls that one ledger has `described`.

    They are worked out once, on first use.
    """

    def search() -> Wiring:
        wiring, reader = Wiring(), Workspace(workspace.tree)
        with_clients, others = sorted_by_text(reader, reader.tree.files())
        wiring.add_calls(reader, with_clients)
        for path in [*with_clients, *others] if described or has_local_call([wiring]) else ():
            wiring.add_listeners(reader, [path], lambda server: server)
            reader.forget()
        return wiring

    def link() -> list[Link]:
        wiring = workspace.remember((sorted_by_text, bool(described)), search, repo_wide=True)
        return linked(Workspace(workspace.tree), [wiring, Wiring(list(described))])

    return workspace.remember((links_of_files, *map(repr, described)), link, repo_wide=True)
