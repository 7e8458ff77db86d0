"""Refuses an edit that would change no effective value."""

from __future__ import annotations

from collections.abc import Iterable

from pinledger.check.deployments import Deployment
from pinledger.core.findings import InputError, Label
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.edit.knob_names import NamedKnob, knobs_called
from pinledger.formulas.tree import Input
from pinledger.rules.workflow import NOT_SETTABLE


def as_ledger_reads(knob: NamedKnob, ledger: Deployment, source: str) -> list[NamedKnob]:
    """Return a lone server's knob as it is with the env files and overrides that a ledger gives that server."""
    if found := knobs_called(f"{source}.{knob.name}", ledger) or _variable(knob.name, ledger):
        return found
    message = f"{knob.name} has no effect with the files that {ledger.address.path} gives {source}"
    return [knob._replace(refusal=NOT_SETTABLE.at(knob.span, message, "set it in one of those files"))]


def _variable(name: str, ledger: Deployment) -> list[NamedKnob]:
    """Return the variable of that bare name, which is only part of a value."""
    return knobs_called(name, ledger) if name in ledger.named else []


def refuse_if_overridden(knob: NamedKnob, readers: Iterable[Deployment]) -> None:
    """Raise InputError if each of `readers` that takes the knob's text replaces it with a later setting."""
    place, winner = knob.span, None
    assert place is not None
    for one in readers:
        rested_on = one.evaluation.named.values() if one.evaluation else ()
        texts = [leaf.typed for leaf in rested_on if isinstance(leaf, Input)]
        for server in (entry.server for entry in one.servers):
            lost = {id(loser.typed): later for loser, later in server.overridden if _holds(loser.typed, place)}
            winner = next(iter(lost.values()), winner)
            given = (*server.launch.argv, *server.launch.env.values(), server.launch.container.image)
            texts += [*(text for text in given if id(text) not in lost), *(k.typed for k in server.knobs.values())]
        if any(_holds(text, place) for text in texts):
            return
    if winner is not None and winner.span:
        message = f"setting {knob.name} would change nothing, since another setting overrides it"
        related = [Label(winner.span, "this one counts")]
        raise InputError(NOT_SETTABLE.at(place, message, f"set {winner.name}", related=related))


def _holds(text: Text | None, place: Span) -> bool:
    spans = (piece.span for piece in text.pieces) if text else ()
    return any(span.path == place.path and span.start <= place.end and place.start <= span.end for span in spans)
