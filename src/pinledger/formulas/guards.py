"""Defines guards, and works out their verdicts."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import InputError, Severity
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.formulas import arithmetic
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.tree import Formula, Named, Operation, absolute
from pinledger.formulas.values import INVALID_FORMULA, FormulaError, Judgement, Unknown

Verdict = Literal["holds", "fails", "unproven", "owed", "waived"]


class Guard(Struct, frozen=True, eq=False):
    """A condition that must hold for a deployment."""

    id: str
    that: Formula
    span: Span | None = None
    """Where it is declared."""
    message: str = ""
    """What a failure says. `{by}` is the shortfall, and `{left}` and `{right}` are the values compared."""
    remedy: str = ""
    after_boot: bool = False
    """Whether it may be owed until the deployed server has been observed."""
    severity: Severity = "error"
    keeping: tuple[Formula, ...] = ()
    """No fix for this guard moves a knob under these."""


class Outcome(Struct, frozen=True, eq=False):
    """A guard's verdict, with the figures behind it."""

    guard: Guard
    verdict: Verdict
    slack: Quantity | None = None
    """The room that is left, which is negative when it fails."""
    gap: Unknown | None = None
    """Why it is unproven or owed."""
    judgement: Judgement | None = None
    accepted: Quantity | None = None
    """The largest shortfall that its waiver accepts."""

    @property
    def shortfall(self) -> float | None:
        """The amount by which the guard fails at its worst, in base units."""
        return None if self.slack is None else float(max(min(-self.slack.low, 10**300), -(10**300)))

    @property
    def is_silent(self) -> bool:
        """Whether the guard is undecided because of an error that has a finding of its own."""
        return self.gap is not None and self.gap.reported


def judge(guard: Guard, evaluator: Evaluator) -> Outcome:
    """Return the outcome of a guard, which holds if its whole range does and fails if none of it does.

    Raises InputError for an invalid formula.
    """
    value = evaluator.value(guard.that, guard.span)
    if isinstance(value, Judgement):
        return Outcome(guard, "holds" if value.holds else "fails", judgement=value)
    if isinstance(value, bool):
        return Outcome(guard, "holds" if value else "fails", slack_of(guard.that, evaluator))
    if isinstance(value, Unknown) and value.unit is None:
        verdict: Verdict = "owed" if guard.after_boot and value.awaits_boot else "unproven"
        return Outcome(guard, verdict, slack_of(guard.that, evaluator), value)
    remedy = "compare it with something, as in `x <= limit`"
    raise INVALID_FORMULA.error(guard.span, f"guard {guard.id}: `{guard.that}` is not a condition", remedy)


def unmet_parts(guard: Guard, evaluator: Evaluator) -> list[Outcome]:
    """Return the outcome of each part of `a and b and ...` that does not hold. Any other condition is one part."""
    pending, outcomes = [guard.that], []
    seen: set[int] = set()
    while pending:
        node = definition(pending.pop(), evaluator)
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, Operation) and node.operator == "and":
            pending += node.operands[::-1]
            continue
        part = replace(guard, that=node)
        try:
            outcomes.append(judge(part, evaluator))
        except InputError:  # an earlier part failed, so this one was never reached
            outcomes.append(Outcome(part, "unproven"))
    return [outcome for outcome in outcomes if outcome.verdict != "holds"]


def kept_sound(outcome: Outcome, evaluator: Evaluator) -> Guard | None:
    """Return what has to stay true for a guard not to block, or None if it blocks already or nothing would make it."""
    if outcome.verdict in ("holds", "owed"):
        return outcome.guard
    if outcome.accepted is None:
        return None
    accepted = outcome.accepted
    relaxed: dict[int, Formula] = {}

    def relax(part: Formula) -> Formula:
        node = definition(part, evaluator)
        if id(node) not in relaxed:
            relaxed[id(node)] = node
            if isinstance(node, Operation) and node.operator == "and":
                relaxed[id(node)] = Named(str(part), Operation("and", tuple(map(relax, node.operands))))
            elif isinstance(node, Operation) and (slack := slack_of(node, evaluator)) is not None:
                demand, limit = demand_and_limit(node)
                if slack.unit.dimension == accepted.unit.dimension:
                    relaxed[id(node)] = (
                        absolute(demand - limit) if node.operator == "==" else demand - limit
                    ) <= accepted
        return relaxed[id(node)]

    return replace(outcome.guard, that=relax(outcome.guard.that))


def shortfalls_by_part(guard: Guard, evaluator: Evaluator) -> list[tuple[str, float]]:
    """Return each unmet part of `a and b and ...` with its shortfall, or 0. Any other condition has no parts."""
    whole = definition(guard.that, evaluator)
    parts = [part for part in unmet_parts(guard, evaluator) if part.guard.that is not whole]
    return [(str(part.guard.that), part.shortfall or 0) for part in parts]


def definition(formula: Formula, evaluator: Evaluator) -> Formula:
    """Return what is left of `formula` once names and aliases are looked through."""
    node = evaluator.target(formula)
    while isinstance(node, Named):
        node = evaluator.target(node.formula)
    return node


def deciding_comparison(condition: Formula, evaluator: Evaluator) -> Operation | None:
    """Return the comparison that a verdict turns on.

    For `a and b`, that is the one that fails, or else the tighter one.
    """
    node = definition(condition, evaluator)
    if not isinstance(node, Operation):
        return None
    if node.operator in ("<=", "<", ">=", ">", "=="):
        return node
    if node.operator != "and":
        return None
    try:
        open_parts = [part for part in node.operands if evaluator.truth(part) is not True]
    except (FormulaError, InputError):
        open_parts = [node.operands[0]]  # it failed, so the part at fault was never reached
    if open_parts:
        failing = [part for part in open_parts if evaluator.truth(part) is False]
        return deciding_comparison((failing or open_parts)[0], evaluator)
    slacks = [(slack, part) for part in node.operands if (slack := slack_of(part, evaluator)) is not None]
    if len({slack.unit.dimension for slack, _ in slacks}) != 1:
        return None
    return deciding_comparison(min(slacks, key=lambda pair: pair[0].low)[1], evaluator)


def demand_and_limit(comparison: Operation) -> tuple[Formula, Formula]:
    """Return the side that must be smaller, then the side that must be larger."""
    left, right = comparison.operands
    return (right, left) if comparison.operator in (">=", ">") else (left, right)


def slack_of(condition: Formula, evaluator: Evaluator) -> Quantity | None:
    """Return the room that a condition leaves, which is negative if it fails, or None if it compares no numbers."""
    comparison = deciding_comparison(condition, evaluator)
    if comparison is None:
        return None
    demand, limit = (evaluator.value(side) for side in demand_and_limit(comparison))
    if not (isinstance(demand, Quantity) and isinstance(limit, Quantity)):
        return None
    slack = arithmetic.subtract(limit, demand, "compare")
    return arithmetic.negate(arithmetic.absolute(slack)) if comparison.operator == "==" else slack
