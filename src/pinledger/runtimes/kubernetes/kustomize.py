"""`kustomize build`, one kind of resource at a time, so that most of a repository is never parsed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.text import Text
from pinledger.formats.document import (
    Mapping,
    Node,
    Scalar,
    Sequence,
    entries_at,
    items_at,
    node_at,
    string_at,
    text_at,
)
from pinledger.formats.yaml import read_embedded_yaml, read_yaml
from pinledger.repo.workspace import beside
from pinledger.runtimes.kubernetes.generators import generate
from pinledger.runtimes.kubernetes.index import Index, Layer
from pinledger.runtimes.kubernetes.nodes import build, key_span, unknown, with_entry
from pinledger.runtimes.kubernetes.patches import (
    BUILD_FAILS,
    POD_MERGE_KEYS,
    apply_operations,
    change_field,
    merge,
)
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.selectors import selects
from pinledger.runtimes.launch import Unresolved

BUILD_STEPS = 50_000
"""Resources and components handled in building one kind under one kustomization."""

_SCALED_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_IMAGE_NAME = re.compile(r"(?:[^/@]*/)*[^:@]*")
_FIELD_STEP = re.compile(r"\[([^\]]*)\]|([^.]+)")


def built(index: Index, layer: Layer, kind: str) -> list[Resource]:
    """Return the resources of one kind that `layer` produces. Raises InputError for a cycle, or past a limit."""
    return _Build(index, kind).output(layer, ())


class _Build:
    def __init__(self, index: Index, kind: str) -> None:
        self.index = index
        self.kind = kind
        self.work = limits.Work(BUILD_STEPS, "building this")

    def output(self, layer: Layer, above: tuple[Layer, ...]) -> list[Resource]:
        def make() -> list[Resource]:
            return [replace(r, route=(layer.path, *r.route)) for r in self.accumulate(layer, [], above)]

        return self.index.workspace.remember((layer, self.kind), make, repo_wide=True)

    def accumulate(self, layer: Layer, resources: list[Resource], above: tuple[Layer, ...]) -> list[Resource]:
        """Return `resources` with those of `layer`. A component changes the earlier ones too."""
        if layer in above:
            raise BUILD_FAILS.error(layer.spec.span, f"{layer.path} includes itself", "remove the cycle")
        if len(above) > limits.INCLUDE_DEPTH:
            raise limits.OVER_LIMIT.error(layer.spec.span, f"more than {limits.INCLUDE_DEPTH} nested kustomizations")
        layers, above, resources = self.index.layers, (*above, layer), list(resources)
        for member in layer.members:
            found = self.output(layers[member], above) if member in layers else self.index.in_file(member, self.kind)
            self.work.spend(len(found), layer.spec.span)
            resources += found
        if self.kind == "ConfigMap":
            resources = generate(self.index.workspace, layer, resources)
        for component in layer.components:
            if component in layers:
                self.work.spend(1 + len(resources), layer.spec.span)
                resources = self.accumulate(layers[component], resources, above)
        return [changed for resource in resources if (changed := self.transform(layer, resource))]

    def transform(self, layer: Layer, resource: Resource) -> Resource | None:
        """Apply the layer's changes in Kustomize's own order. Return None when a patch deletes the resource."""
        try:
            patched = self.patch(layer, resource, "patchesStrategicMerge", "patches")
            patched = patched and self.patch(layer, _relabel(layer.spec, patched), "patchesJson6902")
            if patched is None:
                return None
            resource = _rescale(layer.spec, patched)
            if images := items_at(layer.spec, "images"):
                resource = replace(resource, node=_retag(resource.node, images))
            resource = self.blank_replacements(layer, resource)
        except InputError as error:
            return replace(resource, findings=resource.findings + error.findings)
        if items_at(layer.spec, "transformers"):
            gap = Unresolved("transformers", "they are not applied", key_span(layer.spec, "transformers"))
            return replace(resource, unresolved=(*resource.unresolved, gap))
        return resource

    def documents(self, layer: Layer, entry: Node) -> list[Node]:
        """Return what an entry holds inline, or names by path."""

        def read() -> list[Node]:
            inline, name = text_at(entry, "patch"), text_at(entry, "path") or text_at(entry)
            if name and ("\n" in name.value or name.value.startswith("{")):
                inline = name
            if inline:
                return read_embedded_yaml(inline, [])
            return read_yaml(self.index.workspace.file(beside(layer.path, name.value), name.span), []) if name else []

        return self.index.workspace.remember((entry, "documents"), read)

    def patch(self, layer: Layer, resource: Resource, *keys: str) -> Resource | None:
        for entry in layer.patch_entries(*keys):
            target = node_at(entry, "target")
            if target and not selects(target, resource):
                continue
            for patch in self.documents(layer, entry):
                if isinstance(patch, Sequence) and target:
                    node = apply_operations(resource.node, patch.items)
                    if (name := string_at(node, "metadata", "name")) not in resource.names:
                        resource = replace(resource, names=(*resource.names, name))
                elif isinstance(patch, Mapping) and (target or _is_patch_for(Resource.of(patch), resource)):
                    merge_keys = POD_MERGE_KEYS if resource.is_built_in else {}
                    if not (merged := merge(resource.node, _without_identity(patch), merge_keys)):
                        return None
                    node = merged
                else:
                    continue
                resource = replace(resource, node=node)
        return resource

    def blank_replacements(self, layer: Layer, resource: Resource) -> Resource:
        """Mark as unresolved each field that a replacement overwrites with one of another resource."""

        def blank(scalar: Scalar) -> Node:
            return Scalar.of_text(unknown(scalar.text, f"a replacement in {layer.path} overwrites it"))

        for target in self.replacement_targets(layer):
            select = node_at(target, "select")
            rejected = any(selects(reject, resource) for reject in items_at(target, "reject"))
            if select and selects(select, resource) and not rejected:
                for path in items_at(target, "fieldPaths"):
                    steps = [bracketed or plain for bracketed, plain in _FIELD_STEP.findall(string_at(path))]
                    resource = replace(resource, node=change_field(resource.node, steps, blank))
        return resource

    def replacement_targets(self, layer: Layer) -> Iterator[Node]:
        for entry in items_at(layer.spec, "replacements"):
            for document in self.documents(layer, entry) or [entry]:
                for replacement in items_at(document) or [document]:
                    yield from items_at(replacement, "targets")


def _is_patch_for(patch: Resource, resource: Resource) -> bool:
    typed_namespace = string_at(resource.node, "metadata", "namespace")
    same_namespace = patch.may_share_namespace(resource) or patch.namespace == typed_namespace
    return patch.kind == resource.kind and patch.name in resource.names and same_namespace


def _without_identity(patch: Node) -> Node:
    metadata = with_entry(
        with_entry(node_at(patch, "metadata") or build({}, patch.span), "name", None), "namespace", None
    )
    return with_entry(with_entry(with_entry(patch, "kind", None), "apiVersion", None), "metadata", metadata)


def _relabel(spec: Node, resource: Resource) -> Resource:
    """Apply a kustomization's namespace, name and labels, which later patches select by."""
    if namespace := string_at(spec, "namespace") or string_at(spec, "targetNamespace"):
        resource = replace(resource, namespace=namespace)
    name = string_at(spec, "namePrefix") + resource.names[-1] + string_at(spec, "nameSuffix")
    if name != resource.names[-1]:
        resource = replace(resource, names=(*resource.names, name))
    labels = dict(entries_at(spec, "commonLabels"))
    for entry in items_at(spec, "labels"):
        labels |= entries_at(entry, "pairs")
    annotations = entries_at(spec, "commonAnnotations")
    if labels or annotations:
        patch = build({"metadata": {"labels": labels, "annotations": annotations}}, spec.span)
        resource = replace(resource, node=merge(resource.node, patch, {}) or resource.node)
    return resource


