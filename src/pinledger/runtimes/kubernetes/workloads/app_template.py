"""The bjw-s app-template chart."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from pinledger.formats.document import Mapping, Node, Scalar, entries_at, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.nodes import build, key_span, truth_at, with_entry
from pinledger.runtimes.kubernetes.patches import merge
from pinledger.runtimes.kubernetes.probes import KINDS
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.services import service_ports
from pinledger.runtimes.kubernetes.workload import ENGINE_WORD, Workload
from pinledger.runtimes.kubernetes.workloads.helm import Release
from pinledger.runtimes.kubernetes.workloads.manifests import claim_volume, image_of
from pinledger.runtimes.network import KubernetesService


def fits(values: Node) -> bool:
    """Return whether `values` are written for this chart."""
    return any(entries_at(controller, "containers") for controller in entries_at(values, "controllers").values())


def from_values(release: Release) -> list[Workload]:
    """Return a workload for each controller."""
    values, workloads = release.values, []
    controllers = {key: node for key, node in entries_at(values, "controllers").items() if entries_at(node)}
    services = _objects(release, "service", "Service")
    made_by_chart = _objects(release, "configMaps", "ConfigMap") + services
    for key, controller in controllers.items():
        pod = {
            "enableServiceLinks": "false",
            **entries_at(values, "defaultPodOptions"),
            **entries_at(controller, "pod"),
            "volumes": [_volume(name, item) for name, item in _enabled(values, "persistence").items()],
        }
        for group in ("containers", "initContainers"):
            pod[group] = [_container(release, key, group, name) for name in _enabled(controller, group)]
        is_suspended = truth_at(controller, "cronjob", "suspend") or truth_at(controller, "job", "suspend")
        workload = Workload(
            release.name if len(controllers) == 1 else f"{release.name}/{key}",
            key_span(node_at(values, "controllers") or values, key),
            build(pod, controller.span),
            active=truth_at(controller, "enabled", default=True) and not is_suspended,
            labels=entries_at(values, "defaultPodOptions", "labels") | entries_at(controller, "pod", "labels"),
            services=[_service(one) for one in services if string_at(one.node, "spec", "controller") in ("", key)],
            implied_volumes=_claims(values),
            strategy=_strategy(controller),
            made_by_chart=made_by_chart,
            findings=release.take_findings(),
        )
        workloads.append(workload.scaled_by(node_at(controller, "replicas")))
    return workloads


def _enabled(node: Node | None, key: str) -> dict[str, Node]:
    items = entries_at(node, key).items()
    return {name: item for name, item in items if isinstance(item, Mapping) and truth_at(item, "enabled", default=True)}


def _strategy(controller: Node) -> Node | None:
    """Return the strategy that a Deployment's controller states. The chart's default is Recreate."""
    kind, rolling = node_at(controller, "strategy"), node_at(controller, "rollingUpdate")
    if kind is None or string_at(controller, "type") not in ("", "deployment"):
        return None
    amounts = {f"max{key.title()}": node_at(rolling, key) for key in ("surge", "unavailable")}
    return build({"type": kind, "rollingUpdate": amounts | entries_at(rolling)}, kind.span)


def _alias(identifier: str) -> str:
    """Return a name that only a reference by identifier can reach."""
    return f"<{identifier}>"


def _objects(release: Release, key: str, kind: str) -> list[Resource]:
    values, objects = release.values, []
    full_name = string_at(values, "global", "fullnameOverride") or release.installed_as
    items = _enabled(values, key)
    always_appends = truth_at(values, "global", "alwaysAppendIdentifierToResourceName")
    for identifier, item in items.items():
        long_name = f"{full_name}-{identifier}"
        is_long = (len(items) > 1 or always_appends) and not f"-{full_name}".endswith(f"-{identifier}")
        parts = (string_at(item, "prefix"), long_name if is_long else full_name, string_at(item, "suffix"))
        name = string_at(item, "forceRename") or "-".join(filter(None, parts))
        node = build(
            {"data": node_at(item, "data"), "binaryData": node_at(item, "binaryData"), "spec": item}, item.span
        )
        # Before version 4, the identifier was appended to every ConfigMap's name.
        names = (_alias(identifier), long_name, name)
        objects.append(replace(Resource.of(node), kind=kind, names=names, span=item.span))
    return objects


def _service(resource: Resource) -> KubernetesService:
    spec = node_at(resource.node, "spec")
    ports = service_ports(list(_enabled(spec, "ports").values()))
    return KubernetesService(resource.names[-1], "", resource.span, ports, string_at(spec, "clusterIP") == "None")


def _probe(probe: Node | None) -> Node | None:
    """Return a probe's `spec`. Unless it is `custom`, the chart adds a handler, which is left out here."""
    return node_at(probe, "spec") if truth_at(probe, "enabled") else None


