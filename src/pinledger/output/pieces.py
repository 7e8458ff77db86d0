"""Represents a line as pieces of words and of code, which each format marks up in its own way."""

from __future__ import annotations

from collections.abc import Sequence


class Code(str):
    """A name, a formula or a command, as against words."""


Line = Sequence[str]
"""The pieces of one line, each of which is plain words or `Code`."""


def code_and_words(message: str) -> Line:
    """Split a message into words and the code that stands between its backticks."""
    pieces = message.split("`")
    return [Code(piece) if index % 2 else piece for index, piece in enumerate(pieces)] if len(pieces) % 2 else [message]


def with_arrows(line: Line) -> Line:
    return [piece if isinstance(piece, Code) else piece.replace(" -> ", " \u2192 ") for piece in line]
