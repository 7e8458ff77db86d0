"""Lets a rule module say what a reading depends on, where its parameters name the knobs."""

from __future__ import annotations

from pinledger.formulas.tree import Formula, spell_path
from pinledger.ledger.builder import Builder


def depending_on(ledger: Builder, reading: Formula | str, *knobs: Formula | str) -> Formula:
    """Return the observation `reading`, which from now on goes stale only when one of its source's `knobs` changes."""
    # Every rule module imports this file, and most never need the log readers.
    from pinledger.ledger.observations.readings import Reading

    entry, *others = ledger.entries(reading)
    if others or not isinstance(entry, Reading):
        ledger.refuse(f"{reading} is not an observation", "write it as `SOURCE.observed.NAME`")
    source = entry.observed.source
    names = []
    for knob in (knob for path in knobs for knob in ledger.entries(path)):
        name = spell_path(knob.steps[len(source.steps) :])
        if knob.steps[: len(source.steps)] != source.steps or name not in entry.observed.settings.conditions:
            message = f"{entry.name} cannot be tied to {knob.name}, which is not a knob of {source.name}"
            ledger.refuse(message, "observe it on the source that holds that knob")
        names.append(name)
    entry.observed.narrow(str(entry.steps[-1]), names)
    return entry.formula
