"""Where a chart's values are written, and which chart they are for."""

from __future__ import annotations

import posixpath

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.runtimes.kubernetes.nodes import build, map_scalars, truth_at
from pinledger.runtimes.kubernetes.patches import merge
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads import app_template, ollama, production_stack
from pinledger.runtimes.kubernetes.workloads.helm import Release, render_actions
from pinledger.runtimes.kubernetes.workloads.manifests import pods_in
from pinledger.runtimes.launch import Unresolved


def from_values_file(placement: Placement) -> list[Workload]:
    """Return the workloads of a values file, or of a kustomization's `helmCharts`."""
    values = placement.resource.node
    folder, name = posixpath.split(values.span.path)
    if charts := items_at(values, "helmCharts"):
        return [workload for chart in charts for workload in _from_kustomize_chart(chart)]
    is_values = "values" in name
    # values.yaml is named after its folder, and values-big.yaml is `big`.
    stem = posixpath.splitext(name)[0].replace("values", "").strip("-_.") or posixpath.basename(folder) or "values"
    release = Release(stem, values.span, values, "ollama" if is_values and ollama.fits(values) else "")
    return _workloads(release) if is_values or _is_known(values) or items_at(values, "containers") else []


def _from_kustomize_chart(chart: Node) -> list[Workload]:
    values, name = node_at(chart, "valuesInline"), text_at(chart, "releaseName") or text_at(chart, "name")
    if not values or not name:
        return []
    return _workloads(Release(name.value, name.span, values, string_at(chart, "name"), name.value))


def from_argo_application(placement: Placement) -> list[Workload]:
    """Return the workloads of the values in an Argo CD Application."""
    resource, workloads = placement.resource, []
    for source in [node_at(resource.node, "spec", "source"), *items_at(resource.node, "spec", "sources")]:
        helm = node_at(source, "helm")
        if helm and (values := node_at(helm, "valuesObject") or _parsed(text_at(helm, "values"))):
            installed_as = string_at(helm, "releaseName") or resource.name
            gaps = [
                Unresolved(key, "Argo CD merges it with these values, and it is not applied here", entries[0].span)
                for key in ("parameters", "valueFiles")
                if (entries := items_at(helm, key))
            ]
            release = Release(resource.name, resource.span, values, string_at(source, "chart"), installed_as)
            workloads += [_with_gaps(workload, gaps) for workload in _workloads(release)]
    return workloads


def from_helm_release(placement: Placement) -> list[Workload]:
    """Return the workloads of a Flux HelmRelease, with its `valuesFrom` merged in."""
    resource = placement.resource
    spec = node_at(resource.node, "spec")
    values: Node = build({}, resource.span)
    gaps = []
    overrides = []
    for source in items_at(spec, "valuesFrom"):
        kind, name, path = (string_at(source, key) for key in ("kind", "name", "targetPath"))
        match = placement.find(kind, name) if kind == "ConfigMap" else None
        text = text_at(match.resource.node, "data", string_at(source, "valuesKey") or "values.yaml") if match else None
        if "[" in path or "\\" in path:
            gaps.append(
                Unresolved(f"the value at {path}", "a path with an index or escape is not followed", source.span)
            )
        elif path:
            typed = text or Text.unresolved(source.span, f"it comes from {kind} {name}", f"<{path}>")
            overrides.append(_nested(path, typed))
        elif text:
            values = merge(values, _parsed(text) or values, {}) or values
        else:
            gaps.append(Unresolved(f"values from {kind} {name}", "they are not in the repository", source.span))
    for layer in [node_at(spec, "values"), *overrides]:
        values = (layer and merge(values, layer, {})) or values
    gaps += [Unresolved("postRenderers", "they are not applied", r.span) for r in items_at(spec, "postRenderers")[:1]]
    chart = string_at(spec, "chart", "spec", "chart") or string_at(spec, "chartRef", "name")
    default_name = "-".join(filter(None, (string_at(spec, "targetNamespace"), resource.names[-1])))
    release = Release(resource.name, resource.span, values, chart, string_at(spec, "releaseName") or default_name)
    is_suspended = truth_at(spec, "suspend")
    return [replace(_with_gaps(w, gaps), active=w.active and not is_suspended) for w in _workloads(release)]


def _with_gaps(workload: Workload, gaps: list[Unresolved]) -> Workload:
    return replace(workload, unresolved=workload.unresolved + gaps, is_complete=workload.is_complete and not gaps)


def _parsed(text: Text | None) -> Node | None:
    return next(iter(read_embedded_yaml(text, [])), None) if text else None


def _nested(path: str, text: Text) -> Node:
    node = build(text, text.span)
    for key in reversed(path.split(".")[:20]):
        node = build({key: node}, text.span)
    return node


def _is_known(values: Node) -> bool:
    return any(app_template.fits(v) or production_stack.fits(v) for v in (values, *entries_at(values).values()))


def _workloads(release: Release) -> list[Workload]:
    release.values = render_actions(release.values, {".Release.Name": release.installed_as})
    # An umbrella chart holds each dependency's values under its name.
    for values in (release.values, *entries_at(release.values).values()):
        if app_template.fits(values):
            return app_template.from_values(replace(release, values=values))
        if production_stack.fits(values):
            return production_stack.from_values(replace(release, values=values))
    if posixpath.basename(release.chart) == "ollama":
        return ollama.from_values(release)
    # Any other chart may quote what it is given.
    values = map_scalars(release.values, lambda s: s if s.value is None else Scalar.of_text(s.text))
    gap = Unresolved("the chart's templates", "they are not read, and may add arguments", release.span)
    return [
        Workload(
            f"{release.name}/{role}" if role else release.name,
            pod.span if role and pod.span.path == release.span.path else release.span,
            pod,
            replicas,
            active=not is_suspended,
            is_complete=False,
            unresolved=[gap],
        )
        for pod, role, replicas, is_suspended, _ in pods_in(values)
    ]
