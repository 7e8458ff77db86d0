"""Tables that say which key of a resource becomes which flag."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from pinledger.core.quantities import parse_number
from pinledger.core.text import Text
from pinledger.formats.document import Node, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.nodes import key_span, truth_at

Form = Literal[
    "value",  # --flag VALUE, unless the value is empty
    "positive",  # the same, unless it is zero or less
    "switch",  # --flag when true
    "either",  # --flag or --no-flag, when the key is given
    "always",  # --flag when true, otherwise --no-flag
    "each",  # --flag ITEM for each item
]


class FlagMapping(NamedTuple):
    """A key of a chart or an operator, and the flag that it becomes."""

    key: str
    """A path, with dots. Of several keys joined by `|`, the first that is set counts."""
    flag: str
    form: Form = "value"
    yields: bool = False
    """Whether it is left out when the extra arguments hold the same flag."""


def is_given(flag: str, extra: list[Node]) -> bool:
    """Return whether `flag` is already among the extra arguments."""
    return any(string_at(word).partition("=")[0] == flag for word in extra)


def _as_typed(node: Node | None, name: str) -> Text | None:
    return text_at(node)


def words_for(
    table: Iterable[FlagMapping],
    spec: Node,
    extra: list[Node] | None = None,
    printed: Callable[[Node | None, str], Text | None] = _as_typed,
) -> list[Text]:
    """Return the arguments that a table's keys become. Each flag is placed at its key, and each value where typed."""
    words: list[Text] = []
    for keys, flag, form, yields in table:
        paths = [key.split(".") for key in keys.split("|")]
        *above, key = next((path for path in paths if string_at(spec, *path)), paths[0])
        parent = node_at(spec, *above) or spec
        node, span = node_at(spec, *above, key), key_span(parent, key)
        if yields and is_given(flag, extra or []):
            continue
        if form in ("switch", "either", "always"):
            if (typed := text_at(node)) and typed.unknown:
                words.append(typed)
            elif truth_at(node):
                words.append(Text.placed(flag, span))
            elif form == "always" or (form == "either" and node):
                words.append(Text.placed(f"--no-{flag[2:]}", span, "literal" if node else "derived"))
            continue
        for item in items_at(node) if form == "each" else [node]:
            value = printed(item, key)
            number = parse_number(value.value) if value and form == "positive" else None
            if value and value.value and (number is None or number > 0):
                words += [Text.placed(flag, span), value]
    return words
