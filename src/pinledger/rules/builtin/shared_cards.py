"""Finds the servers that must share a card, where a ledger puts them on several that are alike."""

from __future__ import annotations

from collections.abc import Mapping

from pinledger.core.quantities import Number
from pinledger.engines.settings import figure
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.colocation import exclusive_group, replicas


def certain_neighbours(ranks: Mapping[ServerEntry, Number], count: int) -> list[list[ServerEntry]]:
    """Return sets of servers that have a card in common, however their `ranks` are placed on `count` cards."""
    everywhere = [entry for entry in ranks if ranks[entry] >= count]
    others = [entry for entry in ranks if entry not in everywhere]
    found = [[*everywhere, entry] for entry in others] or [everywhere]
    # Once the largest shares have more ranks than there are cards, two meet, and none are smaller than the last two.
    placed: dict[object, ServerEntry] = {}
    used: Number = 0
    for entry in sorted(others, key=_share, reverse=True):
        needs, group = ranks[entry] * replicas(entry), exclusive_group(entry)
        if group in placed or needs > count:
            continue
        if (used := used + needs) > count:
            previous = [*placed.values()][-1]
            # Its replicas could meet each other instead, which costs less unless the shares are equal.
            is_certain = replicas(entry) == 1 or _share(entry) == _share(previous)
            return [*found, [*everywhere, previous, entry]] if is_certain else found
        placed[group] = entry
    return found


def _share(entry: ServerEntry) -> Number:
    return figure(entry.server.share_knob()) or 0
