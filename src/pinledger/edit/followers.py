"""Works out the setting that a follower has to move to."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.check.deployments import Deployment
from pinledger.core.findings import Finding
from pinledger.edit.knob_names import NamedKnob, knobs_called, look_up
from pinledger.formulas.guards import definition
from pinledger.formulas.solver import is_moved_by, suggest
from pinledger.formulas.tree import Input


def input_of(knob: NamedKnob, deployment: Deployment) -> Input | None:
    """Return the input that `knob` names in `deployment`, or None if it is a computed value."""
    formula = look_up(knob.name, deployment)
    leaf = None if formula is None else definition(formula, deployment.evaluator)
    return leaf if isinstance(leaf, Input) else None


def solved_setting(follower: Input, others: Sequence[Input], deployment: Deployment) -> str | None:
    """Return the nearest setting at which a ledger's guards hold, or None if it need not move or no setting will do."""
    if deployment.evaluation is None:
        return None
    outcomes, evaluator = deployment.evaluation.outcomes, deployment.evaluator
    blocking = [o for o in outcomes if o.verdict in ("fails", "unproven") and o.guard.severity == "error"]
    to_mend = [outcome.guard for outcome in blocking if is_moved_by(outcome.guard, follower, evaluator)]
    if not to_mend:
        return None
    # The ledger's own input has the step and the bounds of its schema.
    knobs = (leaf for leaf in evaluator.inputs(to_mend[0].that) if leaf.key == follower.key and leaf.format)
    if (knob := next(knobs, None)) is None:
        return None
    # Failing all else it may break a guard that another follower can then mend.
    beyond_others = [o for o in outcomes if not any(is_moved_by(o.guard, other, evaluator) for other in others)]
    for guards, kept in ((to_mend, outcomes), (to_mend, beyond_others), *(([g], outcomes) for g in to_mend)):
        if suggestion := suggest(knob, guards, kept, evaluator):
            return suggestion.fix.value
    return None


def offered_setting(follower: NamedKnob, deployment: Deployment, blockers: Sequence[Finding]) -> str | None:
    """Return the setting that a built-in check offers as a fix for `follower`."""
    leaf = input_of(follower, deployment)
    if leaf is None or leaf.span is None:
        return None
    servers = {None, *(entry.server.name for entry in deployment.servers)}
    for finding in blockers:
        if finding.server in servers and finding.span and finding.span.path in deployment.files:
            for fix in finding.fixes:
                named = [knob.span for knob in knobs_called(fix.knob, deployment)]
                if [(span.path, span.start) for span in named if span] == [(leaf.span.path, leaf.span.start)]:
                    return fix.value
    return None
