"""An engine's environment variables."""

from __future__ import annotations

from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.flags import Flag


def read_variables(reading: ServerBuilder) -> list[FlagUse]:
    """Those that the engine reads. Call `report_unread_variables` once the command line is read too."""
    table, history, prefixes = reading.table, reading.engine.history, reading.engine.prefixes
    givens = []
    for name, value in reading.launch.env.items():
        flag: Flag | None = table.get(name) if name.startswith(prefixes) else None
        if flag is None and reading.version is None and not reading.build.is_floating and name.startswith(prefixes):
            flag = history.rows[name][-1] if name in history.rows else None
        if flag:
            givens.append(FlagUse(flag, value, [value]))
    return givens


def report_unread_variables(reading: ServerBuilder) -> None:
    for name, value in reading.launch.env.items():
        if name.startswith(reading.engine.prefixes) and name not in reading.table:
            from pinledger.engines.args.unknown_names import report_unread

            report_unread(reading, name, value)
