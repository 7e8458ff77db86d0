"""Keeps users' text as text in Markdown."""

from __future__ import annotations

import re

from pinledger.output.pieces import Code, Line
from pinledger.output.style import printable

# An underscore inside a word starts no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[=#]|^[-+](?!\w)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Forges link mentions, issue numbers and addresses after escapes are undone. A word joiner stops that, unseen.
_LINKED = re.compile(r"@(?=\w)|[#!](?=\d)|:(?=//)|\bwww(?=\.)")


def markdown_text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", _one_line(text).strip()).translate(_ENTITIES)
    return _LINKED.sub(r"\g<0>&NoBreak;", _LIST_NUMBER.sub(r"\1\\\2", escaped))


def markdown_code(text: str, *, in_table: bool = False) -> str:
    """Return `text` as a code span. In a table, and only there, a pipe needs a backslash even inside one."""
    text = _one_line(text) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    span = f"{fence}{padding}{text}{padding}{fence}"
    return span.replace("|", r"\|") if in_table else span


def markdown_line(line: Line) -> str:
    def words(text: str) -> str:
        before, after = (" " if edge == " " else "" for edge in (text[:1], text.strip() and text[-1:]))
        return before + markdown_text(text) + after

    return "".join(markdown_code(piece) if isinstance(piece, Code) else words(piece) for piece in line)


def markdown_block(text: str, language: str = "") -> str:
    """Return a fenced block that no line of `text` can close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return "\n".join([fence + language, *map(printable, text.splitlines()), fence])


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))
