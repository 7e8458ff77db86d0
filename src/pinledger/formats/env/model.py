"""Defines an env file as one of its readers sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.core.text import Text

Dialect = Literal["compose", "raw", "bash", "systemd", "kustomize"]
DIALECTS: tuple[Dialect, ...] = ("compose", "raw", "bash", "systemd", "kustomize")
RECENT_FILES = 96
"""How many readings are kept, which is enough for a batch. A ledger and its Compose project often read one file."""


class EnvFile(Struct):
    """The variables that an env file sets, and its findings. Once it is read it may be shared, and must not change."""

    values: dict[str, Text] = field(default_factory=dict)
    key_spans: dict[str, Span] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    refused: bool = False
    """True when the real reader stops with an error. `values` then holds only what it leaves set."""
    _about: dict[int, tuple[str, ...]] = field(default_factory=dict)

    def report(self, finding: Finding, *keys: str) -> None:
        """Add a finding about `keys`, which need not be set. With no keys, it is a fault of the whole file."""
        if keys:
            self._about[len(self.findings)] = keys
        self.findings.append(finding)

    def findings_for(self, keys: Iterable[str]) -> list[Finding]:
        """Return the faults of the whole file and the findings about `keys`, including keys that the reader loses."""
        if not self.findings:
            return []
        wanted = set(keys)
        return [finding for finding, about in self.findings_with_keys() if not about or not wanted.isdisjoint(about)]

    def findings_with_keys(self) -> list[tuple[Finding, tuple[str, ...]]]:
        """Return each finding with the keys that it is about."""
        return [(finding, self._about.get(index, ())) for index, finding in enumerate(self.findings)]
