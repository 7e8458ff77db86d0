"""Finds the calls and the listeners that one file defines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pinledger.clients.calls import Call, Site
from pinledger.clients.documents import (
    calls_in_document,
    calls_in_listed_variables,
    calls_in_text,
    mentions_client,
    read_loosely,
)
from pinledger.clients.listeners import Listener, ServiceAddress, listener_of, port_number, site_of
from pinledger.clients.registry import IN_DOCUMENTS, IN_RESOURCES
from pinledger.clients.variables import address_variables, calls_in_variables, mentions_address_variable
from pinledger.core.findings import Finding, InputError, Rule
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.discovery.servers import FileServers, defined_in, discover
from pinledger.formats.document import Node, node_at, string_at, text_at
from pinledger.formats.json import read_json
from pinledger.formats.yaml import read_yaml
from pinledger.repo.workspace import Workspace
from pinledger.runtimes import nix
from pinledger.runtimes.kubernetes.rendering import may_be_rendered
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.registry import has_reader, may_hold_launches

if TYPE_CHECKING:
    from pinledger.runtimes.kubernetes.resources import Resource
    from pinledger.runtimes.nix.clients import NixClient

CLIENT_UNREAD = Rule(
    "client-unread",
    "warning",
    "A client's configuration does not parse, or a limit in it is no number, so it goes unchecked.",
    "correct the text at this place",
)
_PLAINLY_A_CLIENT = re.compile(r"\A[^\n]*\b(?:opencode|openclaw)\.json|^model_list:", re.MULTILINE)
_DOCUMENT = re.compile(r"\.(?:ya?ml|json[c5]?)(?:\.(?:example|sample))?\Z", re.IGNORECASE)


def may_hold_wiring(path: str) -> bool:
    """Return whether a file of this name may hold a client or a listener."""
    return _DOCUMENT.search(path) is not None or may_hold_launches(path)


def mentions_wiring(text: str) -> bool:
    """Return whether a file with this text may configure a client by itself."""
    return mentions_client(text) or mentions_address_variable(text)


def launches_in(workspace: Workspace, path: str) -> FileServers:
    """Return what a file defines, if it may be a server, a gateway or a client. A broken file defines nothing."""

    def read() -> FileServers:
        with suppress(InputError):
            if has_reader(workspace, path):
                defined, text = discover(workspace, path), workspace.file(path).text
                is_unread_client = not defined.servers and ("litellm" in text or mentions_address_variable(text))
                return defined_in(workspace, path) if is_unread_client else defined
        return FileServers()

    return workspace.remember((launches_in, path), read)


def unread_client(workspace: Workspace, path: str, error: InputError) -> list[Finding]:
    """Return a warning if the file that `error` kept from being read is plainly a client's, and is no template."""
    from pinledger.discovery.broken_files import is_template

    text = workspace.file(path).text
    if not _PLAINLY_A_CLIENT.search(f"{path}\n{text}") or is_template(path, text):
        return []
    return [
        CLIENT_UNREAD.at(fault.span, f"this client is not checked: {fault.message}", fault.remedy)
        for fault in error.findings[:1]
    ]


def refused_settings(calls: Iterable[Call]) -> list[Finding]:
    """Return a warning for the first of a file's calls that lacks a key. Another Nix module may supply it."""
    lacking = (call for call in calls if call.missing_key and not nix.may_hold(call.found_in))
    return [
        CLIENT_UNREAD.at(call.span, f"{call.client} refuses its whole file without {call.missing_key} here", "add it")
        for call in islice(lacking, 1)
    ]


def calls_in(workspace: Workspace, path: str) -> list[Call]:
    """Return the calls that a file configures. Raises InputError for a client's file that does not parse."""
    try:
        text = workspace.file(path).text
    except InputError:
        return []  # It is reported where the file is read for its own sake.
    defined = launches_in(workspace, path)
    calls = [call for launch in defined.others for call in _calls_of(launch, path)]
    if defined.variable_files:  # A playbook's templates are read as each process gets them.
        for launch in defined.others:
            for content in launch.mounted_files().values():
                if isinstance(content, Text) and mentions_client(content.value):
                    calls += calls_in_text(content, path, site_of(launch, path), IN_DOCUMENTS)
    for launch, settings in _nix_clients(workspace, path):
        calls += [*_calls_of(launch, path), *calls_in_document(settings, path, site_of(launch, path), IN_DOCUMENTS)]
    if not _DOCUMENT.search(path):
        return calls
    if may_be_rendered(path) and defined.is_rendered:
        from pinledger.runtimes.kubernetes.helm.reader import rendered_resources

        return calls_in_rendering(defined, rendered_resources(workspace, path), path)
    has_loose_variables = not calls and "://" in text and mentions_address_variable(text)
    if has_loose_variables or mentions_client(text):
        for node, site in _documents(workspace, path):
            is_resource = site.runtime == "kubernetes"
            calls += calls_in_document(node, path, site, IN_RESOURCES if is_resource else IN_DOCUMENTS)
            if has_loose_variables and (is_resource or _is_settings(path)):
                calls += calls_in_listed_variables(node, path, site)
    return calls


