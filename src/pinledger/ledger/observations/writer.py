"""Turns captured output into records of one source, and puts them into the observation file's text."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pinledger.core.secrets import MASK, is_secret, mask
from pinledger.ledger.observations.file import FORMAT_VERSION, Record
from pinledger.logs.capture import Capture, Line, hits_in
from pinledger.logs.line_class import LineClass
from pinledger.logs.reports import CardCells
from pinledger.logs.wrong_pools import POOL, WRONG_POOLS

_NEW_FILE = f"""\
# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: {FORMAT_VERSION}
"""
_LONG_LINE, _LEAD_OUT = 400, 40
_LIST = re.compile(r"""([\w-]{1,100})(['"]?(?:=|: ))\[[^\]]{0,2000}\]""")


def lines_of_capture(capture: Capture, classes: Sequence[LineClass], private: Collection[str]) -> list[str]:
    """Return the lines that decide a reading or explain a missing pool, without secrets or `private` texts."""
    lines = {line for figure in capture.figures().values() for line in figure.lines}
    if capture.figure(POOL) is None:
        lines |= {hit.line for line_class, hit in capture.first_hits.items() if line_class.name in WRONG_POOLS}
    lines = lines or {hit.line for hit in capture.first_hits.values()}
    return [
        _shortened(_without(private, line._replace(text=_masked(line.text)), classes), classes)
        for line in sorted(lines)
    ]


def lines_of_cards(cards: CardCells) -> list[str]:
    """Return the lines that the cards' figures were read from."""
    lines = {line for card in cards.values() for cell in card.values() for line in cell.lines}
    return [_masked(line.text) for line in sorted(lines)]


def _masked(text: str) -> str:
    """Return the text with its secrets masked, those in a repr's list of API keys included."""
    return mask(_LIST.sub(lambda found: found[1] + found[2] + MASK if is_secret(found[1]) else found[0], text))


def _without(private: Collection[str], line: Line, classes: Sequence[LineClass]) -> Line:
    """Return the line with each private text masked, unless a reading needs that text."""
    for text in sorted(private, key=lambda text: (-len(text), text)):
        masked = line._replace(text=re.sub(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", MASK, line.text))
        line = masked if _read_alike(masked, line, classes) else line
    return line


def _read_alike(one: Line, other: Line, classes: Sequence[LineClass]) -> bool:
    return [hit.values for hit in hits_in(one, classes)] == [hit.values for hit in hits_in(other, classes)]


def _shortened(line: Line, classes: Sequence[LineClass]) -> str:
    """Return a long line cut down to what is read. An engine's whole configuration can follow that."""
    hits = list(hits_in(line, classes))
    if len(line.text) <= _LONG_LINE or not hits:
        return line.text
    start = max(min(hit.match.start() for hit in hits) - _LONG_LINE, 0)
    end = max(hit.match.end() for hit in hits) + _LEAD_OUT
    short = ("... " if start else "") + line.text[start:end] + (" ..." if end < len(line.text) else "")
    # A pattern may look ahead of what it matches.
    return short if _read_alike(line._replace(text=short), line, classes) else line.text


def with_records(text: str | None, source: str, records: Sequence[Record], earlier: Mapping[str, list[Record]]) -> str:
    """Return the observation file with each record in place of the source's last of that kind. Comments are kept.

    `text` is the present file, if there is one, and `earlier` its records. Those that have no seal yet get a late one.
    """
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 2**20, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text or _NEW_FILE)
    document["version"] = FORMAT_VERSION
    sources = _section(document, "sources")
    for name, record in ((name, record) for name, kept in earlier.items() for record in kept):
        if record.seal_state == "absent":
            _put_seal(sources[name][record.report], record.seal(is_late=True))
    reports = _section(sources, source)
    for record in records:
        entry = _section(reports, record.report)
        entry["lines"] = list(record.lines)
        _update(_section(entry, "under"), record.under)
        # It comes last and is never removed, since the comment above the next entry hangs on it.
        entry["at"] = record.at
        _put_seal(entry, record.seal())
    written = io.StringIO()
    yaml.dump(document, written)
    return written.getvalue()


def _put_seal(entry: Any, seal: str) -> None:
    if "seal" in entry:
        entry["seal"] = seal
    else:
        entry.insert(list(entry).index("at"), "seal", seal)


def _section(parent: Any, key: str) -> Any:
    if not parent.get(key):
        parent[key] = type(parent)()
    return parent[key]


def _update(mapping: Any, wanted: Mapping[str, str]) -> None:
    for key in [key for key in mapping if key not in wanted]:
        del mapping[key]
    mapping.update(wanted)
