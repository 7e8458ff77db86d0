"""The log formats and line classes that the engines declare."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.engines.registry import ENGINES
from pinledger.ledger.entries import Entry
from pinledger.ledger.servers import ServerEntry
from pinledger.logs import memory
from pinledger.logs.capture import Capture
from pinledger.logs.line_class import LineClass
from pinledger.logs.log_format import LogFormat


def log_formats() -> dict[str, LogFormat]:
    """Return the format of each engine that declares one, by the engine's name."""
    return {engine.name: engine.logs for engine in ENGINES if engine.logs}


def log_format_of(source: Entry) -> LogFormat | None:
    """Return the format of a source's engine, or None if the source may print the lines of any engine."""
    return source.server.engine.logs if isinstance(source, ServerEntry) else None


def line_classes(declared: Sequence[LineClass] = ()) -> list[LineClass]:
    """Return every class that has a pattern. Those that rule modules `declared` come first, and so decide."""
    of_engines = dict.fromkeys(line_class for one in log_formats().values() for line_class in one.lines)
    return [*(line_class for line_class in declared if line_class.pattern), *of_engines, *memory.LINES]


def foreign_classes(source: Entry) -> set[LineClass]:
    """Return the engines' classes whose lines cannot be this source's."""
    own = log_format_of(source)
    if own is None and source.name != "host":
        return set()
    return {line_class for one in log_formats().values() for line_class in one.lines} - set(own.lines if own else ())


def instead_of_pool(*captures: Capture) -> str:
    """Return what to do if the captures are of an engine that never states its pool, and otherwise ""."""
    remedies = {line_class: text for one in log_formats().values() for line_class, text in one.without_pool.items()}
    return next((remedies[one] for capture in captures for one in capture.first_hits if one in remedies), "")


def pool_remedy(source: Entry, *captures: Capture) -> str:
    """Return how to come by a source's KV pool. Where its engine is not known, the first engine's advice does."""
    return instead_of_pool(*captures) or (log_format_of(source) or next(iter(log_formats().values()))).pool_remedy
