"""Keeps a card that is only a guess from giving an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from pinledger.core.findings import Finding, InputError, Rule
from pinledger.formulas.guards import Guard
from pinledger.ledger.ledger import HOST, Ledger

CARD_GUESSED = Rule(
    "card-guessed",
    "note",
    "A ledger marks a card as a guess, so whatever rests on that card only warns.",
    "correct the card if need be, and delete its `guess:`",
)
_ONLY_WARNS = "this is only a warning while the card is a guess; delete its `guess:` to make it block"


def with_mild_guesses(check: Callable[[], Iterable[Finding]], ledger: Ledger) -> Iterator[Finding]:
    """Yield the findings of `check` and a note on each guess. An error that needs a guessed card becomes a warning."""
    findings, cards = list(check()), ledger.host.cards
    certain = set()
    if any(finding.severity == "error" for finding in findings):
        # Checking again without the guesses spares each rule from having to know of them.
        ledger.host.cards = [card for card in cards if not card.guess]
        try:
            certain = {_identity(finding) for finding in check()}
        finally:
            ledger.host.cards = cards
    for finding in findings:
        is_doubtful = finding.severity == "error" and _identity(finding) not in certain
        yield replace(finding, severity="warning", details=[*finding.details, _ONLY_WARNS]) if is_doubtful else finding
    for card in cards:
        if card.guess:
            message = f"{card.name} is a guess from {card.guess}, so it only gives warnings; "
            span = ledger.node(HOST, "gpus", card.name, "guess").span
            yield CARD_GUESSED.at(span, message + "confirm it by deleting `guess:`")


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.severity, finding.server, finding.span and (finding.span.path, finding.span.start)


def mild_if_guessed(guard: Guard, ledger: Ledger) -> Guard:
    """Return a guard as one that only warns, if it rests on a guessed card."""
    guessed = {fact for card in ledger.host.cards if card.guess for fact in card.facts().values()}
    with suppress(InputError):  # It is reported when the guard is judged.
        if not guessed.isdisjoint(ledger.evaluator.inputs(guard.that)):
            return replace(guard, severity="warning")
    return guard
