"""The checks that every server gets, with no configuration. A ledger's host and model facts let them say more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pinledger.core.findings import Finding
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry


def check_servers(servers: Sequence[ServerEntry], ledger: Ledger | None) -> Iterator[Finding]:
    """`servers` are those that `ledger` names, or else those of one file. A finding on one server carries its name."""
    for entry in servers:
        for finding in (*entry.server.launch.findings, *entry.server.findings):
            yield replace(finding, server=entry.server.name)
