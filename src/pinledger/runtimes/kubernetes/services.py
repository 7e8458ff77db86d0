"""Finds the Services that select a pod."""

from __future__ import annotations

import posixpath
from collections import defaultdict

from pinledger.formats.document import Node, entries_at, items_at, string_at, text_at
from pinledger.runtimes.kubernetes.index import Index
from pinledger.runtimes.kubernetes.nodes import truth_at
from pinledger.runtimes.kubernetes.placement import Placement, place
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.network import KubernetesService, ServicePort

Labels = dict[str, str]


def pod_labels(placement: Placement, typed: dict[str, Node]) -> Labels:
    """Return a pod's `typed` labels, with those that its kustomizations add."""
    labels = {key: string_at(value) for key, value in typed.items()}
    return labels | _added_labels(placement.index, placement.source, "includeSelectors", "includeTemplates")


def services_selecting(placement: Placement, labels: Labels) -> list[KubernetesService]:
    """Return the Services whose selector `labels` satisfy.

    Those applied with the pod or kept in its folder count. Only where there are none do those elsewhere count.
    """
    index, source = placement.index, placement.source

    def selecting(services: list[Resource]) -> list[Resource]:
        return [
            service
            for service in services
            if service.may_share_namespace(source) and _selects(_selector(index, service), labels)
        ]

    def placed(services: list[Resource]) -> list[Resource]:
        return selecting([each.resource for service in services for each in place(index, service, []) if each.active])

    together = placement.applied_with("Service")
    found = selecting([placement.delivered(service) for service in together])
    seen = {service.identity for service in together}
    folder = posixpath.dirname(source.span.path)
    beside = index.look_up(lambda: _by_folder(index).get(folder, []), lambda path, _: posixpath.dirname(path) == folder)
    found += placed([service for service in beside if service.identity not in seen])
    if not found:
        named = index.look_up(
            lambda: [service for label in labels.items() for service in _by_label(index).get(label, [])],
            lambda _, text: "Service" in text and any(key in text and value in text for key, value in labels.items()),
        )
        found = placed([service for service in named if service.identity not in seen])
    distinct = {(service.identity, service.names[-1], service.namespace): service for service in found}
    return [_service(service, source.namespace) for service in distinct.values()]


def service_ports(ports: list[Node]) -> tuple[ServicePort, ...]:
    """Return the TCP ports among the items of a Service's `ports`."""
    return tuple(
        ServicePort(port, text_at(node, "targetPort") or port, text_at(node, "nodePort"))
        for node in ports
        if (port := text_at(node, "port")) and string_at(node, "protocol") not in ("UDP", "SCTP")
    )


def _service(resource: Resource, namespace: str) -> KubernetesService:
    ports = service_ports(items_at(resource.node, "spec", "ports"))
    is_headless = string_at(resource.node, "spec", "clusterIP") == "None"
    return KubernetesService(resource.names[-1], resource.namespace or namespace, resource.span, ports, is_headless)


def _selects(selector: Labels, labels: Labels) -> bool:
    return bool(selector) and selector.items() <= labels.items()


def _selector(index: Index, service: Resource) -> Labels:
    typed = {key: string_at(value) for key, value in entries_at(service.node, "spec", "selector").items()}
    return typed | _added_labels(index, service, "includeSelectors")


def _added_labels(index: Index, resource: Resource, *switches: str) -> Labels:
    """Return the `commonLabels` of the resource's kustomizations, and their `labels` that have one of `switches`."""
    added: dict[str, Node] = {}
    for layer in (index.layers[path] for path in reversed(resource.route) if path in index.layers):
        added |= entries_at(layer.spec, "commonLabels")
        for entry in items_at(layer.spec, "labels"):
            if any(truth_at(entry, switch) for switch in switches):
                added |= entries_at(entry, "pairs")
    return {key: string_at(value) for key, value in added.items()}


def _services(index: Index) -> list[Resource]:
    return [service for service in index.of_kind("Service") if service.span.path not in index.patch_files]


def _by_folder(index: Index) -> dict[str, list[Resource]]:
    def make() -> dict[str, list[Resource]]:
        found = defaultdict(list)
        for service in _services(index):
            found[posixpath.dirname(service.span.path)].append(service)
        return found

    return index.workspace.remember("services by folder", make, repo_wide=True)


def _by_label(index: Index) -> dict[tuple[str, str], list[Resource]]:
    """Return the Services under the first label that each one selects by."""

    def make() -> dict[tuple[str, str], list[Resource]]:
        found = defaultdict(list)
        for service in _services(index):
            for label in list(_selector(index, service).items())[:1]:
                found[label].append(service)
        return found

    return index.workspace.remember("services by label", make, repo_wide=True)
