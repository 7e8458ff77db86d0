"""What a rule module imports. These names keep working in every later release.

A rule module is one Python file with a `Parameters` model and a `build(ledger, given)` function.
"""

from pinledger.core.findings import Fix
from pinledger.core.formulas import (
    Formula,
    absolute,
    cases,
    ceil,
    computed,
    floor,
    log2,
    lookup,
    maximum,
    minimum,
    remainder,
    round_up,
    total,
)
from pinledger.core.quantities import Quantity
from pinledger.core.values import Judgement, Unknown
from pinledger.ledger.builder import Builder, Expression, RuleParameters
from pinledger.ledger.entries import Entry

__all__ = [
    "Builder",
    "Entry",
    "Expression",
    "Fix",
    "Formula",
    "Judgement",
    "Quantity",
    "RuleParameters",
    "Unknown",
    "absolute",
    "cases",
    "ceil",
    "computed",
    "floor",
    "log2",
    "lookup",
    "maximum",
    "minimum",
    "remainder",
    "round_up",
    "total",
]
