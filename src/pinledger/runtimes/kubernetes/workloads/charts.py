"""Where a chart's values are written, and which chart they are for."""

from __future__ import annotations

import posixpath

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.kubernetes.nodes import build, map_scalars, truth_at
from pinledger.runtimes.kubernetes.patches import merge
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.rendering import CHART_FILE, chart_holding
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads import app_template, ollama, ollama_subchart, production_stack
from pinledger.runtimes.kubernetes.workloads.helm import Release, render_actions
from pinledger.runtimes.kubernetes.workloads.manifests import pods_in
from pinledger.runtimes.launch import Unresolved


def from_values_file(placement: Placement) -> list[Workload]:
    """Return the workloads of a values file, or of a kustomization's `helmCharts`."""
    values = placement.resource.node
    folder, name = posixpath.split(values.span.path)
    if charts := items_at(values, "helmCharts"):
        return [workload for chart in charts for workload in _from_kustomize_chart(chart, placement)]
    is_values = "values" in name
    # values.yaml is named after its folder, and values-big.yaml is `big`.
    stem = posixpath.splitext(name)[0].replace("values", "").strip("-_.") or posixpath.basename(folder) or "values"
    release = Release(stem, values.span, values, "ollama" if is_values and ollama.fits(values) else "")
    release.folder = chart_holding(placement.index.workspace, values.span.path)
    return _workloads(release, placement) if is_values or _is_known(values) or items_at(values, "containers") else []


def _from_kustomize_chart(chart: Node, placement: Placement) -> list[Workload]:
    values, name = node_at(chart, "valuesInline"), text_at(chart, "releaseName") or text_at(chart, "name")
    if not values or not name:
        return []
    return _workloads(Release(name.value, name.span, values, string_at(chart, "name"), name.value), placement)


def argo_sources(application: Resource) -> list[Node]:
    """Return the one or several sources of an Argo CD Application."""
    spec = node_at(application.node, "spec")
    return [source for source in (node_at(spec, "source"), *items_at(spec, "sources")) if source]


def argo_values(helm: Node | None) -> Node | None:
    """Return the values that are written in the `helm` of an Argo CD source."""
    return node_at(helm, "valuesObject") or _parsed(text_at(helm, "values"))


def from_argo_application(placement: Placement) -> list[Workload]:
    """Return the workloads of the values in an Argo CD Application."""
    resource, workloads = placement.resource, []
    for source in argo_sources(resource):
        helm = node_at(source, "helm")
        if values := argo_values(helm):
            installed_as = string_at(helm, "releaseName") or resource.name
            gaps = [
                Unresolved(key, "Argo CD merges it with these values, and it is not applied here", entries[0].span)
                for key in ("parameters", "valueFiles")
                if (entries := items_at(helm, key))
            ]
            release = Release(resource.name, resource.span, values, string_at(source, "chart"), installed_as)
            release.folder, release.has_gaps = local_chart(placement.index.workspace, source), bool(gaps)
            workloads += [_with_gaps(workload, gaps) for workload in _workloads(release, placement)]
    return workloads


def flux_values(placement: Placement) -> tuple[list[Node], list[tuple[str, Text]], list[Unresolved]]:
    """Return a HelmRelease's sets of values in order, those that have a `targetPath`, and what cannot be read."""
    spec = node_at(placement.resource.node, "spec")
    layers, targeted, gaps = [], [], []
    for source in items_at(spec, "valuesFrom"):
        kind, name, path = (string_at(source, key) for key in ("kind", "name", "targetPath"))
        match = placement.find(kind, name) if kind == "ConfigMap" else None
        text = text_at(match.resource.node, "data", string_at(source, "valuesKey") or "values.yaml") if match else None
        if "[" in path or "\\" in path:
            gaps.append(
                Unresolved(f"the value at {path}", "a path with an index or escape is not followed", source.span)
            )
        elif path:
            targeted.append((path, text or Text.unresolved(source.span, f"it comes from {kind} {name}", f"<{path}>")))
        elif text:
            layers.append(_parsed(text))
        else:
            gaps.append(Unresolved(f"values from {kind} {name}", "they are not in the repository", source.span))
    gaps += [Unresolved("postRenderers", "they are not applied", r.span) for r in items_at(spec, "postRenderers")[:1]]
    return [layer for layer in (*layers, node_at(spec, "values")) if layer], targeted, gaps


def flux_release_name(resource: Resource) -> str:
    """Return the name that a HelmRelease installs its chart under."""
    spec = node_at(resource.node, "spec")
    default = "-".join(filter(None, (string_at(spec, "targetNamespace"), resource.names[-1])))
    return string_at(spec, "releaseName") or default


def from_helm_release(placement: Placement) -> list[Workload]:
    """Return the workloads of a Flux HelmRelease, with its `valuesFrom` merged in."""
    resource = placement.resource
    spec = node_at(resource.node, "spec")
    layers, targeted, gaps = flux_values(placement)
    values: Node = build({}, resource.span)
    for layer in [*layers, *(_nested(path, text) for path, text in targeted)]:
        values = merge(values, layer, {}) or values
    chart = string_at(spec, "chart", "spec", "chart") or string_at(spec, "chartRef", "name")
    release = Release(resource.name, resource.span, values, chart, flux_release_name(resource), has_gaps=bool(gaps))
    release.folder = local_chart(placement.index.workspace, node_at(spec, "chart", "spec"))
    is_suspended = truth_at(spec, "suspend")
    return [replace(_with_gaps(w, gaps), active=w.active and not is_suspended) for w in _workloads(release, placement)]


def local_chart(workspace: Workspace, source: Node | None) -> str | None:
    """Return the folder of the chart that a Flux or Argo CD source takes from git, if this repository has it."""
    is_from_git = string_at(source, "sourceRef", "kind") == "GitRepository"
    path = string_at(source, "chart") if is_from_git else string_at(source, "path")
    folder = beside("", path.lstrip("/"))
    return folder if path and workspace.tree.is_file(posixpath.join(folder, CHART_FILE)) else None


def local_charts(workspace: Workspace, resource: Resource) -> list[str]:
    """Return the folders of the repository's charts that a resource installs."""
    flux = [node_at(resource.node, "spec", "chart", "spec")] if resource.kind == "HelmRelease" else []
    sources = argo_sources(resource) if resource.kind == "Application" else flux
    return [folder for source in sources if (folder := local_chart(workspace, source)) is not None]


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


def _workloads(release: Release, placement: Placement) -> list[Workload]:
    release.values = render_actions(release.values, {".Release.Name": release.installed_as})
    # An umbrella chart holds each dependency's values under its name.
    for values in (release.values, *entries_at(release.values).values()):
        if app_template.fits(values):
            return app_template.from_values(replace(release, values=values))
        if production_stack.fits(values):
            return production_stack.from_values(replace(release, values=values))
    subchart = ollama_subchart.within(release, placement.index.workspace)
    if posixpath.basename(release.chart) == "ollama" and subchart is None:
        return ollama.from_values(release)
    # The pods of any other chart come first, so that their names are the same with or without it.
    others = _unknown_chart(release)
    is_among_them = any(pod.name.endswith("/ollama") for pod in others)
    return others + ([] if subchart is None or is_among_them else ollama_subchart.from_values(subchart))


def _unknown_chart(release: Release) -> list[Workload]:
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
