"""The names of a Secret's keys, as far as the repository shows them. Their values are never read."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core.findings import InputError
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at
from pinledger.formats.env import read_env
from pinledger.repo.workspace import beside
from pinledger.runtimes.kubernetes.index import Index, Layer
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.resources import Resource

_KINDS = ("Secret", "SealedSecret", "ExternalSecret", "SopsSecret")


def shown_keys(placement: Placement, name: str) -> set[str]:
    """Return the keys that any definition in the repository gives the Secret called `name`."""
    index = placement.index
    by_name = index.look_up(
        lambda: index.workspace.remember("secret keys", lambda: _all_keys(index), repo_wide=True),
        lambda _, text: name in text or "apiVersion" not in text,  # a generator's env file is no manifest
    )
    own = placement.source.namespace
    beside_it = (one for one in placement.siblings if one.kind in _KINDS)  # as a chart renders them
    rendered = {
        key
        for one in beside_it
        for defined, keys in _defined_by(one)
        if defined == name and one.may_share_namespace(placement.source)
        for key in keys
    }
    return rendered | {
        key for namespace, keys in by_name.get(name, []) if not namespace or own in ("", namespace) for key in keys
    }


def _all_keys(index: Index) -> dict[str, list[tuple[str, list[str]]]]:
    """Return each definition's namespace and keys, by the Secret's name."""
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for resource in (resource for kind in _KINDS for resource in index.of_kind(kind)):
        for name, keys in _defined_by(resource):
            found.setdefault(name, []).append((resource.namespace, keys))
    for layer in index.layers.values():
        for generator in items_at(layer.spec, "secretGenerator"):
            found.setdefault(string_at(generator, "name"), []).append(("", _generated(index, layer, generator)))
    return found


def _data_keys(node: Node | None) -> list[str]:
    return [key for section in ("data", "stringData", "encryptedData") for key in entries_at(node, section)]


def _defined_by(resource: Resource) -> Iterator[tuple[str, list[str]]]:
    spec = node_at(resource.node, "spec")
    if resource.kind == "SopsSecret":
        yield from ((string_at(item, "name"), _data_keys(item)) for item in items_at(spec, "secretTemplates"))
    elif resource.kind == "ExternalSecret":
        fetched = [string_at(item, "secretKey") for item in items_at(spec, "data")]
        yield (
            string_at(spec, "target", "name") or resource.name,
            fetched + _data_keys(node_at(spec, "target", "template")),
        )
    else:
        yield (
            resource.name,
            [key for node in (resource.node, spec, node_at(spec, "template")) for key in _data_keys(node)],
        )


def _generated(index: Index, layer: Layer, generator: Node) -> list[str]:
    entries = [string_at(entry) for form in ("literals", "files") for entry in items_at(generator, form)]
    keys = [entry.partition("=")[0].rpartition("/")[2] for entry in entries]
    for entry in items_at(generator, "envs"):
        try:
            keys += read_env(index.workspace.file(beside(layer.path, string_at(entry))), "kustomize").values
        except InputError:
            continue  # It is kept out of the repository, as a file of secrets should be.
    return keys
