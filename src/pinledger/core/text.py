"""A string that remembers where each of its characters was typed.

Readers cut, join and substitute `Text` as they would `str`, so a flag's value that came through an env file, a
`${X:-default}` and a folded YAML block still points at the characters that `set` has to change.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.secrets import MASK, is_in_secret_variable
from pinledger.core.source import Span

Origin = Literal[
    "literal",  # typed where it is used
    "default",  # the default of ${X:-default}
    "env-file",
    "variable",  # a variable or macro that the same deployment defines
    "config-file",
    "config-map",
    "engine-default",
    "derived",  # follows from other knobs
]
_LONGEST_ALIGNED = 2**17
"""The parts of a longer value all point at its start."""
_WORD = re.compile(r"\S{1,256}|\s+")
_RUN = re.compile(r"\w+|\s+|.", re.DOTALL)
"""Finer, for a word that holds an escape."""
_TYPED_LINE = re.compile(r"\S[^\r\n]*+")
_SPACE = re.compile(r"\s*")


def _past_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start, start + 512)
    return space.end() if space else start


class Piece(Struct, frozen=True, gc=False):
    """A run of characters that were typed in one place."""

    text: str
    span: Span
    origin: Origin = "literal"
    unknown: str = ""
    """Why the runtime's value cannot be known. `text` is then what was typed, such as `$(nproc)`."""

    def cut(self, start: int, end: int) -> Piece:
        span = self.span
        if span.end - span.start == len(self.text):
            span = Span(span.file, span.start + start, span.start + end)
        return Piece(self.text[start:end], span, self.origin, self.unknown)


def _folded(value: str, typed: str, span: Span, origin: Origin) -> tuple[Piece, ...]:
    """Align a block whose lines each reappear whole, with one space or line end after each. Return () for any other."""
    pieces, position = [], 0
    for line in _TYPED_LINE.finditer(typed):
        end = position + line.end() - line.start()
        if value[position:end] != line.group() or value[end : end + 1] not in " \n":
            return ()
        text = value[position : end + 1]
        start = span.start + line.start()
        pieces.append(Piece(text, Span(span.file, start, start + len(text)), origin))
        position = end + 1
    return tuple(pieces) if position >= len(value) else ()


