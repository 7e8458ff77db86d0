"""Turns each container of a pod into a launch."""

from __future__ import annotations

import posixpath
from functools import partial

from pinledger.core.findings import Label, Rule
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at, walk
from pinledger.runtimes.kubernetes.access import read_network, read_privileges
from pinledger.runtimes.kubernetes.container import ContainerReader
from pinledger.runtimes.kubernetes.environment import ContainerEnvironment, has_service_links
from pinledger.runtimes.kubernetes.nodes import truth_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.quantities import read_amount, read_limits, size_knob
from pinledger.runtimes.kubernetes.swapped import swapped_models
from pinledger.runtimes.kubernetes.workload import ENGINE_WORD, Workload
from pinledger.runtimes.launch import Launch

SERVICE_LINK = Rule(
    "k8s-service-link",
    "warning",
    "A Service's name makes Kubernetes set a variable that the engine reads as a port number.",
    "set `enableServiceLinks: false` on the pod, or rename the Service",
)
# A Service named after the engine sets a variable that the engine passes to int().
# Ollama reads no variable of that form, and llama.cpp's would need a Service named llama-arg.
_CLASHING_SERVICES = {"vllm": "VLLM_PORT", "sglang": "SGLANG_PORT"}
_SHM = "/dev/shm"


def launches_of(workload: Workload, placement: Placement) -> list[Launch]:
    """The first container that looks like a server takes the workload's name, so a sidecar never renames it."""
    sidecars = [c for c in items_at(workload.pod, "initContainers") if string_at(c, "restartPolicy") == "Always"]
    containers = [c for c in items_at(workload.pod, "containers") + sidecars if text_at(c, "image")]
    main = next((c for c in containers if ENGINE_WORD.search(_program_text(c))), containers and containers[0])
    launches = []
    for container in containers:
        name = workload.name if container is main else f"{workload.name}/{string_at(container, 'name')}"
        is_apart = container is not main and container.span.path == workload.span.path
        launch = Launch(name, container.span if is_apart else workload.span, "kubernetes", [])
        _read_container(ContainerReader(placement, workload, launch), container)
        launch.setup_elsewhere = partial(_init_containers, workload, placement)
        launches += [launch, *swapped_models(launch, placement.index.generator_files)]
    return launches


def _init_containers(workload: Workload, placement: Placement) -> list[Launch]:
    launches = []
    for container in items_at(workload.pod, "initContainers"):
        if string_at(container, "restartPolicy") != "Always":
            launches.append(Launch(f"{workload.name}/{string_at(container, 'name')}", container.span, "kubernetes", []))
            _read_container(ContainerReader(placement, workload, launches[-1]), container)
    return launches


def _program_text(container: Node) -> str:
    words = [string_at(word) for key in ("command", "args") for word in items_at(container, key)]
    return " ".join([string_at(container, "image"), *words])


def _read_container(reader: ContainerReader, container: Node) -> None:
    launch, workload, resource = reader.launch, reader.workload, reader.placement.resource
    launch.replicas = workload.replicas
    launch.active = workload.active and workload.replicas > 0 and reader.placement.active
    launch.findings += [*resource.findings, *workload.findings]
    launch.unresolved += [*resource.unresolved, *workload.unresolved]
    launch.container.image = text_at(container, "image")
    launch.in_ray_cluster, launch.group_size = workload.in_ray_cluster, workload.group_size
    launch.privileges = read_privileges(workload, container)
    launch.network = read_network(workload, reader.placement, container)
    launch.folder, launch.staged = text_at(container, "workingDir"), workload.staged
    if hook := items_at(container, "lifecycle", "postStart", "exec", "command"):
        launch.after_start = ([word.text for word in hook if isinstance(word, Scalar)],)
    ContainerEnvironment(reader, container).read()
    read_limits(node_at(container, "resources"), launch, workload.is_complete)
    _read_mounts(reader, container)
    _check_service_links(reader, _program_text(container).lower())
    launch.findings = list({(f.rule, f.span, f.message): f for f in launch.findings}.values())
    launch.unresolved = list(dict.fromkeys(launch.unresolved))


def _read_mounts(reader: ContainerReader, container: Node) -> None:
    pod, limits = reader.workload.pod, reader.launch.container
    volumes = {string_at(volume, "name"): volume for volume in items_at(pod, "volumes")}
    limits.shm = "unbounded" if truth_at(pod, "hostIPC") else "default" if reader.workload.is_complete else "unknown"
    for mount in items_at(container, "volumeMounts"):
        path, volume = posixpath.normpath(string_at(mount, "mountPath")), volumes.get(string_at(mount, "name"))
        reader.launch.volumes[path] = _source_of(mount, volume)
        if path == _SHM:
            _read_shm(reader.launch, volume)
        elif (device := string_at(volume, "hostPath", "path")).startswith("/dev/"):
            limits.devices += (device,)
        for source in [volume, *items_at(volume, "projected", "sources")]:
            if reference := node_at(source, "configMap"):
                _mount_config_map(reader, reference, path, string_at(mount, "subPath"))


def _source_of(mount: Node, volume: Node | None) -> str:
    """Such as `claimName=models subPath=small`."""
    parts = [(steps[-1], node) for steps, node in walk(volume) if len(steps) > 1] if volume else []
    parts += [(key, node) for key, node in entries_at(mount).items() if key.startswith("subPath")]
    return " ".join(sorted(f"{key}={node.raw}" for key, node in parts if isinstance(node, Scalar)))


def _read_shm(launch: Launch, volume: Node | None) -> None:
    container = launch.container
    if size := text_at(volume, "emptyDir", "sizeLimit"):
        container.shm_size = size_knob("shm_size", read_amount("shm_size", size, launch, is_size=True))
    is_unbounded = node_at(volume, "emptyDir") or node_at(volume, "hostPath")
    container.shm = "sized" if container.shm_size is not None else "unbounded" if is_unbounded else "unknown"


def _mount_config_map(reader: ContainerReader, reference: Node, path: str, sub_path: str) -> None:
    match, files = reader.config_map(reference)
    if not match:
        reader.not_read("ConfigMap", reference)
    if items := items_at(reference, "items"):
        keys = {string_at(item, "path"): text_at(item, "key") for item in items}
        files = {name: text for name, key in keys.items() if key and (text := reader.entry(reference, key))}
    for name, content in files.items():
        if not sub_path or name == sub_path:
            reader.launch.mounts[path if sub_path else posixpath.join(path, name)] = content


def _check_service_links(reader: ContainerReader, program: str) -> None:
    launch, source = reader.launch, reader.placement.source
    for name, variable in _CLASHING_SERVICES.items():
        if name not in program or variable in launch.env or not has_service_links(reader.workload.pod):
            continue
        match = reader.workload.find(reader.placement, "Service", name)
        if not match or match.resource.names[-1] != name:
            continue
        service = match.resource
        is_beside = posixpath.dirname(service.span.path) == posixpath.dirname(source.span.path)
        is_nearby = match.is_certain or is_beside or (service.namespace and service.namespace == source.namespace)
        spec = node_at(service.node, "spec")
        has_address = string_at(spec, "clusterIP") != "None" and string_at(spec, "type") != "ExternalName"
        if is_nearby and has_address:
            message = (
                f"Service {name} makes Kubernetes set {variable} to tcp://ADDRESS:PORT, which is not a port number"
            )
            related = [Label(service.span, "this name becomes the variable's")]
            launch.findings.append(SERVICE_LINK.at(launch.span, message, related=related))
