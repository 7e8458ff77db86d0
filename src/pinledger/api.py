"""The names that a rule module imports. They keep working in every later release.

A rule module is one Python file with a `Parameters` model and a `build(ledger, given)` function. It may also list, in
`LINES`, the classes of line that `observe` should record for it.
"""

from pinledger.core.findings import Fix
from pinledger.core.quantities import Quantity
from pinledger.formulas.tree import (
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
from pinledger.formulas.values import Judgement, Unknown
from pinledger.ledger.builder import Builder, Expression, RuleParameters
from pinledger.ledger.entries import Entry
from pinledger.ledger.observations.dependencies import depending_on
from pinledger.logs.line_class import LineClass
from pinledger.logs.wrong_pools import why_not_a_pool

__all__ = [
    "Builder",
    "Entry",
    "Expression",
    "Fix",
    "Formula",
    "Judgement",
    "LineClass",
    "Quantity",
    "RuleParameters",
    "Unknown",
    "absolute",
    "cases",
    "ceil",
    "computed",
    "depending_on",
    "floor",
    "log2",
    "lookup",
    "maximum",
    "minimum",
    "remainder",
    "round_up",
    "total",
    "why_not_a_pool",
]
