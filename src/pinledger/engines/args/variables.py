"""An engine's environment variables."""

from __future__ import annotations

from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.flags import Flag


def read_variables(builder: ServerBuilder) -> list[FlagUse]:
    """Return the launch's variables that the engine reads."""
    table, history, prefixes = builder.table, builder.grammar.history, builder.grammar.prefixes
    uses = []
    for name, value in builder.launch.env.items():
        flag: Flag | None = table.get(name) if name.startswith(prefixes) else None
        if flag is None and builder.version is None and not builder.build.is_floating and name.startswith(prefixes):
            flag = history.rows[name][-1] if name in history.rows else None
        if flag:
            uses.append(FlagUse(flag, value, [value]))
    return uses


def report_unread_variables(builder: ServerBuilder) -> None:
    """Report the variables that only look like the engine's. Call it once the command line is read."""
    for name, value in builder.launch.env.items():
        if name.startswith(builder.grammar.prefixes) and name not in builder.table:
            from pinledger.engines.args.unknown_names import report_unread

            report_unread(builder, name, value)
