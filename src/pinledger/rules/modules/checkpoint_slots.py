"""Sizes a checkpoint store in host memory that grows with the server's slots."""

from pinledger.api import Builder, Expression, RuleParameters, minimum


class Parameters(RuleParameters):
    slots: Expression
    """The number of requests that run at once."""
    per_slot: Expression
    """The number of checkpoints kept for each slot."""
    size: Expression
    """The size of one checkpoint."""
    at_most: Expression | None = None
    """The engine's own cap on the number of checkpoints."""
    budget: Expression | None = None


def build(ledger: Builder, given: Parameters) -> None:
    wanted = given.slots * given.per_slot
    count = ledger.value("checkpoint_slots", wanted if given.at_most is None else minimum(wanted, given.at_most))
    store = ledger.value("checkpoint_store", count * given.size, unit="MiB")
    if given.budget is not None:
        ledger.guard(
            "checkpoints-within-budget", store <= given.budget, message="checkpoints take {by} more than their budget"
        )
