"""Finds a host's cards: from node selectors, from `--gpu`, or as a guess from this machine or a README."""

from __future__ import annotations

import contextlib
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pinledger.core.findings import joined_with_or
from pinledger.core.quantities import Quantity
from pinledger.engines.devices import vendor
from pinledger.engines.server import Server
from pinledger.engines.settings import figure
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.hardware.names import find_products, nearest_products
from pinledger.hardware.products import Product
from pinledger.init.hosts import FoundHost
from pinledger.init.readme import Mention, readmes_above
from pinledger.ledger.server_cards import cards_of
from pinledger.ledger.servers import ServerEntry
from pinledger.logs.capture import Line
from pinledger.logs.gpu_report import MODEL, QUERIES, Cell
from pinledger.logs.reports import cards_in
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import USAGE

_REPORT_SECONDS = 10
_LEAST_MIB = 4096
"""Less than this is an integrated GPU's share of the RAM."""
_STATED = re.compile(r"(?:([1-9]\d{0,2}) ?[x\u00d7] ?)?(?:([1-9]\d{0,3}) ?Gi?B|(.*))", re.IGNORECASE | re.DOTALL)


class Cards(NamedTuple):
    """A host's cards of one kind."""

    product: Product | None
    memory: str = ""
    """The memory of one, where the product is not known."""
    number: int = 0
    """With 0, as many as the host's servers use."""
    origin: str = "--gpu"
    is_guess: bool = False

    def __str__(self) -> str:
        return f"{self.number} x " * (self.number > 1) + (self.product.name if self.product else self.memory)


def stated_cards(text: str) -> Cards:
    """Read a value of `--gpu`, such as `2x RTX 4090` or `24GiB`. Raises InputError."""
    match = _STATED.fullmatch(text.strip())
    assert match is not None
    count, gib, name = int(match[1] or 0), match[2], match[3]
    if gib:
        return Cards(None, f"{gib} GiB", count)
    if len(products := find_products(name)) == 1:
        return Cards(products[0], "", count)
    if products:
        remedy = f"write {joined_with_or([product.name for product in products])}"
        raise USAGE.error(None, f"--gpu {name} comes in several sizes", remedy)
    remedy = "give one card's memory, as in `--gpu 24GiB`"
    if near := nearest_products(name):
        remedy = f"did you mean {joined_with_or([product.name for product in near])}? If not, {remedy}"
    raise USAGE.error(None, f"--gpu {name} is not in the catalogue of cards", remedy)


def cards_for(workspace: Workspace, host: FoundHost, stated: Sequence[Cards], is_only_host: bool) -> list[Cards]:
    """Return a host's cards from the first source that gives any. A host whose servers use no GPU has none."""
    servers = [found.server for found in host.gpu_servers]
    if not servers:
        return list(stated) if is_only_host else []
    needed, vendors = _cards_used(servers), {name for server in servers if (name := _vendor(server))}
    if selected := cards_of(ServerEntry((), servers[0]), None):
        # A selector that allows several kinds is left to `check`, which holds the servers against each.
        (card, *_), *others = selected.alternatives
        return [] if others else [Cards(card.products[0], "", needed, "the node selector")]
    found = list(stated)
    if not found and is_only_host and not host.is_in_cluster:
        found = _on_this_machine(vendors)
        found = found if sum(cards.number for cards in found) >= needed else []
    found = found or _in_readme(workspace, host, vendors, needed, is_only_host)
    return [cards._replace(number=cards.number or (1 if found[1:] else needed)) for cards in found]


def _vendor(server: Server) -> str | None:
    labels = " ".join(requirement.label for term in server.launch.node_terms for requirement in term)
    return "intel" if "intel" in f"{server.launch.container.gpu_resource} {labels}" else vendor(server)


def _cards_used(servers: Sequence[Server]) -> int:
    """Return the fewest cards with which each of these servers could start."""
    ranks = [value_or_unknown(server.local_ranks(), Evaluator()) for server in servers]
    counts = [figure(server.launch.container.gpu_count) or 1 for server in servers]
    # A card may be named by its index in one place and by its UUID in another.
    named = Counter(id.isdigit() for id in {id for server in servers for id in server.launch.container.gpu_ids})
    return int(max(1, *counts, *named.values(), *(rank.low for rank in ranks if isinstance(rank, Quantity))))


def _on_this_machine(vendors: set[str]) -> list[Cards]:
    kinds: Counter[tuple[Product | None, str]] = Counter()
    for command in (query.split() for maker, query in QUERIES.items() if not vendors or maker in vendors):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            report = subprocess.run(
                command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_REPORT_SECONDS, check=True
            )
            lines = [Line(*line) for line in enumerate(report.stdout.decode(errors="replace").splitlines())]
            kinds.update(filter(None, map(_kind_of, cards_in(lines).values())))
    return [Cards(*kind, count, "the machine that ran init", is_guess=True) for kind, count in kinds.items()]


def _kind_of(card: dict[str, Cell]) -> tuple[Product | None, str] | None:
    """Return a reported card's product, or else its memory. An integrated GPU of no known product has neither."""
    total = card["total"].value if "total" in card else None
    mib = int(total.low // 2**20) if isinstance(total, Quantity) else 0
    if MODEL in card and (products := find_products(str(card[MODEL].value))):
        return min(products, key=lambda product: abs(product.memory_mib - mib) if mib else -product.gb), ""
    return (None, f"{mib} MiB") if mib >= _LEAST_MIB else None


def _in_readme(
    workspace: Workspace, host: FoundHost, vendors: set[str], needed: int, is_only_host: bool
) -> list[Cards]:
    """Return the card that the nearest README names most often, of those that the host's servers could use."""
    for mentions in readmes_above(workspace, host.folder):
        mentions = [one for one in mentions if not vendors or one.sizes[0].vendor.lower() in vendors]
        own = [one for one in mentions if host.name and host.name.lower() in f"{one.path} {one.line}".lower()]
        # A README that several hosts share says nothing of this one, unless by its name or its make of card.
        if mentions := own or (mentions if is_only_host or vendors else []):
            product, named = _most_named(mentions)
            count = max(needed, *(one.number for one in named))
            return [Cards(product, "", count, named[0].path, is_guess=True)]
    return []


def _most_named(mentions: Iterable[Mention]) -> tuple[Product, list[Mention]]:
    """Return the product with the most mentions, and those. Any doubt goes to the larger, which warns of less."""
    families: dict[str, list[Mention]] = {}
    for mention in mentions:
        families.setdefault(mention.sizes[0].family, []).append(mention)
    named = max(families.values(), key=lambda each: (len(each), each[0].sizes[-1].memory_mib))
    sized = [one for one in named if len(one.sizes) == 1] or named
    return max((size for one in sized for size in one.sizes), key=lambda size: size.memory_mib), named
