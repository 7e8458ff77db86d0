"""The values that a template works on: Python's own, which also know where they were typed, and unknown ones."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.jinja.branches import decide
from pinledger.formats.shell.values import UNDECIDED, either_text, either_words, known

NOWHERE = File("", "").start
"""The place of a value that is typed in no file. The expression that prints it lends it its own."""
OMIT = "__omit_place_holder__"
"""The value of Ansible's `omit`, which takes a task's argument away."""


class String(str):
    """A string with its place."""

    text: Text

    def __str__(self) -> str:
        return self  # Jinja calls `str` on all that it prints, which would drop the place.


class Integer(int):
    """A whole number with its place."""

    text: Text


class Float(float):
    """A fraction with its place."""

    text: Text


def _stays_unknown(operation: str) -> Callable[..., Any]:
    return lambda self, *operands, **_: self.after(operation, *operands)


class JinjaUnknown:
    """A value that only a run of the playbook could give. It may be a string of which a part is known.

    What is worked out from it is unknown too, and a condition on it is followed both ways.
    """

    def __init__(self, text: Text, key: Hashable = None, is_undefined: bool = False) -> None:
        self.text = text
        self.key = hash(text.value if key is None else key)
        """Equal for two that are surely the same value, so that a condition on both is decided once."""
        self.is_undefined = is_undefined
        """True where the repository does not define it, so that `default` and `is defined` are decided."""

    @classmethod
    def named(cls, name: str, why: str, span: Span = NOWHERE, is_undefined: bool = False) -> JinjaUnknown:
        """Return an unknown value that is shown as `{{name}}`."""
        return cls(Text.unresolved(span, why, f"{{{{{name}}}}}"), (name, span.path, span.start), is_undefined)

    def after(self, operation: str, *operands: Any) -> JinjaUnknown:
        """Return the result of an operation on this value."""
        piece = next(piece for piece in self.text.pieces if piece.unknown)
        keys = (each.key if isinstance(each, JinjaUnknown) else each for each in operands)
        return JinjaUnknown(
            Text((piece,)), (self.key, operation, *(k if isinstance(k, str | int) else id(k) for k in keys))
        )

    def __bool__(self) -> bool:
        return bool(known(self.text)) or decide(self.key)

    def __contains__(self, item: Any) -> bool:
        return bool(self.after("in", item))

    def _refuse(self) -> Any:
        raise TypeError(self.text.unknown)

    __str__ = __repr__ = __iter__ = __hash__ = _refuse
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_stays_unknown, ("==", "!=", "<", "<=", ">", ">="))
    __neg__, __pos__, __getitem__, __call__ = map(_stays_unknown, ("-", "+", "[]", "()"))


def located(value: Any, text: Text) -> Any:
    """Return a string or a number with `text` as its place, and any other value unchanged."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    kind: Any = String if isinstance(value, str) else Integer if isinstance(value, int) else Float
    result = kind(value)
    result.text = text
    return result


def string_of(text: Text) -> String | JinjaUnknown:
    """Return `text` as a template's value."""
    if text.unknown:
        return JinjaUnknown(text, tuple((piece.text, piece.span.path, piece.span.start) for piece in text.pieces))
    value: String = located(text.value, text)
    return value


def text_of(value: Any, place: Span) -> Text:
    """Return a scalar as it is printed. What has no place of its own gets `place`."""
    if not isinstance(value, String | Integer | Float | JinjaUnknown):
        return Text.placed("" if value is None else str(value), place)
    if any(piece.span.file is NOWHERE.file for piece in value.text.pieces):
        return Text(tuple(replace(p, span=place) if p.span.file is NOWHERE.file else p for p in value.text.pieces))
    return value.text


def leaves(value: Any) -> Iterator[Any]:
    """Yield a value and all that it holds, keys included, in the order in which they are printed."""
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict):
            waiting += [part for pair in reversed(value.items()) for part in reversed(pair)]
        elif isinstance(value, list | tuple):
            waiting += reversed(value)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of `value` in which `change` has been applied to each scalar."""
    if isinstance(value, dict):
        return {change(key): mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(item, change) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return change(value)


def either(one: Any, other: Any) -> Any:
    """Return a value that is one of the two. What they share stays known."""
    if isinstance(one, dict) and isinstance(other, dict):
        missing = JinjaUnknown.named("value", UNDECIDED)
        return {key: either(one.get(key, missing), other.get(key, missing)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        if len(one) == len(other) and not any(isinstance(item, str) and item[:1] == "-" for item in one + other):
            return list(map(either, one, other))
        if not any(isinstance(item, dict | list | tuple) for item in one + other):
            words = either_words(*([text_of(item, NOWHERE) for item in side] for side in (one, other)))
            # As a list with unknown members, it would have a known length.
            return OpenList(string_of(word) for word in words) if any(word.unknown for word in words) else one
    elif isinstance(one, str | JinjaUnknown) and isinstance(other, str | JinjaUnknown):
        if one is other or (isinstance(one, str) and isinstance(other, str) and one == other):
            return one
        text = either_string(text_of(one, NOWHERE), text_of(other, NOWHERE))
        return JinjaUnknown(text, object())
    elif not isinstance(one, JinjaUnknown) and not isinstance(other, JinjaUnknown) and one == other:
        return one
    return JinjaUnknown(Text.unresolved(NOWHERE, UNDECIDED, "<one of several>"), object())


class OpenList(list[Any]):
    """Arguments among which one unknown word stands for any number."""


def either_string(one: Text, other: Text) -> Text:
    """Return a text that is one of the two. Two tags of an image keep its name."""
    shared, theirs = (text.value.partition(":")[0] for text in (one, other))
    if one.value != other.value and shared == theirs and "/" in shared and " " not in one.value + other.value:
        return one[: len(shared)] + Text.placed(":", one.span) + Text.unresolved(one.span, UNDECIDED, "<tag>")
    return either_text(one, other)
