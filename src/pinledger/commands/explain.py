"""`pinledger explain`."""

from __future__ import annotations

from dataclasses import asdict

from pinledger.checking.catalogue import all_rules
from pinledger.checking.evaluation import Evaluation, evaluate
from pinledger.checking.explaining import Explanation, explain, subjects
from pinledger.commands.context import USAGE, Answer, Context
from pinledger.core.evaluation import Evaluator
from pinledger.core.explanation import tree
from pinledger.core.findings import Finding, InputError, did_you_mean
from pinledger.core.formulas import Formula
from pinledger.core.guards import Outcome
from pinledger.core.values import FormulaError
from pinledger.engines.discovery import discover
from pinledger.launches.discovery import may_hold_launches
from pinledger.ledger.servers import ServerEntry
from pinledger.output.explanation import explanation_data, explanation_text, rule_text


def run(context: Context) -> Answer:
    name: str = context.arguments.name
    found: dict[str, tuple[Evaluation, list[Outcome | Formula]]] = {}
    known: set[str] = set()
    faults: list[Finding] = []
    for path in context.ledgers():
        try:
            evaluation = evaluate(context.workspace, path)
        except InputError as error:
            faults += error.findings
            continue
        known.update(evaluation.named, evaluation.ledger.guards)
        if meanings := subjects(evaluation, name):
            found[path] = (evaluation, meanings)
    if found:
        return _from_ledger(context, *found[context.one_ledger(list(found), name)])
    rules = all_rules()
    if name in rules:
        return context.answer([], rule_text(rules[name], context.style), rule=asdict(rules[name]))
    if explanation := _from_server(context, name):
        return _answer(context, explanation, [])
    remedy = did_you_mean(name, [*known, *rules])
    raise InputError(*faults or [USAGE.at(None, f"no value, guard, knob or rule is named {name}", remedy)])


def _from_ledger(context: Context, evaluation: Evaluation, meanings: list[Outcome | Formula]) -> Answer:
    if len(meanings) > 1:
        raise USAGE.error(
            None, f"{context.arguments.name} could be any of: {', '.join(map(str, meanings))}", "name one in full"
        )
    # A guard's failure is part of the explanation. An input that cannot be read would make it misleading.
    faults = [finding for finding in evaluation.findings if finding.severity == "error" and finding.guard is None]
    return _answer(context, explain(meanings[0], evaluation), [fault for fault in faults if fault.server is None])


def _from_server(context: Context, name: str) -> Explanation | None:
    """`SERVER.KNOB`, for a server that no ledger names."""
    files = filter(may_hold_launches, context.tree.files())
    servers = [s for path in files for s in discover(context.workspace, path).servers if name.startswith(f"{s.name}.")]
    if len(servers) > 1:
        listed = ", ".join(context.style.path(server.path) for server in servers[:8])
        raise USAGE.error(
            None, f"several files have a server by that name: {listed}", "name the one that you mean in a ledger"
        )
    for server in servers:
        try:
            (entry,) = ServerEntry((server.name,), server, workspace=context.workspace).select(
                name[len(server.name) + 1 :].split(".")
            )
            return Explanation(tree(entry.formula, Evaluator()))
        except FormulaError as error:
            raise USAGE.error(None, str(error), error.remedy) from None
    return None


def _answer(context: Context, explanation: Explanation, faults: list[Finding]) -> Answer:
    style = context.style
    return context.answer(faults, explanation_text(explanation, style), **explanation_data(explanation, style))
