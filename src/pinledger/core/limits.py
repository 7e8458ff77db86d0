"""Bounds on the work that any input can ask for. Each is far above real use."""

from pinledger.core.findings import Rule

FILE_BYTES = 8 * 2**20
NESTING = 100
DOCUMENT_NODES = 300_000
"""In one file, with every alias expanded."""
INCLUDE_DEPTH = 32
EXPANDED_CHARACTERS = 2**20
"""In one value, after variables and macros are substituted."""
FORMULA_CHARACTERS = 4_000
NUMBER_DIGITS = 40
"""As typed."""
NUMBER_BITS = 2_048
"""In the numerator or denominator of a computed number."""
SOLVER_STEPS = 2_000
"""Ranges tried for one knob."""

OVER_LIMIT = Rule(
    "input-over-limit",
    "error",
    "An input is larger or deeper than pinledger will read.",
    "split or simplify it; if it is not a deployment file, list it in .pinledgerignore",
)
