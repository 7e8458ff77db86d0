"""Shows a progress bar on standard error, for a run that turns out to be long."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from pinledger.check.batches import Progress

if TYPE_CHECKING:
    import rich.progress

_PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    """Yield a callback that advances the bar, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    with ExitStack() as stack:
        bars: list[tuple[rich.progress.Progress, rich.progress.TaskID]] = []

        def advance(done: int, total: int) -> None:
            if not bars and time.monotonic() - started > _PATIENCE_SECONDS:
                from rich.console import Console
                from rich.progress import MofNCompleteColumn
                from rich.progress import Progress as Bar

                columns = (*Bar.get_default_columns(), MofNCompleteColumn())
                # Refreshing by itself takes a thread, and no workers are forked beside one.
                bar = Bar(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
                stack.enter_context(bar)
                bars.append((bar, bar.add_task(title)))
            for bar, task in bars:
                bar.update(task, completed=done, total=total, refresh=True)

        yield advance
