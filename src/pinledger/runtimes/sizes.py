"""What the runtimes' sizes have in common. Each runtime has its own grammar."""

from __future__ import annotations

from functools import lru_cache

from pinledger.core.quantities import Unit
from pinledger.formulas.tree import KnobFormat

SMALLEST_LIKELY = 2**20
"""A smaller memory size has most likely lost its suffix."""


@lru_cache(maxsize=256)
def size_format(name: str, unit: Unit, suffix: str) -> KnobFormat:
    """Return how a fix writes a size: with the same suffix, and in steps of at least a MiB."""
    return KnobFormat(name, unit, suffix, grain=max(1, SMALLEST_LIKELY // unit.scale))