def _rescale(spec: Node, resource: Resource) -> Resource:
    for entry in items_at(spec, "replicas"):
        if resource.kind in _SCALED_KINDS and string_at(entry, "name") in resource.names:
            patch = build({"spec": {"replicas": node_at(entry, "count") or "0"}}, entry.span)
            resource = replace(resource, node=merge(resource.node, patch, {}) or resource.node)
    return resource


def _retag(node: Node, images: list[Node], key: str = "") -> Node:
    """Apply `images`, as Kustomize does, to each item of a `containers` or `initContainers` list at any depth."""
    if isinstance(node, Sequence):
        return Sequence([_retag(item, images, f"{key}[]") for item in node.items], node.span)
    if not isinstance(node, Mapping):
        return node
    if key in ("containers[]", "initContainers[]") and (image := text_at(node, "image")):
        for entry in images:
            image = _new_image(image, entry)
        return with_entry(node, "image", Scalar.of_text(image))
    return Mapping({k: _retag(child, images, k) for k, child in node.entries.items()}, node.key_spans, node.span)


def _new_image(image: Text, entry: Node) -> Text:
    name = _IMAGE_NAME.match(image.value)
    if not name or string_at(entry, "name") not in (name.group(), image.value.partition("@")[0], image.value):
        return image
    version = [
        Text.placed(mark, part.span) + part
        for mark, key in ((":", "newTag"), ("@", "digest"))
        if (part := text_at(entry, key))
    ]
    return Text.join([text_at(entry, "newName") or image[: name.end()], *(version or [image[name.end() :]])])
