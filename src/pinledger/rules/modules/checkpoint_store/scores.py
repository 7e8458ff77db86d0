"""A policy's score for one file, and what a hit is worth as it ages."""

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
"""How many are tried when looking for a tie."""


class Undecided(Exception):
    def __init__(self, reason: str, remedy: str) -> None:
        self.gap = Unknown(reason, remedy)


def decayed(hits: Number, idle: Number, half_life: Number) -> Number:
    if idle <= 0 or not hits:
        return hits
    left = hits * Fraction(2 ** -float(min(Fraction(idle, half_life), Fraction(1000)))) if half_life else 0
    return left if left >= LEAST_HITS else 0


def score_formula(ledger: Builder, policy: Policy, reason: str, **figures: Any) -> Formula:
    """Of a fresh file of one token and one byte, but for `figures`."""
    fresh: dict[str, Any] = {"hits": 0, "tokens": 1, "bytes": 1, "superseded": False, "idle": Quantity.of(0, "s")}
    return ledger.supposing(policy.score, {**fresh, "reason": reason, "deliberate": reason in DELIBERATE, **figures})


class Scorer:
    def __init__(self, ledger: Builder, policy: Policy, inputs: Mapping[str, Any]) -> None:
        """`inputs` are the values of the knobs and facts that the score names."""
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
        """Of a continued snapshot with these hits, over a fresh cold checkpoint that is as dense."""
        return self("continued", 1, 1, hits, idle, False) - self("cold", 1, 1, 0, 0, False)

    def hits_to(self, win: bool) -> int | None:
        leads = ((hits, self.lead(hits)) for hits in range(MOST_HITS + 1))
        return next((hits for hits, lead in leads if lead > 0 or (lead == 0 and not win)), None)

    def win_lasts(self, hits: int, half_life: Number) -> int | None:
        """In whole seconds. None if decay never ends it."""
        ahead, behind = 0, int(20 * half_life) + 1
        if self.lead(0, behind) > 0:
            return None
        while behind - ahead > 1:
            idle = (ahead + behind) // 2
            ahead, behind = (idle, behind) if self.lead(decayed(hits, idle, half_life), idle) > 0 else (ahead, idle)
        return ahead
