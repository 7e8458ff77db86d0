"""Proposes a ledger's guards, from its servers' clients and floors. Only what holds today is proposed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.findings import InputError
from pinledger.discovery.links import links_of_files
from pinledger.formulas.guards import Guard, judge
from pinledger.formulas.parser import parse_formula
from pinledger.init.names import unused, words_of
from pinledger.ledger.clients import client_limits
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.card_room import binding_share, floor_against_cards

_MOST_FLOORS = 8
"""`check` holds every floor against its card in any case. Guards are for those with the least room."""


class Proposal(NamedTuple):
    """A guard that holds, with its slack."""

    id: str
    that: str
    spare: float


def guards_for(ledger: Ledger) -> dict[str, str]:
    """Return the formula of each guard, by its id."""
    clients = [guard for entry in ledger.servers for guard in _on_clients(entry, ledger)]
    floors = [guard for entry in ledger.servers for guard in _on_floor(entry, ledger)]
    tightest = sorted(floors, key=lambda guard: guard.spare)[:_MOST_FLOORS]
    guards: dict[str, str] = {}
    for guard in (*clients, *(guard for guard in floors if guard in tightest)):
        guards[unused(guard.id, guards)] = guard.that
    return guards


def _on_clients(entry: ServerEntry, ledger: Ledger) -> list[Proposal]:
    """Return a guard that the window covers every client. If one is above it today, guard the largest of the rest."""
    limits = client_limits(entry.steps, entry.server, links_of_files(ledger.workspace))
    if not limits or "window" not in entry.server.derived:
        return []

    def covering(limit: object) -> list[Proposal]:
        return list(_if_it_holds(_id(entry, "covers-clients"), str(limit), f"{entry.name}.window", ledger))

    if every := covering(f"{entry.name}.largest_client"):
        return every
    return sorted((guard for limit in limits for guard in covering(limit)), key=lambda guard: guard.spare)[:1]


def _on_floor(entry: ServerEntry, ledger: Ledger) -> Iterator[Proposal]:
    """Yield a guard that the weights and cache are within the server's part of the host's cards."""
    floor, cards = entry.memory.floor, ledger.host.cards
    if floor is None or len(cards) != 1 or not entry.memory.size("gpu") or floor_against_cards(entry, ledger) is None:
        return
    card = f"host.gpus.{cards[0].name}"
    if floor.spread == "each-rank":
        factor = "" if binding_share(entry) is None else f"{entry.name}.gpu_fraction * "
    else:
        factor = f"{card}.count * " if cards[0].count > 1 else ""
    yield from _if_it_holds(_id(entry, "fits-card"), f"{entry.name}.memory.gpu", f"{factor}{card}.memory", ledger)


def _id(entry: ServerEntry, what: str) -> str:
    name = entry.server.name if entry.steps[1:] else entry.name
    return "-".join([*words_of(name), what]).removeprefix("pins-")


def _if_it_holds(id: str, need: str, limit: str, ledger: Ledger) -> Iterator[Proposal]:
    that = f"{need} <= {limit}"
    try:
        outcome = judge(Guard(id, parse_formula(that)), ledger.evaluator)
    except InputError:
        return
    if outcome.verdict == "holds" and outcome.slack is not None:
        yield Proposal(id, that, float(outcome.slack.low))