def calls_in_rendering(defined: FileServers, resources: Iterable[Resource], path: str) -> list[Call]:
    """Return the calls of a rendered chart: those of its containers, and of resources such as a gateway's ConfigMap."""
    calls = [call for launch in defined.others for call in _calls_of(launch, path)]
    for resource in resources:
        site = Site("kubernetes", "", resource.name, "own", namespace=resource.namespace)
        calls += calls_in_document(resource.node, path, site, IN_RESOURCES) if resource.kind != "Secret" else []
    return calls


def emptied_in(workspace: Workspace, path: str) -> list[Finding]:
    """Return the variables that Flux takes out of the scripts in a client's manifest."""
    from pinledger.runtimes.kubernetes.flux_traps import EMPTIED
    from pinledger.runtimes.kubernetes.index import Index
    from pinledger.runtimes.kubernetes.placement import place
    from pinledger.runtimes.kubernetes.resources import resources_in

    if (
        "${" not in workspace.file(path).text
        or not path.endswith((".yaml", ".yml"))
        or launches_in(workspace, path).servers
    ):
        return []
    resources, index = list(resources_in(workspace.parsed(path, _read))), Index.of(workspace)
    placed = (placement.resource for resource in resources for placement in place(index, resource, resources))
    return list({one.span: one for resource in placed for one in resource.findings if one.rule == EMPTIED.id}.values())


def _is_settings(path: str) -> bool:
    """Return whether a file is a chart's values or Claude Code's settings. A workflow's variables are not ours."""
    return re.search(r"(?:values|settings)[^/]*\Z", path) is not None


def _calls_of(launch: Launch, path: str) -> Iterable[Call]:
    if not address_variables(launch.env):
        return ()
    image = launch.container.image
    return calls_in_variables(launch.env, image.value if image else launch.name, path, site_of(launch, path))


def _nix_clients(workspace: Workspace, path: str) -> list[NixClient]:
    with suppress(InputError):  # It is reported if the file also means to define a server.
        if nix.may_hold(path) and re.search("open-webui|litellm|opencode", (file := workspace.file(path)).text):
            from pinledger.runtimes.nix.clients import clients_in

            return workspace.remember((_nix_clients, path), lambda: clients_in(file))
    return []


def gateways_in(workspace: Workspace, path: str) -> Iterator[Listener]:
    """Yield the LiteLLM proxies that a file has an operator, LiteLLM's own chart or its NixOS module run."""
    if nix.may_hold(path):
        listeners = (listener_of(client.launch, path) for client in _nix_clients(workspace, path))
        # Any other module may add to its list of models.
        yield from (replace(one, has_more_models=True) for one in listeners if one.is_gateway)
        return
    with suppress(InputError):
        text = workspace.file(path).text
        for node, site in _documents(workspace, path) if "LiteLLMProxy" in text or "litellm-helm" in text else ():
            is_proxy = string_at(node, "kind") == "LiteLLMProxy"
            settings = (
                node_at(node, "spec")
                if is_proxy
                else node_at(node, "spec", "values", "proxy_config") and node_at(node, "spec", "values")
            )
            if settings and (name := text_at(node, "metadata", "name")):
                stated = text_at(settings, "service", "port")
                port = port_number(stated) if stated else 4000
                service = ServiceAddress(name.value, site.namespace, (stated or name).span, ((port, None),))
                has_database = re.search(r"(?i)store_model_in_db\W+true", text) is not None
                yield Listener(
                    site=site, span=name.span, services=(service,), is_gateway=True, has_more_models=has_database
                )


def may_be_service(workspace: Workspace, name: str) -> bool:
    """Return whether a manifest makes a Service called `name`, or a chart may, under its release's name."""
    from pinledger.runtimes.kubernetes.index import Index

    index, parts = Index.of(workspace), name[:63].split("-")
    spans = ("-".join(parts[start:end]) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1))
    releases = (index.named(kind, each) for each in spans for kind in ("HelmRelease", "Application"))
    return bool(index.named("Service", name)) or any(releases)


def _documents(workspace: Workspace, path: str) -> Iterator[tuple[Node, Site]]:
    """Yield each document of a file, with where it applies. A resource is given as each cluster receives it."""
    from pinledger.runtimes.kubernetes.index import Index  # slow to import, and needed only where there is a client
    from pinledger.runtimes.kubernetes.placement import place
    from pinledger.runtimes.kubernetes.resources import resources_in

    resources, index = list(resources_in(workspace.parsed(path, _read))), Index.of(workspace)
    for resource in resources:
        if not resource.kind:
            yield resource.node, Site("kubernetes", mode="own") if path in index.generator_files else Site()
        elif path not in index.patch_files:
            for placement in place(index, resource, resources):
                placed = placement.resource
                namespace = string_at(placed.node, "spec", "targetNamespace") or placed.namespace
                yield (
                    placed.node,
                    Site("kubernetes", "", resource.name, "own", namespace=namespace, is_active=placement.active),
                )


def _read(file: File) -> list[Node]:
    if ".json" not in file.path.rpartition("/")[2]:
        return read_yaml(file, [])
    try:
        return [read_json(file)]
    except InputError:
        with suppress(InputError):
            return read_loosely(Text.at(file.whole))
        raise
