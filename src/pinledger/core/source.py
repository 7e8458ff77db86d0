"""A file's text, and positions in it."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right

from msgspec import Struct

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
BYTE_ORDER_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
_LINE_END = re.compile(r"\r\n?|\n")


class File:
    """Decoded text that encodes back to the same bytes. `text` keeps its line ends and lacks the byte-order mark."""

    __slots__ = ("_line_starts", "bom", "encoding", "path", "text")
    unknown_parts: tuple[tuple[int, int, str], ...] = ()
    """The start, end and reason of each run that only stands in for a value, in a file rendered from a template."""

    def __init__(self, path: str, text: str, encoding: str = "utf-8", bom: bool = False) -> None:
        self.path = path
        self.text = text
        self.encoding = encoding
        self.bom = bom
        self._line_starts: list[int] | None = None

    @classmethod
    def decode(cls, path: str, data: bytes) -> File:
        """Decode a file's bytes.

        Those that are not UTF-8 become lone surrogates, so that nothing is lost on the way back.
        """
        if data[:1] in b"\xef\xff\xfe\x00":
            for encoding, mark in BYTE_ORDER_MARKS.items():
                if data.startswith(mark):
                    errors = "surrogateescape" if encoding == "utf-8" else "replace"
                    return cls(path, data[len(mark) :].decode(encoding, errors), encoding, bom=True)
        return cls(path, data.decode("utf-8", "surrogateescape"))

    def encode(self, text: str) -> bytes:
        """Return `text` as this file would store it."""
        return (BYTE_ORDER_MARKS[self.encoding] if self.bom else b"") + text.encode(self.encoding, "surrogateescape")

    @property
    def start(self) -> Span:
        """The place that a finding about the whole file points at."""
        return Span(self, 0, 0)

    @property
    def whole(self) -> Span:
        """The span of all its text."""
        return Span(self, 0, len(self.text))

    @property
    def line_starts(self) -> list[int]:
        if self._line_starts is None:
            self._line_starts = [0, *(match.end() for match in _LINE_END.finditer(self.text))]
        return self._line_starts

    def line_span(self, line: int) -> Span:
        """Return the span of the 1-based `line`, without its line end."""
        starts = self.line_starts
        line = max(1, min(line, len(starts)))
        start = starts[line - 1]
        text = self.text[start : starts[line] if line < len(starts) else None]
        return Span(self, start, start + len(text.rstrip("\r\n")))

    def __repr__(self) -> str:
        return f"File({self.path!r})"


class Span(Struct, frozen=True, order=True, gc=False):
    """Character offsets into a file. Lines and columns are 1-based and worked out only when asked for."""

    file: File
    start: int
    end: int

    @property
    def path(self) -> str:
        """The file's path, relative to the repository's root and with forward slashes."""
        return self.file.path

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_right(self.file.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.file.line_starts[self.line - 1] + 1

    def __repr__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"
