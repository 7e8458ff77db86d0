"""`pinledger update`."""

from __future__ import annotations

from pinledger.checking.report import blocking
from pinledger.checking.run import Options, check
from pinledger.checking.updating import pending_writes
from pinledger.checking.writing import write_all
from pinledger.commands.context import Answer, Context
from pinledger.output.progress import progress_bar
from pinledger.output.style import printable


def run(context: Context) -> Answer:
    paths = context.paths()
    with progress_bar("checking") as progress:
        report = check(context.workspace, paths, Options(progress=progress))
    if blocking(report.findings):
        return context.answer_to_writing(report, "nothing was written: mend the errors first", written=[])
    writes = pending_writes(report, context.workspace)
    paths = write_all(context.tree, writes)
    done = {context.style.path(path): "removed" if writes[path] is None else "wrote" for path in paths}
    lines = [f"{verb} {printable(path)}" for path, verb in done.items()]
    return context.answer_to_writing(report, "\n".join(lines) or "everything is up to date", written=list(done))
