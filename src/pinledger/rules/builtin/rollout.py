"""Checks that a rolling update has a card to start its new pod on."""

from __future__ import annotations

from pinledger.core.findings import Label, Rule
from pinledger.engines.settings import figure
from pinledger.ledger.server_cards import cards_of
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.launch import Launch

WAITS_FOR_GPUS = Rule(
    "rollout-waits-for-gpus",
    "warning",
    "A rolling update keeps the old pods until a new one is ready, and they hold the GPUs that it needs.",
    "set the strategy to Recreate, or maxUnavailable to 1",
)


def check_rollout(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server whose update needs one more pod against the cards of its ledger, or of the node that it needs."""
    launch = entry.server.launch
    asked = launch.container.gpu_count
    if launch.surge is None or asked is None or not (each := figure(asked)):
        return
    node, held = _only_value(launch, "kubernetes.io/hostname"), each * launch.replicas
    related = [Label(asked.span, "each pod takes this many")] if asked.span else []
    stated, counted = cards_of(entry, checks.ledger), _only_value(launch, "nvidia.com/gpu.count")
    if stated is not None and stated.origin != "selector":
        cards = sum(card.count for card in stated.alternatives[0])
    elif node and counted.isdecimal():
        cards = int(counted)
    else:
        if node and held:
            message = f"it runs only on {node}, so a rolling update stays Pending unless that node has a GPU to spare"
            checks.report(WAITS_FOR_GPUS.at(launch.surge, message, severity="note", related=related), entry)
        return
    # More than there are means that the cards are time-sliced.
    if held <= cards < held + each:
        message = f"its pods hold {held} of {cards} GPUs, so the new pod of a rolling update stays Pending"
        checks.report(WAITS_FOR_GPUS.at(launch.surge, message, related=related), entry)


def _only_value(launch: Launch, label: str) -> str:
    """Return the one value that the pod's node must have for `label`, or "" if it may have several."""
    values = set()
    for term in launch.node_terms:
        allowed = [value for one in term if (one.label, one.operator) == (label, "In") for value in one.values]
        values |= {"" if value.unknown else value.value for value in allowed} or {""}
    return values.pop() if len(values) == 1 else ""
