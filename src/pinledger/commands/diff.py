"""`pinledger diff` shows what moved since a commit."""

from __future__ import annotations

import os
import sys

from msgspec.structs import replace

from pinledger.check.named_paths import unchecked_paths
from pinledger.check.options import Options
from pinledger.check.report import exit_code
from pinledger.check.root import absolute, path_in
from pinledger.commands.context import Answer, Context
from pinledger.history.comparison import compare
from pinledger.output.diff import diff_data, diff_markdown, diff_text
from pinledger.output.html.diff import diff_html
from pinledger.output.progress import progress_bar
from pinledger.output.redaction import redacted
from pinledger.repo.git_tree import GitTree
from pinledger.repo.workspace import under

_TOKEN = "PINLEDGER_TOKEN"


def run(context: Context) -> Answer:
    ref, style = context.arguments.ref, context.style
    token = os.environ.pop(_TOKEN, "")  # Rule modules and Helm have no use for it.
    with GitTree(context.tree.root, ref) as base, progress_bar("comparing") as progress:
        paths = [_path(context, name, base) for name in context.arguments.paths or ["."]]
        unchecked = unchecked_paths(context.workspace, [path for path in paths if _is_present(context, path, base)])
        options = Options(budgets=context.format == "html", progress=progress)
        diff = compare(context.workspace, base, ref, paths, options)
    diff = redacted(replace(diff, findings=[*unchecked, *diff.findings]), context.workspace)
    if context.arguments.comment:
        _comment(diff_markdown(diff, style), bool(diff.deployments or diff.findings or diff.raised), token)
    if context.format == "html":
        return Answer(diff_html(diff, style), exit_code(diff.findings))
    if context.format == "markdown":
        return Answer(diff_markdown(diff, style), exit_code(diff.findings))
    return context.answer(diff.findings, diff_text(diff, style), **diff_data(diff, style))


def _comment(page: str, has_news: bool, token: str) -> None:
    """Keep the page in a comment on the pull request. A failure to do so is told, and changes no exit code."""
    from pinledger.output.pull_request import CommentError, post, thread_of

    try:
        outcome = post(page, has_news, token, thread_of(os.environ))
    except CommentError as error:
        outcome = f"no comment, as {error}"
    print(f"pinledger: {outcome}", file=sys.stderr)


def _is_present(context: Context, path: str, base: GitTree) -> bool:
    """Return False for a deployment that has been deleted since `base`, even if its folder remains."""
    is_inside = under([path])
    return (
        context.tree.is_file(path) or any(map(is_inside, context.tree.files())) or not any(map(is_inside, base.files()))
    )


def _path(context: Context, name: str, base: GitTree) -> str:
    """Return a PATH argument as a path of the repository. It may name a deployment that has been deleted."""
    if not os.path.lexists(name):
        path = path_in(context.tree, absolute(name))
        if any(map(under([path]), base.files())):
            return path
    return context.path(name)
