"""Reads the `product:` and `count:` of a card under `host.gpus`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pinledger.core.findings import InputError, joined_with_or
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.formats.document import Node, node_at
from pinledger.formulas.tree import Input, spell_path
from pinledger.hardware.names import find_products, nearest_products
from pinledger.hardware.products import Product
from pinledger.ledger.host import Card, catalogue_memory
from pinledger.ledger.validation import INVALID_LEDGER

if TYPE_CHECKING:
    from pinledger.ledger.spec import CardSpec

_MOST_CARDS = 1024
_MULTIPLIED = re.compile(r"\A(\d+) ?[x\u00d7] ?(.+)|(.+) [x\u00d7] ?(\d+)\Z", re.IGNORECASE)


def apply_product(card: Card, spec: CardSpec, node: Node) -> None:
    """Fill in from the catalogue what the ledger does not state of `card`.

    Raises InputError if the card has no `memory:`, and its product is missing, unknown or of several sizes.
    """
    card.unified = bool(spec.unified)
    if spec.product is None:
        if spec.memory is None:
            remedy = "add `product:` with its name, such as RTX 4090, or `memory:`"
            raise INVALID_LEDGER.error(node.span, f"the card {card.name} has no product and no memory", remedy)
        return
    span = (node_at(node, "product") or node).span
    card.stated_product = Input(spell_path(("host", "gpus", card.name, "product")), spec.product, span, "fact")
    card.products = tuple(find_products(spec.product))
    if spec.unified is None:
        card.unified = bool(card.products) and all(product.unified for product in card.products)
    if spec.memory is None:
        if len(card.products) != 1:
            raise _not_one_product(spec.product, card.products, span)
        card.memory = catalogue_memory(card.memory.name, card.products[0], span)


def read_count(name: str, spec: CardSpec, node: Node) -> Input | None:
    """Return the card's `count:` as a fact, if it has one. Raises InputError unless it is a whole number."""
    if spec.count is None:
        return None
    span = (node_at(node, "count") or node).span
    if not re.fullmatch("[1-9][0-9]{0,3}", spec.count) or int(spec.count) > _MOST_CARDS:
        remedy = f"write a whole number from 1 to {_MOST_CARDS:,}"
        raise INVALID_LEDGER.error(span, f"`{spec.count}` is not a number of cards", remedy)
    return Input(spell_path(("host", "gpus", name, "count")), Quantity.of(int(spec.count)), span, "fact")


def _not_one_product(typed: str, candidates: tuple[Product, ...], span: Span) -> InputError:
    if candidates:
        remedy = f"write {joined_with_or([product.name for product in candidates])}"
        return INVALID_LEDGER.error(span, f"{typed} comes in several sizes", remedy)
    remedy = "give its `memory:` too"
    if several := _MULTIPLIED.search(typed):
        remedy = f"write `product: {several[2] or several[3]}` and `count: {several[1] or several[4]}`"
    elif near := nearest_products(typed):
        remedy = f"did you mean {joined_with_or([product.name for product in near])}? If not, {remedy}"
    return INVALID_LEDGER.error(span, f"{typed} is not in the catalogue of cards", remedy)
