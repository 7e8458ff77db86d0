"""What an engine's folder declares."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from pinledger.core.text import Text
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.grammar import Grammar
from pinledger.logs.log_format import LogFormat


class Signs(Struct, frozen=True, kw_only=True):
    """What shows that a launch starts an engine."""

    programs: tuple[str, ...]
    """Each is a program or Python module, with its subcommand if it needs one."""
    word: str
    """A pattern for the engine's name, as in the name of a private image."""
    official: str = ""
    """A pattern for the engine's own images."""
    entrypoint: str = ""
    """What those images run: a program, `{server}` for the server itself, or nothing."""
    signature: tuple[str, ...] = ()
    """Flags that no other program has, which tell the engine behind an entrypoint that cannot be seen."""


class Engine(Struct, eq=False, kw_only=True):
    """Everything that pinledger knows of one model server program."""

    name: str
    title: str
    """The name as prose spells it."""
    signs: Signs
    grammar: Grammar
    read: Callable[[ServerBuilder, str, list[Text]], None]
    """Reads the words that follow a program into the builder. The program is "" after an image's own entrypoint."""
    logs: LogFormat | None = None
    """Its log lines. Without them, `observe` takes the lines of any engine for it."""
