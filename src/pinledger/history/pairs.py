"""Pairs the deployments of two revisions, though their files or their servers were renamed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from pinledger.check.deployments import Address
from pinledger.history.snapshot import Snapshot


class Pair(NamedTuple):
    """One deployment in two revisions. A side is None where it is not there."""

    old: Address | None
    new: Address | None


def paired(before: dict[Address, Snapshot], after: dict[Address, Snapshot], former: dict[str, str]) -> list[Pair]:
    """Pair each deployment with its earlier self.

    What cannot be read now is left out, and so is a server that a ledger names on every side that has it.
    """
    broken = {former.get(address.path, address.path) for address, shot in after.items() if shot.faults}
    old = [address for address, shot in before.items() if address.path not in broken and not shot.faults]
    new = [address for address, shot in after.items() if not shot.faults]
    pairs: list[Pair] = []
    keys: list[Callable[[Address, dict[str, str]], Hashable]] = [
        lambda address, paths: (paths.get(address.path, address.path), address.server),
        lambda address, paths: address.server or address,  # moved to another file
        lambda address, paths: (paths.get(address.path, address.path), bool(address.server)),  # given another name
    ]
    for key in keys:
        groups: defaultdict[Hashable, tuple[list[Address], list[Address]]] = defaultdict(lambda: ([], []))
        for side, (addresses, paths) in enumerate(((old, {}), (new, former))):
            for address in addresses:
                groups[key(address, paths)][side].append(address)
        pairs += [Pair(olds[0], news[0]) for olds, news in groups.values() if len(olds) == len(news) == 1]
        left = [group for group in groups.values() if not len(group[0]) == len(group[1]) == 1]
        old, new = ([address for group in left for address in group[side]] for side in (0, 1))
    pairs += [*(Pair(address, None) for address in old), *(Pair(None, address) for address in new)]
    was_claimed, is_claimed = (
        {None, *(server for address, shot in side.items() if not address.server for server in shot.servers)}
        for side in (before, after)
    )
    return [pair for pair in pairs if not (pair.old in was_claimed and pair.new in is_claimed)]
