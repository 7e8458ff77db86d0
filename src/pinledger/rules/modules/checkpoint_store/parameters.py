"""The parameters of `checkpoint_store`, and the policies that ship with it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from pinledger.api import Expression, RuleParameters

MOST_SCENARIOS = 20
MOST_FILES = 500
"""The limit for one scenario, counting the snapshots of its prefills."""

POLICIES = {
    "density": {"score": "(hits + 1) * tokens / bytes"},
    "checkpoint-boost": {"score": "(hits + cases(deliberate, 4, 1)) * tokens / bytes"},
    "superseded-discount": {
        "score": "(hits + 1) * tokens / bytes * cases(deliberate, 2, 1)"
        " * cases(superseded, 0.05 + 0.45 * hits / (hits + 1), 1)",
        "evicts": "before-write",
    },
}


class Policy(RuleParameters):
    score: Expression
    """A formula over `hits`, `tokens`, `bytes`, `reason`, `deliberate`, `superseded` and `idle`. Lowest goes first."""
    evicts: Literal["after-write", "before-write"] = "after-write"
    """When eviction runs. With `after-write`, the new file is protected for that one round."""
    name: str = "own"


def _expand_policy(given: Any) -> Any:
    """Expand a shipped policy's name into its definition."""
    if isinstance(given, str) and given not in POLICIES:
        raise ValueError(f"use one of {', '.join(POLICIES)}, or give your own as `{{score: FORMULA}}`")
    return {**POLICIES[given], "name": given} if isinstance(given, str) else given


class CheckpointFile(RuleParameters):
    reason: Literal["cold", "continued", "evict", "shutdown", "agent-system", "agent-session", "unknown"]
    tokens: Expression
    size: Expression | None = None
    """The file's size. By default, it follows from `token_size` and `file_overhead`."""
    written_at: Expression | None = None
    """When the file is written. Without it, the file is on the disk when the server starts."""
    hits: Expression | None = None
    idle: Expression | None = None
    """How long before the start it was last used."""
    loaded_at: list[Expression] = Field([], max_length=MOST_FILES)
    conversation: str = ""
    """Files that share it, or that have a prefill's name for it, hold prefixes of one text."""

    @model_validator(mode="after")
    def _written_file_has_no_history(self) -> "CheckpointFile":
        if self.written_at is not None and (self.hits is not None or self.idle is not None):
            raise ValueError("hits and idle are for a file that is already on the disk; use loaded_at")
        return self


class Prefill(RuleParameters):
    tokens: Expression
    """The length of the whole prompt."""
    tokens_per_second: Expression
    starts_at: Expression | None = None
    cached: Expression | None = None
    """Tokens that need no prefill."""


class StoreScenario(RuleParameters):
    files: dict[str, CheckpointFile] = Field(min_length=1, max_length=MOST_FILES)
    prefills: dict[str, Prefill] = Field({}, max_length=MOST_FILES)
    keeps: str
    """The file that must survive."""
    duration: Expression | None = Field(None, alias="for")
    """How long the file must survive after its write. By default, until nothing more happens."""
    budget: Expression | None = None

    @model_validator(mode="after")
    def _keeps_one_of_its_files(self) -> "StoreScenario":
        if self.keeps not in self.files:
            raise ValueError(f"`keeps` must be one of its files: {', '.join(self.files)}")
        return self


class Parameters(RuleParameters):
    policy: Annotated[Policy, BeforeValidator(_expand_policy)]
    server: str | None = None
    """A ds4-server source. Its flags give each of the next seven that is left out."""
    window: Expression | None = None
    budget: Expression | None = None
    interval: Expression | None = None
    align: Expression | None = None
    trim: Expression | None = None
    min_tokens: Expression | None = None
    cold_max: Expression | None = None
    half_life: Expression | None = None
    """The time in which a file's hits halve. By default, 6 h."""
    token_size: Expression | None = None
    file_overhead: Expression | None = None
    scenarios: dict[str, StoreScenario] = Field(min_length=1, max_length=MOST_SCENARIOS)