def _volume(name: str, item: Node) -> dict[str, object]:
    sources: dict[str, dict[str, object]] = {
        "emptyDir": {"emptyDir": item},
        "hostPath": {"hostPath": {"path": node_at(item, "hostPath")}},
        "configMap": {"configMap": {**entries_at(item), "name": _referred_name(item)}},
        "custom": {**entries_at(item, "volumeSpec")},
    }
    return {**sources.get(string_at(item, "type"), {}), "name": name}


def _claims(values: Node) -> dict[str, Node]:
    return {
        name: claim_volume(text_at(item, "existingClaim"), text_at(item, "size"), item.span)
        for name, item in _enabled(values, "persistence").items()
        if string_at(item, "type") in ("", "persistentVolumeClaim")
    }


def _referred_name(reference: Node | None) -> object:
    identifier = string_at(reference, "identifier")
    return _alias(identifier) if identifier else node_at(reference, "name")


def _container(release: Release, controller_key: str, group: str, name: str) -> dict[str, object]:
    controller = node_at(release.values, "controllers", controller_key)
    container = entries_at(controller, group)[name]
    defaults = node_at(controller, "defaultContainerOptions")
    if defaults and string_at(controller, "defaultContainerOptionsStrategy") == "merge":
        container = merge(defaults, container, {}) or container
    own = {
        key: node
        for key, node in entries_at(container).items()
        if string_at(node) or entries_at(node) or items_at(node)
    }
    options = entries_at(defaults) | own
    image = options.get("image")
    if image and (tag := release.printed(node_at(image, "tag"), "tag", "warning")):
        image = with_entry(image, "tag", Scalar.of_text(tag))
    return {
        **options,
        "name": build(name, container.span),
        "image": image_of(image),
        **{key: [node] for key in ("command", "args") if isinstance(node := options.get(key), Scalar)},
        "env": [_variable(release, key, value) for key, value in _variables(options.get("env"))],
        "envFrom": [_env_source(release, source) for source in items_at(options.get("envFrom"))],
        **{f"{kind}Probe": _probe(node_at(options.get("probes"), kind)) for kind in KINDS},
        "volumeMounts": _mounts(release.values, controller_key, name),
    }


def _variables(env: Node | None) -> list[tuple[str, Node]]:
    """Return the variables in the order in which the chart renders them.

    A list keeps its order. A mapping is sorted by name, with each variable after those in its `dependsOn`.
    """
    if not isinstance(env, Mapping):
        return [(string_at(item, "name"), with_entry(item, "name", None)) for item in items_at(env)]
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(sorted(env.entries), ()))
    for name, value in env.entries.items():
        needs = [string_at(need) for need in items_at(value, "dependsOn")] or [string_at(value, "dependsOn")]
        order.add(name, *(need for need in needs if need in env.entries))
    try:
        return [(name, env.entries[name]) for name in order.static_order()]
    except CycleError:
        return list(env.entries.items())


def _variable(release: Release, name: str, entry: Node) -> Node:
    value = entry if isinstance(entry, Scalar) else node_at(entry, "value")
    if value:
        is_engines = ENGINE_WORD.match(name) or name.startswith(("LLAMA_", "LMCACHE_"))
        text = release.printed(value, name, "error" if is_engines else "warning")
        return build({"name": name, "value": text or value}, entry.span)
    source = node_at(entry, "valueFrom") or with_entry(entry, "dependsOn", None)
    if reference := node_at(source, "configMapKeyRef"):
        source = build({"configMapKeyRef": {**entries_at(reference), "name": _referred_name(reference)}}, source.span)
    return build({"name": name, "valueFrom": source}, entry.span)


def _env_source(release: Release, source: Node) -> Node:
    entry: dict[str, object] = {"prefix": node_at(source, "prefix")}
    for short in ("configMap", "secret"):
        if name := text_at(source, short):
            is_identifier = name.value in entries_at(release.values, f"{short}s")
            entry[f"{short}Ref"] = {"name": _alias(name.value) if is_identifier else name}
        elif reference := node_at(source, f"{short}Ref"):
            entry[f"{short}Ref"] = {"name": _referred_name(reference)}
    return build(entry, source.span)


def _mounts(values: Node, controller: str, container: str) -> list[dict[str, object]]:
    mounts: list[dict[str, object]] = []
    for name, item in _enabled(values, "persistence").items():
        default = string_at(item, "hostPath") or f"/{name}"
        places = items_at(item, "globalMounts") + items_at(item, "advancedMounts", controller, container)
        if not items_at(item, "globalMounts") and not entries_at(item, "advancedMounts"):
            places = [build({}, item.span)]
        mounts += [
            {
                "name": name,
                "mountPath": string_at(place, "path") or default,
                "subPath": node_at(place, "subPath"),
                "readOnly": node_at(place, "readOnly"),
            }
            for place in places
        ]
    return mounts
