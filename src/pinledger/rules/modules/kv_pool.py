"""Checks an observed KV pool against what the server is asked to hold. The pool is never computed."""

from difflib import get_close_matches
from typing import Any, Literal

from pydantic import model_validator

from pinledger.api import Builder, Expression, Formula, RuleParameters, Unknown, why_not_a_pool

_CANNOT_BE_STATED = "a KV pool is read from the pool line, and cannot be stated"
_PARAMETER_OF = {
    "one-request-fits": "source",
    "pool-meets-minimum": "at_least",
    "over-commit-within-limit": "over_commit_limit",
    "cache-format-resolves": "cache_format",
    "preemptions-within-limit": "preemptions_limit",
}


class Parameters(RuleParameters):
    source: str
    """The source whose boot log is observed."""
    window: Expression | None = None
    slots: Expression | None = None
    """The window and the slots default to the server's own."""
    at_least: Expression | None = None
    """The pool that was ordered, in tokens."""
    over_commit_limit: Expression | None = None
    """The most that slots x window may be, as a multiple of the pool."""
    cache_format: str | None = None
    """The format that the engine must resolve to, which need not be what the flag asks for."""
    preemptions_limit: Expression | None = None
    settle: Literal["after-boot", "before-merge"] = "after-boot"
    """Whether a guard that lacks its observation is owed, or blocks."""

    @model_validator(mode="before")
    @classmethod
    def _takes_no_pool(cls, given: Any) -> Any:
        for key, typed in given.items() if isinstance(given, dict) else ():
            # A misspelt parameter is left to get its suggestion.
            if not get_close_matches(key, cls.model_fields, cutoff=0.85):
                why = why_not_a_pool(key) or why_not_a_pool(str(typed))
                if why or "pool" in key:
                    raise ValueError(f"there is no parameter {key}: {why or _CANNOT_BE_STATED}")
        return given


def build(ledger: Builder, given: Parameters) -> None:
    def observed(reading: str) -> Formula:
        return ledger.formula(f"{given.source}.observed.{reading}")

    def guard(id: str, that: Formula, message: str, remedy: str) -> None:
        after_boot = given.settle == "after-boot"
        ledger.guard(id, that, message=message, remedy=remedy, after_boot=after_boot, at=(_PARAMETER_OF[id],))

    keys = _keys_of_source(ledger, given.source)
    window, slots = (_given_or_knob(ledger, given, name, keys) for name in ("window", "slots"))
    if given.window is None and isinstance(ledger.evaluate(window), Unknown):
        window = observed("window")  # the model's own, or the longest that fits
    pool = ledger.value("kv_pool", observed("kv_pool"), unit="tokens")
    demand = ledger.value("kv_demand", slots * window, unit="tokens")
    over_commit = ledger.value("over_commit", demand / pool)

    # Before 0.21, vLLM prints a pool for a hybrid model that can be far below what it holds.
    is_vllm = "engine" in keys and ledger.evaluate(ledger.formula(f"{given.source}.engine")) == "vllm"
    if is_vllm or not isinstance(ledger.evaluate(observed("concurrency")), Unknown):
        fits, message = observed("concurrency") >= 1, "the pool holds {left} of one full-length request"
    else:
        fits, message = window <= pool, "one full-length request is {by} above the pool"
    guard("one-request-fits", fits, message, "lower the window, or give the cache more memory")

    if given.at_least is not None:
        message = "the observed pool is {left}, which is {by} short of the order"
        guard("pool-meets-minimum", pool >= given.at_least, message, "give the cache more memory, and observe again")
    if given.over_commit_limit is not None:
        message = "slots x window is {left} times the pool, and the limit is {right}"
        guard("over-commit-within-limit", over_commit <= given.over_commit_limit, message, "lower the slots or window")
    if given.cache_format is not None:
        message = f"the cache format resolved to {{left}}, not {given.cache_format}"
        remedy = "look at the cache type flag, and at the attention backend that this image picks"
        guard("cache-format-resolves", observed("cache_format") == given.cache_format, message, remedy)
    if given.preemptions_limit is not None:
        message = "the server preempted {left} requests, and the limit is {right}"
        remedy = "the pool is over-committed under this load: lower the slots or the window"
        guard("preemptions-within-limit", observed("preemptions") <= given.preemptions_limit, message, remedy)


def _keys_of_source(ledger: Builder, source: str) -> list[str | int]:
    """Return the source's keys, and refuse a source that cannot be observed."""
    entry = ledger.entries(source)[0]
    keys = list(entry.keys())
    # A data file's own `observed` key would pass a typed number off as a reading.
    if len(entry.steps) != 1 or "observed" in keys:
        why = why_not_a_pool(source) or _CANNOT_BE_STATED
        ledger.refuse(f"`{source}` is not a source that can be observed: {why}", "name the server", ("source",))
    return keys


def _given_or_knob(ledger: Builder, given: Parameters, name: str, keys: list[str | int]) -> Formula:
    """Return the parameter `name` if it is given, and otherwise the server's knob of that name."""
    formula: Formula | None = getattr(given, name)
    if formula is None and name not in keys:
        ledger.refuse(f"{given.source} has no {name} of its own", f"add `{name}:` with the knob that sets it")
    return ledger.formula(f"{given.source}.{name}") if formula is None else formula
