"""Sums up each deployment in a few lines: its totals, its tightest slack, and what is owed or waived."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction

from pinledger.check.report import GuardReport, LedgerReport, Report
from pinledger.core.quantities import format_number
from pinledger.formulas.explanation import Budget, Term
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import guard_tally

_Row = tuple[str, str]
"""A label, and what stands beside it."""
_MOST_TOTALS = 4


def summary_lines(report: Report, style: Style, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """Yield the lines for each wanted ledger, and for each other wanted file that has a floor or a waiver."""
    ledgers = {ledger.path: ledger for ledger in report.ledgers}
    waived: dict[str, list[_Row]] = {}
    for finding, reason in report.waived:
        path = finding.ledger or (finding.span.path if finding.span else "")
        guard = ledgers[path].guards.get(finding.guard or "") if path in ledgers else None
        slack = guard.summary.removeprefix("waived") if guard else ""
        waived.setdefault(path, []).append(("waived", f"{finding.rule}{slack}: {reason}"))
    for path in filter(is_wanted, sorted({*ledgers, *report.floors, *waived})):
        ledger = ledgers.get(path)
        rows = [*_floors(report.floors.get(path, {})), *(_guard_rows(ledger) if ledger else ()), *waived.get(path, ())]
        if ledger or rows:
            tally = f": {guard_tally([ledger])}" if ledger and ledger.guards else ""
            yield style.paint(printable(style.path(path)), "strong") + tally
            yield from (f"  {label:9} {safe(text)}" for label, text in rows)


def _floors(floors: dict[str, GuardReport]) -> Iterator[_Row]:
    for name, (_, summary, budget) in floors.items():
        if budget is not None:
            yield "floor", f"{name} needs at least {budget.total.text} of {_named(budget.limit)}: {summary}"


def _guard_rows(ledger: LedgerReport) -> Iterator[_Row]:
    judged = {id: guard for id, guard in ledger.guards.items() if guard.verdict in ("holds", "fails")}
    shares = ((_spare_share(guard.budget), id, guard.budget) for id, guard in judged.items() if guard.budget)
    ranked = sorted(((share, id, budget) for share, id, budget in shares if share is not None), key=lambda one: one[0])
    budgets = [budget for _, _, budget in ranked]
    # A ledger with no sum has its named values as totals.
    sums = [one for one in budgets if len(one.terms) > 1] or [one for one in budgets if _is_named_value(one.total)]
    totals: dict[str, Budget] = {}
    for budget in sums:
        totals.setdefault(budget.total.name, budget)
    for budget in list(totals.values())[:_MOST_TOTALS]:
        yield "total", f"{budget.total.name} is {budget.total.text} of {_named(budget.limit)}"
    for share, id, _ in ranked[:1]:
        yield "tightest", f"{id} {judged[id].summary} ({format_number(abs(share) * 100, 1)}% of its limit)"
    for verdict in ("unproven", "owed"):
        if ids := [id for id, guard in ledger.guards.items() if guard.verdict == verdict]:
            yield verdict, ", ".join(ids)


def _spare_share(budget: Budget) -> Fraction | None:
    """Return the least part of the limit that is left, or None for a guard that only confirms a figure."""
    total, limit = budget.total.quantity, budget.limit.quantity
    is_tolerance = budget.total.kind == "observation" or budget.total.name.startswith("abs(")
    if total is None or limit is None or limit.low <= 0 or (is_tolerance and total.high <= limit.low):
        return None
    return Fraction(limit.low - total.high, limit.low)


def _is_named_value(term: Term) -> bool:
    return term.kind in ("value", "fact") and not term.name[:1].isdigit()


def _named(limit: Term) -> str:
    return limit.text if limit.name[:1].isdigit() else f"{limit.quantity} ({limit.name})"
