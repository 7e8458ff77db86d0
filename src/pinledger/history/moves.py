"""What moved between two snapshots of one deployment."""

from __future__ import annotations

from collections.abc import Collection, Hashable

from pinledger.history.changes import Move, Partner, Stale
from pinledger.history.snapshot import Snapshot, SnapshotValue


def moves(before: Snapshot, after: Snapshot, kinds: Collection[str]) -> list[Move]:
    """Each once for each server, though a variable and the flag that it fills are read from the same characters."""
    found: dict[Hashable, dict[str, Move]] = {}
    for name in dict.fromkeys([*after.readings, *before.readings]):
        old, new = before.readings.get(name), after.readings.get(name)
        if _has_moved(old, new) and (either := new or old) and either.kind in kinds:
            by_server = found.setdefault(_place(either) or name, {})
            by_server.setdefault(either.server, Move(name, _said(old), _said(new), new and new.span))
    listed = [move for by_server in found.values() for move in _telling(by_server)]
    return sorted(listed, key=lambda move: _file_order(after.readings.get(move.name)))


def _telling(by_server: dict[str, Move]) -> list[Move]:
    """One name does for a place, unless several servers read it."""
    named = list(by_server.values())
    return named if len(by_server.keys() - {""}) > 1 else named[:1]


def _has_moved(old: SnapshotValue | None, new: SnapshotValue | None) -> bool:
    if old and new:
        return old.text != new.text
    # An unknown that comes or goes is no news, and a default comes or goes with an engine's table.
    only = old or new
    return only is not None and only.text != "unknown" and not only.is_default


def _said(reading: SnapshotValue | None) -> str | None:
    return reading and (f"{reading.text} (default)" if reading.is_default else reading.text)


def _place(reading: SnapshotValue) -> tuple[str, int] | None:
    return (reading.span.path, reading.span.start) if reading.span and reading.typed is not None else None


def _file_order(reading: SnapshotValue | None) -> tuple[bool, str, int]:
    """Values stay in the order in which they are worked out."""
    if reading is None or reading.span is None or reading.kind != "knob":
        return True, "", 0
    return reading.is_default, reading.span.path, reading.span.start


def stale(before: Snapshot, after: Snapshot) -> list[Stale]:
    """Observations, and facts that hold under certain knobs, that were known and no longer are."""
    return [
        Stale(name, old.text, new.gap)
        for name, new in after.readings.items()
        if new.kind in ("observation", "fact") and new.gap and (old := before.readings.get(name)) and not old.gap
    ]


def partners(before: Snapshot, after: Snapshot) -> list[Partner]:
    knobs = {name: reading for name, reading in after.readings.items() if reading.kind == "knob"}
    moved = {name for name, reading in knobs.items() if _has_moved(before.readings.get(name), reading)}
    found: dict[str, Partner] = {}
    for tie, inputs in after.ties.items():
        if not moved.isdisjoint(inputs):
            for name in inputs:
                if name in knobs and name not in moved and not knobs[name].gap:
                    partner = Partner(name, _said(knobs[name]) or "", [], knobs[name].span)
                    found.setdefault(name, partner).through.append(tie)
    return list(found.values())
