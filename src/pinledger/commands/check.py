"""`pinledger check`."""

from __future__ import annotations

from pinledger.checking.run import Options, check
from pinledger.commands.context import Answer, Context
from pinledger.output.progress import progress_bar


def run(context: Context) -> Answer:
    paths = context.paths()
    with progress_bar("checking") as progress:
        options = Options(context.arguments.settled, budgets=context.format == "html", progress=progress)
        return context.report(check(context.workspace, paths, options))
