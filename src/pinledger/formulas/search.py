"""Searches a knob's settings for the nearest one that passes a test.

The test is given a whole range at once. A range in which no setting passes is dropped, one in which every setting does
is the answer, and any other is split, nearest part first.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from pinledger.core import limits
from pinledger.core.quantities import Number, exact
from pinledger.formulas.evaluator import Setting

SettingTest = Callable[[Setting], bool | None]
"""Returns True if every setting in a range passes, False if none does, and None if that is not yet clear."""


class SearchResult(NamedTuple):
    """The nearest setting that passes, if one was found."""

    setting: Number | None
    gave_up_at: Number | None = None
    """The nearest setting that was left untried when the search ran out of steps."""


def search(test: SettingTest, present: Number, grain: Number, lowest: Number, highest: Number) -> SearchResult:
    """Find the multiple of `grain` nearest to `present` that passes `test`, and the lower if two are as near."""
    centre = Fraction(present) / grain
    pending: list[tuple[Fraction, int, int]] = []

    def add(low: int, high: int) -> None:
        if low <= high:
            heapq.heappush(pending, (max(low - centre, centre - high), low, high))

    def near_end(low: int, high: int) -> Number:
        return exact((low if low > centre else high) * grain)

    first, last = math.ceil(Fraction(lowest) / grain), math.floor(Fraction(highest) / grain)
    add(first, min(last, math.ceil(centre) - 1))
    add(max(first, math.floor(centre) + 1), last)
    for _ in range(limits.SOLVER_STEPS):
        if not pending:
            break
        _, low, high = heapq.heappop(pending)
        answer = test((exact(low * grain), exact(high * grain)))
        if answer:
            return SearchResult(near_end(low, high))
        if answer is None and low < high:
            middle = (low + high) // 2
            add(low, middle)
            add(middle + 1, high)
    return SearchResult(None, near_end(*pending[0][1:]) if pending else None)