class Text:
    """A string made of located pieces. It always holds at least one, so that even an empty value has a place."""

    __slots__ = ("pieces", "value")

    def __init__(self, pieces: tuple[Piece, ...]) -> None:
        self.pieces = pieces
        self.value = pieces[0].text if len(pieces) == 1 else "".join([piece.text for piece in pieces])

    @classmethod
    def at(cls, span: Span, origin: Origin = "literal") -> Text:
        """Return the characters of `span`, as typed."""
        text = cls((Piece(span.text, span, origin),))
        return _with_unknown_parts(text) if span.file.unknown_parts else text

    @classmethod
    def placed(cls, value: str, span: Span, origin: Origin = "literal") -> Text:
        """Return a value that `span` stands for without spelling it, such as an escape or a computed number."""
        return cls((Piece(value, span, origin),))

    @classmethod
    def unresolved(cls, span: Span, why: str, shown: str | None = None) -> Text:
        """Return a value that only the runtime could supply."""
        return cls((Piece(span.text if shown is None else shown, span, "literal", why),))

    @classmethod
    def aligned(cls, value: str, span: Span, origin: Origin = "literal") -> Text:
        """Locate each part of `value`, which was decoded from `span` by dropping quotes, indentation or escapes."""
        text = cls._aligned(value, span, origin)
        return _with_unknown_parts(text) if span.file.unknown_parts else text

    @classmethod
    def _aligned(cls, value: str, span: Span, origin: Origin) -> Text:
        typed = span.text
        if typed == value:
            return cls((Piece(value, span, origin),))
        at = typed.find(value)
        if at >= 0:
            return cls.at(Span(span.file, span.start + at, span.start + at + len(value)), origin)
        if folded := _folded(value, typed, span, origin):
            return cls(folded)
        if len(value) > _LONGEST_ALIGNED:
            return cls.placed(value, span, origin)
        runs: list[list[int]] = []  # start and end in the value, then in the typed text
        cursor = 0
        position = 0
        while run := _WORD.match(value, position):
            if not typed.startswith(run.group().strip(), _past_space(typed, cursor)):
                run = _RUN.match(value, position) or run
            word, position = run.group(), run.end()
            found = cursor if typed.startswith(word, cursor) else -1
            if found < 0 and not word.isspace():
                found = typed.find(word, cursor, cursor + len(word) + 512)
            if found < 0:
                runs.append([run.start(), run.end(), cursor, cursor])
                continue
            last = runs[-1] if runs else None
            cursor = found + len(word)
            if last and last[3] == found and last[1] - last[0] == last[3] - last[2]:
                last[1], last[3] = run.end(), cursor
            else:
                runs.append([run.start(), run.end(), found, cursor])
        file, base = span.file, span.start
        return cls(tuple(Piece(value[a:b], Span(file, base + c, base + d), origin) for a, b, c, d in runs))

    @classmethod
    def join(cls, parts: Iterable[Text]) -> Text:
        """Concatenate one or more texts."""
        pieces = [piece for part in parts for piece in part.pieces]
        return cls(tuple([piece for piece in pieces if piece.text or piece.unknown] or pieces[-1:]))

    def __add__(self, other: Text) -> Text:
        return Text.join((self, other))

    def __getitem__(self, part: slice) -> Text:
        start, end, _ = part.indices(len(self.value))
        end = max(start, end)
        if len(self.pieces) == 1:
            return Text((self.pieces[0].cut(start, end),))
        kept: list[Piece] = []
        offset = 0
        for piece in self.pieces:
            after = offset + len(piece.text)
            if start == end and after >= start:
                return Text((replace(piece.cut(start - offset, start - offset), unknown=""),))
            if (after > start and offset < end) or (not piece.text and start <= offset <= end):
                kept.append(piece.cut(max(start - offset, 0), min(end, after) - offset))
            elif offset >= end:
                break
            offset = after
        return Text(tuple(kept))

    def strip(self, characters: str | None = None) -> Text:
        start = len(self.value) - len(self.value.lstrip(characters))
        return self[start : len(self.value.rstrip(characters))]

    def coming_from(self, origin: Origin) -> Text:
        """Mark what was literal as reached through `origin`. An origin nearer to the typed characters is kept."""
        return Text(
            tuple([Piece(p.text, p.span, origin, p.unknown) if p.origin == "literal" else p for p in self.pieces])
        )

    @property
    def unknown(self) -> str:
        """The reason that this cannot be known, or "" when it can. Check it before trusting `value`."""
        for piece in self.pieces:
            if piece.unknown:
                return piece.unknown
        return ""

    @property
    def origin(self) -> Origin:
        return self.pieces[0].origin if len(self.pieces) == 1 else self._leading().origin

    @property
    def span(self) -> Span:
        """The place to point at: all of the text if it was typed in one place, otherwise its most telling piece."""
        if len(self.pieces) == 1:
            return self.pieces[0].span
        lead = self._leading()
        first, last = self.pieces[0].span, self.pieces[-1].span
        together = all(piece.origin == lead.origin and piece.span.file is first.file for piece in self.pieces)
        return Span(first.file, first.start, last.end) if together and first.start <= last.end else lead.span

    @property
    def editable(self) -> Span | None:
        """The characters that spell this value, or None when it is put together from several places."""
        span = self.span
        typed = span.text
        # Helm prints 0.90 as 0.9, and the zeros that it drops are part of the spelling.
        is_spelt = typed == self.value or ("." in typed and typed.rstrip("0") == self.value)
        return span if is_spelt and not self.unknown else None

    @property
    def is_from_secret(self) -> bool:
        """Whether a part of it is the value of a variable with a secret's name."""
        passed = (piece.span for piece in self.pieces if piece.origin != "literal" and piece.text and not piece.unknown)
        return any(is_in_secret_variable(span.file.text, span.start) for span in passed)

    @property
    def public(self) -> str:
        """The value, without the parts that came from a variable with a secret's name."""
        return "".join(MASK if Text((piece,)).is_from_secret else piece.text for piece in self.pieces)

    def _leading(self) -> Piece:
        for piece in self.pieces:
            if piece.unknown or piece.origin != "literal":
                return piece
        return self.pieces[0]

    def __repr__(self) -> str:
        return f"Text({self.value!r}{', unknown' if self.unknown else ''} at {self.span!r})"


def _with_unknown_parts(text: Text) -> Text:
    """Return `text` with what lies in its file's `unknown_parts` marked as unknown."""
    pieces = []
    for piece in text.pieces:
        span, done = piece.span, 0
        parts = span.file.unknown_parts
        for start, end, why in islice(parts, bisect_right(parts, span.start, key=lambda part: part[1]), None):
            if start >= span.end:
                break
            start, end = max(start - span.start, done), end - span.start
            pieces += [piece.cut(done, start), replace(piece.cut(start, min(end, len(piece.text))), unknown=why)]
            done = min(end, len(piece.text))
        pieces.append(piece.cut(done, len(piece.text)))
    return Text(tuple([piece for piece in pieces if piece.text] or pieces[-1:]))


class Cutter:
    """Slices one text many times, each in logarithmic time. `text[a:b]` walks the pieces from the first."""

    def __init__(self, text: Text) -> None:
        self.pieces = text.pieces
        self.starts = [0, *accumulate([len(piece.text) for piece in text.pieces[:-1]])]

    def cut(self, start: int, end: int) -> Text:
        index = bisect_right(self.starts, start) - 1
        piece, offset = self.pieces[index], self.starts[index]
        if start < end <= offset + len(piece.text):  # nearly always
            return Text((piece.cut(start - offset, end - offset),))
        kept: list[Piece] = []
        while not kept or (index < len(self.pieces) and self.starts[index] < end):
            piece, offset = self.pieces[index], self.starts[index]
            kept.append(piece.cut(max(start - offset, 0), min(end - offset, len(piece.text))))
            index += 1
        return Text((replace(kept[0], unknown=""),) if start == end else tuple(kept))
