"""Which llama-swap models replace each other, by `groups` or by `matrix`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from pinledger.core import limits
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at

_TOKEN = re.compile(r"[()&|]|[^\s()&|]+")
_MOST_TOKENS = 20_000

Together = Callable[[str, str], bool]


class _Group(Struct, frozen=True):
    name: str
    swaps: bool = True
    is_exclusive: bool = True
    is_persistent: bool = False


def swap_groups(config: Node, models: list[str]) -> tuple[dict[str, str], set[str]]:
    """Return each model's swap group, and the models that may yet run beside another of their group.

    A group is named after its first member.
    """
    router = node_at(config, "routing", "router")
    settings = node_at(router, "settings") or config
    matrix = node_at(settings, "matrix") if settings is config or string_at(router, "use") == "matrix" else None
    together = _Matrix(matrix).together if matrix else _by_groups(entries_at(settings, "groups"))
    groups: dict[str, str] = {}
    unsure: set[str] = set()
    left = list(models)
    while left:
        members = [left.pop(0)]
        for member in members:
            rivals = [other for other in left if not together(member, other)]
            members += rivals
            left = [other for other in left if other not in rivals] if rivals else left
        if len(members) > 1:
            groups |= dict.fromkeys(members, members[0])
            unsure |= {one for one in members if any(together(one, other) for other in members if other != one)}
    return groups, unsure


def _by_groups(declared: dict[str, Node]) -> Together:
    group_of: dict[str, _Group] = defaultdict(lambda: _Group("(default)"))
    for name, node in declared.items():
        swap, exclusive, persistent = (string_at(node, key).lower() for key in ("swap", "exclusive", "persistent"))
        group = _Group(name, swap != "false", exclusive != "false", persistent == "true")
        group_of.update((string_at(member), group) for member in items_at(node, "members"))

    def together(one: str, other: str) -> bool:
        a, b = group_of[one], group_of[other]
        if a == b:
            return not a.swaps
        return not (a.is_exclusive and b.is_exclusive) or a.is_persistent or b.is_persistent

    return together


class _Matrix:
    """Reads sets such as `(a | b) & c & +other`. Models on the two sides of an `&` may run together."""

    def __init__(self, matrix: Node) -> None:
        self.matrix = matrix
        self.partners: dict[str, set[str]] = defaultdict(set)
        self.left = _MOST_TOKENS
        for name in entries_at(matrix, "sets"):
            self._set(name, 0)

    def together(self, one: str, other: str) -> bool:
        return other in self.partners[one]

    def _set(self, name: str, depth: int) -> set[str]:
        return self._any(_TOKEN.findall(string_at(self.matrix, "sets", name))[::-1], depth)

    def _any(self, tokens: list[str], depth: int) -> set[str]:
        """Return the models up to the next closing parenthesis."""
        finished: set[str] = set()
        joined: set[str] = set()
        while tokens and (token := tokens.pop()) != ")":
            self.left -= 1 + len(joined)
            if self.left < 0 or depth > limits.NESTING:
                raise limits.OVER_LIMIT.error(
                    self.matrix.span, "the matrix is too large, or its sets refer to each other"
                )
            if token == "|":
                finished, joined = finished | joined, set()
            elif token != "&":
                term = self._term(token, tokens, depth + 1)
                for side, opposite in ((term, joined), (joined, term)):
                    for model in side:
                        self.partners[model] |= opposite
                joined |= term
        return finished | joined

    def _term(self, token: str, tokens: list[str], depth: int) -> set[str]:
        if token == "(":
            return self._any(tokens, depth)
        return self._set(token[1:], depth) if token[0] == "+" else {string_at(self.matrix, "vars", token) or token}
