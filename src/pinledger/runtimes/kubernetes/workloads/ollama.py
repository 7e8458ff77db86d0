"""The otwld Ollama chart."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.nodes import build, count_at, truth_at
from pinledger.runtimes.kubernetes.quantities import stated_size
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads.helm import Release
from pinledger.runtimes.kubernetes.workloads.manifests import image_of
from pinledger.runtimes.mounts import Mount
from pinledger.runtimes.network import KubernetesService, ServicePort

_OWN_KEYS = frozenset({"port", "gpu", "models", "insecure", "mountPath"})
_POD_KEYS = ("volumes", "hostIPC", "hostNetwork", "initContainers", "nodeSelector", "affinity")


def fits(values: Node) -> bool:
    """Return whether `values` are written for this chart.

    Many charts have an `ollama` key, which holds the address of a server or a dependency's values.
    """
    keys = set(entries_at(values, "ollama"))
    return keys <= _OWN_KEYS and not keys.isdisjoint(("gpu", "models"))


def _pull_hook(models: Node | None) -> dict[str, object] | None:
    """Return the hook by which the chart pulls its models. Older versions take one list, without `pull` and `run`."""
    names = map(text_at, items_at(models) + items_at(models, "pull") + items_at(models, "run"))
    lines = [Text.placed("\nollama pull ", name.span, "derived") + name for name in names if name]
    return {"postStart": {"exec": {"command": ["/bin/sh", "-c", Text.join(lines)]}}} if lines else None


def from_values(release: Release) -> list[Workload]:
    """Return the workload that the chart renders."""
    values, span = release.values, release.span
    gpu, limits = node_at(values, "ollama", "gpu"), dict[str, object]()
    if truth_at(gpu, "enabled") and not truth_at(gpu, "draEnabled"):
        count = node_at(gpu, "number") if count_at(gpu, "number") else "1"
        if string_at(gpu, "type") == "amd":
            limits["amd.com/gpu"] = count
        elif truth_at(gpu, "mig", "enabled"):
            limits = {f"nvidia.com/mig-{size}": node for size, node in entries_at(gpu, "mig", "devices").items()}
        else:
            limits[string_at(gpu, "nvidiaResource") or "nvidia.com/gpu"] = count
    port = release.printed(node_at(values, "ollama", "port"), "port") or Text.placed("11434", span, "derived")
    image = {**entries_at(values, "image"), "tag": release.printed(node_at(values, "image", "tag"), "tag")}
    container = {
        "name": "ollama",
        "image": image_of(build({"repository": "ollama/ollama", **image}, span)),
        "args": node_at(values, "extraArgs"),
        "env": [
            {"name": "OLLAMA_HOST", "value": Text.placed("0.0.0.0:", port.span, "derived") + port},
            *items_at(values, "extraEnv"),
        ],
        "envFrom": node_at(values, "extraEnvFrom"),
        "resources": {
            "requests": node_at(values, "resources", "requests"),
            "limits": limits | entries_at(values, "resources", "limits"),
        },
        "volumeMounts": node_at(values, "volumeMounts"),
        "lifecycle": node_at(values, "lifecycle") or _pull_hook(node_at(values, "ollama", "models")),
        "securityContext": node_at(values, "securityContext"),
        "ports": [{"name": "http", "containerPort": port}],
    }
    pod = {
        **{key: node_at(values, key) for key in _POD_KEYS},
        "containers": [container],
        "securityContext": node_at(values, "podSecurityContext"),
    }
    replicas = None if truth_at(values, "autoscaling", "enabled") else node_at(values, "replicaCount")
    service_port = text_at(values, "service", "port") or Text.placed("11434", span, "derived")
    ports = (ServicePort(service_port, port, text_at(values, "service", "nodePort")),)
    service = KubernetesService(_full_name(release), "", span, ports)
    workload = Workload(
        release.name, span, build(pod, span), labels=entries_at(values, "podLabels"), services=[service]
    )
    workload.mounts = [_model_store(values)]
    return [workload.scaled_by(replicas)]


def _model_store(values: Node) -> Mount:
    target, volume = string_at(values, "ollama", "mountPath") or "/root/.ollama", node_at(values, "persistentVolume")
    if volume is None or not truth_at(volume, "enabled"):
        return Mount(target, "empty-dir", values.span)
    claim = string_at(volume, "existingClaim")
    return Mount(
        target, "claim", volume.span, claim, size=lambda: None if claim else stated_size(text_at(volume, "size"))
    )


def _full_name(release: Release) -> str:
    """Return the name that the chart gives its objects, by Helm's usual rule."""
    name = string_at(release.values, "nameOverride") or "ollama"
    default = release.installed_as if name in release.installed_as else f"{release.installed_as}-{name}"
    return string_at(release.values, "fullnameOverride") or default
