"""Reads a figure as its author wrote it, and writes another number in the same way."""

from __future__ import annotations

import math
import re
from fractions import Fraction

from msgspec import Struct

from pinledger.core.quantities import COUNT, UNITS, Number, Unit
from pinledger.core.source import Span

_SEPARATOR = "[,_' \xa0\u2009\u202f]"
_NUMBER = rf"(?:[0-9]{{1,3}}(?:{_SEPARATOR}[0-9]{{3}})+|[0-9]+)(?:\.[0-9]+)?"
_FIGURE = re.compile(
    rf"(?<![^\W_]|[.,])(?<![^\W_]_)(?P<low>(?:(?<!\w)-)?{_NUMBER})"
    rf"(?:(?P<dash> ?(?:\.\.|\u2013) ?|-| to )(?P<high>{_NUMBER}))?"
    r"(?:[*_`]*[ \xa0\u202f]?(?P<word>[^\W\d_]+|%))?(?:(?<=\d[kKM]) [^\W\d_]+)?[*_`) \t]*\Z"
)
_REACH = 100
_SHORT_SIZES = {f"{prefix}i": UNITS[f"{prefix}iB"] for prefix in "KMGT"}
_MULTIPLES = {"k": Unit("k", 1000, COUNT), "K": Unit("K", 1024, COUNT), "M": Unit("M", 10**6, COUNT)}
_UNREAD_MULTIPLES = frozenset({"m", "b", "bn", "g", "thousand", "million", "billion"})


class DocFigure(Struct, frozen=True):
    span: Span
    """The place of the digits alone, or of both ends of a range."""
    ends: tuple[str, str]
    dash: str
    word: str
    """The unit or noun that follows the digits, if any."""

    def unit(self, shown_in: Unit) -> Unit | None:
        """Return the unit of the digits, for a value shown in `shown_in`, or None if the word cannot measure it."""
        if not self.word:
            return shown_in
        named = UNITS.get(self.word) or _SHORT_SIZES.get(self.word) or _MULTIPLES.get(self.word)
        if named is None:
            is_noun = shown_in.dimension == COUNT and self.word.lower() not in _UNREAD_MULTIPLES
            return UNITS["tokens"] if is_noun else None
        return named if named.dimension == shown_in.dimension else None

    @property
    def last_number(self) -> DocFigure | None:
        """Return the last number alone, where the rest may be another number: `card 1 512 MiB`, `from 2 to 4`."""
        _, gap, digits = self.span.text.rpartition(" ")
        if not gap or self.dash not in ("", " to "):
            return None
        digits = self.ends[1] if self.dash else digits
        return DocFigure(
            Span(self.span.file, self.span.end - len(digits), self.span.end), (digits, digits), "", self.word
        )

    def rewritten(self, low: Number, high: Number) -> str:
        """Return these numbers with this figure's separators and decimals."""
        separators = re.search(_SEPARATOR, "".join(self.ends))
        first, last = (
            _formatted(number, len(end.partition(".")[2]), separators[0] if separators else "")
            for number, end in zip((low, high), self.ends, strict=True)
        )
        return first if first == last and not self.dash else f"{first}{self.dash or ' .. '}{last}"


def figure_ending(prose: Span) -> DocFigure | None:
    match = _FIGURE.search(prose.file.text, max(prose.start, prose.end - _REACH), prose.end)
    if match is None:
        return None
    span = Span(prose.file, match.start("low"), max(match.end("low"), match.end("high")))
    return DocFigure(span, (match["low"], match["high"] or match["low"]), match["dash"] or "", match["word"] or "")


def _formatted(number: Number, decimals: int, separator: str) -> str:
    rounded = math.floor(abs(number) * 10**decimals + Fraction(1, 2))
    whole, part = divmod(rounded, 10**decimals)
    sign = "-" if number < 0 and rounded else ""
    return sign + f"{whole:,}".replace(",", separator) + (f".{part:0{decimals}}" if decimals else "")
