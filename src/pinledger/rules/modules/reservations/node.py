"""Reads the cards and the serves on them, from a set of manifests or from `host.gpus`."""

from dataclasses import dataclass, field
from posixpath import basename
from typing import TypeVar, get_args

from pinledger.api import Builder, Entry, Formula, Quantity, Unknown, maximum, total
from pinledger.rules.modules.reservations.fields import ManifestEntry, read_entries
from pinledger.rules.modules.reservations.parameters import Parameters, Residency

Meaning = TypeVar("Meaning")

MOST_ENTRIES = 1_000
MOST_CARDS = 64
NOTHING = Quantity.of(0, "MiB")
_EXCLUSIVE = {"dual-gpu-exclusive": True, "exclusive": True, "true": True, "split": False, "false": False}
_TRUTH = {"true": True, "false": False}
_RESIDENCIES = {word: word for word in get_args(Residency)}


@dataclass
class ReservedCard:
    name: str
    entry: Entry
    capacity: Formula
    reserve: Formula
    budget: Formula
    files: set[str]
    """The files that declare it."""


@dataclass
class Serve:
    name: str
    entry: Entry
    """Where findings point: its size if the manifest gives one, and otherwise its entry."""
    sizes: dict[str, Formula] = field(default_factory=dict)
    """Its reservation on each declared card."""
    residency: str = ""
    tier: str = ""
    exclusive: bool = False
    uses_gpu: bool = True
    groups: list[str] = field(default_factory=list)
    identity: str = ""
    is_reported: bool = False
    """Whether a warning already says that it is not counted."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """Its entry in each manifest that lists it, the owner's first."""


@dataclass
class ReservationNode:
    ledger: Builder
    cards: dict[str, ReservedCard]
    serves: dict[str, Serve]

    def named(self, names: list[str], *place: str | int) -> list[str]:
        """Return the serves that `names` select, directly or by group. `place` is the parameter that lists them."""
        found: list[str] = []
        for name in names:
            members = [name] if name in self.serves else [s.name for s in self.serves.values() if name in s.groups]
            if not members:
                known = sorted({*self.serves, *(group for serve in self.serves.values() for group in serve.groups)})
                self.ledger.refuse(f"there is no serve or group {name}", f"use one of: {', '.join(known[:20])}", place)
            found += members
        return list(dict.fromkeys(found))

    def sizes(self, card: str, names: list[str]) -> list[Formula]:
        return [self.serves[name].sizes[card] for name in names if card in self.serves[name].sizes]

    def free(self, card: str, running: list[str]) -> Formula:
        return self.cards[card].budget - total_size(self.sizes(card, running))


def total_size(sizes: list[Formula]) -> Formula:
    """Return the sum of `sizes`, which is 0 MiB for none."""
    return total(sizes or [NOTHING])


def excess(size: Formula, room: Formula) -> Formula:
    """Return how far `size` is above `room`, or 0 MiB."""
    return maximum(size - room, NOTHING)


def read_node(ledger: Builder, given: Parameters) -> ReservationNode:
    cards = _cards(ledger, given)
    serves = (
        _serves_from_servers(ledger, cards, given)
        if given.serves is None
        else _serves_from_manifests(ledger, given.serves, cards, given)
    )
    for name, stated in given.stated.items():
        if name not in serves:
            ledger.refuse(
                f"`stated` names {name}, which is not a serve", f"use one of: {', '.join(serves)}", ("stated", name)
            )
        serve = serves[name]
        serve.residency, serve.tier = stated.residency or serve.residency, stated.tier or serve.tier
        serve.exclusive = serve.exclusive if stated.exclusive is None else stated.exclusive
    if not any(serve.sizes for serve in serves.values()):
        remedy = "give `serves` and its `serve_keys`, or list servers under `runs` in host.gpus"
        ledger.refuse("no serve reserves memory on a declared card", remedy)
    return ReservationNode(ledger, cards, serves)


