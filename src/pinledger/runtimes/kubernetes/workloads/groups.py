"""Counts the GPUs of the pods over which one server's ranks are spread: a LeaderWorkerSet's group, or a Ray cluster."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.core.quantities import Quantity
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at
from pinledger.formulas.tree import Input
from pinledger.runtimes.kubernetes.nodes import count_at, truth_at
from pinledger.runtimes.kubernetes.quantities import GPU_RESOURCE
from pinledger.runtimes.kubernetes.resources import Resource

# Some chips hold two devices, so only these are one device for each that is asked for.
_ONE_DEVICE_EACH = ("nvidia.com/", "amd.com/")


def group_gpus(resource: Resource) -> Input | None:
    """Return the most GPUs that one group of a resource's pods has, or None if it has none or that is not certain."""
    spec = node_at(resource.node, "spec")
    if resource.kind == "LeaderWorkerSet":
        return _of_leader_and_workers(node_at(spec, "leaderWorkerTemplate"))
    if resource.group == "ray.io":
        return _of_ray(node_at(spec, "rayClusterConfig") or node_at(spec, "rayClusterSpec") or spec)
    return None


def _of_leader_and_workers(group: Node | None) -> Input | None:
    worker, size = node_at(group, "workerTemplate"), _count(group, "size", default=1)
    leader = node_at(group, "leaderTemplate") or worker
    parts = [(1, _gpus_of(leader)), (size and size - 1, _gpus_of(worker))]
    return _total("the GPUs of its group", parts, node_at(group, "size") or group)


def _of_ray(cluster: Node | None) -> Input | None:
    workers = items_at(cluster, "workerGroupSpecs")
    parts: list[tuple[int | None, int | None]] = [(1, _ray_gpus(node_at(cluster, "headGroupSpec")))]
    for group in workers:
        if truth_at(cluster, "enableInTreeAutoscaling"):
            counts = [count_at(group, "maxReplicas")]
        else:
            counts = [_count(group, key, default=0) for key in ("replicas", "minReplicas")]
        hosts, known = _count(group, "numOfHosts", default=1), [count for count in counts if count is not None]
        parts.append((max(known) * hosts if hosts and known == counts else None, _ray_gpus(group)))
    return _total("the GPUs of its Ray cluster", parts, workers[0] if workers else cluster)


def _ray_gpus(group: Node | None) -> int | None:
    """Return the GPUs that one pod offers to Ray, which a group may state apart from its container's."""
    if node_at(group, "resources"):
        return None
    stated = node_at(group, "rayStartParams", "num-gpus")
    return count_at(stated) if stated else _gpus_of(node_at(group, "template"))


def _gpus_of(template: Node | None) -> int | None:
    """Return the GPUs that a pod asks for, or None if it may see others."""
    total = 0
    for container in items_at(template, "spec", "containers"):
        asked = entries_at(container, "resources", "requests") | entries_at(container, "resources", "limits")
        gpus = {name: count_at(amount) for name, amount in asked.items() if GPU_RESOURCE.fullmatch(name)}
        is_open = truth_at(container, "securityContext", "privileged") or bool(
            node_at(container, "resources", "claims")
        )
        is_open = is_open or any(
            string_at(one, "name") == "NVIDIA_VISIBLE_DEVICES" for one in items_at(container, "env")
        )
        if is_open or any(count is None or not name.startswith(_ONE_DEVICE_EACH) for name, count in gpus.items()):
            return None
        total += sum(filter(None, gpus.values()))
    return total


def _count(node: Node | None, key: str, default: int) -> int | None:
    return count_at(node, key) if node_at(node, key) else default


def _total(name: str, parts: Sequence[tuple[int | None, int | None]], place: Node | None) -> Input | None:
    """Return the sum of each number of pods times the GPUs of one."""
    total = 0
    for pods, gpus in parts:
        if gpus is None or (gpus and pods is None):
            return None
        total += (pods or 0) * gpus
    return Input(name, Quantity.of(total), place.span) if total and place else None
