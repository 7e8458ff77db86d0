"""Turns a guard's outcome into a finding: what is wrong, where, from which figures, and what would mend it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from pinledger.core.findings import Finding, Fix, Label, Severity
from pinledger.core.source import Span
from pinledger.formulas import arithmetic
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import addends, filled_in, shown
from pinledger.formulas.guards import Outcome, deciding_comparison, definition, demand_and_limit
from pinledger.formulas.solver import Suggestion, suggestions
from pinledger.formulas.tree import Constant, Formula, Input, Named, Operation
from pinledger.formulas.values import Unknown

_MOST_LABELS = 4
_LONGEST_FORMULA = 90
_FIELD = re.compile(r"\{(\w*)\}")
_FAILURES = {
    "<=": "{subject} is {by} above {limit}",
    ">=": "{subject} is {by} below {limit}",
    "<": "{subject} ({left}) is not below {limit}",
    ">": "{subject} ({left}) is not above {limit}",
    "==": "{subject} is {left}, and must equal {limit}",
}
_NEEDS = {
    "<=": "must cover {}",
    ">=": "must cover {}",
    "<": "must exceed {}",
    ">": "must exceed {}",
    "==": "must be {}",
}


def failure(
    outcome: Outcome,
    others: Sequence[Outcome] | None,
    evaluator: Evaluator,
    was: Mapping[str, str] = {},
    is_ambiguous: Callable[[str], bool] = lambda name: False,
) -> Finding:
    """Return the finding for a guard that fails. Its fixes keep `others` sound; with None, no fix is looked for.

    `was` gives the earlier values of inputs, by name. A fix names its knob in full if its short name `is_ambiguous`.
    """
    guard, judgement = outcome.guard, outcome.judgement
    leaves = [leaf for leaf in evaluator.inputs(guard.that) if leaf.span is not None]
    moved = [leaf for leaf in leaves if leaf.name in was and was[leaf.name] != shown(leaf, evaluator)]
    labels = _earlier_values(moved, was, evaluator)
    if judgement is not None:
        span = judgement.span or guard.span
        related = [Label(place, text) for place, text in labels.items() if place is not None]
        message, fixes = guard.message or judgement.summary, judgement.fixes
        details = [*judgement.details, *_unfilled_fields(outcome, None, evaluator)]
        return Finding(guard.id, guard.severity, message, span, guard.remedy, "", related, details, fixes)

    found = [] if others is None else suggestions(guard, others, evaluator)
    # The knob that did not move is the forgotten partner, and so the likelier fix.
    found.sort(key=lambda suggestion: (suggestion.knob.span in labels, suggestion.knob.typed is None))
    comparison = deciding_comparison(guard.that, evaluator)
    primary, need = _limit_knob(comparison, evaluator) if comparison is not None else (None, "")
    if primary is None:
        typed = [leaf for leaf in leaves if leaf.typed is not None]
        primary = next(iter([*moved, *(s.knob for s in found if s.knob.span), *typed]), None)
    span = guard.span if primary is None else primary.span
    label = "; ".join(filter(None, [labels.pop(span, ""), need]))
    for leaf in leaves:
        is_telling = leaf.typed is not None and (not moved or any(leaf is s.knob for s in found))
        if is_telling and leaf.span != span and len(labels) < _MOST_LABELS:
            labels.setdefault(leaf.span, f"{leaf.name} is {shown(leaf, evaluator)}")
    return Finding(
        guard.id,
        guard.severity,
        _message(outcome, comparison, evaluator),
        span,
        guard.remedy,
        label,
        [Label(place, text) for place, text in labels.items() if place is not None],
        [*_workings(guard.that, comparison, evaluator), *_unfilled_fields(outcome, comparison, evaluator)],
        _fixes(found, is_ambiguous),
        shortfall=None if outcome.slack is None else arithmetic.negate(outcome.slack),
    )


def doubt(outcome: Outcome, severity: Severity, evaluator: Evaluator) -> Finding:
    """Return the finding for a guard that is unproven or owed."""
    guard, gap = outcome.guard, outcome.gap
    assert gap is not None
    state = "owed after boot" if outcome.verdict == "owed" else "unproven"
    related = [
        Label(leaf.span, f"{leaf.name} is {shown(leaf, evaluator)}")
        for leaf in evaluator.inputs(guard.that)
        if leaf.span is not None and leaf.typed is not None and outcome.verdict != "owed"
    ]
    details, reason = [f"needs {guard.that}"], gap.reason
    if reason.startswith("it ") and not gap.reported:
        leaves = evaluator.inputs(guard.that)
        named = (leaf.name for leaf in leaves if isinstance(leaf.value, Unknown) and leaf.value.reason == reason)
        reason = next(named, "it") + reason.removeprefix("it")
    return Finding(
        guard.id, severity, f"{state}: {reason}", guard.span, gap.remedy, "", related[:_MOST_LABELS], details
    )


def _fixes(found: Sequence[Suggestion], is_ambiguous: Callable[[str], bool]) -> list[Fix]:
    names = Counter(suggestion.format.name for suggestion in found)
    return [
        (one.in_full() if names[one.format.name] > 1 or is_ambiguous(one.format.name) else one).fix for one in found
    ]


def _earlier_values(moved: Sequence[Input], was: Mapping[str, str], evaluator: Evaluator) -> dict[Span | None, str]:
    """Label each input that moved with its earlier value. Defaults share one place, so their labels name them."""
    labels: dict[Span | None, str] = {}
    for leaf in moved:
        label = f"was {was[leaf.name]}"
        if leaf.origin == "engine-default":
            label = f"{leaf.name} {label}, and is now the engine's default, {shown(leaf, evaluator)}"
            label = f"{labels[leaf.span]}; {label}" if leaf.span in labels else label
        labels[leaf.span] = label
    return labels


def _limit_knob(comparison: Operation, evaluator: Evaluator) -> tuple[Input | None, str]:
    """Return the knob that is the whole of the limit, if there is one, and what it has to be."""
    demand, limit = demand_and_limit(comparison)
    if comparison.operator == "==":
        demand, limit = limit, demand
    leaf = definition(limit, evaluator)
    if isinstance(leaf, Input) and leaf.typed is not None:
        return leaf, _NEEDS[comparison.operator].format(shown(demand, evaluator))
    return None, ""


def _message(outcome: Outcome, comparison: Operation | None, evaluator: Evaluator) -> str:
    figures = _figures(outcome, comparison, evaluator)
    if outcome.guard.message:
        return _FIELD.sub(lambda field: figures.get(field[1], field[0]), outcome.guard.message)
    if comparison is None:
        return f"`{outcome.guard.that}` does not hold"
    left, right = comparison.operands
    subject, limit = _called(left, evaluator, with_value=False), _called(right, evaluator, with_value=True)
    return _FAILURES[comparison.operator].format_map({"subject": subject, "limit": limit, "by": "", **figures})


def _figures(outcome: Outcome, comparison: Operation | None, evaluator: Evaluator) -> dict[str, str]:
    """Return the text of each field that a guard's message can use."""
    if comparison is None:
        return {}
    figures = {name: shown(side, evaluator) for name, side in zip(("left", "right"), comparison.operands, strict=True)}
    return figures if outcome.slack is None else {**figures, "by": str(arithmetic.negate(outcome.slack))}


