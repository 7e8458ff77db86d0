"""Scores files under an eviction policy, and decays their hits."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from pinledger.api import Builder, Formula, Quantity, Unknown
from pinledger.rules.modules.checkpoint_store.parameters import Policy

Number = int | Fraction

DELIBERATE = ("cold", "evict", "shutdown")
LEAST_HITS = Fraction(1, 100)
"""Decayed below this, hits count as none."""
MOST_HITS = 100
"""The most hits that are tried when looking for a tie."""


class Undecided(Exception):
    """Stops a simulation that cannot reach a verdict."""

    def __init__(self, reason: str, remedy: str) -> None:
        self.gap = Unknown(reason, remedy)


def decayed(hits: Number, idle: Number, half_life: Number) -> Number:
    """Return what `hits` are worth after `idle` seconds."""
    if idle <= 0 or not hits:
        return hits
    left = hits * Fraction(2 ** -float(min(Fraction(idle, half_life), Fraction(1000)))) if half_life else 0
    return left if left >= LEAST_HITS else 0


def score_formula(ledger: Builder, policy: Policy, reason: str, **figures: Any) -> Formula:
    """Return the score of a fresh file of one token and one byte, with `figures` replacing those defaults."""
    fresh: dict[str, Any] = {"hits": 0, "tokens": 1, "bytes": 1, "superseded": False, "idle": Quantity.of(0, "s")}
    return ledger.supposing(policy.score, {**fresh, "reason": reason, "deliberate": reason in DELIBERATE, **figures})


class Scorer:
    """Evaluates a policy's score for files, and remembers each result."""

    def __init__(self, ledger: Builder, policy: Policy, inputs: Mapping[str, Any]) -> None:
        """Take in `inputs` the values of the knobs and facts that the score names."""
        self._ledger = ledger
        self._policy = policy
        self._inputs = inputs
        self._uses_idle = "idle" in str(policy.score)
        self.known: dict[tuple[Any, ...], Number] = {}

    def __call__(
        self, reason: str, tokens: Number, size: Number, hits: Number, idle: Number, superseded: bool
    ) -> Number:
        key = (reason, tokens, size, hits, idle if self._uses_idle else 0, superseded)
        if key not in self.known and size:
            figures = {"tokens": tokens, "bytes": size, "hits": Quantity.of(hits), "idle": Quantity.of(idle, "s")}
            formula = score_formula(
                self._ledger, self._policy, reason, **self._inputs, **figures, superseded=superseded
            )
            score = self._ledger.evaluate(formula)
            if not (isinstance(score, Quantity) and score.is_exact):
                raise Undecided(f"the score of a {reason} file is not one number", "correct the policy's score")
            self.known[key] = score.low
        return self.known.get(key, 0)

    def lead(self, hits: Number, idle: Number = 0) -> Number:
        """Return how far a continued snapshot with these hits scores above a fresh, equally dense cold file."""
        return self("continued", 1, 1, hits, idle, False) - self("cold", 1, 1, 0, 0, False)

    def hits_to(self, win: bool) -> int | None:
        """Return the fewest hits with which a snapshot wins, or at least ties. Return None if none do."""
        leads = ((hits, self.lead(hits)) for hits in range(MOST_HITS + 1))
        return next((hits for hits, lead in leads if lead > 0 or (lead == 0 and not win)), None)

    def win_lasts(self, hits: int, half_life: Number) -> int | None:
        """Return the whole seconds for which a snapshot with these hits stays ahead, or None if it always does."""
        ahead, behind = 0, int(20 * half_life) + 1
        if self.lead(0, behind) > 0:
            return None
        while behind - ahead > 1:
            idle = (ahead + behind) // 2
            ahead, behind = (idle, behind) if self.lead(decayed(hits, idle, half_life), idle) > 0 else (ahead, idle)
        return ahead
