"""Holds a server to the constraints that its engine declares."""

from __future__ import annotations

from functools import lru_cache

from pinledger.core.findings import Label
from pinledger.engines.constraints import NOT_DIVISIBLE, Constraint, Facts, UndecidedError
from pinledger.engines.engine import Engine
from pinledger.engines.flags import Version
from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.server import Server
from pinledger.formulas.tree import Formula, Input
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.card_room import known_products, newest_capability
from pinledger.rules.builtin.checklist import Check, Checklist


def check_constraints(checks: Checklist, entry: ServerEntry) -> None:
    """Check each constraint that applies to the server's version and to the knobs that it sets."""
    server, host = entry.server, None if checks.ledger is None else checks.ledger.host
    cards = [card.memory for card in host.cards if entry in card.runs] if host else []
    products = known_products(checks, entry)
    facts = Facts(server, checks.evaluator, entry.model, host.ram if host else None, cards, [])
    facts.newest_capability, facts.products = newest_capability(products), [product for product, _ in products]
    facts.has_unseen_arguments = bool(server.unresolved) or _has_unseen_entrypoint(server)
    set_knobs = frozenset([name for name, knob in server.knobs.items() if knob.origin != "engine-default"])
    for constraint in _applicable(server.engine, server.version, set_knobs):
        facts.consulted = [server.knobs[name] for name in constraint.knobs if name in set_knobs]
        try:
            holds = constraint.requires(facts) if constraint.when is None or constraint.when(facts) else True
        except UndecidedError:
            continue
        if isinstance(holds, Formula):
            _require(checks, entry, constraint, holds, facts)
        elif not holds:
            _report(checks, entry, constraint, facts)


@lru_cache(maxsize=256)
def _applicable(engine: Engine, version: Version | None, set_knobs: frozenset[str]) -> list[Constraint]:
    """Return the constraints that bear on a server. Servers that are set up alike share the list."""
    return [
        constraint
        for constraint in engine.constraints()
        if (not constraint.knobs or not set_knobs.isdisjoint(constraint.knobs))
        and (constraint.versions is None or constraint.versions.include(version))
    ]


def _has_unseen_entrypoint(server: Server) -> bool:
    launch, word = server.launch, server.engine.signs.word
    return launch.after_entrypoint and not server.is_official and all(word not in each.value for each in launch.argv)


def _wording(entry: ServerEntry, constraint: Constraint, facts: Facts) -> str:
    message = constraint.message if isinstance(constraint.message, str) else constraint.message(facts)
    return message.replace("{engine}", entry.server.engine.title)


def _with_value(message: str, knobs: list[Input]) -> str:
    return message.replace("{value}", str(knobs[0].value)) if knobs else message


def _report(checks: Checklist, entry: ServerEntry, constraint: Constraint, facts: Facts) -> None:
    """Report a failure at the first knob that the constraint read, with the others beside it."""
    knobs = list(facts.consulted)
    first, *others = [*dict.fromkeys(knob.span for knob in knobs if knob.span)] or [entry.server.launch.span]
    related = [Label(span, "with this") for span in others]
    message, severity = _with_value(_wording(entry, constraint, facts), knobs), constraint.severity(entry.server)
    checks.report(constraint.rule.at(first, message, constraint.fix, severity=severity, related=related), entry)


def _require(checks: Checklist, entry: ServerEntry, constraint: Constraint, that: Formula, facts: Facts) -> None:
    knobs, wording = facts.consulted, _wording(entry, constraint, facts)
    server, rule, inputs = entry.server, constraint.rule, checks.evaluator.inputs(that)
    at = knobs[0].span if knobs else entry.span
    if checks.ledger and entry.model is None and any(leaf.value is FROM_THE_MODEL for leaf in inputs):
        message = f"{rule.id} is not checked against the window, which is the model's own"
        checks.skip(entry, at, message, "run `pinledger lock`")
    checks.require(
        Check(
            rule,
            that,
            _with_value(wording, knobs),
            entry,
            constraint.fix,
            constraint.severity(server),
            at=None if any(leaf.kind == "knob" for leaf in inputs) else at,
            subject=constraint.group or wording,
            is_about_ranks=rule is NOT_DIVISIBLE or any(name in server.parallel_sizes() for name in constraint.knobs),
        )
    )
