"""The window against the model's limit."""

from __future__ import annotations

from pinledger.core.findings import Rule, Severity
from pinledger.engines.engine import Unsupported
from pinledger.formulas.tree import Input, Named
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist

ABOVE_MODEL = Rule(
    "window-above-model",
    "error",
    "A server is set to a longer window than its model has positions for.",
    "lower the window, or extend the model's RoPE scaling",
)


def check_window(checks: Checklist, entry: ServerEntry) -> None:
    """Check the window that a deployment sets against its model, where the model's config is known."""
    server, model, window = entry.server, entry.model, entry.server.engine.window
    if model is None:
        return
    if isinstance(window, Unsupported):
        checks.skip_unsupported(entry, "the window", window)
        return
    if (knob := server.window_knob()) is None:
        return
    if (override := model.unread_override) is not None:
        checks.skip(entry, override.span, f"the model's limits are not checked, as {override} cannot be read")
        return
    if (limit := window.limit(server, model)) is None:
        checks.skip(entry, knob.span, "the window is not checked, as the model's config does not decide its limit")
        return
    overrun = window.overrun(server)
    severity: Severity = "warning"
    if overrun.is_refused:
        severity = server.by_version() if limit.depends_on_version else server.unless_altered()
    requested = knob if limit.requested is None else limit.requested
    longest = limit.longest if isinstance(limit.longest, Input) else Named("model limit", limit.longest)
    message = f"the window, {{left}}, is above the model's limit of {{right}}, {overrun.outcome}"
    checks.require(
        Check(ABOVE_MODEL, requested <= longest, message, entry, limit.remedy or overrun.remedy, severity, knob.span)
    )
