"""An evaluated ledger as plain data: what is reported, and what is pinned."""

from __future__ import annotations

from pinledger.check.evaluation import Evaluation
from pinledger.check.report import GuardReport, LedgerReport, ValueReport
from pinledger.core.quantities import Quantity
from pinledger.core.secrets import MASK, mask
from pinledger.formulas import arithmetic
from pinledger.formulas.explanation import budget, shown_value, value_or_unknown
from pinledger.formulas.guards import Outcome
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Value
from pinledger.ledger.pins import DEFAULT_MARK, SECTIONS


def ledger_report(evaluation: Evaluation, with_budgets: bool = False) -> LedgerReport:
    ledger, evaluator = evaluation.ledger, evaluation.ledger.evaluator
    report = LedgerReport(ledger.path, findings=list(evaluation.findings), waived=list(evaluation.waived))
    report.servers = [(entry.server.path, entry.server.name) for entry in ledger.servers]
    record = report.record = {section: {} for section in SECTIONS}
    for name, node in evaluation.named.items():
        value = node.value if isinstance(node, Input) else value_or_unknown(node, evaluator)
        text = shown_value(node, value, evaluator)
        report.values[name] = value_report(text, value)
        if isinstance(node, Input):
            record[f"{node.kind}s"][name] = text + DEFAULT_MARK if node.origin == "engine-default" else text
        else:
            record["values"][name], record["formulas"][name] = text, str(node.formula)
    for name, fact in ledger.spec.facts.items():
        if fact.under and name in record["facts"]:
            record["facts"][name] += mask(f", under {', '.join(f'{k} = {v}' for k, v in fact.under.items())}")
    for outcome in evaluation.outcomes:
        guard, summary = outcome.guard, summarise(outcome)
        # One that only warns is pinned and gives its finding, but has no verdict: a guard that fails always blocks.
        if guard.severity == "error":
            drawn = budget(guard.that, evaluator) if with_budgets and not outcome.is_silent else None
            report.guards[guard.id] = GuardReport(outcome.verdict, summary, drawn)
        marks = [
            mark for mark, is_so in (("after boot", guard.after_boot), ("warns", guard.severity != "error")) if is_so
        ]
        condition = mask(str(guard.that)) if '"' in str(guard.that) else str(guard.that)
        record["guards"][guard.id] = summary
        record["conditions"][guard.id] = f"{condition} ({', '.join(marks)})" if marks else condition
    record["waivers"] = evaluation.waivers.record()
    return report


def value_report(text: str, value: Value) -> ValueReport:
    """`text` is `value` as it is shown. A secret has no figures."""
    if isinstance(value, Quantity) and text != MASK:
        return ValueReport(text, value.low, value.high)
    return ValueReport(text)


def summarise(outcome: Outcome) -> str:
    """Such as `holds, 152 MiB spare`."""
    slack = outcome.slack
    verdict = "warns" if outcome.verdict == "fails" and outcome.guard.severity != "error" else outcome.verdict
    if outcome.judgement is not None:
        return f"{verdict}, {outcome.judgement.summary}"
    if slack is None:
        return verdict
    if slack.low == slack.high == 0:
        return f"{verdict}, equal"
    return f"{verdict}, {arithmetic.negate(slack)} short" if slack.high <= 0 else f"{verdict}, {slack} spare"
