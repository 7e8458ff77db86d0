"""Verdicts and readings that rest on a Compose default, where the script that starts Compose sets the variable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pinledger.core.findings import Finding, Label, Rule
from pinledger.core.source import Span
from pinledger.formulas.tree import Input
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry

DEFAULT_OVERRIDDEN = Rule(
    "compose-default-overridden",
    "warning",
    "A guard or an observation rests on the default of ${NAME:-default}, and a script that runs Compose exports NAME.",
    "take the export out of the script, and keep the value here or in an env file that Compose reads",
)


def check_launchers(entry: ServerEntry, ledger: Ledger) -> Iterator[Finding]:
    is_observed = entry.name in ledger.observations.records
    if not (entry.server.launch.defaulted and (ledger.guards or is_observed)):
        return
    from pinledger.ledger.observations.conditions import conditions_of
    from pinledger.runtimes.compose.launchers import overridden_defaults

    overridden = list(overridden_defaults(ledger.workspace, entry.server.launch))
    if not overridden:
        return
    users = {f"guard {id}": ledger.evaluator.inputs(guard.that) for id, guard in ledger.guards.items()}
    if is_observed:
        conditions = conditions_of(entry).items()
        users[f"{entry.name}.observed"] = [one.knob for name, one in conditions if not name.startswith("env.")]
    reported = set()
    for reference, export in overridden:
        user = next((user for user, knobs in users.items() if _come_through(knobs, reference.span)), None)
        if user and reference.name not in reported:
            reported.add(reference.name)
            message = f"{user} rests on the default of {reference.name}, which {export.path} exports"
            related = [Label(export, "Compose gets this instead")]
            yield DEFAULT_OVERRIDDEN.at(reference.span, message, related=related)


def _come_through(knobs: Iterable[Input], place: Span) -> bool:
    """Typed inside `place`, or computed by a sum around it."""
    spans = (piece.span for knob in knobs if knob.typed is not None for piece in knob.typed.pieces)
    return any(span.path == place.path and span.start < place.end and place.start < span.end for span in spans)
