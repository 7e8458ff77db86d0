"""Checks whether a checkpoint survives a workload in a disk store of KV checkpoints that evicts by score."""

from typing import Any

from pinledger.api import Builder, Formula, Quantity, Unknown, computed
from pinledger.rules.modules.checkpoint_store.parameters import Parameters, Policy
from pinledger.rules.modules.checkpoint_store.save_limits import SaveLimits, require_possible
from pinledger.rules.modules.checkpoint_store.scenarios import Simulation, validated_figure
from pinledger.rules.modules.checkpoint_store.scores import Scorer, Undecided, score_formula

__all__ = ["Parameters", "build"]

_SETTINGS = {
    # parameter: its unit, ds4-server's knob, and what it is without either
    "budget": ("B", "kv_disk_space_mb", None),
    "interval": ("", "kv_cache_continued_interval_tokens", None),
    "align": ("", "kv_cache_boundary_align_tokens", "0"),
    "trim": ("", "kv_cache_boundary_trim_tokens", "0"),
    "min_tokens": ("", "kv_cache_min_tokens", "0"),
    "cold_max": ("", "kv_cache_cold_max_tokens", "0"),
    "half_life": ("s", None, "6 h"),
    "token_size": ("B", None, None),
    "file_overhead": ("B", None, "0 B"),
}


def build(ledger: Builder, given: Parameters) -> None:
    if given.server is not None:
        _require_store(ledger, given.server)
    settings: dict[str, Formula] = {}
    for name, (unit, knob, default) in _SETTINGS.items():
        formula = getattr(given, name)
        if formula is None and (otherwise := f"{given.server}.{knob}" if given.server and knob else default):
            formula = ledger.formula(otherwise)
        if formula is not None:
            settings[name] = validated_figure(ledger, formula, unit, name)

    _describe_policy(ledger, given.policy, settings["half_life"])
    window = ledger.formula(f"{given.server}.ctx") if given.window is None and given.server else given.window
    limits = SaveLimits(
        window=None if window is None else validated_figure(ledger, window, "", "window"),
        min_tokens=settings["min_tokens"] if given.server or given.min_tokens is not None else None,
        cold_max=settings["cold_max"] if given.server or given.cold_max is not None else None,
    )
    for name, scenario in given.scenarios.items():
        Simulation(ledger, name, scenario, given.policy, settings).declare()
        require_possible(ledger.since(2), name, scenario, limits)


def _require_store(ledger: Builder, source: str) -> None:
    """Refuse a source that is no ds4-server, and require that its store is switched on."""
    if not source.isidentifier():
        ledger.refuse(f"a formula could not use the name {source}", "give `server` the name of a source", ("server",))
    server = ledger.entries(source)[0]
    if server.get("kv_disk_space_mb") is None:
        ledger.refuse(
            f"{source} is not a ds4-server", "leave `server` out, and give `budget` and `interval`", ("server",)
        )
    ledger.guard(
        "store-enabled",
        server.get("kv_disk_dir") is not None,
        message=f"{source} keeps no checkpoints on disk",
        remedy="start it with --kv-disk-dir",
        at=server,
    )


def _describe_policy(ledger: Builder, policy: Policy, half_life: Formula) -> None:
    """Add the values that say when a continued snapshot outranks a fresh checkpoint that is as dense."""
    fresh = score_formula(ledger, policy, "cold")
    if not isinstance(ledger.evaluate(fresh), Quantity | Unknown):
        ledger.refuse(
            f"the score `{policy.score}` is not a number", "write it as `(hits + 1) * tokens / bytes`", ("policy",)
        )
    ledger.value("policy", f"{policy.name}, evicting {policy.evicts} by {policy.score}")
    inputs = ledger.inputs(fresh)

    def describe(name: str) -> None:
        def figure(half_life: Quantity, *values: Any) -> Quantity | str | Unknown:
            score = Scorer(ledger, policy, {known.name: value for known, value in zip(inputs, values, strict=True)})
            try:
                hits = score.hits_to(win=name != "hits_to_tie")
                if hits is None or name != "win_lasts":
                    return "none" if hits is None else Quantity.of(hits)
                seconds = score.win_lasts(hits, half_life.low)
            except Undecided as stop:
                return stop.gap
            return "for ever" if seconds is None else Quantity.of(seconds, "s").shown_in("h")

        ledger.value(name, computed(name, figure, half_life, *(known.formula for known in inputs)))

    for name in ("hits_to_tie", "hits_to_win", "win_lasts"):
        describe(name)
