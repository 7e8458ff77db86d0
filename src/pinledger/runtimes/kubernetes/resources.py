"""The Kubernetes objects in a file."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.formats.document import Mapping, Node, items_at, node_at, string_at
from pinledger.runtimes.launch import Unresolved


class Resource(Struct, frozen=True):
    """One Kubernetes object, or another document in a manifest's place."""

    node: Node
    kind: str
    """Empty for a document that is no Kubernetes object, such as a chart's values or a kustomization."""
    names: tuple[str, ...]
    """As typed, then after each kustomization that renames it. References may use any of them."""
    namespace: str
    span: Span
    """Where it was first defined, which no patch changes."""
    route: tuple[str, ...] = ()
    """The kustomizations that it has passed through, outermost first."""
    findings: tuple[Finding, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()

    @classmethod
    def of(cls, node: Node) -> Resource:
        name = node_at(node, "metadata", "name") or node_at(node, "metadata", "generateName")
        api = string_at(node, "apiVersion")
        kind = string_at(node, "kind") if api and not api.startswith("kustomize.config.k8s.io/") else ""
        return cls(node, kind, (string_at(name),), string_at(node, "metadata", "namespace"), (name or node).span)

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def group(self) -> str:
        return string_at(self.node, "apiVersion").rpartition("/")[0]

    @property
    def is_built_in(self) -> bool:
        """Whether its group is one of those that hold Kubernetes' own workloads."""
        return self.group in ("", "apps", "batch")

    @property
    def identity(self) -> tuple[str, int]:
        return self.span.path, self.span.start

    def may_share_namespace(self, other: Resource) -> bool:
        return not self.namespace or not other.namespace or self.namespace == other.namespace


def resources_in(documents: list[Node]) -> Iterator[Resource]:
    """Yield the resources in `documents`, with lists of objects opened."""
    for document in documents:
        if not isinstance(document, Mapping):
            yield from resources_in([item for item in items_at(document) if string_at(item, "kind")])
        elif string_at(document, "kind").endswith("List") and "items" in document.entries:
            yield from resources_in(items_at(document, "items"))
        else:
            yield Resource.of(document)
