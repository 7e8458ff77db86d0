"""Spreads a long run over the cores, a few folders at a time."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

T = TypeVar("T")

_BATCH_FILES = 64
_WORTH_FORKING = 4
"""Batches. Below this, starting workers costs more than they save."""
_MOST_WORKERS = 8

_forked_work: Callable[[Sequence[str]], Any]


def in_batches(
    paths: Sequence[str], work: Callable[[Sequence[str]], T], progress: Callable[[int, int], None] | None = None
) -> list[T]:
    """`work` on each batch of the sorted `paths`, in order. The result is the same however many cores there are."""
    batches = list(_batches(paths))
    results, done = [], 0
    for batch, result in zip(batches, _results(batches, work), strict=True):
        results.append(result)
        done += len(batch)
        if progress:
            progress(done, len(paths))
    return results


def _batches(paths: Sequence[str]) -> Iterator[list[str]]:
    """A folder stays together where it can, so that a ledger and the files that it reads are parsed once."""
    batch: list[str] = []
    for _, in_folder in groupby(paths, posixpath.dirname):
        for path in in_folder:
            batch.append(path)
            if len(batch) >= 4 * _BATCH_FILES:
                yield batch
                batch = []
        if len(batch) >= _BATCH_FILES:
            yield batch
            batch = []
    if batch:
        yield batch


def _results(batches: list[list[str]], work: Callable[[Sequence[str]], T]) -> Iterator[T]:
    # Workers are forked, so that they start with what is already imported and parsed. Only Linux does that safely.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if cores < 2 or len(batches) < _WORTH_FORKING:
        yield from map(work, batches)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    global _forked_work
    _forked_work = work
    with ProcessPoolExecutor(min(cores, _MOST_WORKERS), get_context("fork")) as pool:
        yield from pool.map(_work_in_fork, batches)


def _work_in_fork(batch: list[str]) -> Any:
    return _forked_work(batch)
