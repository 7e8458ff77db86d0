"""The shares that servers take of one card."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

from msgspec.structs import replace

from pinledger.core.findings import Rule, Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.engines.devices import device_selector
from pinledger.engines.engine import Unsupported
from pinledger.engines.server import Server
from pinledger.engines.settings import figure, is_given
from pinledger.formulas.tree import Formula, Input, Named, total
from pinledger.ledger.host import Card
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.colocation import ServerGroup, at_once, mildest, name_of, replicas, server_groups
from pinledger.rules.builtin.host_memory import TIERS, taken_by
from pinledger.rules.builtin.shared_cards import certain_neighbours

OVER_COMMITTED = Rule(
    "card-over-committed",
    "error",
    "The shares of the servers that run together on a card, with its reserve, come to more than the card has.",
    "lower the shares, or say that the servers take turns",
)
_LARGE_CARD = 100 * 2**30
"""A smaller card may be as large as the host's RAM by chance."""
_MENU = 4
"""A file that asks for a card more than this many times over is a menu, whose servers are started by name."""


def check_cards(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check the shares of the servers that run together on each card that a ledger or a launch names."""
    cards = [] if checks.ledger is None else checks.ledger.host.cards
    if not cards and len(servers) < 2 and all(entry.server.launch.replicas < 2 for entry in servers):
        return
    # On one of several cards, a server is placed only by the devices that it names.
    declared = {e for card in cards for e in card.runs if card.count == 1 or _ranks(checks, e) >= card.count}
    for group in server_groups(servers, checks.ledger):
        for card in cards:
            for tenants in _tenants(checks, card, group):
                _declared_card(checks, card, group, tenants)
        _named_devices(checks, group._replace(members=[e for e in group.members if e not in declared]))


def check_guests(checks: Checklist, card: Card, guests: list[ServerEntry], remedy: str) -> None:
    """Check the shares on a card as if `guests`, which no card lists, ran there too. An excess is a warning."""
    shared = replace(card, runs=[*card.runs, *guests])
    for group in server_groups(shared.runs, checks.ledger):
        tenants = [entry for entry in shared.runs if entry in group.members and holds_share(entry)]
        if tenants and tenants[-1] in guests:
            when = f"{group.when}, counting {name_of(tenants[-1])}, which no card lists"
            _declared_card(
                checks, shared, ServerGroup(tenants, when, mildest(group.severity, "warning")), tenants, remedy
            )


def holds_share(entry: ServerEntry) -> bool:
    """Return whether a server holds a known fraction of its card, and has no cache that is sized by hand."""
    return figure(entry.server.share_knob()) is not None and entry.server.fixed_cache_knob() is None


def _copies(checks: Checklist, entry: ServerEntry) -> int:
    """Return how many of its replicas have a rank on the busiest of its cards."""
    cards = _card_count(checks, entry)
    return ceil(replicas(entry) * min(_ranks(checks, entry), cards) / cards)


def _card_count(checks: Checklist, entry: ServerEntry) -> int:
    assert checks.ledger is not None
    return sum(card.count for card in checks.ledger.host.cards if entry in card.runs) or 1


def _ranks(checks: Checklist, entry: ServerEntry) -> Number:
    return checks.number(entry.server.local_ranks()) or 1


def _tenants(checks: Checklist, card: Card, group: ServerGroup) -> list[list[ServerEntry]]:
    """Return each set of servers that is certain to be on one of the cards that `card` stands for."""
    tenants = [entry for entry in group.members if entry in card.runs]
    if card.count == 1:
        return [tenants]
    # Ranks that fit on a server's other cards need not be here.
    here = {e: max(_ranks(checks, e) - (_card_count(checks, e) - card.count), 0) for e in tenants}
    alone = [[entry] for entry in tenants if not here[entry]]
    return [*certain_neighbours({entry: ranks for entry, ranks in here.items() if ranks}, card.count), *alone]


def _looks_unified(checks: Checklist, card: Card) -> bool:
    memory = figure(card.memory) or 0
    return checks.ledger is not None and memory > _LARGE_CARD and memory == figure(checks.ledger.host.ram)


def _declared_card(
    checks: Checklist, card: Card, group: ServerGroup, tenants: list[ServerEntry], remedy: str = ""
) -> None:
    unit = card.memory.value.unit if isinstance(card.memory.value, Quantity) else None
    reserve = [] if card.reserve is None else [card.reserve]
    uses: dict[ServerEntry, Formula] = {}
    for entry in tenants:
        share, fixed = entry.server.share_knob(), entry.server.fixed_cache_knob()
        if share is None or figure(share) is None:
            if len(tenants) > 1 and not entry.memory.size("gpu"):
                checks.skip(
                    entry,
                    entry.span,
                    f"{name_of(entry)} is not counted on {card.name}: its share is not known",
                    "set one, run `pinledger lock`, or put what it takes in the card's `reserve:`",
                )
            continue
        use, copies = share * card.memory, _copies(checks, entry)
        if fixed is not None and figure(fixed):
            # The cache is sized by hand, so the share is only what must be free at the start.
            _require(checks, card, group, {entry: Named(name_of(entry), use, None, unit)}, reserve, "error")
            use = fixed
        elif entry.server.takes_what_is_free() and len(tenants) == copies == 1:
            continue
        uses[entry] = Named(name_of(entry), use if copies == 1 else copies * use, None, unit)
    if uses:
        _require(checks, card, group, uses, reserve, "error", remedy)
    for choice, tier in TIERS if card.unified or _looks_unified(checks, card) else ():
        if in_ram := taken_by(checks, group.members, choice):
            both = {e: total(part[e] for part in (uses, in_ram) if e in part) for e in (*in_ram, *uses)}
            _require(checks, card, group, both, reserve, tier if card.unified and not uses else "warning")


def _require(
    checks: Checklist,
    card: Card,
    group: ServerGroup,
    uses: dict[ServerEntry, Formula],
    reserve: list[Input],
    tier: Severity,
    remedy: str = "",
) -> None:
    sharing = [entry for entry in uses if entry in card.runs and entry.server.share_knob() is not None]
    severity = mildest(tier, group.severity, *(entry.server.share_shortfall() for entry in sharing))
    last = (sharing or [*uses])[-1]
    share = last.server.share_knob()
    message = f"{card.name} is over-committed by {{by}}{group.when}"
    usual = "lower the shares; if the servers take turns, say so under `scenarios:`" if len(uses) > 1 else "lower it"
    remedy = remedy or usual
    that, at = total([at_once(uses), *reserve]) <= card.memory, last.span if share is None else share.span
    checks.require(Check(OVER_COMMITTED, that, message, last, remedy, severity, at, card.name, spans_servers=True))


def _devices(checks: Checklist, server: Server) -> list[str]:
    """Return the host's cards that a server names and uses. In Kubernetes, the scheduler picks them."""
    container, selector = server.launch.container, device_selector(server)
    if server.launch.runtime == "kubernetes" or (selector is not None and selector.text.unknown):
        return []
    devices = sorted(container.gpu_ids)
    if selector is not None:
        by_place = {str(place): device for place, device in enumerate(devices)}
        is_counted = container.gpu_count is not None and not devices
        devices = [] if is_counted else [by_place.get(device, device) for device in selector.devices]
    ranks = server.engine.ranks
    if isinstance(ranks, Unsupported) or is_given(server, *ranks.device_knobs):
        return []
    return devices[: int(checks.number(server.local_ranks()) or 0)]


def _is_menu(shares: dict[ServerEntry, Input]) -> bool:
    return sum(figure(share) or 0 for entry, share in shares.items() if not entry.server.launch.swap_group) > _MENU


def _named_devices(checks: Checklist, group: ServerGroup) -> None:
    by_device: dict[tuple[str, str], dict[ServerEntry, Input]] = {}
    for entry in group.members:
        server, share = entry.server, entry.server.share_knob()
        if share is not None and figure(share) is not None and server.fixed_cache_knob() is None:
            for device in _devices(checks, server):
                by_device.setdefault((server.path, device), {})[entry] = share
    menus = {path for (path, _), shares in by_device.items() if _is_menu(shares)}
    for (path, device), shares in by_device.items():
        last = [*shares][-1]
        if len(shares) == 1 and replicas(last) == 1:
            continue
        uses: dict[ServerEntry, Formula] = {}
        for entry, share in shares.items():
            named = share if entry.steps else replace(share, name=f"{name_of(entry)}.{share}")
            uses[entry] = (
                named if replicas(entry) == 1 else Named(f"{replicas(entry)} replicas", replicas(entry) * named)
            )
        # Only Compose starts all that a file holds. A script or a proxy may never run both.
        started: Severity = "error" if all(e.server.launch.runtime == "compose" for e in shares) else "warning"
        severity = mildest(
            "note" if path in menus else started, group.severity, *(entry.server.share_shortfall() for entry in shares)
        )
        message = f"the servers on GPU {device} ask for {{left}} of its memory{group.when}"
        remedy = "lower the shares; if the servers take turns, give each a profile or a swap group"
        subject = f"{path} {' '.join(map(name_of, shares))}"
        that, at = at_once(uses) <= 1, shares[last].span
        checks.require(Check(OVER_COMMITTED, that, message, last, remedy, severity, at, subject, spans_servers=True))
