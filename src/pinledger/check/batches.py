"""Spreads a long run over the cores, a few folders at a time."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""A callback that receives how many files are done, and how many there are."""

_FILES_PER_BATCH = 12
"""The smallest batch."""
_LARGEST_MULTIPLE = 12
"""How many times as large an early batch may be: large ones run faster, and small ones share better."""
_LEAST_SHARES = 4
"""No batch takes more of the files that are left than one such share."""
_WORTH_FORKING = 3
"""The number of batches below which starting workers costs more than they save."""
_MOST_WORKERS = 8
MAY_FORK = ContextVar("may_fork", default=True)
"""Switched off by a caller that has to see every read, which it could not in another process."""


def in_batches(
    paths: Sequence[str],
    work: Callable[[Sequence[str]], T],
    progress: Progress | None = None,
    files_per_batch: int = _FILES_PER_BATCH,
) -> list[T]:
    """Return the results of `work` on each batch of the sorted `paths`, in order, however many cores there are."""
    batches = list(_batches(paths, files_per_batch))
    # Workers are forked, so that they start with what is already imported and parsed.
    cores = len(os.sched_getaffinity(0)) if _can_fork_safely() and MAY_FORK.get() else 1
    done = list(accumulate(map(len, batches)))

    def work_on(index: int) -> T:
        return work(batches[index])

    def report(index: int) -> None:
        if progress:
            progress(done[index], len(paths))

    if cores < 2 or len(batches) < _WORTH_FORKING:
        results = []
        for index in range(len(batches)):
            results.append(work_on(index))
            report(index)
        return results
    from pinledger.check.forks import map_in_forks

    return map_in_forks(work_on, len(batches), min(cores, _MOST_WORKERS), report)


def _can_fork_safely() -> bool:
    """Return whether this is Linux, with no other thread (such as pytest-xdist's) whose locks a fork would inherit."""
    return sys.platform == "linux" and len(sys._current_frames()) == 1


def _batches(paths: Sequence[str], least: int) -> Iterator[Sequence[str]]:
    """Split `paths`, keeping a folder together where possible so that a ledger and its files are parsed once."""
    start = 0
    while start < len(paths):
        end = start + max(least, min(_LARGEST_MULTIPLE * least, (len(paths) - start) // _LEAST_SHARES))
        latest = min(end + 7 * least, len(paths))
        while end < latest and posixpath.dirname(paths[end]) == posixpath.dirname(paths[end - 1]):
            end += 1
        yield paths[start:end]
        start = end
