"""Checks the GPU memory that serves reserve on shared cards: what is committed, what may start, and who is evicted."""

import re

from pinledger.api import Builder, Entry, Formula, Unknown, absolute, cases, maximum
from pinledger.rules.modules.reservations.node import (
    NOTHING,
    ReservationNode,
    ReservedCard,
    Serve,
    excess,
    read_node,
    total_size,
)
from pinledger.rules.modules.reservations.parameters import ObservedUse, Parameters
from pinledger.rules.modules.reservations.scenarios import add_scenario

__all__ = ["Parameters", "build"]

MOST_WORK = 20_000
FRACTION_TOLERANCE = 0.0001
"""A fraction is typed to four places, rounded or cut."""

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
            _add_observed(ledger, card, committed, free[card.name], given.observed[card.name])
    for serve in node.serves.values():
        if serve.name not in usual:
            _add_stopped(ledger, node, serve, free)
        elif serve.exclusive:
            _add_exclusive(ledger, serve, [node.serves[name] for name in usual])
    if given.servers is not None:
        _add_fractions(ledger, node, ledger.entries(given.servers), given)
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


def _add_exclusive(ledger: Builder, serve: Serve, usual: list[Serve]) -> None:
    others = [other.name for other in usual if other is not serve and other.uses_gpu]
    ledger.guard(
        f"runs-alone-{serve.name}",
        not others,
        message=f"{serve.name} is exclusive, and runs beside {', '.join(others)}",
        remedy="make it on-demand, or leave the others out of `running`",
        at=serve.entry,
    )


def _add_fractions(ledger: Builder, node: ReservationNode, entries: list[Entry], given: Parameters) -> None:
    """Require each server's memory fraction to match its reservation, since the engine takes it regardless."""
    servers: dict[str, list[Entry]] = {}
    for server in (item for entry in entries for item in ([entry] if entry.get("engine") else entry.items())):
        if (name := server.get("name")) is not None and name.text:
            servers.setdefault(name.text, []).append(server)
    exempt = node.named(given.no_fraction, "no_fraction")
    for serve in (serve for serve in node.serves.values() if serve.name not in exempt):
        wanted = (given.stated[serve.name].server if serve.name in given.stated else None) or serve.name
        found = servers.get(wanted) or servers.get(serve.identity, [])
        fraction: Formula | Unknown = Unknown(
            f"{given.servers} does not have exactly one server {wanted} with a memory fraction",
            f"name its server under `stated`, or list {serve.name} under `no_fraction`",
        )
        if len(found) == 1 and (knob := found[0].get("gpu_fraction")) is not None:
            fraction = knob.formula
        for card, size in serve.sizes.items():
            whole = node.cards[card].capacity if given.fraction_of == "capacity" else node.cards[card].budget
            share = ledger.value(("share", serve.name, card), size / whole)
            is_known = not isinstance(ledger.evaluate(share), Unknown)
            ledger.guard(
                f"fraction-matches-{serve.name}-on-{card}",
                absolute(fraction - share) <= FRACTION_TOLERANCE,
                message=f"the memory fraction of {serve.name} is {{left}} away from its reservation's share of {card}",
                remedy=f"its reservation asks for a fraction of {ledger.evaluate(share)}" if is_known else "",
                at=serve.entry,
            )


def _add_observed(
    ledger: Builder, card: ReservedCard, committed: Formula, free: Formula, observed: ObservedUse
) -> None:
    """Hold the card's capacity and reserve against its observed report."""
    gpu, place = str(observed.gpu), ("observed", card.name)
    if not re.fullmatch(r'host\.observed\.gpus(\.\w+|\[(\d+|"[^"]*")\])', gpu):
        ledger.refuse(f"`{gpu}` is not an observed card", "write it as `host.observed.gpus[0]`", place)
    ledger.guard(
        f"capacity-matches-{card.name}",
        card.capacity == ledger.formula(f"{gpu}.total"),
        message=f"{card.name} is declared with {{left}}, and the card reports {{right}}",
        after_boot=True,
        at=card.entry,
    )
    if observed.while_committed is None:
        return
    stale = Unknown(
        f"{card.name} was observed while {observed.while_committed} was committed, and that has changed",
        "once this is deployed, run `pinledger observe host` again, and update `while_committed`",
        NOTHING.unit,
        awaits_boot=True,
    )
    is_fresh = committed == observed.while_committed
    used, allocatable = (cases(is_fresh, ledger.formula(f"{gpu}.{key}"), stale) for key in ("used", "free"))
    outside = ledger.value(("outside", card.name), used - committed, unit="MiB")
    ledger.value(("over_reserve", card.name), excess(outside, card.reserve), unit="MiB")
    ledger.value(("optimism", card.name), free - allocatable, unit="MiB")
    ledger.guard(
        f"reserve-covers-outside-{card.name}",
        outside <= card.reserve,
        message=f"{{left}} of {card.name} is used outside the ledger, which is {{by}} above its reserve",
        after_boot=True,
        at=card.entry,
    )
