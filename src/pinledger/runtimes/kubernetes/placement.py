"""Each way in which a resource reaches a cluster, and the other resources that it finds there."""

from __future__ import annotations

import posixpath
import re
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.findings import Finding
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at, to_plain
from pinledger.repo.letter_case import case_remedy
from pinledger.repo.workspace import Workspace, folders_above, remembered
from pinledger.runtimes.kubernetes.flux import Variables, post_build
from pinledger.runtimes.kubernetes.flux_traps import emptied_variables
from pinledger.runtimes.kubernetes.index import Index, Layer, flux_folder
from pinledger.runtimes.kubernetes.kustomize import built
from pinledger.runtimes.kubernetes.nodes import BOOLEAN_WORDS, map_scalars, truth_at
from pinledger.runtimes.kubernetes.patches import BUILD_FAILS
from pinledger.runtimes.kubernetes.resources import Resource

PLACEMENTS = 500
"""Of one resource."""


class ResourceMatch(NamedTuple):
    """The resource that a reference was found to mean."""

    resource: Resource
    is_certain: bool
    """False when it was found only by its name, elsewhere in the repository."""


class Placement(Struct, dict=True):
    """One way in which a resource reaches a cluster."""

    index: Index
    source: Resource
    """After kustomize, and before Flux's substitution."""
    siblings: list[Resource]
    """The resources of its own file."""
    layer: Layer | None = None
    """The outermost kustomization."""
    flux: Placement | None = None
    """The Flux Kustomization that applies it."""
    active: bool = True

    @property
    def workspace(self) -> Workspace:
        return self.index.workspace

    @remembered
    def resource(self) -> Resource:
        """The resource as the API server receives it."""
        return self.delivered(self.source)

    @property
    def route(self) -> tuple[str, ...]:
        return (*(self.flux.route if self.flux else ()), *self.source.route)

    @property
    def kustomize_vars(self) -> list[str]:
        layers = [self.index.layers[path] for path in self.source.route if path in self.index.layers]
        return [string_at(variable, "name") for layer in layers for variable in items_at(layer.spec, "vars")]

    def applied_with(self, kind: str) -> list[Resource]:
        """Return the resources of `kind` that are applied together with this one, in its namespace."""
        resources = built(self.index, self.layer, kind) if self.layer else [r for r in self.siblings if r.kind == kind]
        return [resource for resource in resources if resource.may_share_namespace(self.source)]

    def find(self, kind: str, name: str) -> ResourceMatch | None:
        """Return the resource that a reference by name means, unless it is outside the repository or ambiguous."""
        if together := [resource for resource in self.applied_with(kind) if name in resource.names]:
            nearest = max(together, key=lambda other: _steps_shared(other.route, self.source.route))
            return ResourceMatch(self.delivered(nearest), is_certain=True)
        candidates = [other for other in self._anywhere(kind, name) if other.may_share_namespace(self.source)]
        folder = posixpath.dirname(self.source.span.path)
        candidates = [other for other in candidates if posixpath.dirname(other.span.path) == folder] or candidates
        if not candidates or any(_content(other) != _content(candidates[0]) for other in candidates[1:]):
            return None
        found = candidates[0]
        if found.route:
            found = replace(found, node=map_scalars(found.node, _quote_word))
        if self.index.flux_by_folder:
            found = replace(found, node=post_build(found.node, lambda: Variables({}, is_partial=True)))
        return ResourceMatch(found, is_certain=False)

    def _anywhere(self, kind: str, name: str) -> list[Resource]:
        index, found = self.index, []
        generators = index.generators.get(name, []) if kind == "ConfigMap" else []
        paths = [layer.path for layer in generators]
        for resource in index.named(kind, name):
            if resource.span.path in index.parents:
                paths.append(resource.span.path)
            else:
                found.append(resource)
        for root in dict.fromkeys(root for path in paths for root in _roots(index, path)):
            found += [resource for resource in built(index, index.layers[root], kind) if name == resource.names[-1]]
        return found

    def delivered(self, resource: Resource) -> Resource:
        """Return `resource`, which is applied with this one, as the API server receives it."""
        node = map_scalars(resource.node, _quote_word) if self.layer else resource.node
        if self.flux and node_at(self.flux.source.node, "spec", "postBuild"):
            flux = self.flux
            emptied = tuple(emptied_variables(node, lambda: flux.variables))
            return replace(
                resource, node=post_build(node, lambda: flux.variables), findings=resource.findings + emptied
            )
        return replace(resource, node=node)

    @remembered
    def variables(self) -> Variables:
        """The variables that this Flux Kustomization substitutes."""
        settings, is_partial = node_at(self.resource.node, "spec", "postBuild"), False
        nodes: dict[str, Node] = {}
        for source in items_at(settings, "substituteFrom"):
            is_config_map = string_at(source, "kind") == "ConfigMap"
            match = self.find("ConfigMap", string_at(source, "name")) if is_config_map else None
            is_partial = is_partial or not match or bool(match.resource.unresolved)
            nodes |= entries_at(match.resource.node, "data") if match else {}
        nodes |= entries_at(settings, "substitute")
        return Variables({name: text for name, node in nodes.items() if (text := text_at(node))}, is_partial)