def _cards(ledger: Builder, given: Parameters) -> dict[str, ReservedCard]:
    path = "host.gpus[*]" if given.cards is None else given.cards
    cards: dict[str, ReservedCard] = {}
    places: set[tuple[str, str]] = set()
    rows = _bounded(ledger, read_entries(ledger, path, given.card_keys, given.unit))
    for row in sorted(rows, key=lambda row: len(_file(row))):  # serves.toml speaks before serves.extra.toml
        name, capacity, reserve = row.name(), row.size("capacity"), row.size("reserve", may_be_zero=True)
        if capacity is None:
            ledger.refuse(f"the card {name} has no capacity", row.remedy("capacity"), row.entry)
        reserve = ledger.formula("0 MiB") if reserve is None else reserve
        if ledger.evaluate(reserve > capacity) is True:
            ledger.refuse(f"the reserve of {name} is above its capacity", "lower it", row.find("reserve"))
        if (name, _file(row)) in places:
            ledger.refuse(f"the card {name} is declared twice in this file", "remove one", row.find("name"))
        places.add((name, _file(row)))
        if name in cards:
            cards[name].files.add(_file(row))
            ledger.guard(
                f"card-agrees-{name}-in-{_file(row)}",
                (capacity == cards[name].capacity) & (reserve == cards[name].reserve),
                message=f"this file gives {name} {{left}}, and its first declaration {{right}}",
                at=row.entry,
            )
        else:
            budget = ledger.value(("budget", name), capacity - reserve, unit="MiB")
            cards[name] = ReservedCard(name, row.entry, capacity, reserve, budget, {_file(row)})
    if len(cards) > MOST_CARDS:
        ledger.refuse(f"there are more than {MOST_CARDS} cards", "give each node its own ledger")
    if not cards:
        ledger.refuse("there are no cards", "give `cards`, or declare them under host.gpus")
    return cards


def _serves_from_servers(ledger: Builder, cards: dict[str, ReservedCard], given: Parameters) -> dict[str, Serve]:
    """Return a resident for each server in `host.gpus`, which reserves its memory fraction of each card."""
    serves: dict[str, Serve] = {}
    for card in cards.values():
        count = card.entry.get("count")
        if count is not None and ledger.evaluate(count.formula > 1) is True and len(ledger.servers_on(card.name)) > 1:
            message = f"{card.name} stands for several cards, and it is not said which of them each server is on"
            ledger.refuse(message, "declare each card by itself", count)
        for server in ledger.servers_on(card.name):
            name, fraction = str(server.steps[0]), server.get("gpu_fraction")
            size: Formula | Unknown | None = given.stated[name].size if name in given.stated else None
            if size is None and fraction is not None:
                size = fraction.formula * card.capacity
            elif size is None:
                size = Unknown(f"{name} has no memory fraction", f"give `stated: {{{name}: {{size: ...}}}}`")
            serve = serves.setdefault(name, Serve(name, server, residency="resident"))
            serve.sizes[card.name] = ledger.value(("reservation", name, card.name), size, unit="MiB")
    return serves


def _serves_from_manifests(
    ledger: Builder, path: Formula, cards: dict[str, ReservedCard], given: Parameters
) -> dict[str, Serve]:
    """Return the manifests' serves, with each owner and its mirrors counted once."""
    copies: dict[str, list[ManifestEntry]] = {}
    for row in _bounded(ledger, read_entries(ledger, path, given.serve_keys, given.unit)):
        copies.setdefault(row.word("identity") or row.name(), []).append(row)
    serves: dict[str, Serve] = {}
    for identity, rows in copies.items():
        owner = next((row for row in rows if row.find("owner")), rows[0])
        if (name := owner.name()) in serves:
            message = f"two serves are named {name}: one is {serves[name].identity}, and one {identity}"
            ledger.refuse(message, "rename one; a mirror must have its owner's identity", owner.find("name"))
        serves[name] = _serve(ledger, owner, cards, given)
        serves[name].identity = identity
        serves[name].entries = {_file(row): row.entry for row in (owner, *rows)}
        files = [_file(row) for row in rows]
        for index, row in enumerate(rows):
            if row is not owner:
                copy = files[:index].count(files[index])
                _require_agreement(ledger, row, owner, f"{files[index]}-{copy + 1}" if copy else files[index])
    return serves


