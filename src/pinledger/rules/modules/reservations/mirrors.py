"""Checks that a manifest which is read by itself knows what else holds its cards."""

from pinledger.api import Builder
from pinledger.rules.modules.reservations.node import ReservationNode, Serve


def require_mirrors(ledger: Builder, node: ReservationNode, read_alone: bool) -> None:
    """Report each card, and each serve that stays on it, that a manifest with a serve on that card leaves out.

    Unless the ledger says `read_alone`, only a file that already has a mirror is held to this, and only by a warning.
    """
    for card in node.cards.values():
        tenants = [serve for serve in node.serves.values() if card.name in serve.sizes]
        places = {file: entry for serve in tenants for file, entry in serve.entries.items()}
        mirroring = {file for serve in tenants for file in list(serve.entries)[1:]}
        for file, entry in places.items():
            if not (read_alone or file in mirroring):
                continue
            missing = [serve.name for serve in tenants if file not in serve.entries and _stays_up(serve)]
            if file not in card.files and not card.files.isdisjoint(places):
                missing.insert(0, f"the card {card.name}")
            if missing:
                ledger.guard(
                    f"mirrors-complete-{card.name}-in-{file}",
                    False,
                    message=f"{file} lacks {', '.join(missing)}, so read alone it admits too much on {card.name}",
                    remedy="copy each entry into this file, without its start command",
                    severity="error" if read_alone else "warning",
                    at=entry,
                )


def _stays_up(serve: Serve) -> bool:
    return serve.residency != "on-demand" and not serve.exclusive
