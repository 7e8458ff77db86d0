"""Prepares a source line to be shown: secrets masked, control characters spelt out, and not too long."""

from __future__ import annotations

from typing import NamedTuple
from unicodedata import combining, east_asian_width

from pinledger.core.secrets import MASK, secret_ranges
from pinledger.core.source import Span
from pinledger.output.style import printable

_WIDTH = 120
_CONTEXT_LINES = 40
"""How far back to look for a secret's name, which may stand on an earlier line than its value."""


class Excerpt(NamedTuple):
    before: str
    marked: str
    after: str


def excerpt(span: Span) -> Excerpt:
    """Return the first line of `span`, cut where the span starts and ends."""
    file, line = span.file, span.file.line_span(span.line)
    # A line may be megabytes long, and only the part near the span is shown.
    first, last = max(line.start, span.start - 4 * _WIDTH), min(line.end, span.start + 4 * _WIDTH)
    base = max(file.line_span(span.line - _CONTEXT_LINES).start, first - 4096)
    hidden = [(base + start, base + end) for start, end in secret_ranges(file.text[base:last])]
    start, end = min(span.start, last), min(max(span.end, span.start), last)
    for low, high in hidden:
        start, end = (max(low, first) if low < start < high else start), (high if low < end < high else end)

    def visible(low: int, high: int) -> str:
        text = file.text[low:high]
        for secret_low, secret_high in reversed(hidden):
            if secret_low < high and low < secret_high:
                text = text[: max(secret_low - low, 0)] + MASK + text[secret_high - low :]
        return printable(text).replace("\t", "    ")

    before, marked, after = visible(first, start), visible(start, max(start, end)), visible(max(start, end), last)
    if len(before) + len(marked) + len(after) > _WIDTH:
        before = before if len(before) <= _WIDTH // 2 else "..." + before[-_WIDTH // 3 :]
        marked = marked[: _WIDTH // 2] if len(marked) > _WIDTH // 2 else marked
        room = _WIDTH - len(before) - len(marked) if len(marked) < _WIDTH // 2 else 0
        after = after if len(after) <= room else after[:room] + "..."
    return Excerpt(before, marked, after)


def columns(text: str) -> int:
    """Return how wide `text` is on a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)