def _serve(ledger: Builder, row: ManifestEntry, cards: dict[str, ReservedCard], given: Parameters) -> Serve:
    name, wanted = row.name(), row.words("cards") if given.serve_keys.cards else list(cards)
    stated = given.stated[name].size if name in given.stated else None
    size = row.size("size") if stated is None else stated
    serve = Serve(name, row.find("size") or row.entry, tier=row.word("tier"), groups=row.words("groups"))
    serve.residency = _choice(row, "residency", _RESIDENCIES, "")
    serve.exclusive = _choice(row, "exclusive", _EXCLUSIVE, False)
    serve.uses_gpu = _choice(row, "uses_gpu", _TRUTH, True)
    if size is not None and any(card in cards for card in wanted):
        reservation = ledger.value(("reservation", name), size, unit="MiB")
        serve.sizes = {card: reservation for card in wanted if card in cards}
    if gap := _why_uncounted(wanted, size, cards):
        serve.is_reported, at = True, row.find("cards") or serve.entry
        remedy = "give it both a size and a declared card"
        ledger.guard(f"counted-{name}", False, message=f"{name} {gap}", remedy=remedy, severity="warning", at=at)
    return serve


def _why_uncounted(wanted: list[str], size: Formula | None, cards: dict[str, ReservedCard]) -> str:
    if size is None:
        return "names a card and no size, so it is not counted" if any(card in cards for card in wanted) else ""
    if undeclared := [card for card in wanted if card not in cards]:
        return f"is not counted on {undeclared[0]}, which is not a declared card"
    return "" if wanted else "has a size and no card, so it is not counted"


def _require_agreement(ledger: Builder, mirror: ManifestEntry, owner: ManifestEntry, where: str) -> None:
    """Require a mirror to agree with its owner, since its file, read alone, admits and evicts by it."""
    name = owner.name()
    id, ours, theirs = f"mirror-agrees-{name}-in-{where}", _traits(mirror), _traits(owner)
    said = f"this mirror of {name} has {{}}, and its owner in {_file(owner)} has {{}}"
    if trait := next((trait for trait in ours if ours[trait] != theirs[trait]), None):
        message = said.format(*(f"{trait} {t[trait]}" if t[trait] else f"no {trait}" for t in (ours, theirs)))
        ledger.guard(id, False, message=message, remedy="copy the owner's", at=mirror.find(trait) or mirror.entry)
    elif (size := mirror.size("size")) is not None and (owned := owner.size("size")) is not None:
        ledger.guard(id, size == owned, message=said.format("{left}", "{right}"), at=mirror.entry)


def _traits(row: ManifestEntry) -> dict[str, str]:
    return {
        "size": "given" if row.find("size") else "",
        "cards": ", ".join(sorted(row.words("cards"))),
        "residency": _choice(row, "residency", _RESIDENCIES, ""),
        "tier": row.word("tier"),
        "exclusive": "mode" if _choice(row, "exclusive", _EXCLUSIVE, False) else "",
    }


def _choice(row: ManifestEntry, field: str, meanings: dict[str, Meaning], absent: Meaning) -> Meaning:
    word = row.word(field).lower().replace("_", "-")
    if word and word not in meanings:
        row.ledger.refuse(f"{word} is not known as a serve's {field}", f"use {', '.join(meanings)}", row.find(field))
    return meanings[word] if word else absent


def _file(row: ManifestEntry) -> str:
    """Return the entry's file as the source's glob lists it, so that files of one name stay apart."""
    name, key = basename(row.entry.span.path if row.entry.span else ""), str(row.entry.steps[1])
    return key if basename(key) == name else name


def _bounded(ledger: Builder, rows: list[ManifestEntry]) -> list[ManifestEntry]:
    if len(rows) > MOST_ENTRIES:
        message = f"there are more than {MOST_ENTRIES:,} entries"
        ledger.refuse(message, "give each node its own ledger", rows[MOST_ENTRIES].entry)
    return rows
