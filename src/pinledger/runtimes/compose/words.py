"""Splits a string `command` or `entrypoint` as Compose does: like a shell's quoting, with no shell behind it."""

from __future__ import annotations

import re

from msgspec import Struct, field

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.text import Cutter, Text
from pinledger.formats.interpolation import SUBSTITUTIONS
from pinledger.runtimes.compose.traps import REFUSED

_TOKEN = re.compile(r"""([ \t\r\n]+)|([^ \t\r\n\\'"`();&|<>]+)|.""", re.DOTALL)
_SPECIAL = re.compile(r"""[\\'"`();&|<>#]""")
_WORD = re.compile(r"[^ \t\r\n]+")
_ESCAPED = {"n": "\n", "t": "\t"}
_NO_SHELL = "put the value in single quotes; no shell reads a string command"


class Words(Struct):
    """The words of a string command, with the parts that a shell would have read differently."""

    words: list[Text] = field(default_factory=list)
    dropped: Text | None = None
    """From the first unquoted operator to the end."""
    comments: list[Text] = field(default_factory=list)
    """Each unquoted word that starts with #."""
    continuations: list[Text] = field(default_factory=list)
    """Each unquoted backslash that ends a typed line."""


def split_words(text: Text) -> Words:
    """Split a string command into words. Raises InputError where Compose would stop."""
    source, cut = text.value, Cutter(text).cut
    if not _SPECIAL.search(source) and len(source) <= SUBSTITUTIONS:
        return Words([cut(*word.span()) for word in _WORD.finditer(source)])
    result = Words()
    parts: list[Text] = []
    quote, opened, position, tokens = "", 0, 0, 0  # the quote is ', ", ` or the ) that will close a $(
    while token := _TOKEN.match(source, position):
        start, position = token.span()
        mark = token[0]
        if (tokens := tokens + 1) > SUBSTITUTIONS:
            raise limits.OVER_LIMIT.error(text.span, f"a command has more than {SUBSTITUTIONS:,} parts")
        if token[1] and not quote:
            if parts:
                result.words.append(parts[0] if len(parts) == 1 else Text.join(parts))
                parts = []
        elif token[1] or token[2]:
            parts.append(cut(start, position))
            if mark[0] == "#" and not quote and len(parts) == 1:
                result.comments.append(parts[0])
        elif mark == "\\" and quote != "'":
            if position == len(source):
                raise _refusal(cut(start, position), "it ends in a backslash", "remove the backslash")
            position += 1
            escaped, whole = source[start + 1], cut(start, position)
            if quote in ("`", ")"):
                parts.append(whole)
            else:
                is_control = escaped in _ESCAPED
                parts.append(Text.placed(_ESCAPED[escaped], whole.span) if is_control else cut(start + 1, position))
            if not quote and escaped in " \r\n" and _ends_its_line(whole[:1]):
                result.continuations.append(whole[:1])
        elif mark == quote or (not quote and mark in "'\"`"):
            quote, opened = "" if quote else mark, start
            parts.append(cut(start, position) if mark in "`)" else cut(position, position))
        elif mark in "()" and quote in ("", ")"):
            if quote or mark == ")" or not "".join([part.value for part in parts[-2:]]).endswith("$"):
                raise _refusal(cut(start, position), "it holds an unquoted parenthesis", _NO_SHELL)
            quote, opened = ")", start
            parts.append(cut(start, position))
        elif quote:
            parts.append(cut(start, position))
        else:
            if mark == ">" and parts and re.fullmatch("[0-9]+", Text.join(parts).value):
                parts = []
            result.dropped = cut(start, len(source))
            break
    if quote:
        raise _refusal(cut(opened, opened + 1), f"this {source[opened]} is never closed", "close it, or remove it")
    if parts:
        result.words.append(Text.join(parts))
    return result


def _ends_its_line(backslash: Text) -> bool:
    span = backslash.span
    return span.file.text[span.end : span.end + 80].lstrip(" ")[:1] in ("\r", "\n")


def _refusal(where: Text, cause: str, remedy: str) -> InputError:
    return REFUSED.error(where.span, f"Compose cannot split this command into words: {cause}", remedy)
