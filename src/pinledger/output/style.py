"""Provides what every format needs: paths as the user would type them, and text that is safe to show."""

from __future__ import annotations

import os
import re

from msgspec import Struct

from pinledger.core.secrets import mask
from pinledger.core.source import Span

_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_COLOURS = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "good": "1;32",
    "frame": "34",
    "strong": "1",
    "faint": "2",
    "term-1": "36",
    "term-2": "35",
    "term-3": "32",
    "term-4": "33",
}


def printable(text: str) -> str:
    """Return `text` as one line, in which control characters and stray bytes are spelt out rather than acted on."""
    return _UNSAFE.sub(lambda match: _escaped(match.group()), text)


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()


def safe(text: str) -> str:
    """Return a message that is printable and has its secrets masked."""
    return printable(mask(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Style(Struct, frozen=True):
    root: str = ""
    here: str = ""
    """The repository's root and the working folder, each absolute and ending in a separator."""
    colour: bool = False
    width: int = 80

    @classmethod
    def within(cls, root: str, here: str, colour: bool = False, width: int = 80) -> Style:
        return cls(os.path.join(root, ""), os.path.join(here, ""), colour, width)

    def path(self, path: str) -> str:
        """Return a repository path relative to the working folder, or absolute if that is on another drive."""
        if self.root == self.here or path.startswith("<stdin>"):
            return path
        try:
            return os.path.relpath(self.root + path, self.here).replace(os.sep, "/")
        except ValueError:
            return self.root.replace(os.sep, "/") + path

    def place(self, span: Span) -> str:
        return printable(f"{self.path(span.path)}:{span.line}")

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if self.colour and text else text
