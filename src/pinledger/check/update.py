"""Works out what `update` would write."""

from __future__ import annotations

from pinledger.check.doc_figures.staleness import rewrites
from pinledger.check.pins import pins_text
from pinledger.check.report import Report, blocking
from pinledger.core.findings import InputError
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import FIRST_EDITION, read_pins
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import in_style_of, spliced
from pinledger.rules.workflow import PINS_MISSING, PINS_ORPHANED, PINS_OUTDATED


def pending_writes(report: Report, workspace: Workspace) -> dict[str, bytes | None]:
    """Return each outdated file's new content, or None to remove it. Raises InputError if anything blocks."""
    if blockers := blocking(report.findings):
        raise InputError(*blockers)
    writes: dict[str, bytes | None] = {**spliced(rewrites(report.findings))}
    for ledger in report.ledgers:
        path = side_file(ledger.path, "pins")
        is_outdated = any(finding.rule in (PINS_MISSING.id, PINS_OUTDATED.id) for finding in ledger.findings)
        has_new_lines = ledger.newly_read or ledger.withheld
        if is_outdated or (has_new_lines and read_pins(workspace.file(path)).edition == FIRST_EDITION):
            writes[path] = in_style_of(workspace.tree, path, pins_text(ledger))
    writes.update({f.span.path: None for f in report.findings if f.rule == PINS_ORPHANED.id and f.span})
    return writes
