"""Applies the ledgers' waivers to the findings on clients, which are made only once every ledger has been checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from pinledger.check.report import Report, Waived
from pinledger.check.scope import Scope
from pinledger.check.waivers import LINK_RULES, LedgerWaivers
from pinledger.clients.links import Link
from pinledger.core.findings import PINS_PREFIX, Finding, InputError
from pinledger.core.source import File
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace, folders_above
from pinledger.rules.workflow import UNUSED_WAIVER


class LinkWaivers:
    """The waivers of client rules in some ledgers."""

    def __init__(self, ledgers: Iterable[Ledger] = ()) -> None:
        self.ledgers = [(ledger, LedgerWaivers(ledger, of_links=True)) for ledger in ledgers]

    @classmethod
    def within(cls, workspace: Workspace, report: Report) -> LinkWaivers:
        """Return those of the ledgers that were checked."""
        pinned = ((ledger.path, name) for ledger in report.ledgers for name in ledger.record.get("waivers", ()))
        return cls(_loaded(workspace, sorted({path for path, name in pinned if name.partition(" ")[0] in LINK_RULES})))

    @classmethod
    def outside(cls, workspace: Workspace, scope: Scope) -> LinkWaivers:
        """Return those of the other ledgers, since a client may be checked without its server's ledger."""
        paths = () if scope.is_whole else filter(is_ledger, workspace.tree.files())
        return cls(_loaded(workspace, (path for path in paths if path not in scope.ledgers)))

    def excuse(self, finding: Finding, link: Link | None) -> Waived | None:
        """Return `finding` as waived, if a ledger at either end of its link waives it."""
        reasons = [
            Waived(replace(finding, ledger=ledger.path), reason)
            for ledger, waivers in self.ledgers
            if _answers_for(ledger, finding, link) and (reason := waivers.excuse_finding(finding))
        ]
        return reasons[0] if reasons else None

    def faults(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Yield a finding for each waiver that is invalid or unused. `findings` are the whole run's."""
        # Stale pins and other unused waivers keep no client from being checked.
        findings = [one for one in findings if not one.rule.startswith(PINS_PREFIX) and one.rule != UNUSED_WAIVER.id]
        for ledger, waivers in self.ledgers:
            own = [finding for finding in findings if finding.ledger == ledger.path or finding.rule in LINK_RULES]
            yield from (replace(fault, ledger=ledger.path) for fault in waivers.faults(own))


def _loaded(workspace: Workspace, paths: Iterable[str]) -> Iterator[Ledger]:
    for path in paths:
        with suppress(InputError, OSError):  # It is reported when that ledger is checked.
            text = File.decode(path, workspace.tree.read(path)).text
            if any(rule in text for rule in LINK_RULES):
                yield load_ledger(workspace, path)


def _answers_for(ledger: Ledger, finding: Finding, link: Link | None) -> bool:
    """Return whether either end is among the ledger's sources, or the client's file is in its folder."""
    offers = {(route.offer.path, route.offer.name) for route in link.routes if route.offer} if link else set()
    if any((entry.server.path, entry.server.name) in offers for entry in ledger.servers):
        return True
    span = link.call.span if link else finding.span
    if span is None:
        return False
    data = (source.paths for source in ledger.sources.values() if not isinstance(source.entry, ServerEntry))
    ends = {span.path, *(path for path, _ in offers)}
    return not all(map(ends.isdisjoint, data)) or ledger.path.rpartition("/")[0] in folders_above(span.path)
