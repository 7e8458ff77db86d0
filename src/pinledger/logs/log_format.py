"""What an engine declares about its log."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from pinledger.logs.arguments import ArgumentList
from pinledger.logs.capture import Capture
from pinledger.logs.line_class import LineClass


class LogFormat(Struct, frozen=True, eq=False):
    """The lines that an engine prints, and how its boots are told apart. Only `lines` is required."""

    lines: Sequence[LineClass]
    """Of the classes that give one reading, the best comes first."""
    arguments: ArgumentList = ArgumentList()
    """How to read the `arguments` group of those lines."""
    restated: Sequence[str] = ("window",)
    """The readings that must equal the server's derived knob of the same name."""
    may_lower_window: bool = False
    """Whether it can serve a smaller window than it was given, and say so only on a line that gives no reading."""
    self_check: Callable[[Capture, Mapping[str, str]], str] | None = None
    """Returns how a recorded boot's figures contradict each other, given the settings recorded with them, or ""."""
    lasting: Sequence[LineClass] = ()
    """Lines that are printed once, and hold for every model that the process then loads."""
    ranks_in: Callable[[str], list[str]] | None = None
    """Returns the ranks that a line's prefix names, such as `["DP1", "TP2"]`."""
    process: str = ""
    """A pattern for a line's prefix. Its group is a process id that each boot changes."""
    request: str = ""
    """A pattern for a line that quotes a request. Such a line is skipped, since a prompt may hold a pasted log."""
    loading: LineClass | None = None
    """The line whose first group is the model being loaded."""
    spawn: LineClass | None = None
    """A router's line whose groups are a child's name and port. That port then prefixes the child's lines."""
    pool_remedy: str = "observe a boot log that holds the pool line"
    """What to capture when no line states the KV pool."""
    without_pool: Mapping[LineClass, str] = field(default_factory=dict)
    """The lines which show that a boot will never state its pool, each with what to do instead."""
