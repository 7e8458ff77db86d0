"""Which resources a patch's or a replacement's target takes in."""

from __future__ import annotations

import re

from pinledger.core import limits
from pinledger.formats.document import Node, entries_at, node_at, string_at
from pinledger.runtimes.kubernetes.patches import BUILD_FAILS
from pinledger.runtimes.kubernetes.resources import Resource

_REQUIREMENT = re.compile(r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)")
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_REPEATS_IN_A_NAME = 4


def selects(target: Node, resource: Resource) -> bool:
    """Return whether `target` selects `resource`. Raises InputError for a pattern that cannot be used."""
    fields = {
        "kind": (resource.kind,),
        "name": resource.names,
        "group": (resource.group,),
        "version": (string_at(resource.node, "apiVersion").rpartition("/")[2],),
        "namespace": (resource.namespace or "default", string_at(resource.node, "metadata", "namespace")),
    }
    return all(_matches(node_at(target, field), values) for field, values in fields.items()) and all(
        _satisfies(entries_at(resource.node, "metadata", f"{kind}s"), string_at(target, f"{kind}Selector"))
        for kind in ("label", "annotation")
    )


def _matches(wanted: Node | None, values: tuple[str, ...]) -> bool:
    pattern = string_at(wanted)
    if not wanted or not pattern or pattern in values:
        return True
    # Go's patterns run in linear time, and Python's do not.
    if _REPEATED_GROUP.search(pattern) or sum(map(pattern.count, "*+{")) + pattern.count("?") // 4 > _REPEATS_IN_A_NAME:
        raise limits.OVER_LIMIT.error(wanted.span, "this pattern repeats too much to be matched quickly", "simplify it")
    try:
        return any(re.fullmatch(pattern, value[:63]) for value in values)
    except (re.error, RecursionError, OverflowError):
        raise BUILD_FAILS.error(wanted.span, "this target is not a valid regular expression") from None


def _satisfies(labels: dict[str, Node], selector: str) -> bool:
    for negated, key, operator, value, set_operator, members in _REQUIREMENT.findall(selector[:1000]):
        allowed = [value] if operator else [member.strip() for member in members.split(",")]
        holds = key in labels and (not (operator or set_operator) or string_at(labels[key]) in allowed)
        if holds == bool(negated or operator == "!=" or set_operator == "notin"):
            return False
    return True
