"""`SOURCE.observed`: each reading, parsed anew from its recorded line, or the reason why it is not known."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property

from pinledger.core.findings import did_you_mean, nearest
from pinledger.core.quantities import Quantity, Unit
from pinledger.formulas.tree import Input, spell_path
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry, Leaf, UnknownNameError
from pinledger.ledger.observations.cards import ObservedCards
from pinledger.ledger.observations.conditions import Condition, changes, conditions_of, recorded
from pinledger.ledger.observations.contradictions import other_window
from pinledger.ledger.observations.engine_logs import line_classes, pool_remedy
from pinledger.ledger.observations.file import Record
from pinledger.logs.capture import Capture, LoggedValue
from pinledger.logs.gpu_report import GPUS
from pinledger.logs.line_class import BOOT, BOOT_ERROR, LineClass
from pinledger.logs.reports import recorded_capture
from pinledger.logs.wrong_pools import POOL, WRONG_POOLS, WrongPool, why_not_a_pool

_SURVIVE_A_FAILED_BOOT = (BOOT_ERROR, "window", "version")


def wrong_pools_in(*captures: Capture) -> list[WrongPool]:
    """The lines that one might be tempted to work a pool out from."""
    names = {line_class.name for capture in captures for line_class in capture.first_hits}
    return [wrong for name, wrong in WRONG_POOLS.items() if name in names]


class Reading(Leaf):
    __slots__ = ("observed",)

    def __init__(self, observed: Observed, key: str, formula: Input) -> None:
        super().__init__((*observed.steps, key), formula)
        self.observed = observed


class Observed(Entry):
    def __init__(self, source: Entry, records: Sequence[Record], declared: Sequence[LineClass]) -> None:
        super().__init__((*source.steps, "observed"), source.span)
        self.source = source
        self._records = records
        self._declared = declared
        self._given_by = {name: one for one in line_classes(declared)[::-1] for name in one.readings}
        self._narrowed = {one.name: one.depends_on for one in declared if not one.pattern}
        self._inputs: dict[str, Input] = {}

    def keys(self) -> Sequence[str]:
        return [*self._given_by, *([GPUS] if self.source.name == "host" else [])]

    def get(self, key: str | int) -> Entry:
        name = str(key)
        if name in self._given_by:
            if name not in self._inputs:
                self._inputs[name] = self._read(name)
            return Reading(self, name, self._inputs[name])
        if name == GPUS and self.source.name == "host":
            return self._cards
        if name == GPUS:
            raise UnknownNameError(f"{self.name} has no GPUs of its own", "write host.observed.gpus")
        if not nearest(name, self.keys(), cutoff=0.85) and (why := why_not_a_pool(name)):
            raise UnknownNameError(f"there is no {self.name}.{name}: {why}", f"use {self.name}.{POOL}")
        raise UnknownNameError(f"no line class gives {self.name}.{name}", did_you_mean(name, self.keys()))

    def narrow(self, name: str, depends_on: Sequence[str]) -> None:
        """From now on the reading goes stale only when one of these conditions changes."""
        self._narrowed[name] = depends_on
        if (earlier := self._inputs.get(name)) is not None:
            now = self._read(name)
            earlier.value, earlier.span, earlier.tied_to, earlier.note = now.value, now.span, now.tied_to, now.note

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        return conditions_of(self.source)

    @cached_property
    def settings(self) -> dict[str, str]:
        """The conditions, as they are recorded."""
        return recorded(self.conditions)

    @cached_property
    def _cards(self) -> Entry:
        return ObservedCards(self.source, next((record for record in self._records if record.report == GPUS), None))

    @cached_property
    def _captures(self) -> list[tuple[Record, Capture]]:
        classes = line_classes(self._declared)
        return [
            (record, recorded_capture(record.lines, own))
            for record in self._records
            if (own := [line_class for line_class in classes if line_class.report == record.report])
        ]

    def _dependencies(self, name: str, line_class: LineClass) -> Collection[str] | None:
        names = self._narrowed.get(name, line_class.depends_on)
        # Names that were written for another source's knobs must not keep a reading fresh for ever.
        return None if names and self.conditions.keys().isdisjoint(names) else names

    def _tied_to(self, names: Collection[str] | None) -> frozenset[Hashable]:
        return frozenset(one.knob.key for name, one in self.conditions.items() if names is None or name in names)

    def _read(self, name: str) -> Input:
        full_name, usual = spell_path((*self.steps, name)), self._given_by[name]
        unit = usual.unit(name)
        fresh: list[tuple[Record, LoggedValue]] = []
        gap = None
        for record, capture in self._captures:
            figure = capture.figure(name)
            line_class = figure.line_class if figure else usual
            depends_on = self._dependencies(name, line_class)
            changed = changes(record.under, self.settings, depends_on)
            if figure and not changed and depends_on is None and record.report == BOOT:
                changed = other_window(self.source, capture)
            if figure and changed:
                again = f"once this is deployed, run `pinledger observe {self.source.name} LOG` again"
                gap = Unknown(f"{full_name} is stale: {changed}", again, unit, awaits_boot=True)
            elif not changed and usual.report == BOOT and _is_lost(name, capture):
                return self._failed(full_name, record, capture, unit)
            elif figure:
                fresh.append((record, figure))
            elif not changed and record.report == usual.report:
                gap = gap or self._absent(name, full_name, capture, unit)
        if not fresh:
            first = f"run `pinledger observe {self.steps[0]} LOG`"
            gap = gap or Unknown(f"{full_name} has not been observed", first, unit, awaits_boot=True)
            return Input(full_name, gap, kind="observation")
        record, figure = min(fresh, key=lambda pair: getattr(pair[1].value, "low", 0))
        tied_to = self._tied_to(self._dependencies(name, figure.line_class))
        span, note = record.spans[figure.lines[0].position], f"observed in the {_title(record.report)}"
        return Input(full_name, figure.value, span, "observation", note=note, tied_to=tied_to)

    def _failed(self, full_name: str, record: Record, capture: Capture, unit: Unit | None) -> Input:
        """Not owed: these settings have been deployed, and did not start."""
        error = capture.figure(BOOT_ERROR)
        assert error is not None
        reason = f"{full_name} is not known, as the last boot failed: {error.value}"
        gap = Unknown(reason, "mend the cause, and observe the next boot", unit)
        return Input(full_name, gap, record.spans[error.lines[0].position], "observation", tied_to=self._tied_to(None))

    def _absent(self, name: str, full_name: str, capture: Capture, unit: Unit | None) -> Unknown:
        refused = ", ".join(wrong.title for wrong in wrong_pools_in(capture) if name == POOL)
        reason = f"no recorded line gives {full_name}" + (f" (refused as sources: {refused})" if refused else "")
        remedy = (
            pool_remedy(self.source)
            if name == POOL
            else f"run `pinledger observe {self.steps[0]}` on output that states it"
        )
        return Unknown(reason, remedy, unit, awaits_boot=True)


def _is_lost(name: str, capture: Capture) -> bool:
    """A failed boot's figures settle nothing, except a concurrency that shows why it failed."""
    if not capture.has_failed or name in _SURVIVE_A_FAILED_BOOT:
        return False
    figure = capture.figure(name)
    return not (name == "concurrency" and figure and isinstance(figure.value, Quantity) and figure.value.high < 1)


def _title(report: str) -> str:
    return "boot log" if report == BOOT else f"{report} report"
