"""Holds each server's floor against its cards. A floor can show that a model does not fit, and never that it does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

from msgspec.structs import replace

from pinledger.core.findings import Rule, Severity
from pinledger.core.source import Span
from pinledger.engines.constraints import ABOVE_POOL
from pinledger.engines.floors import GIB, Floor
from pinledger.formulas.tree import Formula, Named, lift, maximum
from pinledger.ledger.host import Card
from pinledger.ledger.server_cards import ServerCards
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.card_room import (
    as_shipped,
    binding_share,
    cards_in_use,
    gpu_need,
    largest_first,
    pooled_room,
    rooms_of,
)
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.colocation import ServerGroup, at_once, mildest, name_of, replicas, server_groups
from pinledger.rules.builtin.fit_gaps import note_gap

CANNOT_FIT = Rule(
    "cannot-fit",
    "error",
    "A model's weights and cache are more than its cards or its volume can hold.",
    "use a shorter window, a smaller or quantized model, or more cards",
)
UNLIKELY_TO_FIT = Rule(
    "unlikely-to-fit",
    "warning",
    "Weights and cache leave less of a card than the smallest overhead seen in the engine's public logs.",
    CANNOT_FIT.remedy,
)
SPILLS_TO_CPU = Rule(
    "spills-to-cpu",
    "warning",
    "The model does not fit its cards, so the engine starts with part of it on the CPU, and is many times slower.",
    "use a shorter window or a smaller model, or say how much is to stay on the CPU",
)
_NEEDS = {(True, True): "weights and cache need", (True, False): "the weights need", (False, True): "the cache needs"}
"""By whether weights, and whether a cache, are counted."""
_HIGHEST_SHARE = Fraction(95, 100)
"""No fix suggests more, since the driver and the CUDA context need the rest."""


def check_fit(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check each server against its own cards, then the servers that a ledger puts on the same ones."""
    for entry in servers:
        cards, floor = cards_in_use(checks, entry), entry.memory.floor
        note_gap(checks, entry, cards)
        if cards is not None and floor is not None and entry.memory.size("gpu"):
            _check_alone(checks, entry, floor, cards)
    if checks.ledger is not None and any(entry.memory.floor for entry in servers):
        for group in server_groups(servers, checks.ledger):
            _check_together(checks, group, checks.ledger.host.cards)


def _check_alone(checks: Checklist, entry: ServerEntry, floor: Floor, cards: ServerCards) -> None:
    """Require the floor, then the floor with the least overhead, to fit. Only the first failure is reported."""
    rooms, usual = (rooms_of(checks, entry, floor, each) for each in (cards, as_shipped(cards)))
    if not rooms:
        return
    need, overhead = (
        gpu_need(entry),
        Named("the least overhead", lift(floor.overhead), None, GIB, "seen in public logs"),
    )
    at_least = f"{_NEEDS[entry.memory.gap('gpu_weights') == '', bool(entry.memory.size('gpu_cache'))]} at least"
    with_overhead = f"with the least overhead seen in {entry.server.engine.title}'s logs, the server needs"
    # The scheduler may pick any card that a selector allows, so only the largest makes a failure certain.
    tiers = [(need, at_least, rooms[0], True), (need, at_least, rooms[-1], False)]
    tiers += [(need + overhead, with_overhead, usual[0], False), (need + overhead, with_overhead, usual[-1], False)]
    ceilings = {} if (share := entry.server.share_knob()) is None else {share.key: _HIGHEST_SHARE}
    first, *milder = tiers if len(rooms) > 1 else tiers[::2]
    further = [(*each, True) for each in _further_needs(checks, entry, floor, cards, rooms[0])]
    for demand, needs, room, is_certain in (first, *further, *milder):
        rule = SPILLS_TO_CPU if floor.when_short == "spills" else CANNOT_FIT if is_certain else UNLIKELY_TO_FIT
        which = room.name if is_certain or room is usual[0] else f"{room.name}, which it may be given,"
        message = f"{needs} {{left}}, and {which} is {{right}}"
        if rule is SPILLS_TO_CPU:
            message += f", so part of the model {'runs' if is_certain else 'is likely to run'} on the CPU"
        checks.require(
            Check(
                rule,
                demand <= room,
                message,
                entry,
                floor.remedy,
                mildest(rule.severity, _severity(checks, entry, floor)),
                _culprit(checks, entry, room),
                family=CANNOT_FIT.id,
                ceilings=ceilings,
                about=[entry.memory.figures["gpu"].name],
            )
        )
    if floor.window_cache is not None:
        cache = Named("one request's cache", floor.window_cache, None, GIB)
        message = f"the weights and one request of the full window need {{left}}, and {rooms[0].name} is {{right}}, "
        message += "so the server starts, and cannot serve a request that long"
        that, at = need + cache <= rooms[0], _culprit(checks, entry, rooms[0])
        checks.require(
            Check(ABOVE_POOL, that, message, entry, "", "warning", at, family=CANNOT_FIT.id, ceilings=ceilings)
        )


