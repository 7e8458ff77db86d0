"""Counts how much of a repository's serving a check could see, and picks the command that would raise that most."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping

from pinledger.check.report import Coverage, Known, Report, ServerKey
from pinledger.clients.links import Link
from pinledger.discovery.unread_findings import SERVER_UNREAD
from pinledger.engines.devices import asks_for_gpu
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.server_cards import cards_of
from pinledger.ledger.servers import ServerEntry
from pinledger.runtimes.kubernetes.rendering import as_in_this_run

_RENDER = "pinledger check --render"
_LOCK = "pinledger lock"
_INIT = "pinledger init"
_OBSERVE = "pinledger observe host"


def known_of(entry: ServerEntry, ledger: Ledger | None) -> Known:
    """Return what is known of one server, and the commands that would add to that."""
    models = entry.models
    has_model = entry.model is not None or bool(models.locked("model"))
    has_card = cards_of(entry, ledger) is not None
    commands = []
    if not has_model and (not models.has_lock or any(one.key and not locked for one, locked in models.entries)):
        commands.append(_LOCK)
    if not has_card and asks_for_gpu(entry.server):
        if ledger is None:
            commands.append(_INIT)
        elif not ledger.host.cards:  # A report of the host's cards does not say which of them a server runs on.
            commands.append(_OBSERVE)
    return Known(has_model, has_card, tuple(commands))


def coverage_of(report: Report, known: Mapping[ServerKey, Known], links: Iterable[Link]) -> Coverage:
    """Return the coverage of a report whose findings are not folded yet. A waived server is still unread."""
    unread = {
        # The files of one folder that name the same service describe one server.
        (posixpath.dirname(found.span.path), found.server or (found.span.path, found.span.start)): found
        for found in (*report.findings, *(waived.finding for waived in report.waived))
        if found.rule == SERVER_UNREAD.id and found.span is not None
    }
    # A server whose arguments are all unknown is listed, and yet is not read.
    reported = {(found.span.path, found.server) for found in unread.values() if found.span}
    read = [server for server in report.servers if server not in reported]
    facts = [known[server] for server in read if server in known]
    called = {(offer.path, offer.name) for link in links for offer in link.servers}
    # Of commands that gain as much, the first is chosen.
    gains = Counter({_RENDER: sum("--render" in found.remedy for found in unread.values()), _LOCK: 0, _INIT: 0})
    gains.update(command for one in facts for command in one.commands)
    command, gain = gains.most_common(1)[0]
    return Coverage(
        read=len(read),
        unread=len(unread),
        with_model=sum(one.has_model for one in facts),
        with_card=sum(one.has_card for one in facts),
        with_clients=len(called.intersection(read)),
        command=(command if command == _OBSERVE else as_in_this_run(command)) if gain else None,
    )
