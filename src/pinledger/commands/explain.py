"""`pinledger explain` shows where a value or a guard comes from, what a knob moves, or what a rule means."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from pinledger.check.deployments import Deployment
from pinledger.check.evaluation import Evaluation, evaluate
from pinledger.commands.context import Answer, Context
from pinledger.commands.set import request_for
from pinledger.core.findings import Finding, InputError, nearest
from pinledger.edit.directory import KnobDirectory, Request
from pinledger.edit.explanation import Explanation, declared, explain, floor_budget, readers_of
from pinledger.formulas.explanation import tree
from pinledger.formulas.guards import Outcome
from pinledger.formulas.tree import Formula
from pinledger.ledger.paths import is_ledger
from pinledger.output.explanation import explanation_data, explanation_text, rule_text
from pinledger.rules.catalogue import RULES
from pinledger.rules.workflow import USAGE

_MOST_LISTED = 8


def run(context: Context) -> Answer:
    request = request_for(context, context.arguments.name)
    name, ledgers = request.name, context.ledgers()
    found: dict[str, tuple[Evaluation, Outcome | Formula]] = {}
    known: set[str] = set()
    faults: list[Finding] = []
    for path in ledgers if request.within is None else filter(is_ledger, [request.within]):
        try:
            evaluation = evaluate(context.workspace, path)
        except InputError as error:
            faults += error.findings
            continue
        known.update(evaluation.ledger.guards)
        faults += _input_errors(evaluation)
        if (subject := declared(evaluation, name)) is not None:
            found[path] = (evaluation, subject)
    if found:
        return _from_ledger(context, *found[context.one_ledger(list(found), name)])
    if name in RULES:
        return context.answer([], rule_text(RULES[name], context.style), rule=asdict(RULES[name]))
    # A name that the working folder lacks is looked for in the rest of the repository.
    for paths in [ledgers] if context.arguments.ledger else [[path] for path in dict.fromkeys([context.path("."), ""])]:
        directory = KnobDirectory(context.workspace, [request], paths, context.style.path)
        if directory.has(request):
            return _from_readers(context, readers_of(request, directory))
    raise InputError(*faults, _unknown(request, {*known, *RULES, *directory.names(request)}))


def _unknown(request: Request, known: set[str]) -> Finding:
    meant = nearest(request.name, known, 0.7)
    remedy = (
        f"did you mean {meant}?" if meant else "a pin file lists its ledger's names, and `pinledger scan` the knobs"
    )
    return USAGE.at(None, f"no value, guard, knob or rule is named {request.name}", remedy)


def _from_readers(context: Context, readers: Sequence[tuple[Deployment, Formula]]) -> Answer:
    (first, formula), *others = readers
    floor = floor_budget(formula, first)
    if first.evaluation is None:
        return _answer(context, Explanation(tree(formula, first.evaluator), floor=floor), [])
    notes = []
    if others:
        paths = [context.style.path(one.address.path) for one, _ in readers]
        listed = ", ".join(paths[1:_MOST_LISTED]) + (", ..." if len(paths) > _MOST_LISTED else "")
        message = f"this is what {paths[0]} says of it; for {listed}, use --ledger"
        notes.append(USAGE.at(None, message, severity="note"))
    explanation = replace(explain(formula, first.evaluation), floor=floor)
    return _answer(context, explanation, [*_input_errors(first.evaluation), *notes])


def _from_ledger(context: Context, evaluation: Evaluation, subject: Outcome | Formula) -> Answer:
    return _answer(context, explain(subject, evaluation), _input_errors(evaluation))


def _input_errors(evaluation: Evaluation) -> list[Finding]:
    """Return the errors that would make an explanation misleading. A guard's failure is not one: it is explained."""
    return [one for one in evaluation.findings if one.severity == "error" and one.guard is None and one.server is None]


def _answer(context: Context, explanation: Explanation, findings: list[Finding]) -> Answer:
    style = context.style
    return context.answer(findings, explanation_text(explanation, style), **explanation_data(explanation, style))