def _content(resource: Resource) -> object:
    return {key: to_plain(child) for key, child in entries_at(resource.node).items() if key != "metadata"}


def _steps_shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """Return how many kustomizations two routes start with in common."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _quote_word(scalar: Scalar) -> Node:
    """Quote words such as `on` and `yes`, which Kustomize reads as text and quotes in its output."""
    return Scalar.of_text(scalar.text) if isinstance(scalar.value, str) and scalar.raw in BOOLEAN_WORDS else scalar


def place(
    index: Index, resource: Resource, siblings: list[Resource], above: tuple[object, ...] = ()
) -> list[Placement]:
    """Return a placement for each outermost kustomization or Flux Kustomization of `resource`, and at least one."""
    if not resource.kind or resource.identity in above or len(above) > limits.INCLUDE_DEPTH:
        return [Placement(index, resource, siblings)]
    path, above = resource.span.path, (*above, resource.identity)
    outermost: list[tuple[Layer, Placement | None]] = []
    roots = _roots(index, path)
    for member in [path, *_ancestors(index, path)]:
        applying = [flux for flux in _applying(index, member) if flux.identity not in above]
        outermost += [(_flux_layer(index, f), f) for flux in applying for f in _place_flux(index, flux, above)]
        if member != path and not applying and member in roots:
            outermost.append((index.layers[member], None))
    placements = [
        Placement(index, output, siblings, layer, flux, _is_applied(index, layer, flux))
        for layer, flux in outermost
        for output in _outputs(index, layer, resource)
    ]
    if len(placements) > PLACEMENTS:
        raise limits.OVER_LIMIT.error(resource.span, f"more than {PLACEMENTS} overlays include this resource")
    return placements or [Placement(index, resource, siblings, active=not (outermost or _is_left_out(index, resource)))]


def as_in_base(placement: Placement, typed: Resource) -> Placement:
    """Return the same resource with only its own kustomization applied, to tell which overlays change it."""
    index, source = placement.index, placement.source
    layer = index.layers.get(source.route[-1]) if source.route else None
    outputs = _outputs(index, layer, source) if layer else []
    return (
        Placement(index, outputs[0], placement.siblings, layer)
        if outputs
        else Placement(index, typed, placement.siblings)
    )


def broken_kustomizations(index: Index, path: str) -> list[Finding]:
    """Return the faults of the kustomizations that seem to take in `path`, and cannot be read or miss a file."""
    members = [path, *_ancestors(index, path)]
    folders = {posixpath.dirname(member) for member in members}
    names = [posixpath.basename(folder) for folder in folders if folder]
    findings: list[Finding] = []
    for broken, error in index.broken.items():
        text = error.findings[0].span.file.text if error.findings[0].span else ""
        if "{{" not in text and (posixpath.dirname(broken) in folders or any(f"/{name}" in text for name in names)):
            findings += error.findings
    for one in index.miscased:
        if one.meant in members or one.layer.path in members:
            message = f"{string_at(one.entry)} does not exist in that letter case"
            findings.append(BUILD_FAILS.at(one.entry.span, message, case_remedy(one.meant)))
    return findings


def _outputs(index: Index, layer: Layer, resource: Resource) -> list[Resource]:
    def by_identity() -> dict[tuple[str, int], list[Resource]]:
        outputs: dict[tuple[str, int], list[Resource]] = {}
        for output in built(index, layer, resource.kind):
            outputs.setdefault(output.identity, []).append(output)
        return outputs

    key = (layer, resource.kind, "by identity")
    return index.workspace.remember(key, by_identity, repo_wide=True).get(resource.identity, [])


def _ancestors(index: Index, path: str) -> list[str]:
    found = dict.fromkeys(index.parents.get(path, []))
    queue = list(found)
    for member in queue:
        fresh = [parent for parent in index.parents.get(member, []) if parent not in found]
        found |= dict.fromkeys(fresh)
        queue += fresh
    return list(found)


def _roots(index: Index, path: str) -> list[str]:
    """Return the outermost kustomizations above `path`.

    A cycle has no outermost member, so any one is taken: building it reports the cycle.
    """
    layers = [member for member in [path, *_ancestors(index, path)] if member in index.layers]
    return [layer for layer in layers if layer not in index.parents] or layers[:1]


def _applying(index: Index, path: str) -> list[Resource]:
    """Return the Flux Kustomizations that apply `path`.

    Flux applies a folder's kustomization, or where there is none, everything below the folder.
    """
    found: list[Resource] = []
    for folder in folders_above(path):
        if index.kustomization_in(folder) not in (None, path):
            break
        found += index.flux_by_folder.get(folder, [])
    return found


def _place_flux(index: Index, flux: Resource, above: tuple[object, ...]) -> list[Placement]:
    siblings = index.in_file(flux.span.path, "ConfigMap")
    return index.workspace.remember((place, flux.identity), lambda: place(index, flux, siblings, above), repo_wide=True)


def _flux_layer(index: Index, flux: Placement) -> Layer:
    def make() -> Layer:
        spec = node_at(flux.resource.node, "spec") or flux.resource.node
        folder = flux_folder(flux.source)
        own = index.kustomization_in(folder)
        below = [] if own else index.manifests_under(folder)
        members = [own] if own else [p for p in below if flux.source.identity in _identities(_applying(index, p))]
        return Layer(flux.source.span.path, spec, members, index.resolve(folder, items_at(spec, "components")))

    return index.workspace.remember((_flux_layer, flux.source.identity, flux.route), make, repo_wide=True)


def _identities(resources: list[Resource]) -> list[tuple[str, int]]:
    return [resource.identity for resource in resources]


def _is_applied(index: Index, layer: Layer, flux: Placement | None) -> bool:
    if flux:
        return flux.active and not truth_at(flux.resource.node, "spec", "suspend")
    return not _is_commented_out(index, posixpath.dirname(layer.path))


def _is_left_out(index: Index, resource: Resource) -> bool:
    """Return whether a resource that no kustomization lists is left out on purpose.

    One in a folder below may well be applied by hand.
    """
    path = resource.span.path
    if not index.workspace.tree.is_file(path) or path in index.layers:
        return False
    folders = list(folders_above(path))
    nearby = folders[:2] if resource.group.endswith("fluxcd.io") else folders[:1]
    return any(index.kustomization_in(folder) in index.layers for folder in nearby) or _is_commented_out(index, path)


def _is_commented_out(index: Index, path: str) -> bool:
    for folder in folders_above(path):
        if layer := index.layers.get(index.kustomization_in(folder) or ""):
            entry = re.escape(path.removeprefix(folder).lstrip("/"))
            return bool(re.search(rf"#[ \t]*-[ \t]+[\"']?(?:\./)?{entry}/?(?![^\s\"'])", layer.spec.span.file.text))
    return False
