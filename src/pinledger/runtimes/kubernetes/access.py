"""How a container is reached, and what it is allowed to do."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.formats.document import Node, items_at, node_at, string_at, text_at, texts_at
from pinledger.runtimes.kubernetes.nodes import truth_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.services import pod_labels, services_selecting
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.launch import Privileges, capability_names
from pinledger.runtimes.network import ContainerPort, Network, PublishedPort


def read_privileges(workload: Workload, container: Node) -> Privileges:
    """Return what `container` is allowed to do. Its own user wins over its pod's."""
    context = node_at(container, "securityContext")
    switch, added = text_at(context, "privileged"), texts_at(context, "capabilities", "add")
    return Privileges(
        is_privileged=truth_at(context, "privileged"),
        capabilities=capability_names(added),
        user=text_at(context, "runAsUser") or text_at(workload.pod, "securityContext", "runAsUser"),
        is_known=workload.is_complete and not any(text.unknown for text in (switch, *added) if text),
    )


def read_network(workload: Workload, placement: Placement, container: Node) -> Network:
    """Return the ports of `container`, with its pod's namespace, labels and Services."""
    network = Network("host" if truth_at(workload.pod, "hostNetwork") else "own")
    restarting = [one for one in items_at(workload.pod, "initContainers") if string_at(one, "restartPolicy")]
    network.has_sidecar = len(items_at(workload.pod, "containers") + restarting) > 1 or not workload.is_complete
    # A HelmRelease or an Argo CD Application may install its chart in another namespace than its own.
    namespace = string_at(placement.resource.node, "spec", "targetNamespace")
    namespace = namespace or string_at(placement.resource.node, "spec", "destination", "namespace")
    network.namespace = namespace = namespace or placement.resource.namespace
    network.labels = labels = pod_labels(placement, workload.labels)
    network.services = lambda: [
        *(replace(service, namespace=namespace) for service in workload.services),
        *services_selecting(placement, labels),
    ]
    for port in items_at(container, "ports"):
        if (number := text_at(port, "containerPort")) and string_at(port, "protocol") in ("", "TCP"):
            network.ports += (ContainerPort(number, string_at(port, "name")),)
            if host_port := text_at(port, "hostPort"):
                network.published += (PublishedPort(number, host_port, string_at(port, "hostIP")),)
    return network
