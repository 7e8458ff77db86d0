"""Checks the GPU memory that serves reserve on shared cards: what is committed, what may start, and who is evicted."""

from pinledger.api import Builder, Formula, maximum
from pinledger.rules.modules.reservations.mirrors import require_mirrors
from pinledger.rules.modules.reservations.node import (
    ReservationNode,
    ReservedCard,
    Serve,
    excess,
    read_node,
    total_size,
)
from pinledger.rules.modules.reservations.observed import add_observed
from pinledger.rules.modules.reservations.parameters import Parameters
from pinledger.rules.modules.reservations.scenarios import add_scenario
from pinledger.rules.modules.reservations.servers import match_servers

__all__ = ["Parameters", "build"]

MOST_WORK = 20_000

Alternatives = list[list[list[str]]]
"""Lists of choices, each choice a list of serves."""


def build(ledger: Builder, given: Parameters) -> None:
    node = read_node(ledger, given)
    alternatives = _alternatives(node, given)
    usual = _normally_running(node, given, alternatives)
    for name in given.observed:
        if name not in node.cards:
            ledger.refuse(f"there is no card {name}", f"use one of: {', '.join(node.cards)}", ("observed", name))

    free = {}
    for card in node.cards.values():
        committed, free[card.name] = _add_card(ledger, node, card, usual)
        _add_alternatives(ledger, node, card, usual, alternatives)
        if card.name in given.observed:
            stopped = [serve for serve in node.serves.values() if serve.name not in usual and not serve.exclusive]
            add_observed(ledger, card, committed, free[card.name], given.observed[card.name], stopped)
    for serve in node.serves.values():
        if serve.name not in usual:
            _add_stopped(ledger, node, serve, free)
            if given.running is None and serve.sizes and not (serve.residency or serve.exclusive):
                _warn_of_no_residency(ledger.since(2), serve)
        elif serve.exclusive:
            _add_exclusive(ledger, serve, [node.serves[name] for name in usual])
    if given.servers is not None:
        match_servers(ledger, node, ledger.entries(given.servers), given)
    _add_weights(ledger, node, given)
    require_mirrors(ledger.since(2), node, given.read_alone)
    steps = sum(len(scenario.steps) for scenario in given.scenarios.values())
    if steps * sum(max(len(serve.sizes), 1) for serve in node.serves.values()) > MOST_WORK:
        message = f"the scenarios' steps times the reservations come to over {MOST_WORK:,}"
        ledger.refuse(message, "split the scenarios between ledgers", ("scenarios",))
    for name, scenario in given.scenarios.items():
        add_scenario(ledger, node, name, scenario, usual)


def _alternatives(node: ReservationNode, given: Parameters) -> Alternatives:
    alternatives = [[node.named([name], "alternatives") for name in names] for names in given.alternatives]
    seen: set[str] = set()
    for choices in alternatives:
        members = {name for choice in choices for name in choice}
        if twice := sorted(members & seen):
            node.ledger.refuse(f"{twice[0]} is in two lists of alternatives", "join the two lists", ("alternatives",))
        seen |= members
    return alternatives


def _normally_running(node: ReservationNode, given: Parameters, alternatives: Alternatives) -> list[str]:
    """Return the serves that normally run: those in `running`, or else the residents and first alternatives."""
    if given.running is not None:
        return node.named(given.running, "running")
    spare = {name for first, *others in alternatives for other in others for name in other if name not in first}
    return [name for name, serve in node.serves.items() if serve.residency == "resident" and name not in spare]


def _add_card(ledger: Builder, node: ReservationNode, card: ReservedCard, usual: list[str]) -> tuple[Formula, Formula]:
    """Add the card's budget guard, and return its committed and its free memory."""
    committed = ledger.value(("committed", card.name), total_size(node.sizes(card.name, usual)), unit="MiB")
    evictable = [name for name in usual if node.serves[name].residency == "evictable"]
    ledger.value(("evictable", card.name), total_size(node.sizes(card.name, evictable)), unit="MiB")
    ledger.guard(
        f"within-budget-{card.name}",
        committed <= card.budget,
        message=f"the serves that run on {card.name} commit {{by}} more than its budget",
        remedy="shrink a reservation; if some of these never run together, list them under `alternatives`",
        at=card.entry,
    )
    return committed, ledger.value(("free", card.name), card.budget - committed, unit="MiB")


def _add_alternatives(
    ledger: Builder, node: ReservationNode, card: ReservedCard, usual: list[str], alternatives: Alternatives
) -> None:
    """Require that the card's budget holds with the largest choice from each list of alternatives."""
    here = [choices for choices in alternatives if any(node.sizes(card.name, choice) for choice in choices)]
    if not here:
        return
    chosen = {name for choices in here for choice in choices for name in choice}
    terms = node.sizes(card.name, [name for name in usual if name not in chosen])
    terms += [maximum(*(total_size(node.sizes(card.name, choice)) for choice in choices)) for choices in here]
    ledger.guard(
        f"alternatives-within-budget-{card.name}",
        ledger.value(("most_committed", card.name), total_size(terms), unit="MiB") <= card.budget,
        message=f"with the largest of its alternatives, {card.name} is {{by}} over its budget",
        at=card.entry,
    )


def _add_stopped(ledger: Builder, node: ReservationNode, serve: Serve, free: dict[str, Formula]) -> None:
    """Add what a stopped serve lacks, and require that it could start on an empty card."""
    for card, size in serve.sizes.items():
        if not serve.exclusive:
            ledger.value(("short", serve.name, card), excess(size, free[card]), unit="MiB")
        ledger.guard(
            f"can-start-{serve.name}-on-{card}",
            size <= node.cards[card].budget,
            message=f"{serve.name} reserves {{by}} more than the whole budget of {card}, so it can never start",
            at=serve.entry,
        )


def _warn_of_no_residency(ledger: Builder, serve: Serve) -> None:
    ledger.guard(
        f"has-residency-{serve.name}",
        False,
        message=f"{serve.name} has a reservation and no residency, so it is not counted as running",
        remedy="give it a residency, or list the serves that run under `running`",
        severity="warning",
        at=serve.entry,
    )


def _add_exclusive(ledger: Builder, serve: Serve, usual: list[Serve]) -> None:
    others = [other.name for other in usual if other is not serve and other.uses_gpu]
    ledger.guard(
        f"runs-alone-{serve.name}",
        not others,
        message=f"{serve.name} is exclusive, and runs beside {', '.join(others)}",
        remedy="make it on-demand, or leave the others out of `running`",
        at=serve.entry,
    )


def _add_weights(ledger: Builder, node: ReservationNode, given: Parameters) -> None:
    """Require each reservation to cover the weights that are stated for its serve."""
    for name, stated in given.stated.items():
        if stated.weights is None:
            continue
        if not node.serves[name].sizes:
            ledger.refuse(f"{name} has weights and no reservation", "give it a size and a card", ("stated", name))
        for card, size in node.serves[name].sizes.items():
            ledger.guard(
                f"holds-weights-{name}-on-{card}",
                stated.weights <= size,
                message=f"{name} reserves {{by}} less than its weights alone",
                at=node.serves[name].entry,
            )
