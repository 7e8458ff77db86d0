"""A container's volumes: what is mounted where, and the shared memory and devices that follow from that."""

from __future__ import annotations

import posixpath
from functools import partial

from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at, walk
from pinledger.formulas.tree import Input
from pinledger.runtimes.kubernetes.container import ContainerReader
from pinledger.runtimes.kubernetes.nodes import truth_at
from pinledger.runtimes.kubernetes.quantities import read_amount, size_knob, stated_size
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.mounts import Mount, MountKind

_SHM = "/dev/shm"
_KINDS: dict[str, tuple[MountKind, str]] = {
    "hostPath": ("bind", "path"),
    "persistentVolumeClaim": ("claim", "claimName"),
    "ephemeral": ("claim", ""),
    "emptyDir": ("empty-dir", ""),
    "configMap": ("config", "name"),
    "projected": ("config", ""),
    "secret": ("secret", "secretName"),
}
"""By a volume's key: its kind, and the field that names its source."""
_STORAGE = ("spec", "resources", "requests", "storage")


def read_volumes(reader: ContainerReader, container: Node) -> None:
    """Add to the launch the mounts of `container`, with its shared memory and devices."""
    workload, launch = reader.workload, reader.launch
    pod, limits = workload.pod, launch.container
    volumes = {string_at(volume, "name"): volume for volume in items_at(pod, "volumes")}
    limits.shm = "unbounded" if truth_at(pod, "hostIPC") else "default" if workload.is_complete else "unknown"
    launch.mounts += workload.mounts
    for item in items_at(container, "volumeMounts"):
        volume = volumes.get(string_at(item, "name"))
        mount = _mount(reader, item, volume)
        launch.mounts.append(mount)
        if mount.target == _SHM:
            _read_shm(launch, volume)
        elif mount.kind == "bind" and mount.source.startswith("/dev/"):
            limits.devices += (mount.source,)


def _mount(reader: ContainerReader, item: Node, typed_volume: Node | None) -> Mount:
    volume = reader.workload.implied_volumes.get(string_at(item, "name"), typed_volume)
    target, sub_path = posixpath.normpath(string_at(item, "mountPath")), string_at(item, "subPath")
    key = next((key for key in entries_at(volume) if key in _KINDS), "")
    kind, source_field = _KINDS.get(key, ("other", ""))
    files: dict[str, str | Text] = {}
    for source in [volume, *items_at(volume, "projected", "sources")]:
        if reference := node_at(source, "configMap"):
            files |= _config_map_files(reader, reference, target, sub_path)
    return Mount(
        target,
        "tmpfs" if string_at(volume, "emptyDir", "medium") == "Memory" else kind,
        item.span,
        string_at(volume, key, source_field),
        sub_path or string_at(item, "subPathExpr"),
        truth_at(item, "readOnly") or truth_at(volume, key, "readOnly") or kind in ("config", "secret"),
        files,
        partial(_size, reader, volume),
        _condition(item, typed_volume),
        string_at(item, "name"),
        is_ephemeral=node_at(typed_volume, "ephemeral") is not None,
    )


def _size(reader: ContainerReader, volume: Node | None) -> Input | None:
    size = text_at(volume, "emptyDir", "sizeLimit") or text_at(volume, "ephemeral", "volumeClaimTemplate", *_STORAGE)
    if name := string_at(volume, "persistentVolumeClaim", "claimName"):
        match = reader.workload.find(reader.placement, "PersistentVolumeClaim", name)
        size = text_at(match.resource.node, *_STORAGE) if match else None
    return stated_size(size)


def _condition(item: Node, volume: Node | None) -> str:
    """Return the source in words, such as `claimName=models subPath=small`. Observations keep this text."""
    parts = [(steps[-1], node) for steps, node in walk(volume) if len(steps) > 1] if volume else []
    parts += [(key, node) for key, node in entries_at(item).items() if key.startswith("subPath")]
    return " ".join(sorted(f"{key}={node.raw}" for key, node in parts if isinstance(node, Scalar)))


def _read_shm(launch: Launch, volume: Node | None) -> None:
    container = launch.container
    if size := text_at(volume, "emptyDir", "sizeLimit"):
        container.shm_size = size_knob("shm_size", read_amount("shm_size", size, launch, is_size=True))
    is_unbounded = node_at(volume, "emptyDir") or node_at(volume, "hostPath")
    container.shm = "sized" if container.shm_size is not None else "unbounded" if is_unbounded else "unknown"


def _config_map_files(reader: ContainerReader, reference: Node, target: str, sub_path: str) -> dict[str, Text]:
    match, files = reader.config_map(reference)
    if not match:
        reader.not_read("ConfigMap", reference)
    if items := items_at(reference, "items"):
        keys = {string_at(item, "path"): text_at(item, "key") for item in items}
        files = {name: text for name, key in keys.items() if key and (text := reader.entry(reference, key))}
    if sub_path:
        return {target: files[sub_path]} if sub_path in files else {}
    return {posixpath.join(target, name): content for name, content in files.items()}
