"""`pinledger scan` lists the servers found, their knobs, and what could not be resolved."""

from __future__ import annotations

from pinledger.check.scan import scan
from pinledger.commands.context import Answer, Context
from pinledger.output.progress import progress_bar
from pinledger.output.servers import scan_data, scan_text


def run(context: Context) -> Answer:
    paths = context.paths()
    with progress_bar("scanning") as progress:
        found = scan(context.workspace, paths, progress)
    return context.answer(found.findings, scan_text(found, context.style), **scan_data(found, context.style))
