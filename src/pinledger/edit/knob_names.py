"""Finds the knob that a name on the command line stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from pinledger.check.deployments import Address, Deployment, text_before, variables_defaulting_to
from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formulas.explanation import shown
from pinledger.formulas.guards import definition
from pinledger.formulas.tree import Formula, Input
from pinledger.formulas.values import Table, Unknown
from pinledger.rules.workflow import NOT_SETTABLE

_KEY_BEFORE = re.compile(r"""(?<![\w.-])(-{0,2}\w[\w.-]*)["']?(?:[ \t]*[=:][ \t]*|,?\s+(?:- +)?)["']?\Z""")


class NamedKnob(NamedTuple):
    """A knob of one deployment, with the place where `set` would edit it."""

    address: Address
    name: str
    """Its full name in that deployment."""
    span: Span | None
    """Where it is typed, or else where it would have to be."""
    refusal: Finding | None = None
    """Why it cannot be set."""
    is_indirect: bool = False
    """Whether it only follows from what is typed at `span`, as `ranks` does from a parallel size."""

    @property
    def place(self) -> tuple[str, int, str]:
        """An identity that is the same for one knob under two names, or in two deployments."""
        tail = self.name.rpartition(".")[2] if self.refusal else ""
        return (self.span.path, self.span.start, tail) if self.span else (self.address.path, 0, self.name)


def knobs_called(name: str, deployment: Deployment) -> list[NamedKnob]:
    """Return the knob whose full name is `name`, or else each knob that answers to it."""
    formula = look_up(name, deployment)
    if formula is not None:
        return [_knob(name, formula, deployment)]
    wanted = folded(name)
    found = [
        _knob(full, formula, deployment)
        for full, formula in deployment.named.items()
        if wanted in map(folded, short_names(full, formula, deployment))
    ]
    return each_once(found)


def each_once(knobs: Iterable[NamedKnob]) -> list[NamedKnob]:
    """Return each knob once, under the first of its names."""
    by_place: dict[tuple[str, int, str], NamedKnob] = {}
    for knob in knobs:
        by_place.setdefault(knob.place, knob)
    return list(by_place.values())


def look_up(name: str, deployment: Deployment) -> Formula | None:
    """Return the formula whose full name is `name`."""
    if name in deployment.named or deployment.evaluation is None:
        return deployment.named.get(name)
    return deployment.evaluation.ledger.find(name)


def short_names(full: str, formula: Formula, deployment: Deployment) -> Iterator[str]:
    """Yield each name that the knob called `full` answers to."""
    steps = full.split(".")
    endings = [".".join(steps[start:]) for start in range(len(steps))]
    if isinstance(formula, Input):
        endings += [formula.name, *([formula.format.name] if formula.format else [])]
        if span := formula.typed and formula.typed.editable:
            # Its flag as typed, its key in a chart's values, or the variable that it comes through.
            endings += variables_defaulting_to(span) or _KEY_BEFORE.findall(text_before(span))
            endings += _flags_before(span, deployment)
    owners = {deployment.address.server}
    for entry in deployment.servers:
        owners |= {entry.name, entry.server.name} if full.startswith(f"{entry.name}.") else set()
    yield from endings
    yield from (f"{owner}.{ending}" for owner in owners - {""} for ending in endings)


def _flags_before(span: Span, deployment: Deployment) -> Iterator[str]:
    """Yield the flag as it is spelt in the command, when its value is typed somewhere else."""
    for entry in deployment.servers:
        for flag, value in pairwise(entry.server.launch.argv):
            if flag.value.startswith("-") and value.span == span:
                yield flag.value


def typed_text(leaf: Input) -> Text | None:
    """Return the text in which an input is typed, which for a fact is in its ledger."""
    is_stated = leaf.kind == "fact" and leaf.span is not None and not isinstance(leaf.value, Table)
    return Text.at(leaf.span) if leaf.span and is_stated else leaf.typed


def folded(name: str) -> str:
    """Return a spelling that a knob and its flag share."""
    return name.replace(".--", ".").lstrip("-").replace("-", "_")


def _knob(name: str, formula: Formula, deployment: Deployment) -> NamedKnob:
    evaluator, address = deployment.evaluator, deployment.address
    leaf = definition(formula, evaluator)
    if not isinstance(leaf, Input):
        inputs = evaluator.inputs(leaf)
        typed = [part for part in inputs if part.typed is not None]
        is_of_server = any(
            formula is derived for entry in deployment.servers for derived in entry.server.derived.values()
        )
        if is_of_server and len(typed) == 1:
            return _knob(name, typed[0], deployment)._replace(is_indirect=True)
        parts = ", ".join(part.name for part in (typed or inputs)[:6])
        span = getattr(formula, "span", None)
        remedy = f"set what it follows from: {parts}" if parts else ""
        return NamedKnob(address, name, span, NOT_SETTABLE.at(span, f"{name} is worked out, not typed", remedy))
    text = typed_text(leaf)
    if text is not None and text.editable is not None:
        return NamedKnob(address, name, text.editable)
    if text is None and isinstance(leaf.value, Unknown) and leaf.value.reported and deployment.input_errors:
        cause = deployment.input_errors[0]
        refusal = NOT_SETTABLE.at(cause.span, f"{name} cannot be read: {cause.message}", cause.remedy)
        return NamedKnob(address, name, leaf.span, refusal)
    why, remedy = _why_not(leaf, shown(leaf, evaluator))
    return NamedKnob(address, name, leaf.span, NOT_SETTABLE.at(leaf.span, f"{name} {why}", remedy))


def _why_not(leaf: Input, value: str) -> tuple[str, str]:
    if leaf.kind == "observation":
        return "is measured, not set", "record a new reading with `pinledger observe`"
    if leaf.origin == "engine-default":
        figure = "" if value == "unknown" else f" ({value})"
        return f"is at the engine's default{figure}, so there is no text to edit", "add its flag or variable by hand"
    if leaf.typed is None:
        return ("is a switch" if isinstance(leaf.value, bool) else "is not typed as one value"), ""
    if leaf.typed.unknown:
        return f"has no value here to edit: {leaf.typed.unknown}", "write the value itself in the repository"
    places = dict.fromkeys(f"{piece.span.path}:{piece.span.line}" for piece in leaf.typed.pieces)
    if len({piece.origin for piece in leaf.typed.pieces}) == len(places) == 1:
        return "is not typed as it is read: it has escapes or line breaks, or is converted", ""
    return f"is put together from several places ({', '.join(places)})", "set one of its variables, or edit it by hand"
