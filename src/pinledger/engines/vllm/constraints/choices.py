"""The choices of flags that vLLM checks only for some models."""

from __future__ import annotations

from pinledger.engines.allowed import value_table
from pinledger.engines.args.allowed_values import faults
from pinledger.engines.conditions import read
from pinledger.engines.constraints import Facts, known
from pinledger.engines.vllm.arguments import GRAMMAR


def is_listed(s: Facts, knob: str) -> bool:
    """Return whether the table of allowed values takes a knob's value, for a knob that it leaves to a constraint."""
    table, value = known(value_table(GRAMMAR)), read(s, knob)
    releases = table.history.around(s.settings.version)
    return any(not any(faults(table.paths(knob, release), knob, value)) for release in releases)
