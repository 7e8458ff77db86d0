"""Finds the places of a filter's result, by looking in it for the values that went in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from pinledger.core.source import Span
from pinledger.core.text import Cutter, Piece, Text
from pinledger.formats.jinja.values import Float, Integer, JinjaUnknown, String, leaves, located, mapped, string_of

_STAND_IN = re.compile(r"zq(\d+)qz")
_WORD = re.compile(r"\S+")
_REACH = 200
"""How far past one value the next is looked for."""


def through_text(function: Callable[..., Any], arguments: list[Any], place: Span) -> Any:
    """Call a function that copies its arguments into a string, such as `join`. Their unknown parts stay unknown."""
    hidden: list[Piece] = []

    def hide(piece: Piece) -> str:
        hidden.append(piece)
        return f"zq{len(hidden) - 1}qz"

    def plain(value: Any) -> Any:
        if isinstance(value, JinjaUnknown | String) and value.text.unknown:
            return "".join(hide(piece) if piece.unknown else piece.text for piece in value.text.pieces)
        if isinstance(value, String):
            return str.__str__(value)
        return int(value) if isinstance(value, Integer) else float(value) if isinstance(value, Float) else value

    result = "".join(function(*mapped(arguments, plain)))
    cutter, parts, cursor = Cutter(_aligned(result, arguments, place)), [], 0
    for match in _STAND_IN.finditer(result) if hidden else ():
        parts += [cutter.cut(cursor, match.start()), Text((hidden[int(match[1])],))]
        cursor = match.end()
    return string_of(Text.join([*parts, cutter.cut(cursor, len(result))]))


def traced(result: Any, subject: Any, place: Span) -> Any:
    """Return what a filter made of `subject`, with the places of what it left unchanged."""
    if type(result) is str:
        return located(result, _aligned(result, subject, place))
    if type(result) in (int, float) and isinstance(subject, String | Integer | Float):
        return located(result, subject.text) if str(result) == str(subject) else result
    if isinstance(result, list) and isinstance(subject, String) and all(type(part) is str for part in result):
        cutter, parts, cursor = Cutter(subject.text), [], 0
        for part in result:  # as from `split`
            if (at := subject.find(part, cursor, cursor + len(part) + _REACH)) >= 0:
                cursor = at + len(part)
            parts.append(string_of(cutter.cut(at, cursor)) if at >= 0 else part)
        return parts
    return result


def _aligned(result: str, inputs: Any, place: Span) -> Text:
    parts, cursor = [], 0

    def take(word: Text) -> bool:
        nonlocal cursor
        at, size = cursor - 1, len(word.value)
        while (at := result.find(word.value, at + 1, cursor + size + _REACH)) >= 0:
            if not (_is_inside_word(result, at) or _is_inside_word(result, at + size)):
                parts.extend([Text.placed(result[cursor:at], place), word])
                cursor = at + size
                return True
        return False

    for text in _typed_texts(inputs):
        if not take(text):
            cutter = Cutter(text)
            for word in _WORD.finditer(text.value):
                take(cutter.cut(*word.span()))
    return Text.join([*parts, Text.placed(result[cursor:], place)])


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].replace(".", "0").isalnum()


def _typed_texts(inputs: Any) -> Iterator[Text]:
    for leaf in leaves(inputs):
        if isinstance(leaf, JinjaUnknown | String) and leaf.text.unknown:
            yield from (Text((piece,)) for piece in leaf.text.pieces if piece.text.strip() and not piece.unknown)
        elif isinstance(leaf, String | Integer | Float) and leaf.text.value.strip():
            yield leaf.text
