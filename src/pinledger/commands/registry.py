"""Lists the commands. A new command is one module, one row here, and its arguments in `parser.py`."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.commands.context import Answer, Context


def command_named(name: str) -> Callable[[Context], Answer]:
    """Return a command's function. Only that command is imported, so that `check` waits for no other subsystem."""
    match name:
        case "check":
            from pinledger.commands.check import run
        case "update":
            from pinledger.commands.update import run
        case "explain":
            from pinledger.commands.explain import run
        case "set":
            from pinledger.commands.set import run
        case "observe":
            from pinledger.commands.observe import run
        case "verify":
            from pinledger.commands.verify import run
        case "diff":
            from pinledger.commands.diff import run
        case "replay":
            from pinledger.commands.replay import run
        case "scan":
            from pinledger.commands.scan import run
        case "lock":
            from pinledger.commands.lock import run
        case "init":
            from pinledger.commands.init import run
        case "read":
            from pinledger.commands.read import run
        case _:
            raise KeyError(name)
    return run
