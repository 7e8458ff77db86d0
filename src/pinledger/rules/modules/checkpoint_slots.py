"""A checkpoint store in host memory that grows with the server's slots."""

from pinledger.api import Builder, Expression, RuleParameters, minimum


class Parameters(RuleParameters):
    slots: Expression
    """Requests that run at once."""
    per_slot: Expression
    """Checkpoints kept for each."""
    size: Expression
    """Of one checkpoint."""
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
