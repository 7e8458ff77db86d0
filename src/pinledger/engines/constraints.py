"""The form in which an engine lists the settings that it refuses, or that start and then hurt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from pinledger.core.findings import Rule, Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.engines.flags import Version
from pinledger.engines.settings import Settings, given, is_several
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.tree import Formula, Input, Operand, remainder
from pinledger.formulas.values import Unknown, Value
from pinledger.hardware.products import Product
from pinledger.models.config import ModelConfig

CONFLICT = Rule(
    "flags-conflict",
    "error",
    "Each flag is valid alone, but the engine refuses to start with them together, or with this model.",
    "change one of them",
)
NOT_DIVISIBLE = Rule(
    "ranks-do-not-divide",
    "error",
    "A parallel size does not divide the model's heads, or another parallel size, so the server does not start.",
    "use a size that divides it, and pipeline parallelism for any GPUs that are left",
)
BATCH_TOO_SMALL = Rule(
    "batch-too-small",
    "error",
    "vLLM's token budget is below one token a sequence, or below the window while chunked prefill is off.",
    "raise --max-num-batched-tokens",
)
ABOVE_POOL = Rule(
    "window-above-pool",
    "error",
    "The KV pool does not hold one request of the full window.",
    "lower the window, or give the cache more memory",
)
ABOVE_RAM = Rule(
    "host-memory-above-ram",
    "error",
    "The caches and offloads of the servers that run together leave nothing of the host's RAM.",
    "lower them: most are taken once for each rank",
)
CARD_TOO_OLD = Rule(
    "card-too-old",
    "error",
    "The engine, its data type or the model's quantization needs a higher compute capability than the card has.",
    "use another type or quantization, or a newer card",
)
_T = TypeVar("_T")


class UndecidedError(Exception):
    """A constraint asked for something that is absent or unknown, so it says nothing of this server."""


def known(fact: _T | None) -> _T:
    """Return `fact`. Raises UndecidedError if it is None."""
    if fact is None:
        raise UndecidedError
    return fact


def divides(part: Operand, whole: Operand) -> Formula:
    return remainder(whole, part) == 0


class Facts(Struct):
    """What a constraint can ask of a server, its model and its host.

    A question that has no answer raises UndecidedError, so a constraint needs no guard against what is missing.
    """

    settings: Settings
    evaluator: Evaluator
    model_config: ModelConfig | None
    ram: Input | None
    card_memory: Sequence[Input]
    """The memory of each card that a ledger puts the server on."""
    consulted: list[Input]
    """The deployment's settings that the current constraint has read, at which its finding points."""
    newest_capability: Input | None = None
    """The highest compute capability among the cards that the server may have, if all are known NVIDIA cards."""
    products: Sequence[Product] = ()
    """Each model of card that the server may have. It is empty unless all are known."""
    has_unseen_arguments: bool = False
    """Whether an unresolved word, or an image's own entrypoint, may give flags that were not read."""

    def __getitem__(self, name: str) -> Formula:
        """Return a knob or a derived value such as `window`, for arithmetic. It may be a default, or unknown."""
        derived = self.settings.derived
        return derived[name] if name in derived else known(self.settings.knobs.get(name))

    @property
    def model(self) -> ModelConfig:
        return known(self.model_config)

    @property
    def capability(self) -> Input:
        return known(self.newest_capability)

    def has(self, name: str) -> bool:
        """Return whether the deployment sets a knob."""
        knob = given(self.settings, name)
        if knob is not None:
            self.consulted.append(knob)
        return knob is not None

    def value(self, name: str) -> Value | None:
        """Return a knob's value or default, or None if it has neither. Raises UndecidedError if it is unknown."""
        self.has(name)
        knob = self.settings.knobs.get(name)
        if knob is not None and isinstance(knob.value, Unknown):
            raise UndecidedError
        return None if knob is None else knob.value

    def is_on(self, name: str) -> bool:
        return self.value(name) is True

    def is_several(self, name: str) -> bool:
        return self.has(name) and is_several(self.settings, name)

    def number(self, name: str) -> Number:
        """Return a knob or a derived value in base units. Raises UndecidedError if it is unknown."""
        self.has(name)
        value = value_or_unknown(self[name], self.evaluator)
        return known(value.low if isinstance(value, Quantity) else None)


Message = str | Callable[[Facts], str]


class Versions(NamedTuple):
    """The releases from `since` up to, and not including, `before`."""

    since: Version = ()
    before: Version | None = None

    def include(self, version: Version | None) -> bool:
        """Return whether `version` is among them. An unknown version is taken to be the newest."""
        if version is None:
            return self.before is None
        return self.since <= version and (self.before is None or version < self.before)


SOME_VERSIONS = Versions()
"""For a constraint that differs between releases, where the bounds are not known or `when` decides them."""


class Constraint(Struct, frozen=True, kw_only=True):
    """One thing that an engine requires of its settings."""

    knobs: tuple[str, ...]
    """It is checked when the deployment sets any of these. With none, it is checked on every server."""
    when: Callable[[Facts], bool] | None = None
    requires: Callable[[Facts], Formula | bool]
    """Returns what must hold. State arithmetic as a formula, so that a failure is explained and gets fixes."""
    message: Message
    """`{engine}` is the engine's title, and `{value}` the knob's value.

    For a formula, `{left}` and `{right}` are its sides, and `{by}` the shortfall.
    """
    fix: str
    upstream: str
    """The file, and the function if there is one, where the engine's source enforces it."""
    versions: Versions | None = None
    """None if it holds in every release."""
    effect: Literal["refused", "likely-refused", "harmful"] = "refused"
    rule: Rule = CONFLICT
    group: str = ""
    """Of a server's failures in one rule and group, only the first is reported."""

    def severity(self, settings: Settings) -> Severity:
        """Return how firm a failure is. Only a refusal that is certain for this build is an error."""
        severity: Severity = "error" if self.effect == "refused" else "warning"
        return settings.unless_altered(severity) if self.versions is None else settings.by_version(severity)
