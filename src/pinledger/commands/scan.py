"""`pinledger scan` lists the servers found, their knobs and clients, and what could not be resolved."""

from __future__ import annotations

import sys

from pinledger.check.report import exit_code
from pinledger.check.scan import scan
from pinledger.commands.context import Answer, Context
from pinledger.output.links import links_mermaid
from pinledger.output.progress import progress_bar
from pinledger.output.servers import scan_data, scan_text
from pinledger.output.text import findings_text


def run(context: Context) -> Answer:
    paths = context.paths()
    with progress_bar("scanning") as progress:
        found = scan(context.workspace, paths, progress)
    if context.format == "mermaid":
        # The graph is piped into a file, so it is all that goes to standard output.
        sys.stderr.write(findings_text(found.findings, context.style))
        servers = [(server.span.path, server.name) for server in found.servers]
        return Answer(links_mermaid(found.links, servers), exit_code(found.findings))
    text = scan_text(found, context.style, context.arguments.detail)
    return context.answer(found.findings, text, **scan_data(found, context.style))