def _unfilled_fields(outcome: Outcome, comparison: Operation | None, evaluator: Evaluator) -> list[str]:
    """Return a line on the fields of a guard's message that were left as typed, if there are any."""
    message, figures = outcome.guard.message, _figures(outcome, comparison, evaluator)
    fields = (field for field in _FIELD.finditer(message) if not message.endswith("$", 0, field.start()))
    unfilled = dict.fromkeys(field[0] for field in fields if field[1] not in figures)
    if not unfilled:
        return []
    offered = ", ".join(f"{{{name}}}" for name in figures)
    has = f"this guard has only {offered}" if figures else "only a comparison has figures to fill in"
    return [f"{', '.join(unfilled)} in the message is left as typed: {has}"]


def _called(side: Formula, evaluator: Evaluator, with_value: bool) -> str:
    if isinstance(side, Constant):
        return shown(side, evaluator)
    name = f"`{side}`" if isinstance(side, Operation) else str(side)
    return f"{name} ({shown(side, evaluator)})" if with_value else name


def _workings(condition: Formula, comparison: Operation | None, evaluator: Evaluator) -> list[str]:
    if comparison is None:
        leaves = evaluator.inputs(condition)[: 2 * _MOST_LABELS]
        return [", ".join(f"{leaf} is {shown(leaf, evaluator)}" for leaf in leaves)] if leaves else []
    lines = []
    for side in comparison.operands:
        node, figure = definition(side, evaluator), shown(side, evaluator)
        if len(terms := addends(side, evaluator)) > 1:
            lines.append(f"{figure} = {' + '.join(_term(part, evaluator) for part in terms)}")
        elif isinstance(node, Operation):
            is_named = isinstance(evaluator.target(side), Named)
            steps = [side, node] if is_named and len(str(node)) <= _LONGEST_FORMULA else [side]
            lines.append(" = ".join(map(str, [*steps, filled_in(side, evaluator), figure])))
        elif isinstance(node, Input) and node.typed is None:
            note = node.note or ("the engine's default" if node.origin == "engine-default" else "")
            lines.append(f"{side} is {figure}" + (f" ({note})" if note else ""))
    return lines


def _term(part: Formula, evaluator: Evaluator) -> str:
    node, figure = definition(part, evaluator), shown(part, evaluator)
    if isinstance(part, Constant):
        return figure
    name = "" if isinstance(part, Operation) else f"{part} "
    is_worked = not name or (isinstance(node, Operation) and node.operator == "*")
    return name + figure + (f" ({filled_in(part, evaluator)})" if is_worked else "")
