"""`pinledger update` rewrites pins and marked figures, unless anything blocks."""

from __future__ import annotations

from pinledger.check.options import Options
from pinledger.check.report import blocking
from pinledger.check.run import check
from pinledger.check.update import pending_writes
from pinledger.commands.context import Answer, Context
from pinledger.output.progress import progress_bar
from pinledger.output.style import printable
from pinledger.repo.writes import write_all


def run(context: Context) -> Answer:
    paths = context.paths()
    with progress_bar("checking") as progress:
        report = check(context.workspace, paths, Options(progress=progress, paths_are_named=True))
    if blocking(report.findings):
        return context.answer_to_writing(report, "nothing was written: mend the errors first", written=[])
    writes = pending_writes(report, context.workspace)
    paths = write_all(context.tree, writes)
    done = {context.style.path(path): "removed" if writes[path] is None else "wrote" for path in paths}
    lines = [f"{verb} {printable(path)}" for path, verb in done.items()]
    return context.answer_to_writing(report, "\n".join(lines) or "everything is up to date", written=list(done))
