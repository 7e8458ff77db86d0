"""The nodes that a pod may run on."""

from __future__ import annotations

from pinledger.formats.document import Node, entries_at, items_at, string_at, text_at, texts_at
from pinledger.runtimes.launch import NodeRequirement

_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def read_node_terms(pod: Node) -> tuple[tuple[NodeRequirement, ...], ...]:
    """Return each term of the pod's required node affinity, with its `nodeSelector` added to every one."""
    selector = tuple(
        NodeRequirement(label, "In", (text,), text.span)
        for label, node in entries_at(pod, "nodeSelector").items()
        if (text := text_at(node))
    )
    terms = [tuple(map(_requirement, items_at(term, "matchExpressions"))) for term in items_at(pod, *_REQUIRED)]
    return tuple(selector + term for term in terms) or ((selector,) if selector else ())


def _requirement(node: Node) -> NodeRequirement:
    values = tuple(texts_at(node, "values"))
    return NodeRequirement(string_at(node, "key"), string_at(node, "operator"), values, node.span)
