"""Shares numbered tasks between this process and forks of it.

A process pool would leave this process idle, pickle every result, and take as long to import and start as fifty
deployments take to check.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import IO, TypeVar

T = TypeVar("T")

_TICKETS = 1024
"""The number of tickets, which must fit in any pipe. With more tasks than this, a ticket stands for several."""


def map_in_forks(work: Callable[[int], T], count: int, workers: int, reached: Callable[[int], None]) -> list[T]:
    """Return `work(0)` to `work(count - 1)`. A task that a fork fails is redone here, where it can be reported."""
    results: dict[int, T] = {}
    with ExitStack() as stack:
        # A collection would write to every object so far, and so make each process copy them all.
        gc.freeze()
        stack.callback(gc.unfreeze)
        tickets, issue = os.pipe()
        stack.callback(os.close, tickets)
        os.write(issue, b"".join(number.to_bytes(2) for number in range(_TICKETS)))
        os.close(issue)

        def tasks() -> Iterator[int]:
            while ticket := os.read(tickets, 2):
                number = int.from_bytes(ticket)
                yield from range(number * count // _TICKETS, (number + 1) * count // _TICKETS)

        # Each result is pickled as it is made, while every process still has work.
        forks = []
        with suppress(OSError):  # with no room for another process, fewer do the work
            for _ in range(workers - 1):
                forks.append(_fork(lambda: {index: pickle.dumps(work(index)) for index in tasks()}, stack))
        for index in tasks():
            results[index] = work(index)
            reached(index)
        for handed_back in forks:
            with suppress(EOFError, pickle.UnpicklingError):
                results.update({index: pickle.loads(result) for index, result in pickle.load(handed_back).items()})
    return [results[index] if index in results else work(index) for index in range(count)]


def _fork(produce: Callable[[], object], stack: ExitStack) -> IO[bytes]:
    """Start a fork, and return the stream on which it sends `produce()`. The fork is ended when `stack` closes."""
    reading, writing = os.pipe()
    stream = stack.enter_context(open(reading, "rb"))  # noqa: SIM115
    with open(writing, "wb") as sending:
        process = os.fork()
        if not process:
            try:
                stream.close()
                pickle.dump(produce(), sending, pickle.HIGHEST_PROTOCOL)
                sending.flush()
            finally:
                os._exit(0)
    stack.callback(os.waitpid, process, 0)
    stack.callback(os.kill, process, signal.SIGKILL)
    return stream
