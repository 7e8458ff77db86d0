"""Implements `pins: short`, under which a pin file gives each server one line."""

from __future__ import annotations

import re

from pinledger.check.report import LedgerReport
from pinledger.ledger.ledger import Ledger

_SUMMARY = ("window", "slots", "gpu_fraction", "ranks", "memory.gpu", "host_memory")
_KEY_STARTS = re.compile(r"[.\[]")


def shorten(report: LedgerReport, ledger: Ledger) -> None:
    """Replace the pinned knobs, figures and formulas of each of the ledger's servers with a summary of it."""
    record, servers = report.record, {entry.name for entry in ledger.servers}
    summaries = {}
    for server in servers:
        figures = ((key, report.values.get(f"{server}.{key}")) for key in _SUMMARY)
        known = [f"{key} {value.text}" for key, value in figures if value and value.low is not None]
        summaries[server] = "; ".join(known) or "no figure is known"
    for section in ("knobs", "facts", "values", "formulas"):
        record[section] = {name: text for name, text in record[section].items() if not _is_under(name, servers)}
    record["values"] |= summaries
    # The summaries already show which servers such a pattern gathers.
    listings = {f"sources.{name}.files" for name, source in ledger.spec.sources.items() if source.on_host}
    record["ledger"] = {name: text for name, text in record["ledger"].items() if not _is_under(name, listings)}


def _is_under(name: str, owners: set[str]) -> bool:
    return any(name[: start.start()] in owners for start in _KEY_STARTS.finditer(name))
