"""What a server's cards offer it: their memory, and their compute capability."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import replace

from pinledger.core.quantities import Quantity
from pinledger.engines.devices import asks_for_gpu, device_selector
from pinledger.engines.floors import GIB, Floor
from pinledger.engines.settings import figure
from pinledger.formulas.tree import Formula, Input, Named, lift, maximum, total
from pinledger.hardware.products import Product
from pinledger.ledger.host import Card
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.server_cards import ServerCards, cards_of
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist


def cards_in_use(checks: Checklist, entry: ServerEntry) -> ServerCards | None:
    """Return a server's cards, unless they are unknown or nothing says that it uses one."""
    cards = cards_of(entry, checks.ledger)
    return cards if cards is not None and (cards.origin == "runs" or asks_for_gpu(entry.server)) else None


def known_products(checks: Checklist, entry: ServerEntry) -> list[tuple[Product, Card]]:
    """Return each model of card that a server may have, with its card. The list is empty unless all are known."""
    found = cards_in_use(checks, entry)
    cards = [card for each in found.alternatives for card in each] if found else []
    is_known = all(card.products for card in cards)
    return [(product, card) for card in cards for product in card.products] if is_known else []


def newest_capability(products: Sequence[tuple[Product, Card]]) -> Input | None:
    """Return the highest compute capability among some cards, unless that of any is not known."""
    if not products or not all(product.compute_capability for product, _ in products):
        return None
    product, card = max(products, key=lambda pair: pair[0].compute_capability or ())
    value = Quantity.of(Fraction(product.target))
    return Input("the card's compute capability", value, card.memory.span, "fact", note=product.name)


def binding_share(entry: ServerEntry) -> Input | None:
    """Return the fraction of each card that bounds a server's weights and cache, if a known one does."""
    share = entry.server.share_knob()
    is_lifted = entry.server.fixed_cache_knob() is not None or entry.server.takes_what_is_free()
    is_ignored = entry.memory.floor is not None and not entry.memory.floor.keeps_to_share
    return None if is_lifted or is_ignored or not figure(share) else share


def as_shipped(cards: ServerCards) -> ServerCards:
    """Return the cards with the memory that they report while ECC is on, where they ship so and it takes some."""

    def shipped(card: Card) -> Card:
        product = card.products[0] if len(card.products) == 1 else None
        if product is None or product.ecc_mib is None or figure(card.memory) != product.memory_mib * 2**20:
            return card
        memory = replace(
            card.memory, name=f"{card.memory} with ECC on", value=Quantity.of(product.ecc_mib, "MiB"), note=""
        )
        return replace(card, memory=memory)

    return cards._replace(alternatives=[list(map(shipped, each)) for each in cards.alternatives])


def rooms_of(checks: Checklist, entry: ServerEntry, floor: Floor, cards: ServerCards) -> list[Named]:
    """Return the most memory that a server can have on each set of cards that it may be given, largest first."""
    rooms = (_room(checks, entry, floor, each, cards) for each in cards.alternatives)
    return sorted((room for room in rooms if room is not None), key=lambda room: checks.number(room) or 0, reverse=True)


def gpu_need(entry: ServerEntry) -> Formula:
    """Return the floor on the GPU, with a cache that is sized by hand in place of the least one."""
    figures, fixed = entry.memory.figures, entry.server.fixed_cache_knob()
    if fixed is None or not figure(fixed):
        return figures["gpu"]
    return total([*([figures["gpu_weights"]] if entry.memory.size("gpu_weights") else []), fixed])


def floor_against_cards(entry: ServerEntry, ledger: Ledger | None) -> Formula | None:
    """Return the condition that a server's floor is within the most that it can have, if both are known."""
    checks, floor = Checklist(ledger), entry.memory.floor
    cards = cards_in_use(checks, entry)
    rooms = [] if cards is None or floor is None else rooms_of(checks, entry, floor, cards)
    return gpu_need(entry) <= rooms[0] if rooms else None


def _room(checks: Checklist, entry: ServerEntry, floor: Floor, cards: list[Card], found: ServerCards) -> Named | None:
    """Return the most memory that a server can have on `cards`, under a name that says what that is."""
    each, visible = largest_first(cards), _visible_cards(entry)
    if floor.spread == "each-rank":
        ranks = int(checks.number(lift(floor.equal_ranks)) or 1)
        card = each[ranks - 1] if ranks <= len(each) else each[0]
        share, name = binding_share(entry), _title(card)
        if share is None:
            return Named(f"the memory of {name}", _usable(card), None, GIB)
        return Named(f"its share of {name}", share * card.memory, None, GIB)
    if found.origin == "selector":
        if visible is None:
            return None
        each *= visible
    each = each[: min(filter(None, [visible, floor.most_cards, len(each)]))]
    return pooled_room(each)


def pooled_room(each: list[Card]) -> Named:
    """Return the memory of these physical cards together, less their reserves."""
    counts = {card.name: (card, sum(other is card for other in each)) for card in each}
    terms = [_usable(card) if count == 1 else count * _usable(card) for card, count in counts.values()]
    name = _title(each[0]) if len(each) == 1 else f"{len(each)} cards"
    return Named(f"the memory of {name}", total(terms), None, GIB)


def largest_first(cards: Sequence[Card]) -> list[Card]:
    """Return one item for each physical card."""
    each = [card for card in cards for _ in range(card.count)]
    return sorted(each, key=lambda card: figure(card.memory) or 0, reverse=True)


def _usable(card: Card) -> Formula:
    return card.memory if card.reserve is None else maximum(card.memory - card.reserve, Quantity.of(0, GIB))


def _title(card: Card) -> str:
    return f"one {card.products[0].name}" if len(card.products) == 1 else f"the card {card.name}"


def _visible_cards(entry: ServerEntry) -> int | None:
    """Return the most cards that a server can see, if its launch says."""
    container, selector = entry.server.launch.container, device_selector(entry.server)
    named = len(selector.devices) if selector is not None and not selector.text.unknown else 0
    counts = [int(figure(container.gpu_count) or 0), len(container.gpu_ids), named]
    return min((count for count in counts if count > 0), default=None)
