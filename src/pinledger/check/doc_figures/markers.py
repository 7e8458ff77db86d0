"""Finds the markers: `[pinledger: NAME]` in a comment, and that or `<!-- pinledger: NAME -->` in Markdown."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec import Struct

from pinledger.check.batches import in_batches
from pinledger.core.source import File, Span
from pinledger.repo.tree import Tree

_MARKER = re.compile(
    r"\[pinledger:(?P<bracketed>(?:[^\[\]\r\n]|\[[^\[\]\r\n]{0,200}\]){0,300})\](?![(\[])"
    r"|<!--[ \t]{0,8}pinledger:(?P<hidden>[^\r\n]{0,300}?)-->"
)
_COMMENT_START = re.compile(r"(?:^|\s)(?:#|;|//)")
_FENCE = re.compile(r"[ \t>]*(`{3,}(?!.*`)|~{3,})")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,8})(?!`).{1,400}?(?<!`)\1(?!`)")
_MARKDOWN = (".md", ".markdown")
_FILES_PER_BATCH = 500
_LONGEST_LINE = 10_000
# Generated, binary or without comments. Not opening them is what keeps the search cheap.
_NEVER_MARKED = (
    *("ledger.pins.yaml", "ledger.observed.yaml", ".json", ".jsonl", ".lock", ".log", ".csv", ".parquet", ".ipynb"),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".pdf", ".mp4", ".wav", ".gz", ".zip", ".whl", ".so"),
    *(".bin", ".gguf", ".safetensors", ".pt", ".npy"),
)


class Marker(Struct, frozen=True):
    span: Span
    name: str
    ledger: str
    """The path written after `in`, if any."""
    lead: Span
    """The prose before it on its line, which ends in its figure."""


def unmarked(files: Iterable[File]) -> list[str]:
    """Return the paths that `markers_in` need not read again."""
    return [file.path for file in files if "pinledger:" not in file.text]


def markers_in(tree: Tree, passed_over: Container[str]) -> Iterator[Marker]:
    def marked(paths: Sequence[str]) -> list[File]:
        files = []
        for path in paths:
            try:
                data = tree.read(path)
            except OSError:
                continue
            if b"pinledger:" in data or b"\0" in data[:8]:  # the second may be UTF-16
                files.append(File.decode(path, data))
        return [file for file in files if "pinledger:" in file.text and "\0" not in file.text]

    candidates = [path for path in tree.files() if path not in passed_over and not path.endswith(_NEVER_MARKED)]
    for files in in_batches(candidates, marked, files_per_batch=_FILES_PER_BATCH):
        for file in files:
            yield from _markers(file)


def _markers(file: File) -> Iterator[Marker]:
    is_markdown = file.path.lower().endswith(_MARKDOWN)
    for line in _outside_fences(file) if is_markdown else _comments(file):
        text = line.text
        if "pinledger:" in text and len(text) <= _LONGEST_LINE:
            code = [range(*span.span()) for span in _CODE_SPAN.finditer(text)]
            for match in _MARKER.finditer(text):
                if not any(match.start() in quoted for quoted in code):
                    name, _, ledger = (match["bracketed"] or match["hidden"] or "").partition(" in ")
                    span = Span(file, line.start + match.start(), line.start + match.end())
                    yield Marker(span, name.strip(), ledger.strip(), Span(file, line.start, span.start))


def _lines(file: File) -> Iterator[Span]:
    return map(file.line_span, range(1, len(file.line_starts) + 1))


def _comments(file: File) -> Iterator[Span]:
    for line in _lines(file):
        if start := _COMMENT_START.search(line.text):
            yield Span(file, line.start + start.end(), line.end)


def _outside_fences(file: File) -> Iterator[Span]:
    opened = ""
    for line in _lines(file):
        fence = _FENCE.match(line.text[:200])
        if fence and not opened:
            opened = fence[1]
        elif fence and fence[1].startswith(opened) and not line.text[fence.end() :].strip():
            opened = ""
        elif not opened:
            yield line
