"""Finds the cards that a server runs on: from its ledger, from its node selectors, or from an observed report."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.formulas.tree import Input
from pinledger.hardware.labels import Placed, products_on_node
from pinledger.hardware.names import find_products, mig_size, sliced
from pinledger.hardware.products import Product
from pinledger.ledger.entries import Entry
from pinledger.ledger.host import Card, catalogue_memory
from pinledger.ledger.ledger import HOST, OBSERVED, Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.runtimes.launch import Launch

CardOrigin = Literal["runs", "selector", "host", "observed"]


class ServerCards(NamedTuple):
    """The cards that a server has."""

    origin: CardOrigin
    """`runs` is a ledger's cards that list the server. `host` and `observed` are all that its host has."""
    alternatives: list[list[Card]]
    """The server has the cards of exactly one of these. Only a selector gives several.

    A selector names a kind of card and not a number, so its `count` says nothing: ask the launch's `gpu_count`.
    """


def cards_of(entry: ServerEntry, ledger: Ledger | None) -> ServerCards | None:
    """Return the server's cards from the first source that gives them all, or None if none does."""
    declared = [] if ledger is None else ledger.host.cards
    if listed := [card for card in declared if entry in card.runs]:
        return ServerCards("runs", [listed])
    if selected := _selected(entry.server.launch):
        return ServerCards("selector", [[_card(product, span)] for product, span in selected.items()])
    if declared:
        # Where the ledger says what runs on its cards, a server that it leaves out may run elsewhere.
        return None if any(card.runs for card in declared) else ServerCards("host", [declared])
    observed = [] if ledger is None else _observed(ledger)
    return ServerCards("observed", [observed]) if observed else None


def _selected(launch: Launch) -> Placed:
    """Return every product that the pod can be scheduled on, or nothing if some term allows any card."""
    terms = [products_on_node((r.label, r.values) for r in term if r.operator == "In") for term in launch.node_terms]
    found = {product: span for term in terms for product, span in term.items()} if all(terms) else {}
    if gb := mig_size(launch.container.gpu_resource):
        request = launch.container.gpu_count
        wholes = [product for product in found if not product.is_slice] or [Product("NVIDIA", "GPU", gb)]
        return dict.fromkeys(sliced(wholes, gb), launch.span if request is None else request.span)
    return found


def _card(product: Product, span: Span | None) -> Card:
    memory = catalogue_memory(f"the memory of one {product.name}", product, span)
    return Card(product.name, memory, unified=product.unified, products=(product,))


def _observed(ledger: Ledger) -> list[Card]:
    """Return each card of the host's recorded GPU report, or nothing if the memory of one is not known."""
    reported = ledger.entries((HOST, OBSERVED, "gpus"))[0].items() if HOST in ledger.observations.records else []
    cards = [card for card in map(_observed_card, reported) if card is not None]
    return cards if len(cards) == len(reported) else []


def _observed_card(entry: Entry) -> Card | None:
    model, total = (entry.select([key])[0] for key in ("model", "total"))
    products, memory = tuple(find_products(model.text or "")), total.formula
    if not (isinstance(memory, Input) and isinstance(memory.value, Quantity)) or any(p.unified for p in products):
        # A card that shares the host's RAM reports no total, or only the part that is set aside for it.
        if not products:
            return None
        largest = max(products, key=lambda product: product.memory_mib)
        memory = catalogue_memory(f"{entry.name}.memory", largest, model.span)
    return Card(entry.name, memory, unified=any(product.unified for product in products), products=products)
