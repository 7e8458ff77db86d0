"""A rendered file, and the way back from a place in it to the template or the variable that it came from."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Finding
from pinledger.core.source import File, Span
from pinledger.core.text import Cutter, Piece, Text
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown

_MARK = "_unset_"
_STAND_IN = re.compile(rf"{_MARK}\w*?{_MARK}")


class StandIns:
    """The plain words that take the place of unknown values in rendered files, so that the files still parse."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}

    def put_in(self, text: Text) -> Text:
        return Text(tuple(replace(p, text=self._word_for(p.text)) if p.unknown else p for p in text.pieces))

    def _word_for(self, shown: str) -> str:
        word = _MARK + re.sub(r"[\W_]+", "_", shown, flags=re.ASCII).strip("_") + _MARK
        self._shown[word] = shown
        return word

    def taken_out(self, text: str) -> str:
        return _STAND_IN.sub(lambda word: self._shown.get(word[0], word[0]), text) if _MARK in text else text

    @staticmethod
    def are_in(text: str) -> bool:
        return _MARK in text


class RenderedFile(File):
    """A file as it would be on a host. `home` is the place in the repository that stands for all of it."""

    __slots__ = ("home", "source", "unknown_parts")

    def __init__(self, path: str, text: Text, home: Span) -> None:
        super().__init__(path, text.value)
        self.source, self.home = Cutter(text), home
        starts = zip(self.source.starts, text.pieces, strict=True)
        self.unknown_parts = tuple((at, at + len(p.text), p.unknown) for at, p in starts if p.unknown)

    def typed(self, span: Span) -> Text:
        """Return the text at a place of this file, as it is typed in the repository."""
        return self.source.cut(min(span.start, len(self.text)), min(span.end, len(self.text)))

    def line_at_home(self, span: Span) -> Span:
        """Return the first place, from that of `span` back, that is typed in the file of `home`."""
        later, earlier = self.typed(span).pieces, self.source.cut(0, min(span.start, len(self.text))).pieces
        places = (piece.span for piece in (*later[:1], *reversed(earlier)) if piece.span.path == self.home.path)
        place = next(places, self.home)
        return place if place is later[0].span else Span(place.file, place.end, place.end)


def rests_on_unknown(finding: Finding) -> bool:
    """Return whether a finding is about a stand-in, and so says nothing about the file that a host gets."""
    span = finding.span
    if span is None or not isinstance(span.file, RenderedFile):
        return StandIns.are_in(finding.message)
    return StandIns.are_in(finding.message) or StandIns.are_in(span.text or span.file.line_span(span.line).text)


class Tracer:
    """Copies what a reader made of rendered files, with every place in it moved to the repository."""

    def __init__(self, stand_ins: StandIns) -> None:
        self.stand_ins = stand_ins
        self._done: dict[int, tuple[Any, Any]] = {}

    def traced(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.stand_ins.taken_out(str.__str__(value))
        if isinstance(value, Span):
            return value.file.typed(value).span if isinstance(value.file, RenderedFile) else value
        if id(value) not in self._done:
            self._done[id(value)] = value, self._copy(value)
        return self._done[id(value)][1]

    def _copy(self, value: Any) -> Any:
        if isinstance(value, Text):
            pieces = [part for piece in value.pieces for part in self._pieces(piece)]
            return type(value)(tuple([piece for piece in pieces if piece.text or piece.unknown] or pieces[-1:]))
        if isinstance(value, Struct) and type(value).__module__ != "pinledger.core.quantities":
            copy = replace(value, **{name: self.traced(getattr(value, name)) for name in value.__struct_fields__})
            if isinstance(copy, Input) and copy.typed is not None and not isinstance(copy.value, Unknown):
                copy.value = Unknown(copy.typed.unknown) if copy.typed.unknown else copy.value
            return copy
        if isinstance(value, dict):
            return {self.traced(key): self.traced(item) for key, item in value.items()}
        if isinstance(value, list | tuple | frozenset):
            items = [self.traced(item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        return self._later(value) if callable(value) and value is not list else value

    def _later(self, function: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: self.traced(function())

    def _pieces(self, piece: Piece) -> list[Piece]:
        file = piece.span.file
        if not isinstance(file, RenderedFile):
            return [piece]
        typed = file.typed(piece.span)
        if typed.value != piece.text:
            why = piece.unknown or (typed.unknown if StandIns.are_in(piece.text) else "")
            return [Piece(self.stand_ins.taken_out(piece.text), typed.span, piece.origin, why)]
        return [
            Piece(
                self.stand_ins.taken_out(part.text),
                part.span,
                piece.origin if part.origin == "literal" else part.origin,
                part.unknown or piece.unknown,
            )
            for part in typed.pieces
        ]
