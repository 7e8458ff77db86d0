"""`pinledger check` checks every ledger and every server found."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.check.options import Options
from pinledger.check.report import Report
from pinledger.check.run import check
from pinledger.commands.context import Answer, Context
from pinledger.output.progress import progress_bar
from pinledger.repo.workspace import Workspace


def run(context: Context) -> Answer:
    arguments = context.arguments
    paths = context.paths() if arguments.paths or not arguments.ledger else []
    paths += context.ledgers() if arguments.ledger else []
    workspace = context.workspace
    options = Options(arguments.settled, budgets=context.format == "html", pins=not arguments.set, paths_are_named=True)
    if arguments.set:
        from pinledger.commands.set import planned

        workspace = planned(context, arguments.set, [], paths).workspace
    with progress_bar("checking") as progress:
        options = replace(options, progress=progress)
        if arguments.base is None:
            report = check(workspace, paths, replace(options, pin_lines=False))
        else:
            report = _since_base(context, workspace, paths, options)
    return context.report(report)


def _since_base(context: Context, workspace: Workspace, paths: Sequence[str], options: Options) -> Report:
    from pinledger.history.baseline import check_since
    from pinledger.repo.git_tree import GitTree

    ref = context.arguments.base
    with GitTree(context.tree.root, ref) as base:
        return check_since(workspace, base, ref, paths, options)
