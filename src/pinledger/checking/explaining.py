"""What `explain` has to say about a guard, a value or a knob."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pinledger.checking.editing.naming import folded
from pinledger.checking.evaluation import Evaluation
from pinledger.checking.recording import summarise
from pinledger.core.evaluation import Evaluator
from pinledger.core.explanation import Budget, Term, budget, definition, shown, tree
from pinledger.core.findings import Fix
from pinledger.core.formulas import Formula, Input, Named
from pinledger.core.guards import Outcome, deciding_comparison
from pinledger.core.quantities import Number, Quantity
from pinledger.core.solver import headroom, is_moved_by, suggest


class Stop(NamedTuple):
    """How far a knob can go in one direction."""

    upwards: bool
    setting: str
    guard: str


class GuardLine(NamedTuple):
    id: str
    summary: str
    budget: Budget | None


@dataclass(slots=True)
class Explanation:
    tree: Term
    guard: str | None = None
    """Its id, when a guard was asked about."""
    details: Sequence[str] = ()
    guards: list[GuardLine] = field(default_factory=list)
    """That guard, or else those that rest on the value."""
    moves: dict[str, str] = field(default_factory=dict)
    """For a knob or a fact, the values that rest on it."""
    stops: list[Stop] | None = None
    """For a knob that can be turned, while its guards hold."""
    fixes: list[Fix] | None = None
    """For one whose guards fail."""


def subjects(evaluation: Evaluation, name: str) -> list[Outcome | Formula]:
    """What `name` may mean in this ledger. A knob may go by its own key, without its source."""
    exact: list[Outcome | Formula] = [outcome for outcome in evaluation.outcomes if outcome.guard.id == name]
    exact += [evaluation.named[name]] if name in evaluation.named else []
    if exact:
        return exact[:1]
    key = folded(name) if name.startswith("--") else name
    inputs = (node for node in evaluation.named.values() if isinstance(node, Input))
    if by_dial := {leaf.key: leaf for leaf in inputs if leaf.dial is not None and leaf.dial.name == key}:
        return list(by_dial.values())
    ledger = evaluation.ledger
    found = [ledger.find(key), *(ledger.find(key, source) for source in ledger.sources)]
    return [formula for formula in found if formula is not None]


def explain(subject: Outcome | Formula, evaluation: Evaluation) -> Explanation:
    evaluator, outcomes = evaluation.ledger.evaluator, evaluation.outcomes
    if isinstance(subject, Outcome):
        details = subject.judgement.details if subject.judgement else [subject.gap.reason] if subject.gap else []
        return Explanation(
            tree(subject.guard.that, evaluator), subject.guard.id, details, [_line(subject, evaluator, True)]
        )
    explanation = Explanation(tree(subject, evaluator))
    leaf = definition(subject, evaluator)
    if not isinstance(leaf, Input):
        for outcome in outcomes:
            if any(part is subject for part in evaluator.parts(outcome.guard.that)):
                comparison = deciding_comparison(outcome.guard.that, evaluator) if not outcome.gap else None
                is_side = comparison is not None and any(
                    evaluator.target(side) is subject for side in comparison.operands
                )
                explanation.guards.append(
                    _line(outcome, evaluator, is_side and not any(g.budget for g in explanation.guards))
                )
        return explanation
    for name, value in evaluation.named.items():
        if (
            isinstance(value, Named)
            and value is not subject
            and any(i.key == leaf.key for i in evaluator.inputs(value))
        ):
            explanation.moves[name] = shown(value, evaluator)
    explanation.guards = [_line(o, evaluator, False) for o in outcomes if is_moved_by(o.guard, leaf, evaluator)]
    failing = [o.guard for o in outcomes if o.verdict == "fails" and is_moved_by(o.guard, leaf, evaluator)]
    if leaf.dial is not None and failing:
        mended = suggest(leaf, failing, outcomes, evaluator)
        if mended and evaluation.ledger.is_ambiguous(leaf.dial.name):
            mended = mended.in_full()
        explanation.fixes = [mended.fix] if mended else []
    elif leaf.dial is not None and isinstance(leaf.value, Quantity):
        ends = {upwards: headroom(leaf, outcomes, evaluator, upwards) for upwards in (False, True)}
        explanation.stops = [Stop(upwards, _setting(leaf, end[0]), end[1].id) for upwards, end in ends.items() if end]
    return explanation


def _line(outcome: Outcome, evaluator: Evaluator, is_drawn: bool) -> GuardLine:
    drawn = budget(outcome.guard.that, evaluator) if is_drawn and not outcome.is_silent else None
    return GuardLine(outcome.guard.id, summarise(outcome), drawn)


def _setting(knob: Input, number: Number) -> str:
    assert knob.dial is not None
    return Quantity.of(number, knob.dial.unit).text(precise=True)
