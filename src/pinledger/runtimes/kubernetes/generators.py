"""A kustomization's `configMapGenerator`."""

from __future__ import annotations

import posixpath

from msgspec.structs import replace

from pinledger.core.findings import Finding, InputError
from pinledger.core.text import Text
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at, text_at
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.kubernetes.index import Layer
from pinledger.runtimes.kubernetes.nodes import build, with_entry
from pinledger.runtimes.kubernetes.patches import BUILD_FAILS
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.launch import Unresolved


def generate(workspace: Workspace, layer: Layer, config_maps: list[Resource]) -> list[Resource]:
    """Return `config_maps`, with those that `layer` adds, merges into or replaces."""
    config_maps = list(config_maps)
    for generator in items_at(layer.spec, "configMapGenerator"):
        made = _config_map(workspace, layer, generator)
        behavior = string_at(generator, "behavior")
        at = next((at for at, other in enumerate(config_maps) if made.name in other.names), None)
        if at is not None and behavior in ("merge", "replace"):
            old = config_maps[at]
            if behavior == "merge":
                data = build(entries_at(old.node, "data") | entries_at(made.node, "data"), made.span)
                findings, unresolved = old.findings + made.findings, old.unresolved + made.unresolved
                made = replace(made, node=with_entry(old.node, "data", data), findings=findings, unresolved=unresolved)
            config_maps[at] = replace(old, node=made.node, findings=made.findings, unresolved=made.unresolved)
        elif behavior == "merge":
            gap = Unresolved(f"ConfigMap {made.name}", "it is merged into one that was not read", made.span)
            config_maps.append(replace(made, unresolved=(*made.unresolved, gap)))
        else:
            config_maps.append(made)
    return config_maps


def _config_map(workspace: Workspace, layer: Layer, generator: Node) -> Resource:
    data: dict[str, Text] = {}
    findings: list[Finding] = []
    unresolved: list[Unresolved] = []
    sources = [("envs", node_at(generator, "env"))]
    sources += [(form, entry) for form in ("envs", "literals", "files") for entry in items_at(generator, form)]
    for form, entry in sources:
        if not (typed := text_at(entry)):
            continue
        try:
            for key, value in _entries(workspace, layer, form, typed, findings).items():
                if key in data:
                    findings.append(
                        BUILD_FAILS.at(value.span, f"the generator sets {key} twice", "keep one of the two")
                    )
                data[key] = value
        except InputError as error:
            # A file that is kept out of the repository is supplied at deploy time.
            unresolved.append(Unresolved(f"ConfigMap {string_at(generator, 'name')}", str(error), typed.span))
    metadata = {"name": node_at(generator, "name"), "namespace": node_at(generator, "namespace")}
    metadata |= entries_at(layer.spec, "generatorOptions") | entries_at(generator, "options")
    node = build({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}, generator.span)
    return replace(Resource.of(node), findings=tuple(findings), unresolved=tuple(unresolved))


def _entries(workspace: Workspace, layer: Layer, form: str, typed: Text, findings: list[Finding]) -> dict[str, Text]:
    if form == "literals":
        key = typed.value.partition("=")[0]
        value = typed[len(key) + 1 :]
        is_quoted = len(value.value) > 1 and value.value[0] == value.value[-1] and value.value[0] in "\"'"
        return {key: value[1:-1] if is_quoted else value}
    if form == "files":
        key, _, name = typed.value.rpartition("=")
        file = workspace.file(beside(layer.path, name), typed.span)
        return {key or posixpath.basename(name): Text.at(file.whole)}
    from pinledger.formats.env import read_env

    env = read_env(workspace.file(beside(layer.path, typed.value), typed.span), "kustomize")
    findings += env.findings
    return dict(env.values)
