"""Finds what moved between two snapshots of one deployment."""

from __future__ import annotations

from collections.abc import Collection, Hashable

from pinledger.history.changes import Move, Partner, StaleValue
from pinledger.history.snapshot import Snapshot, SnapshotValue


def moves(before: Snapshot, after: Snapshot, kinds: Collection[str]) -> list[Move]:
    """Return the values of these `kinds` that moved.

    Each is listed once for each server, though a variable and the flag that it fills are read from the same characters.
    """
    found: dict[Hashable, dict[str, Move]] = {}
    for name in dict.fromkeys([*after.values, *before.values]):
        old, new = before.values.get(name), after.values.get(name)
        if _has_moved(old, new) and (either := new or old) and either.kind in kinds:
            by_server = found.setdefault(_place(either) or name, {})
            by_server.setdefault(either.server, Move(name, _shown(old), _shown(new), new and new.span))
    listed = [move for by_server in found.values() for move in _one_for_each_server(by_server)]
    return sorted(listed, key=lambda move: _file_order(after.values.get(move.name)))


def _one_for_each_server(by_server: dict[str, Move]) -> list[Move]:
    """Return one of the moves of a place, or all of them if several servers read it."""
    named = list(by_server.values())
    return named if len(by_server.keys() - {""}) > 1 else named[:1]


def _has_moved(old: SnapshotValue | None, new: SnapshotValue | None) -> bool:
    if old and new:
        return old.text != new.text
    # An unknown or an empty term that comes or goes is no news, and a default comes or goes with an engine's table.
    only = old or new
    if only is None or (only.kind == "value" and only.text == "0 GiB"):
        return False
    return only.text != "unknown" and not only.is_default


def _shown(item: SnapshotValue | None) -> str | None:
    return item and (f"{item.text} (default)" if item.is_default else item.text)


def _place(item: SnapshotValue) -> tuple[str, int] | None:
    return (item.span.path, item.span.start) if item.span and item.typed is not None else None


def _file_order(item: SnapshotValue | None) -> tuple[bool, str, int]:
    """Return a key that sorts knobs by place, and leaves values in the order in which they are worked out."""
    if item is None or item.span is None or item.kind != "knob":
        return True, "", 0
    return item.is_default, item.span.path, item.span.start


def images(before: Snapshot, after: Snapshot) -> list[Move]:
    """Return a move for each server that had an image, and has another."""
    pairs = ((name, before.values.get(name), after.values.get(name)) for name in after.images)
    return [
        Move(name, old.text, new.text, new.span) for name, old, new in pairs if old and new and old.text != new.text
    ]


def stale(before: Snapshot, after: Snapshot) -> list[StaleValue]:
    """Return the observations, and the facts with `under:`, that were known and no longer are."""
    return [
        StaleValue(name, old.text, new.gap)
        for name, new in after.values.items()
        if new.kind in ("observation", "fact") and new.gap and (old := before.values.get(name)) and not old.gap
    ]


def partners(before: Snapshot, after: Snapshot) -> list[Partner]:
    """Return the knobs that stayed while another in the same guard or derived value moved."""
    knobs = {name: item for name, item in after.values.items() if item.kind == "knob"}
    moved = {name for name, item in knobs.items() if _has_moved(before.values.get(name), item)}
    found: dict[str, Partner] = {}
    for tie, inputs in after.inputs.items():
        if not moved.isdisjoint(inputs):
            for name in inputs:
                if name in knobs and name not in moved and not knobs[name].gap:
                    partner = Partner(name, _shown(knobs[name]) or "", [], knobs[name].span)
                    found.setdefault(name, partner).through.append(tie)
    return list(found.values())
