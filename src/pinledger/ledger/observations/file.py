"""The observation file: captured lines and what they were taken under. It has no field for a figure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct, field

from pinledger.core.source import File, Span
from pinledger.formats.document import items_at, node_at
from pinledger.formats.registry import read_document
from pinledger.ledger.spec import Strict
from pinledger.ledger.validation import require_version, validated

FORMAT_VERSION = 1


class RecordSpec(Strict):
    lines: list[str]
    under: dict[str, str]
    at: str


class ObservedSpec(Strict):
    version: Literal["1"]
    sources: dict[str, dict[str, RecordSpec]] = {}  # noqa: RUF012


class Record(Struct):
    """One boot or report of one source."""

    report: str
    lines: Sequence[str]
    under: Mapping[str, str]
    at: str
    """The commit that `under` was taken from, or the words "work tree"."""
    spans: Sequence[Span] = field(default_factory=list)


def read_records(file: File) -> dict[str, list[Record]]:
    """Raises InputError."""
    root = read_document(file, "yaml")
    require_version(root, FORMAT_VERSION)
    spec = validated(ObservedSpec, root, file.start, "the observation file")
    return {
        source: [
            Record(
                report,
                record.lines,
                record.under,
                record.at,
                [line.span for line in items_at(node_at(root, "sources", source, report), "lines")],
            )
            for report, record in records.items()
        ]
        for source, records in spec.sources.items()
    }
