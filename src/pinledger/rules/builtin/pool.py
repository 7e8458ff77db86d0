"""A window that the KV pool cannot admit."""

from __future__ import annotations

from pinledger.core.findings import Label, Rule, Severity
from pinledger.engines.constraints import ABOVE_POOL
from pinledger.engines.engine import PoolReadings, Unsupported
from pinledger.formulas.tree import Input, floor
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist

BOOT_FAILED = Rule(
    "boot-failed",
    "error",
    "The boot that was last observed failed, and no setting has changed since.",
    "mend the cause; if it lay elsewhere, observe a boot that succeeds",
)
_ROUND = 256


def check_pool(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server's window against the boot that was last observed."""
    if checks.ledger is None or entry.name not in checks.ledger.observations.records:
        return
    observed, pool = checks.ledger.observations.of(entry), entry.server.engine.pool
    if isinstance(pool, Unsupported):
        if "window" in entry.server.derived and _reading(observed, "kv_pool") is not None:
            checks.skip_unsupported(entry, "the observed pool", pool)
        pool = PoolReadings()
    _against_observation(checks, entry, observed, pool)


def _reading(observed: Entry, name: str) -> Input | None:
    found = observed.get(name) if name else None
    leaf = None if found is None else found.formula
    return leaf if isinstance(leaf, Input) and not isinstance(leaf.value, Unknown) else None


def _against_observation(checks: Checklist, entry: ServerEntry, observed: Entry, pool: PoolReadings) -> None:
    server = entry.server
    knob, window = server.window_knob(), server.derived.get("window")
    at = entry.span if knob is None else knob.span
    concurrency = _reading(observed, pool.concurrency)
    if concurrency is not None:
        # The pool's size in tokens would mislead: a hybrid model may print far less than it holds.
        title = server.engine.title
        message = f"the boot measured room for {{left}} of one request of the full window, so {title} does not start"
        tokens = None if window is None else checks.number(floor(window * concurrency / _ROUND) * _ROUND)
        remedy = f"lower the window to about {tokens}, or give the cache more memory" if tokens else ""
        checks.require(Check(ABOVE_POOL, concurrency >= 1, message, entry, remedy, at=at))
    error = _reading(observed, "boot_error")
    if error is not None and concurrency is None:  # a failed boot keeps only a concurrency that explains it
        rule = ABOVE_POOL if pool.short_pool_error and pool.short_pool_error in str(error.value) else BOOT_FAILED
        related = [Label(error.span, "recorded here")] if error.span else []
        severity: Severity = "warning" if pool.survives_failed_load else "error"
        message = f"the last boot with these settings failed: {error.value}"
        place = at if rule is ABOVE_POOL else entry.span
        checks.report(rule.at(place, message, severity=severity, related=related), entry)
    if window is not None and (served := _reading(observed, pool.longest_request)) is not None:
        message = "the boot measured room for {right} in one request, and the window is {left}"
        checks.require(
            Check(ABOVE_POOL, window <= served, message, entry, "", "note" if knob is None else "warning", at, "pool")
        )
