"""`host.observed.gpus`: each card, by the report's index or by the ledger's name for it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pinledger.core.findings import did_you_mean
from pinledger.core.quantities import UNITS
from pinledger.formulas.tree import Input, spell_path
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry, Group, Leaf, UnknownNameError
from pinledger.ledger.observations.file import BROKEN_SEAL, Record
from pinledger.logs.capture import Line
from pinledger.logs.gpu_report import GPUS, MODEL, QUERIES, SIZES
from pinledger.logs.reports import cards_in

_REMEDY = "run `{query} | pinledger observe host{ledger_option}`, or the same with `amd-smi metric --mem-usage`"
_NUMBERED = re.compile(r"(?:card|gpu|cuda)?[-_]?([0-9]{1,2})", re.IGNORECASE)


class ObservedCards(Entry):
    """The cards in the host's recorded report of GPUs."""

    def __init__(self, host: Entry, record: Record | None, ledger_option: str) -> None:
        super().__init__((*host.steps, "observed", GPUS), None)
        self._record = record
        self._remedy = _REMEDY.format(query=QUERIES["nvidia"], ledger_option=ledger_option)
        self._cards = cards_in([Line(*line) for line in enumerate(record.lines)]) if record else {}
        self._names = [str(name) for gpus in host.select([GPUS]) for name in gpus.keys()]  # noqa: SIM118
        self._below: dict[str | int, Entry] = {}

    def keys(self) -> Sequence[int]:
        return sorted(self._cards) or [0]

    def get(self, key: str | int) -> Entry:
        if isinstance(key, str) and key not in self._names:
            remedy = did_you_mean(key, self._names) or f"name a card by its index, as in {self.name}[0]"
            raise UnknownNameError(f"host.gpus has no card {key}", remedy)
        if key not in self._below:
            index = key if isinstance(key, int) else self._index_of(key)
            steps = (*self.steps, key)
            readings = {name: self._reading(spell_path((*steps, name)), index, name) for name in (*SIZES, MODEL)}
            self._below[key] = Group(steps, None, {name: Leaf((*steps, name), one) for name, one in readings.items()})
        return self._below[key]

    def _index_of(self, name: str) -> int | None:
        """Return the report's index for a ledger's card. Memory is no clue, since a guard is there to compare it."""
        if len(self._names) == len(self._cards) == 1:
            return next(iter(self._cards))
        if numbered := _NUMBERED.fullmatch(name):
            return int(numbered[1])
        models = {index: _letters(str(card[MODEL].value)) for index, card in self._cards.items() if MODEL in card}
        matches = [index for index, model in models.items() if len(name) > 1 and _letters(name) in model]
        return matches[0] if len(matches) == 1 else None

    def _reading(self, full_name: str, index: int | None, reading: str) -> Input:
        unit = None if reading == MODEL else UNITS["MiB"]
        if self._record is None:
            gap = Unknown(f"{full_name} has not been observed", self._remedy, unit, awaits_boot=True)
        elif self._record.seal_state == "broken":
            gap = Unknown(f"{full_name} is stale: {BROKEN_SEAL}", self._remedy, unit, awaits_boot=True)
        elif index is None:
            remedy = f"name the card by its index, as in {self.name}[0]"
            gap = Unknown(f"it is not clear which of the report's cards gives {full_name}", remedy, unit)
        elif index not in self._cards:
            gap = Unknown(f"the recorded report has no card {index}, for {full_name}", self._remedy, unit)
        elif (cell := self._cards[index].get(reading)) is None:
            why = ", and total less used is more than can be allocated" if reading == "free" else ""
            gap = Unknown(f"the recorded report does not state {full_name}{why}", self._remedy, unit, awaits_boot=True)
        else:
            span = self._record.spans[cell.lines[0].position]
            return Input(full_name, cell.value, span, "observation", note="observed in the GPU report")
        return Input(full_name, gap, kind="observation")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
