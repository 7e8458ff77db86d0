"""Work that pauses between its stages, so that many tasks can go through each stage together.

The whole of a check is more code than a processor's caches hold. Taking a dozen deployments through one stage at a
time is a sixth faster than taking each through all of them.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import TypeVar

T = TypeVar("T")
Stages = Generator[None, None, T]
"""Yields at the end of each stage, and returns its result."""


def in_step(tasks: Iterable[Stages[T]]) -> list[T]:
    """Their results, in order."""
    running = dict(enumerate(tasks))
    results: dict[int, T] = {}
    while running:
        for index, task in list(running.items()):
            try:
                next(task)
            except StopIteration as end:
                results[index] = end.value
                del running[index]
    return [results[index] for index in range(len(results))]


def finish(task: Stages[T]) -> T:
    return in_step([task])[0]
