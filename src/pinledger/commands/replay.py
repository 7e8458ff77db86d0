"""`pinledger replay` lists the past commits at which findings appeared and went."""

from __future__ import annotations

from contextlib import closing

from pinledger.check.named_paths import unchecked_paths
from pinledger.commands.context import Answer, Context
from pinledger.history.replay import replay
from pinledger.output.progress import progress_bar
from pinledger.output.replay import replay_data, replay_text
from pinledger.repo.git import Repository


def run(context: Context) -> Answer:
    paths, style = [context.path(name) for name in context.arguments.paths or ["."]], context.style
    unchecked = unchecked_paths(context.workspace, paths)
    with closing(Repository(context.tree.root)) as repository, progress_bar("replaying") as progress:
        found = replay(context.workspace, repository, context.arguments.range, paths, progress)
    return context.answer([*unchecked, *found.findings], replay_text(found, style), **replay_data(found, style))