def _further_needs(
    checks: Checklist, entry: ServerEntry, floor: Floor, cards: ServerCards, room: Named
) -> Iterator[tuple[Formula, str, Named]]:
    """Yield each need that depends on the cards themselves, with its description and the room that it must fit."""
    if floor.cache_for_room is not None:
        cache = Named("the default context's cache", floor.cache_for_room(room), None, GIB)
        needs = "with the default context for this much memory, weights and cache need at least"
        yield entry.memory.figures["gpu_weights"] + cache, needs, room
    if not (count := len(floor.card_loads)):
        return
    largest, fewer, every = (
        rooms_of(checks, entry, replace(floor, most_cards=most), cards)[0] for most in (1, count - 1, count)
    )
    # With fewer cards than proportions, the engine shares the layers out differently.
    if checks.number(every) != checks.number(fewer):
        fullest = Named("the fullest card's layers", maximum(*floor.card_loads), None, GIB)
        yield fullest, "in the proportions that are set, one card needs at least", largest


def _culprit(checks: Checklist, entry: ServerEntry, room: Formula) -> Span | None:
    """Return the place of the window's setting, or the model's if there is none or the weights alone are too much."""
    server, weights = entry.server, entry.memory.size("gpu_weights") or 0
    knobs = [server.fixed_cache_knob(), server.window_knob()] if weights < (checks.number(room) or 0) else []
    return next((knob.span for knob in (*knobs, server.model_knob()) if knob is not None), entry.span)


def _severity(checks: Checklist, entry: ServerEntry, floor: Floor) -> Severity:
    """Return how firm a shortfall is. Under WSL, the driver lends host RAM to an engine that keeps no budget."""
    may_borrow = entry.server.path in checks.files_on_wsl and entry.server.share_knob() is None
    return mildest(floor.severity, "warning" if may_borrow else "error")


def _check_together(checks: Checklist, group: ServerGroup, cards: list[Card]) -> None:
    """Check the sum on each set of cards that a server without a known share has. Shares alone are another rule's."""
    homes = {entry: [card for card in cards if entry in card.runs] for entry in group.members}
    names = {entry: {card.name for card in home} for entry, home in homes.items() if home}
    for entry in names:
        if binding_share(entry) is not None or not entry.memory.size("gpu"):
            continue
        uses = {e: use for e in names if names[e] <= names[entry] and (use := _use(checks, e, homes[e])) is not None}
        if len(uses) == 1 and replicas(entry) == 1:
            continue
        floors = {e: e.memory.floor for e in uses if binding_share(e) is None and e.memory.floor is not None}
        spills = any(floor.when_short == "spills" for floor in floors.values())
        rule, room = SPILLS_TO_CPU if spills else CANNOT_FIT, pooled_room(largest_first(homes[entry]))
        tiers = [_severity(checks, e, floors[e]) if e in floors else e.server.share_shortfall() for e in uses]
        if len(uses) > 1 and any(floor.may_sleep for floor in floors.values()):
            tiers.append("warning")
        message = f"the servers that run together{group.when} need at least {{left}}, and {room.name} is {{right}}"
        checks.require(
            Check(
                rule,
                at_once(uses) <= room,
                message,
                entry,
                "make one smaller; if the servers take turns, say so under `scenarios:`",
                mildest(rule.severity, group.severity, *tiers),
                subject=" ".join(sorted(names[entry])),
                spans_servers=True,
            )
        )


def _use(checks: Checklist, entry: ServerEntry, home: list[Card]) -> Formula | None:
    """Return the least that all of a server's replicas hold on its cards together."""
    share, floor, each = binding_share(entry), entry.memory.floor, largest_first(home)
    if share is not None:
        use, copies = share * each[-1].memory, checks.number(entry.server.local_ranks())
    elif floor is not None and entry.memory.size("gpu"):
        use, copies = gpu_need(entry), checks.number(lift(floor.equal_ranks))
    else:
        return None
    copies = min(copies or 1, len(each)) * replicas(entry)
    return Named(name_of(entry), use if copies == 1 else copies * use, None, GIB)
