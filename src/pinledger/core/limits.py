"""Bounds on the work that any input can ask for. Each is far above real use."""

from pinledger.core import quantities
from pinledger.core.findings import Rule
from pinledger.core.source import Span

FILE_BYTES = 8 * 2**20
TOO_LARGE = f"it is larger than {FILE_BYTES // 2**20} MiB"
FILE_LINES = 500_000
NESTING = 100
TOO_DEEP = f"nested more than {NESTING} levels deep"
DOCUMENT_NODES = 500_000
"""The most nodes in one file, with every alias expanded. A rendered Deployment with its Service is about 350."""
SETTINGS = 50_000
"""The most settings in one TOML or INI file, which are slower to read and never as large."""
INCLUDE_DEPTH = 32
EXPANDED_CHARACTERS = 2**20
"""The longest that one value may be, after variables and macros are substituted."""
SERVER_STEPS = 200_000
"""The most steps for all the servers of one file. A word of a command is about one step."""
LEDGER_CHARACTERS = 2**17
SELECTED_ITEMS = 10_000
"""The most items that one `[*]` name may select."""
FORMULA_CHARACTERS = 4_000
NUMBER_DIGITS = quantities.NUMBER_DIGITS
NUMBER_BITS = 2_048
"""The most bits in the numerator or denominator of a computed number."""
MENDED_GUARDS = 20
"""The most failing guards of one ledger for which a fix is looked for."""
UNKNOWN_NAMES = 20
"""The most unknown names that are reported for one ledger."""
SOLVER_STEPS = 2_000
"""The most ranges that are tried for one knob."""

OVER_LIMIT = Rule(
    "input-over-limit",
    "error",
    "An input is larger or deeper than pinledger will read.",
    "split or simplify it; if it is not a deployment file, list it in .pinledgerignore",
)


class Work:
    """Counts steps against one limit, for work that several smaller limits would otherwise multiply."""

    def __init__(self, most: int, what: str) -> None:
        self.most = self.left = most
        self.what = what

    def spend(self, steps: int, at: Span) -> None:
        """Count `steps` more. Raises InputError, pointing at `at`, past the limit."""
        self.left -= steps
        if self.left < 0:
            raise OVER_LIMIT.error(at, f"{self.what} takes more than {self.most:,} steps")
