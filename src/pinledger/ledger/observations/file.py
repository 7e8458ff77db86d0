"""The observation file: captured lines, sealed to the settings that they were taken under."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct, field

from pinledger.core.source import File, Span
from pinledger.formats.document import items_at, node_at
from pinledger.formats.registry import read_document
from pinledger.ledger.spec import Strict
from pinledger.ledger.validation import require_version, validated

FORMAT_VERSION = 2
"""From version 2 on every record has a seal, so taking one away does not make its record pass for an old one."""
BROKEN_SEAL = "the record was edited after `observe` sealed it"
_LATE = "late-"

SealState = Literal["intact", "late", "absent", "broken"]
"""A seal is `absent` in a file of version 1, and `late` once it was added to such a record."""


class RecordSpec(Strict):
    lines: list[str]
    under: dict[str, str]
    seal: str = ""
    at: str


class ObservedSpec(Strict):
    version: Literal["1", "2"]
    sources: dict[str, dict[str, RecordSpec]] = {}  # noqa: RUF012


class Record(Struct):
    """One boot or report of one source. It has no field for a figure: each is parsed from its line."""

    report: str
    lines: Sequence[str]
    under: Mapping[str, str]
    at: str
    """The commit that `under` was taken from, or the words "work tree"."""
    spans: Sequence[Span] = field(default_factory=list)
    """Where each line stands in the file."""
    place: Span | None = None
    """Where the record begins."""
    seal_state: SealState = "intact"

    def seal(self, is_late: bool = False) -> str:
        """Return the digest that ties the lines to the settings.

        It shows an edit, and is no signature. The source's name is left out, so that a source can be renamed.
        """
        prefix = _LATE if is_late else ""
        content = json.dumps([prefix, self.report, list(self.lines), sorted(self.under.items())])
        return prefix + hashlib.sha256(content.encode()).hexdigest()[:16]


def read_records(file: File) -> dict[str, list[Record]]:
    """Return each source's records. Raises InputError if the file is invalid."""
    root = read_document(file, "yaml")
    require_version(root, FORMAT_VERSION)
    spec = validated(ObservedSpec, root, file.start, "the observation file")
    needs_seals = spec.version != "1" or any(one.seal for reports in spec.sources.values() for one in reports.values())
    records: dict[str, list[Record]] = {}
    for source, reports in spec.sources.items():
        for report, given in reports.items():
            node = node_at(root, "sources", source, report)
            spans = [line.span for line in items_at(node, "lines")]
            record = Record(report, given.lines, given.under, given.at, spans, node.span if node else file.start)
            states: dict[str, SealState] = {record.seal(): "intact", record.seal(is_late=True): "late"}
            record.seal_state = states.get(given.seal, "broken") if needs_seals else "absent"
            records.setdefault(source, []).append(record)
    return records
