"""Turns one typed word into any number of arguments, by brace expansion and word splitting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from pinledger.core.text import Text
from pinledger.formats.shell.syntax import Characters, Part
from pinledger.formats.shell.values import Spread, masked

_BRACE_SIGN = re.compile(r"[{,}]|[^{,}]+")
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.-?([1-9]\d{0,8}))?")
_LONGEST_RANGE = 256
_MOST_BRACES = 32


class Quoting(Enum):
    """The way in which a chunk was quoted, which decides whether it is split."""

    QUOTED = auto()
    BARE = auto()
    """Text that is typed without quotes: a pattern, but never split."""
    EXPANDED = auto()
    """The result of an expansion without quotes."""
    GAP = auto()
    """The boundary between two elements of an array."""


class Chunk(NamedTuple):
    """A part of an expanded word, with its quoting."""

    text: Text
    quoting: Quoting


def split_fields(chunks: list[Chunk], separators: str) -> list[Text]:
    """Split expanded chunks into arguments. `separators` is the value of IFS."""
    if len(chunks) == 1 and chunks[0].quoting is Quoting.QUOTED:
        return [chunks[0].text]
    blanks = "".join(c for c in separators if c in " \t\n")
    others = re.escape("".join(c for c in separators if c not in blanks))
    around = f"[{blanks}]*+" if blanks else ""
    delimiter = re.compile("|".join([f"{around}([{others}]){around}"] * bool(others) + [f"[{blanks}]+"] * bool(blanks)))
    groups: list[list[Chunk]] = [[]]
    for chunk in chunks:
        text, start = chunk.text, 0
        if chunk.quoting is Quoting.GAP:
            groups.append([])
            continue
        if chunk.quoting is Quoting.EXPANDED and separators:
            for gap in delimiter.finditer(masked(text)):
                # A separator that is not a blank ends a field even when that leaves it empty.
                groups[-1].append(Chunk(text[start : gap.start()], Quoting.QUOTED if gap.lastindex else chunk.quoting))
                groups.append([])
                start = gap.end()
        groups[-1].append(Chunk(text[start:], chunk.quoting) if start else chunk)
    return [field for group in groups if (field := _field(group))]


def _field(group: list[Chunk]) -> Text | None:
    kept = [chunk for chunk in group if chunk.text.value or chunk.text.unknown or chunk.quoting is Quoting.QUOTED]
    if not kept:
        return None
    text = kept[0].text if len(kept) == 1 else Text.join(chunk.text for chunk in kept)
    if all(piece.unknown for piece in text.pieces) and all(chunk.quoting is not Quoting.QUOTED for chunk in kept):
        return Spread(text.pieces)
    return text


def expand_braces(parts: tuple[Part, ...]) -> Iterator[tuple[Part, ...]]:
    """Yield the words of a brace expansion: `a{b,c}` is two, and so is unquoted JSON with a comma."""
    if not 0 < sum(_bare(part).count("{") for part in parts) <= _MOST_BRACES:
        yield parts
        return
    signs: list[Part] = []
    for part in parts:
        if isinstance(part, Characters) and not part.quoted and not part.text.unknown:
            signs += [Characters(part.text[slice(*s.span())], False) for s in _BRACE_SIGN.finditer(part.text.value)]
        else:
            signs.append(part)
    yield from _alternatives(tuple(signs))


def _bare(part: Part) -> str:
    return part.text.value if isinstance(part, Characters) and not part.quoted and not part.text.unknown else ""


def _alternatives(parts: tuple[Part, ...]) -> Iterator[tuple[Part, ...]]:
    for start, part in enumerate(parts):
        if _bare(part) == "{" and (found := _choices(parts, start)):
            choices, end = found
            for choice in choices:
                for rest in _alternatives((*choice, *parts[end + 1 :])):
                    yield (*parts[:start], *rest)
            return
    yield parts


def _choices(parts: tuple[Part, ...], start: int) -> tuple[list[tuple[Part, ...]], int] | None:
    marks, depth = [start], 0
    for at in range(start, len(parts)):
        sign = _bare(parts[at])
        depth += (sign == "{") - (sign == "}")
        if sign == "," and depth == 1:
            marks.append(at)
        elif not depth:
            if len(marks) > 1:
                return [parts[a + 1 : b] for a, b in zip(marks, [*marks[1:], at], strict=True)], at
            inside = parts[start + 1]
            if at == start + 2 and isinstance(inside, Characters) and ".." in _bare(inside):
                return [(Characters(item, False),) for item in _counted(inside.text)], at
            return None
    return None


def _counted(typed: Text) -> list[Text]:
    if bounds := _RANGE.fullmatch(typed.value):
        first, last, step = int(bounds[1]), int(bounds[2]), int(bounds[3] or 1)
        numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
        if len(numbers) <= _LONGEST_RANGE and not re.search(r"\b0\d", typed.value):
            return [Text.placed(str(number), typed.span) for number in numbers]
    return [Text.unresolved(typed.span, "this range is not counted out")]
