"""Applies the operators of `${...}` to a value. The characters that survive keep their place."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.shell.fields import Chunk, Quoting
from pinledger.formats.shell.patterns import LONGEST_SUBJECT, Glob
from pinledger.formats.shell.syntax import Parameter
from pinledger.formats.shell.values import Spread, checkout_path

_FROM_UNKNOWN = "it is worked out from a value that is not known"


def number(value: int | None, typed: Text) -> Text:
    """Return a computed number as text that is placed at `typed`."""
    return _unknown(typed) if value is None else Text.placed(str(value), _place_of(typed), "derived")


def _place_of(expression: Text) -> Span:
    """Return where the expression is written, and not where a variable that Compose or a macro put into it is."""
    own = [piece.span for piece in expression.pieces if piece.origin == expression.pieces[0].origin]
    first, last = own[0], own[-1]
    return replace(first, end=last.end) if first.file is last.file and first.start <= last.end else first


def count(items: tuple[Text, ...], typed: Text) -> Text:
    """Expand `${#array[@]}`."""
    return number(None if any(isinstance(item, Spread) for item in items) else len(items), typed)


def sliced(value: Text, start: int | None, size: int | None, typed: Text) -> Text:
    """Expand `${name:start:size}`."""
    if start is None or size is None or value.unknown or not value.value.isascii():
        return _unknown(typed)
    return value[:0] if start < -len(value.value) else value[start:][:size]


def sliced_list(items: tuple[Text, ...], start: int | None, size: int | None, typed: Text) -> tuple[Text, ...]:
    """Expand `${array[@]:start:size}`."""
    if start is None or size is None or any(isinstance(item, Spread) for item in items):
        return (Spread(_unknown(typed).pieces),)
    return items[start:][:size]


def edited(value: Text, part: Parameter, glob: Glob | None, replacement: list[Chunk]) -> Text:
    """Expand an operator that trims, replaces or changes case."""
    sign, subject = part.operator, value.value
    if isinstance(value, Spread):
        return value
    is_script_folder = sign == "%" and checkout_path(value)
    if not glob or len(subject) > LONGEST_SUBJECT or (value.unknown and not is_script_folder):
        return _unknown(part.typed)
    if sign[0] in "^," and glob.runs == [""] and subject.isascii():
        end = len(subject) if len(sign) == 2 else 1
        changed = (subject[:end].upper() if sign[0] == "^" else subject[:end].lower()) + subject[end:]
        return value if changed == subject else Text.placed(changed, value.span, value.origin)
    # Since bash 5.2, an unquoted & in the replacement stands for the match.
    if sign[0] not in "#%/" or any(
        "&" in text.value and quoting is not Quoting.QUOTED for text, quoting in replacement
    ):
        return _unknown(part.typed)
    if sign in ("/", "//"):
        found = glob.everywhere(subject)
        if found is None:
            return _unknown(part.typed)
        matches = list(found)[: 1 if sign == "/" else None]
    else:
        match = glob.at_edge(subject, at_start="#" in sign, longest=len(sign) == 2)
        matches = [match] if match else []
    kept, cursor = [], 0
    for start, end in matches:
        kept += [value[cursor:start], *(chunk.text for chunk in replacement)]
        cursor = end
    return Text.join([*kept, value[cursor:]])


def _unknown(typed: Text) -> Text:
    return Text.unresolved(typed.span, _FROM_UNKNOWN, typed.value)
