"""`pinledger diff`."""

from __future__ import annotations

import os

from pinledger.check.report import exit_code
from pinledger.check.run import Options
from pinledger.commands.context import Answer, Context
from pinledger.history.comparison import compare
from pinledger.output.diff import diff_data, diff_markdown, diff_text
from pinledger.output.progress import progress_bar
from pinledger.repo.git_tree import GitTree
from pinledger.repo.workspace import under


def run(context: Context) -> Answer:
    ref, style = context.arguments.ref, context.style
    with GitTree(context.tree.root, ref) as base, progress_bar("comparing") as progress:
        paths = [_path(context, name, base) for name in context.arguments.paths or ["."]]
        options = Options(budgets=context.format == "html", progress=progress)
        diff = compare(context.workspace, base, ref, paths, options)
    if context.format == "html":
        from pinledger.output.html import diff_html

        return Answer(diff_html(diff, style), exit_code(diff.findings))
    if context.format == "markdown":
        return Answer(diff_markdown(diff, style), exit_code(diff.findings))
    return context.answer(diff.findings, diff_text(diff, style), **diff_data(diff, style))


def _path(context: Context, name: str, base: GitTree) -> str:
    """A deployment that has been deleted can still be named."""
    if not os.path.lexists(name):
        path = context.tree.path_of(os.path.realpath(name))
        if any(map(under([path]), base.files())):
            return path
    return context.path(name)
