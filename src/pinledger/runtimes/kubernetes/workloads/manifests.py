"""Pods and containers wherever they are nested: in the built-in workloads, and in any custom resource."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Sequence, entries_at, items_at, node_at, string_at, text_at
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.kubernetes.nodes import build, count_at, truth_at, with_entry
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads.groups import group_gpus
from pinledger.runtimes.launch import Unresolved

# Controllers that add nothing to a pod but these variables.
_INJECTED_BY_KIND = {
    **dict.fromkeys(("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"), ()),
    **dict.fromkeys(("Rollout", "DeploymentConfig"), ()),
    **dict.fromkeys(("Job", "CronJob"), ("JOB_COMPLETION_INDEX",)),
    "LeaderWorkerSet": ("LWS_LEADER_ADDRESS", "LWS_GROUP_SIZE", "LWS_WORKER_INDEX"),
}
_NEVER_RUN = frozenset({"CustomResourceDefinition", "ConfigMap", "Kustomization", "Policy", "ClusterPolicy"})
_NOT_SEARCHED = frozenset({"metadata", "status", "initContainers", "initContainer"})
_UNTELLING_KEYS = frozenset({"spec", "template", "jobTemplate", "podTemplate", "leaderWorkerTemplate", "container"})


class NestedPod(NamedTuple):
    """A pod spec that was found inside a resource."""

    pod: Node
    role: str
    """The nearest key or name above it that tells it from its resource's other pods."""
    replicas: int
    is_suspended: bool
    labels: dict[str, Node]


def holds_containers(resource: Resource) -> bool:
    """Return whether `resource` runs any container."""
    return resource.kind not in _NEVER_RUN and any(pods_in(resource.node))


def pods_in(
    node: Node, role: str = "", replicas: int = 1, is_suspended: bool = False, owner: Node | None = None
) -> Iterator[NestedPod]:
    """Yield each pod spec under `node`. `owner` is the mapping that holds `node`, whose metadata is the pod's."""
    if isinstance(node, Sequence):
        for item in node.items:
            yield from pods_in(
                item, string_at(item, "groupName") or string_at(item, "name") or role, replicas, is_suspended
            )
    if not isinstance(node, Mapping):
        return
    counts = [count for key in ("replicas", "replicaCount") if (count := count_at(node, key)) is not None]
    replicas *= counts[0] if counts else 1
    is_suspended = is_suspended or truth_at(node, "suspend") or not truth_at(node, "enabled", default=True)
    if any(node_at(container, "image") for container in items_at(node, "containers")):
        yield NestedPod(node, role, replicas, is_suspended, entries_at(owner, "metadata", "labels"))
    elif container := _lone_container(node):
        yield NestedPod(with_entry(node, "containers", build([container], node.span)), role, replicas, is_suspended, {})
    else:
        for key, child in node.entries.items():
            if key not in _NOT_SEARCHED:
                below = role if key in _UNTELLING_KEYS else key.removesuffix("Template")
                yield from pods_in(child, below, replicas * _workers(node, key), is_suspended, node)


def _workers(node: Node, key: str) -> int:
    """Return the number of pods that the template under `key` stands for.

    A LeaderWorkerSet's `size` counts the leader, which is a worker too unless it has its own template.
    """
    if key != "workerTemplate":
        return 1
    return max(0, (count_at(node, "size") or 1) - bool(node_at(node, "leaderTemplate")))


def claim_volume(name: Text | None, size: Text | None, span: Span) -> Node:
    """Return the volume for the existing claim `name`, or without a name, for a new claim of `size`."""
    if name and name.value:
        return build({"persistentVolumeClaim": {"claimName": name}}, span)
    return build({"ephemeral": {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": size}}}}}}, span)


def _claim_templates(resource: Resource) -> dict[str, Node]:
    return {
        string_at(claim, "metadata", "name"): build({"ephemeral": {"volumeClaimTemplate": claim}}, claim.span)
        for claim in items_at(resource.node, "spec", "volumeClaimTemplates")
    }


def _strategy(resource: Resource) -> Node | None:
    if resource.kind != "Deployment":
        return None
    return node_at(resource.node, "spec", "strategy") or build({}, resource.span)


def _group_size(resource: Resource) -> Input | None:
    if resource.kind != "LeaderWorkerSet":
        return None
    size = node_at(resource.node, "spec", "leaderWorkerTemplate", "size") or build(1, resource.span)
    count = count_at(size)
    value = Unknown("the group's size is not a number here") if count is None else Quantity.of(count)
    return Input("group_size", value, size.span, typed=text_at(size))


def image_of(node: Node | None) -> Text | None:
    """Return an image that is given as one string, or as the parts that charts ask for."""
    image = text_at(node) or text_at(node, "repository")
    if image and (registry := text_at(node, "registry")) and registry.value:
        image = registry + Text.placed("/", registry.span) + image
    for mark, key in ((":", "tag"), ("@", "digest")):
        if image and (part := text_at(node, key)) and part.value:
            image = image + Text.placed(mark, part.span) + part
    return image


def memory_only(owner: Node) -> Node:
    """Return `resources` without GPUs, for ranks that are spread over several pods and not bound by one's."""
    sides = {side: {"memory": node_at(amounts, "memory")} for side, amounts in entries_at(owner, "resources").items()}
    return build(sides, owner.span)


def _lone_container(node: Mapping) -> Node | None:
    """Return a container for an image beside a list of arguments, outside any `containers` list."""
    image = image_of(node_at(node, "image"))
    if not image:
        return None
    command = items_at(node, "command") or items_at(node, "image", "command")
    args = items_at(node, "args") + items_at(node, "extraArgs")
    if args and not command:
        args.append(build(Text.unresolved(node.span, "its chart or operator may add arguments", "..."), node.span))
    return (
        build({**node.entries, "image": image, "command": command, "args": args}, node.span) if command + args else None
    )


def from_manifest(placement: Placement) -> list[Workload]:
    """Return a workload for each pod spec in the resource."""
    resource = placement.resource
    workloads: list[Workload] = []
    scale = text_at(resource.node, "spec", "replicas")
    gaps = [Unresolved("replicas", scale.unknown, scale.span)] if scale and scale.unknown else []
    for pod, role, replicas, is_suspended, labels in pods_in(resource.node):
        if resource.group == "serving.knative.dev" and not node_at(pod, "enableServiceLinks"):
            pod = with_entry(pod, "enableServiceLinks", build("false", pod.span))
        is_first = not workloads
        workloads.append(
            Workload(
                resource.name if is_first else f"{resource.name}/{role}",
                resource.span if is_first or pod.span.path != resource.span.path else pod.span,
                pod,
                replicas,
                active=not is_suspended,
                is_complete=resource.kind in _INJECTED_BY_KIND,
                injected=_INJECTED_BY_KIND.get(resource.kind, ()),
                labels=labels,
                implied_volumes=_claim_templates(resource),
                group_size=_group_size(resource),
                group_gpus=group_gpus(resource),
                strategy=_strategy(resource),
                unresolved=gaps,
            )
        )
    return workloads
