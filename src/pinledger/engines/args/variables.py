"""An engine's environment variables."""

from __future__ import annotations

from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.flags import Flag


def read_variables(builder: ServerBuilder) -> list[FlagUse]:
    """Those that the engine reads. Call `report_unread_variables` once the command line is read too."""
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
    for name, value in builder.launch.env.items():
        if name.startswith(builder.grammar.prefixes) and name not in builder.table:
            from pinledger.engines.args.unknown_names import report_unread

            report_unread(builder, name, value)
