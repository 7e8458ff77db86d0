"""Checks that the server could write and load what a scenario supposes, since the replay takes that on trust."""

from typing import NamedTuple

from pinledger.api import Builder, Formula, maximum
from pinledger.rules.modules.checkpoint_store.parameters import StoreScenario


class SaveLimits(NamedTuple):
    """The lengths, in tokens, that bound a save. Each is None where the ledger does not give it."""

    window: Formula | None
    min_tokens: Formula | None
    cold_max: Formula | None


def require_possible(ledger: Builder, name: str, scenario: StoreScenario, limits: SaveLimits) -> None:
    """Require that the kept file can be saved and loaded, and warn of a rival that is longer than the window."""
    label, kept = scenario.keeps, scenario.files[scenario.keeps]
    at = ("scenarios", name, "files", label)
    if limits.window is not None:
        ledger.guard(
            f"window-holds-{name}",
            kept.tokens <= limits.window,
            message=f"{label} is {{by}} longer than the window, so the server can neither save nor load it",
            at=at,
        )
        rivals = [file.tokens for file in scenario.files.values() if file is not kept and file.written_at is not None]
        if rivals := rivals + [prefill.tokens for prefill in scenario.prefills.values()]:
            ledger.guard(
                f"window-holds-rivals-{name}",
                (maximum(*rivals) if len(rivals) > 1 else rivals[0]) <= limits.window,
                message=f"the scenario {name} has a rival of {{left}}, which a window of {{right}} would refuse",
                remedy="shorten the rival, so that the scenario is one that can happen",
                severity="warning",
                at=("scenarios", name),
            )
    if kept.written_at is None:
        return  # it was saved earlier, perhaps under other flags
    if limits.min_tokens is not None:
        ledger.guard(
            f"long-enough-to-save-{name}",
            kept.tokens >= limits.min_tokens,
            message=f"{label} is {{by}} below the shortest checkpoint that the server saves, so it is never written",
            at=at,
        )
    if limits.cold_max is not None and kept.reason == "cold":
        ledger.guard(
            f"short-enough-to-save-{name}",
            kept.tokens <= limits.cold_max,
            message=f"{label} is {{by}} above the longest cold checkpoint that is saved, so it is never written",
            at=at,
        )
