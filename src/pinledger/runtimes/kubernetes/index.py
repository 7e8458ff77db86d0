"""What a repository's manifests say about each other. Each part is worked out when it is first needed."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct, field

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.document import Node, items_at, string_at
from pinledger.formats.yaml import read_yaml
from pinledger.repo.letter_case import folded
from pinledger.repo.workspace import Workspace, beside, remembered
from pinledger.runtimes.kubernetes.file_names import KUSTOMIZATION_NAMES, SUFFIXES
from pinledger.runtimes.kubernetes.resources import Resource, resources_in

T = TypeVar("T")

FLUX_GROUP = "kustomize.toolkit.fluxcd.io"
_KIND = re.compile(r"""kind["']?\s*:\s*["']?(\w+)""")
_REMOTE = re.compile(r"\w+://|git@|git::|github\.com/|gitlab\.com/")


class Layer(Struct, eq=False):
    """A kustomization file, or a Flux Kustomization, which does the same to the folder that it names."""

    path: str
    spec: Node
    members: list[str] = field(default_factory=list)
    """The paths of its manifests, and of the kustomization files of its folders."""
    components: list[str] = field(default_factory=list)
    has_remote_members: bool = False

    def patch_entries(self, *keys: str) -> Iterator[Node]:
        for key in keys or ("patchesStrategicMerge", "patches", "patchesJson6902"):
            yield from items_at(self.spec, key)

    def patch_files(self) -> list[str]:
        names = (string_at(entry, "path") or string_at(entry) for entry in self.patch_entries())
        return [beside(self.path, name) for name in names if name and "\n" not in name]

    def generator_files(self, *forms: str) -> list[str]:
        """Return the files that its ConfigMaps are made of, as `files` or as `envs`."""
        generators = items_at(self.spec, "configMapGenerator")
        entries = (entry for generator in generators for form in forms for entry in items_at(generator, form))
        return [beside(self.path, string_at(entry).rpartition("=")[2]) for entry in entries]


class Miscased(Struct):
    """An entry of a kustomization that Linux would not find, and the manifest or kustomization file that it means."""

    layer: Layer
    entry: Node
    meant: str


def flux_folder(flux: Resource) -> str:
    """Return the folder that a Flux Kustomization applies."""
    return beside("", string_at(flux.node, "spec", "path").lstrip("/"))


class Index:
    """The kustomizations and resources of a repository, by the ways in which they are looked up."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.broken: dict[str, InputError] = {}
        """The kustomizations that cannot be read. Filled by `layers`."""

    @classmethod
    def of(cls, workspace: Workspace) -> Index:
        return workspace.remember("kubernetes index", lambda: cls(workspace), repo_wide=True)

    def look_up(self, search: Callable[[], T], bears_on: Callable[[str, str], object]) -> T:
        """Return `search()`, which rests on the kustomizations and on each file that `bears_on` accepts."""
        return self.workspace.narrowed(search, lambda path, text: (_is_layer(path) or bears_on(path, text)) and [text])

    def kustomization_in(self, folder: str) -> str | None:
        names = self.workspace.narrowed(lambda: self.workspace.names_in(folder), lambda path, _: _is_layer(path))
        return next((posixpath.join(folder, name) for name in KUSTOMIZATION_NAMES if name in names), None)

    def resolve(self, folder: str, entries: list[Node]) -> list[str]:
        """Return the paths that `entries` name from `folder`, with a folder's kustomization file in its place."""
        paths = [beside(posixpath.join(folder, "_"), string_at(entry)) for entry in entries if string_at(entry)]
        return [self.kustomization_in(path) or path for path in paths]

    @remembered
    def layers(self) -> dict[str, Layer]:
        layers = {}
        for path in self.look_up(lambda: list(filter(_is_layer, self.workspace.tree.files())), lambda *_: False):
            try:
                documents = read_yaml(self.workspace.file(path), [])
            except InputError as error:
                self.broken[path] = error
                continue
            if documents and not string_at(documents[0], "apiVersion").startswith(FLUX_GROUP):
                spec, folder = documents[0], posixpath.dirname(path)
                listed = items_at(spec, "resources") + items_at(spec, "bases")
                local = [entry for entry in listed if not _REMOTE.match(string_at(entry))]
                components = self.resolve(folder, items_at(spec, "components"))
                layers[path] = Layer(path, spec, self.resolve(folder, local), components, len(local) < len(listed))
        return layers

    @remembered
    def parents(self) -> dict[str, list[str]]:
        """The kustomizations that list each file."""
        parents = defaultdict(list)
        for layer in self.layers.values():
            for member in layer.members + layer.components:
                parents[member].append(layer.path)
        return dict(parents)

    @remembered
    def miscased(self) -> list[Miscased]:
        """The entries of kustomizations that name a file or a folder in the wrong letter case."""
        entries = [
            (layer, entry, beside(layer.path, string_at(entry)))
            for layer in self.layers.values()
            for key in ("resources", "bases", "components")
            for entry in items_at(layer.spec, key)
        ]
        named = {folded(path) for _, _, path in entries}

        def search() -> list[Miscased]:
            found = ((layer, entry, self.workspace.in_other_case(path)) for layer, entry, path in entries)
            return [
                Miscased(layer, entry, self.kustomization_in(meant) or meant) for layer, entry, meant in found if meant
            ]

        return self.workspace.narrowed(search, lambda path, _: _is_layer(path) or folded(path) in named)

    @remembered
    def patch_files(self) -> dict[str, Layer]:
        return {path: layer for layer in self.layers.values() for path in layer.patch_files()}

    @remembered
    def generators(self) -> dict[str, list[Layer]]:
        """The kustomizations that generate a ConfigMap, by its name."""
        generators = defaultdict(list)
        for layer in self.layers.values():
            for generator in items_at(layer.spec, "configMapGenerator"):
                generators[string_at(generator, "name")].append(layer)
        return dict(generators)

    @remembered
    def generator_files(self) -> dict[str, Layer]:
        """The files that become ConfigMap entries."""
        return {path: layer for layer in self.layers.values() for path in layer.generator_files("files")}

    @remembered
    def flux_by_folder(self) -> dict[str, list[Resource]]:
        """Flux Kustomizations, by the folder that they apply."""
        by_folder = defaultdict(list)
        for resource in self.of_kind("Kustomization"):
            folder = flux_folder(resource)
            # Every repository has a root, so that path alone does not show that this one is meant.
            is_ours = folder or string_at(resource.node, "spec", "sourceRef", "name") == "flux-system"
            if resource.group == FLUX_GROUP and is_ours and resource.span.path not in self.patch_files:
                by_folder[folder].append(resource)
        return dict(by_folder)

    @remembered
    def _kinds(self) -> dict[str, frozenset[str]]:
        """The kinds that each manifest's text names, which spares parsing most of them."""
        kinds = {}
        for path in self.workspace.tree.files():
            if path.endswith(SUFFIXES):
                try:
                    text = File.decode(path, self.workspace.tree.read(path)).text
                except OSError:
                    continue
                if _is_manifest(path, text):
                    kinds[path] = frozenset(_KIND.findall(text))
        return kinds

    def built_with(self, files: set[str]) -> set[str]:
        """Return everything below each kustomization that is one of `files`, or takes its settings from one."""
        named = {
            layer.path
            for layer in self.layers.values()
            if not files.isdisjoint([layer.path, *layer.patch_files(), *layer.generator_files("envs", "files")])
        }
        # A component changes the resources of the kustomizations that list it.
        queue = [*named, *(layer.path for layer in self.layers.values() if not named.isdisjoint(layer.components))]
        queue += [one.meant for one in self.miscased if one.layer.path in named] if named else []
        found: set[str] = set()
        while queue:
            path = queue.pop()
            if path not in found and (layer := self.layers.get(path)):
                queue += [*layer.members, *layer.components, *layer.generator_files("files")]
            found.add(path)
        return found

    def manifests_under(self, folder: str) -> list[str]:
        prefix = posixpath.join(folder, "")
        manifests = self.workspace.narrowed(lambda: self._kinds, _is_manifest)
        return sorted({path for path in (*manifests, *self.layers) if path.startswith(prefix)})

    def in_file(self, path: str, kind: str) -> list[Resource]:
        """Return a file's resources of one kind.

        A broken file gives none, and is reported when it is checked itself.
        """
        kinds = self.workspace.narrowed(lambda: self._kinds, lambda one, text: one == path and _names(kind, one, text))
        if kind not in kinds.get(path, ()):
            return []
        return [resource for resource in self._parsed(path) if resource.kind == kind]

    def of_kind(self, kind: str) -> list[Resource]:
        def search() -> list[Resource]:
            every = self.workspace.narrowed(lambda: self._kinds, lambda path, text: _names(kind, path, text))
            paths = [path for path, kinds in every.items() if kind in kinds and path not in self.layers]
            return [resource for path in paths for resource in self._parsed(path) if resource.kind == kind]

        return self.workspace.remember((Index, kind), search, repo_wide=True)

    def named(self, kind: str, name: str) -> list[Resource]:
        def by_name() -> dict[str, list[Resource]]:
            names = defaultdict(list)
            for resource in self.of_kind(kind):
                if resource.span.path not in self.patch_files:
                    names[resource.name].append(resource)
            return names

        return self.look_up(
            lambda: self.workspace.remember((Index, kind, "names"), by_name, repo_wide=True).get(name, []),
            lambda _, text: name in text and (kind, name) in _defined_in(text),
        )

    def _parsed(self, path: str) -> list[Resource]:
        try:
            return self.workspace.parsed(path, _resources)
        except InputError:
            return []


def _is_layer(path: str) -> bool:
    return path.rpartition("/")[2] in KUSTOMIZATION_NAMES


def _is_manifest(path: str, text: str) -> bool:
    return path.endswith(SUFFIXES) and "apiVersion" in text


def _names(kind: str, path: str, text: str) -> bool:
    """Return whether a file is a manifest whose text names this kind."""
    return _is_manifest(path, text) and kind in _KIND.findall(text)


@lru_cache(maxsize=256)
def _defined_in(text: str) -> set[tuple[str, str]]:
    """Return the kind and the name of each resource in a manifest's text."""
    with suppress(InputError):
        return {(one.kind, one.name) for one in _resources(File("", text))} if "apiVersion" in text else set()
    return set()


def _resources(file: File) -> list[Resource]:
    return list(resources_in(read_yaml(file, [])))
