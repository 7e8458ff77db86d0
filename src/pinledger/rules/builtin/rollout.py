"""Checks that a rolling update has a card to start its new pod on."""

from __future__ import annotations

from pinledger.core.findings import Label, Rule
from pinledger.engines.settings import figure
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist

WAITS_FOR_GPUS = Rule(
    "rollout-waits-for-gpus",
    "warning",
    "A rolling update keeps the old pods until a new one is ready, and they hold the GPUs that it needs.",
    "set the strategy to Recreate, or maxUnavailable to 1",
)


def check_rollout(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server whose update needs one more pod against the cards that the ledger gives it."""
    launch = entry.server.launch
    asked = launch.container.gpu_count
    if launch.surge is None or asked is None or not (each := figure(asked)) or checks.ledger is None:
        return
    cards = sum(card.count for card in checks.ledger.host.cards if entry in card.runs)
    held = each * launch.replicas
    # More than there are means that the cards are time-sliced.
    if held <= cards < held + each:
        message = f"its pods hold {held} of {cards} GPUs, so the new pod of a rolling update stays Pending"
        related = [Label(asked.span, "each pod takes this many")] if asked.span else []
        checks.report(WAITS_FOR_GPUS.at(launch.surge, message, related=related), entry)
