"""The checks that every server gets, with no configuration. A ledger's host and model facts let them say more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pinledger.core.findings import Finding
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.cards import check_cards
from pinledger.rules.builtin.checklist import Checklist
from pinledger.rules.builtin.constraints import check_constraints
from pinledger.rules.builtin.fit import check_fit
from pinledger.rules.builtin.host_memory import check_container_memory, check_ram
from pinledger.rules.builtin.image import check_image
from pinledger.rules.builtin.launchers import check_launchers
from pinledger.rules.builtin.listening import check_listening
from pinledger.rules.builtin.memlock import check_memlock
from pinledger.rules.builtin.model_cache import check_model_cache
from pinledger.rules.builtin.models import check_models
from pinledger.rules.builtin.pod_groups import check_pod_group
from pinledger.rules.builtin.pool import check_pool
from pinledger.rules.builtin.probes import check_probes
from pinledger.rules.builtin.ranks import check_ranks
from pinledger.rules.builtin.rollout import check_rollout
from pinledger.rules.builtin.swapped_names import check_swapped_name
from pinledger.rules.builtin.ttm import check_ttm
from pinledger.rules.builtin.unlisted import check_unlisted
from pinledger.rules.builtin.volumes import check_volumes
from pinledger.rules.builtin.window import check_window

_FOR_EACH_SERVER = (
    check_models,
    check_window,
    check_pool,
    check_constraints,
    check_ranks,
    check_pod_group,
    check_container_memory,
    check_memlock,
    check_probes,
    check_image,
    check_model_cache,
    check_rollout,
    check_swapped_name,
)
_FOR_SERVERS_TOGETHER = (check_cards, check_unlisted, check_fit, check_volumes, check_ram, check_ttm, check_listening)


def check_servers(servers: Sequence[ServerEntry], ledger: Ledger | None) -> Iterator[Finding]:
    """Yield the findings on the servers that `ledger` names, or else on those of one file."""
    caveats = {entry.server.name: entry.server.launch.caveat for entry in servers if entry.server.launch.caveat}
    for finding in _findings(servers, ledger):
        caveat = caveats.get(finding.server or "") if finding.severity == "error" else None
        yield (
            replace(finding, severity="warning", details=[*finding.details, f"only a warning: {caveat}"])
            if caveat
            else finding
        )


def _findings(servers: Sequence[ServerEntry], ledger: Ledger | None) -> Iterator[Finding]:
    checks = Checklist(ledger, servers)
    for entry in servers:
        of_launchers = check_launchers(entry, ledger) if ledger else ()
        for finding in (*entry.server.launch.findings, *entry.server.findings, *of_launchers):
            yield replace(finding, server=entry.server.name)
        for check_one in _FOR_EACH_SERVER:
            check_one(checks, entry)
    for check_all in _FOR_SERVERS_TOGETHER:
        check_all(checks, servers)
    yield from checks.findings()
