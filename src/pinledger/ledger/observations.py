from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pinledger.core.findings import Finding
from pinledger.core.formulas import Input
from pinledger.core.values import Unknown
from pinledger.ledger.entries import Entry, Leaf
from pinledger.readers.workspace import Workspace


class Observations:
    """A ledger's observation file."""

    def __init__(self, workspace: Workspace, ledger: str) -> None:
        self.line_classes: list[Any] = []

    def declare(self, line_classes: Sequence[Any]) -> None:
        """Adds a rule module's `LINES`. Every module has declared its own before any reading is asked for."""
        self.line_classes += line_classes

    def of(self, source: Entry) -> Entry:
        """`SOURCE.observed`, for a source or the host."""
        return _Observed((*source.steps, "observed"), source.span)

    def findings(self) -> Iterator[Finding]:
        yield from ()


class _Observed(Entry):
    def get(self, key: str | int) -> Entry:
        name = f"{self.name}.{key}"
        gap = Unknown(f"{name} has not been observed", f"run `pinledger observe {self.steps[0]} LOG`", awaits_boot=True)
        return Leaf((*self.steps, key), Input(name, gap, kind="observation"))

    def keys(self) -> Sequence[str]:
        return ()
