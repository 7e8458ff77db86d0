"""Puts off the signals that end a process, for work that must not stop half-way."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = [member for member in signal.Signals if member.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")]


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yield the list of the signals that have arrived, and act on the first of them when the block ends."""
    arrived: list[int] = []
    may_handle = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays ignored.
    handled = [number for number in _ENDING if may_handle and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    earlier = {number: signal.signal(number, lambda caught, _: arrived.append(caught)) for number in handled}
    try:
        yield arrived
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])
