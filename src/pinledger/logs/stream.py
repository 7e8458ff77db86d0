"""Finds the few lines of interest in output of any size, in bounded memory."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Collection, Iterator
from typing import BinaryIO

from pinledger.core.source import BYTE_ORDER_MARKS
from pinledger.logs.capture import Line
from pinledger.repo.workspace import UNREADABLE

CHUNK_BYTES = 2**18
LINE_CHARACTERS = 2**15
"""A longer line is read only from just before a mark, for this many characters."""
HEAD_CHARACTERS = 2**18

_LEAD_IN = 256
_COLOUR = re.compile(r"(?:\x1b|#033|\\033|\\x1[bB]|\\u001[bB]|\\e|\^\[|[\u241b\ufffd])\[[0-9;?]{0,40}[A-Za-z]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_WIDE_TEXT = re.compile(rb"(?:[ -~]\0){16}")
_NARROW_TEXT = re.compile(rb"[A-Za-z]{3} [ -~]{20}")
_JOURNAL_BYTES = re.compile(r'"MESSAGE" ?: ?\[([0-9,\s]++)\]')
_MESSAGE_KEYS = ("log", "MESSAGE", "textPayload", "message")


def marked_lines(
    stream: BinaryIO, marks: Collection[str], skipped: Collection[str], head: list[Line]
) -> Iterator[Line]:
    """Yield each line that holds one of `marks`, in order, without colour codes or a JSON wrapper.

    A line that matches a pattern in `skipped` is left out. The first lines are also put in `head`, whatever they hold.
    """
    unwanted = re.compile("|".join(skipped) or "(?!)")
    needed = [mark for mark in set(marks) if not any(other != mark and other in mark for other in marks)]
    outlines = {mark: _outline(mark) for mark in needed}
    position, head_room = 0, HEAD_CHARACTERS
    for text, start, end in _windows(stream):
        if head_room > 0:
            whole = [line for raw in text[start:end].split("\n") for line in _messages(raw, unwanted) if line]
            head += [Line(len(head) + index, line) for index, line in enumerate(whole)]
            head_room -= end - start
        places = {place for mark in _maybe_in(text, outlines) for place in _places(text, mark, start, end)}
        for first, last in sorted(places):
            for line in _messages(text[first:last], unwanted):
                position += 1
                yield Line(position, line)


def _maybe_in(text: str, outlines: dict[str, bytes]) -> list[str]:
    """Return the marks that the text may hold.

    A server repeats a few messages with other numbers, so what is left without the numbers is quick to search.
    """
    distinct = b"\n" + b"\n".join(set(_outline(text).split(b"\n")))
    absent = set(bytes(range(256)).translate(None, distinct))
    return [mark for mark, outline in outlines.items() if absent.isdisjoint(outline) and outline in distinct]


def _outline(text: str) -> bytes:
    return text.encode(errors="replace").translate(None, b"0123456789abcdef")


def _windows(stream: BinaryIO) -> Iterator[tuple[str, int, int]]:
    """Yield text, and the part of it to search. A line that starts in that part is whole, or above the limit."""
    text, start = "\n", 0
    for chunk in _decoded(stream):
        text = _with_journal_text(text + chunk.replace("\r", "\n"))
        end = max(text.rfind("\n"), 0)
        is_overlong = len(text) - end > 2 * LINE_CHARACTERS
        end = len(text) - LINE_CHARACTERS if is_overlong else end
        if end > start:
            yield text, start, end
            start = _LEAD_IN if is_overlong else 0
            text = text[end - start :]
    yield text, start, len(text)


def _decoded(stream: BinaryIO) -> Iterator[str]:
    """Yield the stream as text. Raises InputError if part of it is in another encoding, and would be missed."""
    data = stream.read(CHUNK_BYTES)
    encoding = _encoding(data)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    while data:
        if (b"\0" in data and _WIDE_TEXT.search(data)) if encoding == "utf-8" else _NARROW_TEXT.search(data):
            remedy = "capture it again in one go; PowerShell's `>>` appends UTF-16 to any file"
            raise UNREADABLE.error(None, "this log is partly UTF-8 and partly UTF-16, so lines would be missed", remedy)
        yield decoder.decode(data).replace("\ufeff", "")
        data = stream.read(CHUNK_BYTES)


def _with_journal_text(text: str) -> str:
    """Return the text with journald's lists of bytes as strings. It writes any message with colour codes that way."""

    def as_string(found: re.Match[str]) -> str:
        message = bytes(int(byte) % 256 for byte in re.findall("[0-9]{1,3}", found[1])).decode(errors="replace")
        return f'"MESSAGE":{json.dumps(message, ensure_ascii=False)}'

    return _JOURNAL_BYTES.sub(as_string, text) if '"MESSAGE"' in text else text


def _encoding(head: bytes) -> str:
    """Return the stream's encoding. PowerShell's `>` writes UTF-16, and `tail` then drops its byte-order mark."""
    for encoding, mark in BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:256:2], head[1:256:2]
    for encoding, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) > len(high) / 2 > low.count(0):
            return encoding
    return "utf-8"


def _places(text: str, mark: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    found = text.find(mark, start)
    while 0 <= found < end:
        found += text.startswith("\n", found)
        earliest = max(found - LINE_CHARACTERS, 0)
        first = text.rfind("\n", earliest, found) + 1
        last = text.find("\n", found, found + LINE_CHARACTERS)
        last = min(found + LINE_CHARACTERS, len(text)) if last < 0 else last
        yield first if first or not earliest else found - _LEAD_IN, last
        found = text.find(mark, max(last, found))


def _messages(line: str, unwanted: re.Pattern[str]) -> Iterator[str]:
    if line.startswith('{"'):
        line = _unwrapped(line)
    for message in re.split(r"[\r\n]|#012", line):
        if not unwanted.search(message):
            yield _CONTROL.sub("", _COLOUR.sub("", message)).replace("\xa0", " ").strip()


def _unwrapped(line: str) -> str:
    """Return the message of a record from Docker's json-file driver, journald or a cloud logger."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return line
    message = next((record[key] for key in _MESSAGE_KEYS if isinstance(record.get(key), str)), line)
    return str(message.encode(errors="replace").decode())
