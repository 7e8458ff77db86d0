"""Checks a card's ledger against the report that was observed of it."""

import re

from pinledger.api import Builder, Formula, Unknown, cases
from pinledger.rules.modules.reservations.node import NOTHING, ReservedCard, Serve, excess
from pinledger.rules.modules.reservations.parameters import ObservedUse


def add_observed(
    ledger: Builder, card: ReservedCard, committed: Formula, free: Formula, observed: ObservedUse, stopped: list[Serve]
) -> None:
    """Hold the card's capacity, its reserve and its free memory against its observed report."""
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
    _add_growth(ledger.since(2), card, committed - observed.while_committed, ledger.formula(f"{gpu}.free"))
    stale = Unknown(
        f"{card.name} was observed while {observed.while_committed} was committed, and that has changed",
        "once this is deployed, run `pinledger observe host` again, and update `while_committed`",
        NOTHING.unit,
        awaits_boot=True,
    )
    is_fresh = committed == observed.while_committed
    used, allocatable = (cases(is_fresh, ledger.formula(f"{gpu}.{key}"), stale) for key in ("used", "free"))
    for serve in stopped:
        _warn_of_false_room(ledger.since(2), card, serve, free, allocatable)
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


def _add_growth(ledger: Builder, card: ReservedCard, growth: Formula, free: Formula) -> None:
    """Require what was committed since the report to fit in what the card then had free."""
    if isinstance(ledger.evaluate(free), Unknown):
        return  # `reserve-covers-outside` is owed, and asks for the report
    ledger.guard(
        f"growth-fits-{card.name}",
        growth <= free,
        message=f"{card.name} commits {{left}} more than when it was observed, and had only {{right}} free then",
        remedy="free that much on the card, observe it again, and update `while_committed`",
        at=card.entry,
    )


def _warn_of_false_room(ledger: Builder, card: ReservedCard, serve: Serve, free: Formula, allocatable: Formula) -> None:
    """Warn of a stopped serve that the ledger would admit, and that the card has no room for."""
    size = serve.sizes.get(card.name)
    if size is not None and ledger.evaluate((size <= free) & (size > allocatable)) is True:
        ledger.guard(
            f"room-for-{serve.name}-on-{card.name}",
            size <= allocatable,
            message=f"{serve.name} would be admitted, and {card.name} was observed with {{by}} too little free for it",
            remedy="raise the card's reserve to cover what is used outside the ledger",
            severity="warning",
            at=serve.entry,
        )
