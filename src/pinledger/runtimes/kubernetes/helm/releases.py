"""Reads a Flux HelmRelease or an Argo CD Application whose chart is in the repository."""

from __future__ import annotations

import posixpath

from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, items_at, node_at, string_at, text_at, texts_at
from pinledger.repo.globs import is_glob, matching_files
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.kubernetes.helm.install import Install, SetOption, ValueSet
from pinledger.runtimes.kubernetes.nodes import truth_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.rendering import CHART_FILE
from pinledger.runtimes.kubernetes.workloads.charts import (
    argo_sources,
    argo_values,
    flux_release_name,
    flux_values,
    local_chart,
)
from pinledger.runtimes.launch import Unresolved

KINDS = ("HelmRelease", "Application")


def installs_of(placement: Placement) -> list[Install]:
    """Return what a resource installs from the repository's own charts. Raises InputError for a broken values file."""
    resource = placement.resource
    if (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
        return _of_flux(placement)
    return _of_argo(placement) if (resource.group, resource.kind) == ("argoproj.io", "Application") else []


def _of_flux(placement: Placement) -> list[Install]:
    resource, workspace = placement.resource, placement.index.workspace
    spec = node_at(resource.node, "spec")
    source = node_at(spec, "chart", "spec")
    if (chart := local_chart(workspace, source)) is None:
        return []
    layers, targeted, gaps = flux_values(placement)
    namespace = string_at(spec, "targetNamespace") or resource.namespace
    install = Install(chart, resource.span, release=flux_release_name(resource), namespace=namespace, gaps=gaps)
    for name in texts_at(source, "valuesFiles"):
        install.has_defaults = False
        _add_file(workspace, install, beside("", name.value), name, truth_at(source, "ignoreMissingValuesFiles"))
    install.values += map(ValueSet, layers)
    install.parameters = [SetOption(path, Scalar.of_text(text)) for path, text in targeted]
    return [install]


def _of_argo(placement: Placement) -> list[Install]:
    resource, workspace, installs = placement.resource, placement.index.workspace, []
    namespace = string_at(resource.node, "spec", "destination", "namespace")
    for source in argo_sources(resource):
        if (chart := local_chart(workspace, source)) is None:
            continue
        helm = node_at(source, "helm")
        release = string_at(helm, "releaseName") or resource.name
        install = Install(chart, resource.span, release=release, namespace=string_at(helm, "namespace") or namespace)
        for name in texts_at(helm, "valueFiles"):
            for path in _argo_paths(workspace, chart, name.value):
                _add_file(workspace, install, path, name, truth_at(helm, "ignoreMissingValueFiles"))
        install.values += [ValueSet(inline)] if (inline := argo_values(helm)) else []
        install.parameters = [_argo_parameter(one) for one in items_at(helm, "parameters")]
        unread = items_at(helm, "fileParameters")[:1]
        install.gaps += [Unresolved("fileParameters", "they are not applied", one.span) for one in unread]
        installs.append(install)
    return installs


def _argo_paths(workspace: Workspace, chart: str, name: str) -> list[str]:
    """Return the files that an entry of `valueFiles` names. `/` and another source's `$ref/` lead to the root."""
    is_from_root = name.startswith(("/", "$"))
    start = CHART_FILE if is_from_root else posixpath.join(chart, CHART_FILE)
    name = name.partition("/")[2] if is_from_root else name
    return matching_files(workspace, start, name) if is_glob(name) else [beside(start, name)]


def _argo_parameter(node: Node) -> SetOption:
    value = text_at(node, "value") or Text.placed("", node.span)
    if "$ARGOCD_" in value.value.replace("{", ""):
        value = Text.unresolved(value.span, "Argo CD fills it in", value.value)
    flag = "--set-string" if truth_at(node, "forceString") else "--set"
    return SetOption(string_at(node, "name"), Scalar.of_text(value), flag)


def _add_file(workspace: Workspace, install: Install, path: str, name: Text, is_optional: bool) -> None:
    if workspace.tree.is_file(path):
        install.values.append(ValueSet.of_file(workspace, path, name.span))
    elif not is_optional:
        install.gaps.append(Unresolved(f"values from {name.value}", "they are not in the repository", name.span))
