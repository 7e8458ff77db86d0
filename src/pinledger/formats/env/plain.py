"""Reads the usual env file: plain NAME=value lines, comments and blanks, which every dialect reads alike."""

from __future__ import annotations

import re
from functools import lru_cache

from pinledger.core.source import File, Span
from pinledger.core.text import Piece, Text
from pinledger.formats.env.model import RECENT_FILES, EnvFile

ENV_LINES = 10_000
_PLAIN_FILE = re.compile(
    r"(?:(?:[A-Za-z_]\w*+=[\w./:,@%+=^-]*+|[ \t]*+(?:#[^\n\r\0\udc80-\udcff]*+(?<!\\))?)(?:\n|\Z))*+", re.ASCII
)


@lru_cache(maxsize=RECENT_FILES)
def read_plain(file: File) -> EnvFile | None:
    """Read a file that every dialect reads alike, or return None if some line needs its dialect's own reader."""
    if file.bom or file.text.count("\n") > ENV_LINES or not _PLAIN_FILE.fullmatch(file.text):
        return None
    values: dict[str, Text] = {}
    key_spans: dict[str, Span] = {}
    end = -1
    for line in file.text.split("\n"):
        start, end = end + 1, end + 1 + len(line)
        key, _, value = line.partition("=")
        if key in values:
            return None
        if key.isidentifier():  # Any other line is a comment, or blank.
            equals = start + len(key)
            key_spans[key] = Span(file, start, equals)
            values[key] = Text((Piece(value, Span(file, equals + 1, end), "env-file"),))
    return EnvFile(values, key_spans)
