"""Replaces spans of files, and leaves every other byte as it was."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

from pinledger.core.source import Span


def spliced(replacements: Mapping[Span, str]) -> dict[str, bytes]:
    """The new content of each file. Spans must not overlap, though one may be given twice."""
    once = {(span.path, span.start): (span, text) for span, text in replacements.items()}
    contents = {}
    for path, group in groupby((once[place] for place in sorted(once)), lambda edit: edit[0].path):
        edits = list(group)
        file, position, parts = edits[0][0].file, 0, []
        for span, text in edits:
            parts += [file.text[position : span.start], text]
            position = span.end
        contents[path] = file.encode("".join(parts) + file.text[position:])
    return contents
