"""Helps to test rule modules and ledgers from pytest. These names keep working in every later release."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pinledger.check.options import Options
from pinledger.check.root import absolute, locate
from pinledger.check.run import check
from pinledger.ledger.paths import is_ledger
from pinledger.output import json, text
from pinledger.output.style import Style
from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace, beside, relative_to

__all__ = ["Checked", "check_ledger"]


class Checked(Struct, frozen=True):
    exit_code: int
    verdicts: dict[str, str]
    """Each guard's verdict, by its id."""
    values: dict[str, str]
    """The values by name, as they are printed, such as "161,848 MiB"."""
    findings: list[dict[str, Any]]
    """The findings, as `--format json` gives them."""
    text: str
    """The text that `check` would print."""


class _ReadTrackingOverlay(Overlay):
    def __init__(self, base: WorkTree, replaced: dict[str, bytes]) -> None:
        super().__init__(base, replaced)
        self.unread = set(replaced)

    def read(self, path: str) -> bytes:
        self.unread.discard(path)
        return super().read(path)


def check_ledger(path: str | os.PathLike[str], files: Mapping[str, str] | None = None) -> Checked:
    """Check one ledger, without its pins, as if `files` held the given text. Nothing is written.

    `files` are named relative to the ledger, and need not exist; neither need the ledger, if it is among them.
    One that nothing reads raises ValueError, since the test would pass whatever it held.
    """
    folder, name = os.path.split(absolute(path))
    if not is_ledger(name):
        raise ValueError(f"{name} is not a ledger's name: use ledger.yaml or NAME.ledger.yaml")
    here = absolute(os.getcwd())
    tree = WorkTree(locate([folder], here))
    ledger = tree.path_of(os.path.join(folder, name))
    overlay = _ReadTrackingOverlay(
        tree, {beside(ledger, file): content.encode() for file, content in (files or {}).items()}
    )
    if not overlay.is_file(ledger):
        raise FileNotFoundError(path)
    report, style = check(Workspace(overlay), [ledger], Options(pins=False)), Style.within(tree.root, here)
    if overlay.unread:
        names = ", ".join(sorted(relative_to(ledger, path) for path in overlay.unread))
        raise ValueError(f"nothing reads {names}; name files relative to the ledger\n{text.render(report, style)}")
    checked = next(found for found in report.ledgers if found.path == ledger)
    return Checked(
        report.exit_code,
        {id: guard.verdict for id, guard in checked.guards.items()},
        {name: value.text for name, value in checked.values.items()},
        [json.finding_data(finding, style) for finding in report.findings],
        text.render(report, style),
    )
