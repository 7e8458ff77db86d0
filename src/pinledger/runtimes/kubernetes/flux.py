"""Flux's post-build substitution of `${VAR}`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from pinledger.core import limits
from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, string_at
from pinledger.runtimes.kubernetes.nodes import map_scalars, substitute, unknown

REFERENCE = re.compile(r"\$\$|\$\{(#?\w+)(:?[-=])?((?:[^{}]|\{[^{}]{0,200}\}){0,500})\}")
_OPT_OUT = "kustomize.toolkit.fluxcd.io/substitute"


class Variables(NamedTuple):
    """The variables that a Flux Kustomization substitutes."""

    values: dict[str, Text]
    is_partial: bool
    """True when a Secret, or a ConfigMap outside the repository, may define more."""


def is_opted_out(node: Node) -> bool:
    """Return whether a resource is marked to be left as it is."""
    return any(string_at(node, "metadata", place, _OPT_OUT) == "disabled" for place in ("labels", "annotations"))


def post_build(node: Node, variables: Callable[[], Variables]) -> Node:
    """Return a resource with Flux's substitutions made. `variables` is called only if it refers to one."""
    if is_opted_out(node):
        return node

    added = 0

    def value_of(match: re.Match[str], typed: Text) -> Text:
        nonlocal added
        name, operator, rest = match.groups()
        if not name:
            return typed[:1]
        values, is_partial = variables()
        value = values.get(name)
        added += len(value.value) if value else 0
        if added > limits.EXPANDED_CHARACTERS:
            raise limits.OVER_LIMIT.error(
                typed.span, "this resource grows too large when its variables are substituted"
            )
        if rest and not operator:
            return unknown(typed, "Flux computes it with a string function")
        if value and (value.value or value.unknown or not operator):
            return value.coming_from("variable")
        if operator and (value or not is_partial):
            default = typed[match.start(3) - match.start() : -1]
            return substitute(default, REFERENCE, value_of).coming_from("default")
        return unknown(typed, f"Flux substitutes {name}, and the repository does not state it")

    return map_scalars(node, lambda s: Scalar.of_text(substitute(s.text, REFERENCE, value_of)) if "$" in s.raw else s)
