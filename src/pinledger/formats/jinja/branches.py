"""Runs a piece of work once for each way that its unknown conditions could turn out."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

MOST_OUTCOMES = 32
_ANSWERS: ContextVar[dict[Hashable, bool]] = ContextVar("answers")


class Undecidable(Exception):
    """Raised for what cannot be worked out from the repository. Its text says why."""


def decide(condition: Hashable) -> bool:
    """Return what the present run of `outcomes` takes an unknown condition to be."""
    return _ANSWERS.get().setdefault(condition, False)


def outcomes(work: Callable[[], T]) -> list[T]:
    """Return the result of `work` for every combination of the conditions that it asks `decide` about.

    Raises Undecidable if there are too many.
    """
    results: list[T] = []
    waiting: list[dict[Hashable, bool]] = [{}]
    while waiting:
        answers = waiting.pop()
        given, outer = len(answers), _ANSWERS.set(answers)
        try:
            results.append(work())
        finally:
            _ANSWERS.reset(outer)
        asked = list(answers.items())
        if len(results) + len(waiting) + len(asked) - given > MOST_OUTCOMES:
            raise Undecidable("it depends on too many conditions that are only decided at run time")
        waiting += [{**dict(asked[:at]), asked[at][0]: True} for at in range(given, len(asked))]
    return results
