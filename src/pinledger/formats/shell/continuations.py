"""Finds the line continuations that do not continue, and so cut a command short."""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.core.findings import Label, Rule
from pinledger.core.source import Span
from pinledger.formats.shell.syntax import Simple, Word
from pinledger.formats.shell.words import WordReader

BROKEN_CONTINUATION = Rule(
    "shell-broken-continuation",
    "error",
    "A command that spans several lines ends early, so the flags after that place never reach it.",
    "end every line of the command but the last with a backslash, with nothing after it",
)
_ESCAPED_BLANK = re.compile(r"(?<=[ \t])\\[ \t](?=[ \t]*(?:(#)|\n|\Z))|(?<!\\)\\[ \t](?=[ \t]*\n)")
_ONLY_COMMENTS = re.compile(r"(?:\s|\\\n|#[^\n]*+)*+")
_COMMENT_AFTER_BACKSLASH = re.compile(r"[ \t]*\\\n[ \t]*#")
_COMMENT = re.compile(r"[ \t]+(#[^\n]*)")
_INDENT = re.compile(r"[ \t]*")
_FLAG = re.compile(r"(?<= )--?[A-Za-z]")
_REMOVE_COMMENT = "move the comment above the command, or keep the flags in an array, where comments are safe"


class PlacedCommand(NamedTuple):
    command: Simple
    start: int
    end: int
    is_broken: bool = False
    """Whether its last line ends in a backslash that was meant to continue it."""


def follow(reader: WordReader, previous: PlacedCommand | None, current: PlacedCommand) -> PlacedCommand:
    """Note on `previous` that `current` was meant to be part of it, and return the command that may go on."""
    _report_joined_comment(reader, current)
    if previous and _belongs_to(reader.source, previous, current):
        command = previous.command
        if not command.findings:
            _report_gap(reader, previous, current)
        command.cut_off += [word for word in current.command.words if isinstance(word, Word)]
        return PlacedCommand(command, previous.start, current.end)
    return current._replace(is_broken=_report_escaped_blank(reader, current))


def _belongs_to(source: str, previous: PlacedCommand, current: PlacedCommand) -> bool:
    if not previous.command.words or not _ONLY_COMMENTS.fullmatch(source, previous.end, current.start):
        return False
    if source.startswith("-", current.start):
        return True
    was_continued = previous.is_broken or _COMMENT_AFTER_BACKSLASH.match(source, previous.end) is not None
    return was_continued and _indent(source, current.start) > _indent(source, previous.start)


def _indent(source: str, at: int) -> int:
    return at - source.rfind("\n", 0, at)


def _report_escaped_blank(reader: WordReader, placed: PlacedCommand) -> bool:
    end = placed.end
    if reader.source.find("\\", placed.start, end) < 0:
        return False
    quoted = {word.typed.span for word in placed.command.words if word.typed.value.endswith(("'", '"'))}
    for blank in _ESCAPED_BLANK.finditer(reader.source, placed.start, reader.source.find("\n", end) + 1 or 2**31):
        span = reader.cut(*blank.span()).span
        if blank.start() < end and not any(word.start <= span.start < word.end for word in quoted):
            what, remedy = ("a comment", _REMOVE_COMMENT) if blank[1] else ("a space", "delete the space")
            message = f"{what} follows this backslash, so the command ends on this line"
            placed.command.findings.append(BROKEN_CONTINUATION.at(span, message, remedy))
            return True
    return False


def _report_joined_comment(reader: WordReader, placed: PlacedCommand) -> None:
    """Report a comment that swallows the next lines, because YAML or systemd joined them before the shell saw them."""
    comment = _COMMENT.match(reader.source, placed.end)
    if not comment:
        return
    mark = reader.cut(comment.start(1), comment.start(1) + 1).span
    for flag in _FLAG.finditer(reader.source, *comment.span(1)):
        lost = reader.cut(*flag.span()).span
        if lost.file is mark.file and lost.line > mark.line and _starts_line(lost):
            message = "the lines are joined before the shell reads them, so this comment takes the flags below with it"
            typed = replace(mark, end=mark.file.line_span(mark.line).end)
            related = [Label(lost, "lost from here on")]
            placed.command.findings.append(
                BROKEN_CONTINUATION.at(typed, message, "move the comment above the command", related=related)
            )
            return


def _starts_line(span: Span) -> bool:
    return _INDENT.fullmatch(span.file.text, span.start - span.column + 1, span.start) is not None


def _report_gap(reader: WordReader, previous: PlacedCommand, current: PlacedCommand) -> None:
    if comment := _COMMENT_AFTER_BACKSLASH.match(reader.source, previous.end):
        at, cause, remedy = comment.end() - 1, "this comment ends the command", _REMOVE_COMMENT
    elif reader.source[previous.end : current.start].lstrip(" \t").startswith("\\\n"):
        at = reader.source.find("\\", previous.end)
        cause, remedy = "the blank line after this backslash ends the command", "delete the blank line"
    else:
        at, cause, remedy = previous.end - 1, "this line has no backslash, so the command ends here", ""
    lost = Label(replace(current.command.typed.span, end=current.command.typed.span.start + 1), "lost from here on")
    message = f"{cause}, and the lines after it never reach the program"
    previous.command.findings.append(
        BROKEN_CONTINUATION.at(reader.cut(at, at + 1).span, message, remedy, related=[lost])
    )
