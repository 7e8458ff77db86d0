"""Turns servers' floors into plain data, for drawing against their cards."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.check.report import GuardReport
from pinledger.formulas import arithmetic
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import budget
from pinledger.formulas.guards import Guard, judge
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.card_room import floor_against_cards
from pinledger.rules.builtin.colocation import name_of


def floor_reports(servers: Sequence[ServerEntry], ledger: Ledger | None) -> dict[str, GuardReport]:
    """Return each server's floor against its cards, by its name, where both are known.

    A floor cannot show that a model fits, so one that leaves room is unproven and never holds.
    """
    evaluator, reports = Evaluator() if ledger is None else ledger.evaluator, {}
    for entry in servers:
        condition = floor_against_cards(entry, ledger) if entry.memory.size("gpu") else None
        if condition is None or (drawn := budget(condition, evaluator)) is None:
            continue
        outcome = judge(Guard(name_of(entry), condition, entry.span), evaluator)
        if outcome.slack is not None and outcome.verdict == "fails":
            reports[name_of(entry)] = GuardReport("fails", f"at least {arithmetic.negate(outcome.slack)} short", drawn)
        elif outcome.slack is not None:
            reports[name_of(entry)] = GuardReport("unproven", f"at most {outcome.slack} spare", drawn)
    return reports
