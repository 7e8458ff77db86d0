"""Checks that a server behind llama-swap serves the name that llama-swap asks it for."""

from __future__ import annotations

from pinledger.clients.listeners import offer_of
from pinledger.core.findings import Label
from pinledger.core.secrets import mask
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist
from pinledger.rules.builtin.clients import MODEL


def check_swapped_name(checks: Checklist, entry: ServerEntry) -> None:
    """Check that at least one of the names that reach a server is served."""
    asked = entry.server.launch.asked_as
    if not asked or any(name.unknown or "$" in name.value for name in asked):
        return
    offer = offer_of(entry.server)
    served = f" {' '.join(offer.names)} "
    if offer.checks_name and "$" not in served and not any(f" {name.value} " in served for name in asked):
        message = f"llama-swap asks this server for {asked[0].value}, which it does not serve"
        remedy = f"serve that name, or set `useModelName: {offer.names[0]}`"
        related = [Label(offer.names_span, "served here")] if offer.names_span else []
        checks.report(MODEL.at(asked[0].span, mask(message), mask(remedy), severity="warning", related=related), entry)
