"""`pinledger lock` records each server's model, from its config and headers."""

from __future__ import annotations

from pinledger.check.report import blocking
from pinledger.commands.context import Answer, Context
from pinledger.ledger.paths import is_ledger
from pinledger.lock.records import lock_text
from pinledger.lock.run import LockRun, lock
from pinledger.models.lock_file import LOCK_PATH
from pinledger.output.lock import lock_data, lock_summary
from pinledger.output.progress import progress_bar
from pinledger.repo.writes import in_style_of, write_all
from pinledger.rules.workflow import NOTHING_TO_CHECK

_NEXT = "\nNext, `pinledger init` prints any guards that these models allow, and `pinledger update` pins them."


def run(context: Context) -> Answer:
    done = write_lock(context, context.paths(), context.arguments.origins)
    if not (done.server_count or done.outcomes or done.findings):
        done.findings.append(NOTHING_TO_CHECK.at(None, "found no model server"))
    written = [context.style.path(LOCK_PATH)] if done.is_written else []
    models = lock_data(done.outcomes, context.style)
    summary = lock_summary(done.outcomes, written)
    if written and any(each.status == "added" for each in done.outcomes) and any(map(is_ledger, context.tree.files())):
        summary += _NEXT
    return context.answer(done.findings, summary, models=models, written=written)


def write_lock(context: Context, paths: list[str], origins: list[str]) -> LockRun:
    """Read the models of the servers under `paths`, and write the lock if that changes it."""
    tree = context.tree
    with progress_bar("locking") as progress:
        done = lock(context.workspace, tree.root, paths, origins, progress)
    content = in_style_of(tree, LOCK_PATH, lock_text(done.records))
    # An empty lock records that there was nothing to lock, so that `check` stops asking for one.
    is_first = paths == [""] and done.server_count and not (blocking(done.findings) or tree.is_file(LOCK_PATH))
    if (done.outcomes or is_first) and not (tree.is_file(LOCK_PATH) and tree.read(LOCK_PATH) == content):
        done.is_written = bool(write_all(tree, {LOCK_PATH: content}))
    return done
