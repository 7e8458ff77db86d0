"""What `observe` and `verify --record` both need of a ledger before they record readings in it."""

from __future__ import annotations

from pinledger.check.evaluation import Evaluation
from pinledger.core.findings import InputError
from pinledger.logs.line_class import KNOB_PREFIX
from pinledger.rules.loader import CRASHED

WORK_TREE = "work tree"
"""A record's `at`, where no commit is named."""


def refuse_lost_readings(evaluation: Evaluation) -> None:
    """Raise InputError if a module's line classes are missing, or the present records cannot be read."""
    ledger = evaluation.ledger
    if faults := [*ledger.observations.findings(), *(f for f in ledger.findings if f.rule == CRASHED.id)]:
        raise InputError(*faults)


def knobs_in_use(evaluation: Evaluation) -> set[str]:
    """Return the names of the knobs that the ledger pins, and of those that its line classes name."""
    names = set(evaluation.named)
    for line_class in evaluation.ledger.observations.declared:
        groups = (group for group in line_class.regex.groupindex if group.startswith(KNOB_PREFIX))
        names.update(line_class.depends_on or (), (group.removeprefix(KNOB_PREFIX) for group in groups))
    return names
