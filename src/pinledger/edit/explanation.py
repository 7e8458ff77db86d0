"""Gathers what `explain` has to say about a guard, a value or a knob."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct, field

from pinledger.check.deployments import Deployment, deployment_at
from pinledger.check.evaluation import Evaluation
from pinledger.check.ledger_report import summarise
from pinledger.core.findings import Fix
from pinledger.core.quantities import Number, Quantity
from pinledger.core.source import Span
from pinledger.edit.directory import KnobDirectory, Request
from pinledger.edit.knob_names import look_up
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import Budget, Term, budget, shown, tree
from pinledger.formulas.guards import Outcome, deciding_comparison, definition
from pinledger.formulas.solver import headroom, is_moved_by, suggest
from pinledger.formulas.tree import Formula, Input, Named
from pinledger.rules.builtin.card_room import floor_against_cards


class KnobLimit(Struct, frozen=True):
    """The furthest setting that a knob can go to in one direction."""

    upwards: bool
    setting: str
    guard: str | None
    """The guard that blocks beyond it. None where the search gave up, and the knob may go further."""


class GuardLine(Struct, frozen=True):
    """A guard's verdict in one line, with its budget if that is to be drawn."""

    id: str
    summary: str
    budget: Budget | None


class Explanation(Struct):
    tree: Term
    guard: str | None = None
    """The id of the guard that was asked about, if one was."""
    details: Sequence[str] = ()
    guards: list[GuardLine] = field(default_factory=list)
    """The guard that was asked about, or else the guards that rest on the value."""
    moves: dict[str, str] = field(default_factory=dict)
    """For a knob or a fact, the values that rest on it."""
    stops: list[KnobLimit] | None = None
    """How far a knob can go each way, if its guards hold."""
    fixes: list[Fix] | None = None
    """The settings that mend a knob's guards, if any fail."""
    floor: Budget | None = None
    """For a server's floor on the GPU, its terms against its cards."""


def declared(evaluation: Evaluation, name: str) -> Outcome | Formula | None:
    """Return the ledger's own guard, fact or value of that name."""
    guards = (outcome for outcome in evaluation.outcomes if outcome.guard.id == name)
    return next(guards, None) or evaluation.ledger.values.get(name)


def readers_of(request: Request, directory: KnobDirectory) -> list[tuple[Deployment, Formula]]:
    """Return what `set` would take the name for, in each ledger that reads it, or else in its server.

    Ledgers with a guard on it come first. Raises InputError.
    """
    knobs = {knob.address: knob for knob in directory.meanings(request)}
    place = next(iter(knobs.values()))
    span = None if place.refusal else place.span
    others = [one for one, files in directory.files.items() if span and not one.server and span.path in files]
    found = []
    for address in dict.fromkeys([*knobs, *others]):
        one = deployment_at(directory.workspace, address)
        formula = look_up(knobs[address].name, one) if address in knobs else _typed_at(span, one)
        found += [] if formula is None else [(one, formula)]
    found.sort(key=lambda reader: not _is_guarded(*reader))
    return [reader for reader in found if reader[0].evaluation] or found[:1]


def _typed_at(span: Span | None, deployment: Deployment) -> Input | None:
    rested_on = deployment.evaluation.named.values() if deployment.evaluation else ()
    inputs = (leaf for leaf in rested_on if isinstance(leaf, Input) and leaf.typed is not None)
    return next((leaf for leaf in inputs if _start(leaf.span) == _start(span)), None)


def _start(span: Span | None) -> tuple[str, int] | None:
    return (span.path, span.start) if span else None


def _is_guarded(deployment: Deployment, formula: Formula) -> bool:
    evaluator, outcomes = deployment.evaluator, deployment.evaluation.outcomes if deployment.evaluation else ()
    return any(is_moved_by(one.guard, leaf, evaluator) for leaf in evaluator.inputs(formula) for one in outcomes)


def explain(subject: Outcome | Formula, evaluation: Evaluation) -> Explanation:
    """Work out where a guard, value or knob comes from, what rests on it, and how far it can move."""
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
    moved = evaluator.resting_on(leaf.key, *evaluation.named.values())
    for name, value in evaluation.named.items():
        if isinstance(value, Named) and value is not subject and id(value) in moved:
            explanation.moves[name] = shown(value, evaluator)
    explanation.guards = [_line(o, evaluator, False) for o in outcomes if is_moved_by(o.guard, leaf, evaluator)]
    failing = [o.guard for o in outcomes if o.verdict == "fails" and is_moved_by(o.guard, leaf, evaluator)]
    if leaf.format is not None and failing:
        mended = suggest(leaf, failing, outcomes, evaluator)
        if mended and evaluation.ledger.is_ambiguous(leaf.format.name):
            mended = mended.in_full()
        explanation.fixes = [mended.fix] if mended else []
    elif leaf.format is not None and isinstance(leaf.value, Quantity):
        ends = {upwards: headroom(leaf, outcomes, evaluator, upwards) for upwards in (False, True)}
        explanation.stops = [
            KnobLimit(upwards, _setting(leaf, end[0]), end[1].id if end[1] else None)
            for upwards, end in ends.items()
            if end
        ]
    return explanation


def floor_budget(subject: Formula, deployment: Deployment) -> Budget | None:
    """Return the budget against its cards, if `subject` is a server's floor on the GPU and they are known."""
    ledger = deployment.evaluation.ledger if deployment.evaluation else None
    owners = (entry for entry in deployment.servers if entry.memory.figures["gpu"] is subject)
    condition = next((floor_against_cards(entry, ledger) for entry in owners), None)
    return None if condition is None else budget(condition, deployment.evaluator)


def _line(outcome: Outcome, evaluator: Evaluator, is_drawn: bool) -> GuardLine:
    drawn = budget(outcome.guard.that, evaluator) if is_drawn and not outcome.is_silent else None
    return GuardLine(outcome.guard.id, summarise(outcome), drawn)


def _setting(knob: Input, number: Number) -> str:
    assert knob.format is not None
    return Quantity.of(number, knob.format.unit).text(precise=True)
