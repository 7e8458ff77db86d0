"""`SOURCE.observed`: each reading, parsed anew from its recorded line, or the reason why it is not known."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from pinledger.core.findings import did_you_mean, nearest
from pinledger.core.quantities import Quantity, Unit
from pinledger.core.quoting import shell_word
from pinledger.core.source import Span
from pinledger.formulas.tree import Input, spell_path
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry, Leaf, UnknownNameError
from pinledger.ledger.observations.cards import ObservedCards
from pinledger.ledger.observations.contradictions import recorded_contradiction, self_contradiction
from pinledger.ledger.observations.engine_logs import line_classes, pool_remedy
from pinledger.ledger.observations.file import BROKEN_SEAL, Record
from pinledger.ledger.observations.recorded_settings import RecordedSettings
from pinledger.logs.capture import Capture, LoggedValue
from pinledger.logs.gpu_report import GPUS
from pinledger.logs.line_class import BOOT, BOOT_ERROR, LineClass
from pinledger.logs.memory import NARROWER_REPORT
from pinledger.logs.reports import recorded_capture
from pinledger.logs.wrong_pools import POOL, why_not_a_pool, wrong_pools_in

_SURVIVE_A_FAILED_BOOT = (BOOT_ERROR, "window", "version")


class LastReading(NamedTuple):
    """What a reading was before a change of settings made it stale."""

    value: Quantity | str
    span: Span
    changes: str
    moved_knobs: Collection[Hashable]
    is_boot_error: bool
    """Whether the boot failed. `value` is then its error."""


class Reading(Leaf):
    """One reading of a source."""

    __slots__ = ("observed",)

    def __init__(self, observed: Observed, key: str, formula: Input) -> None:
        super().__init__((*observed.steps, key), formula)
        self.observed = observed


class Observed(Entry):
    """The readings of a source, or of the host."""

    def __init__(
        self,
        source: Entry,
        settings: RecordedSettings,
        records: Sequence[Record],
        declared: Sequence[LineClass],
        ledger_option: str,
    ) -> None:
        super().__init__((*source.steps, "observed"), source.span)
        self.source = source
        self.settings = settings
        self._ledger_option = ledger_option
        self._command = f"pinledger observe {shell_word(str(source.steps[0]))} LOG{ledger_option}"
        self.last_readings: dict[str, LastReading] = {}
        """By full name, for the stale readings that have been asked for."""
        self.lapsed_by_bump: set[str] = set()
        """The full names of those that nothing but a new release of the image has made stale."""
        self._records = records
        self._classes = line_classes(declared)
        self._given_by = {name: one for one in self._classes[::-1] for name in one.readings}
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
        """Make the reading go stale only when one of these conditions changes."""
        self._narrowed[name] = depends_on
        if (earlier := self._inputs.get(name)) is not None:
            now = self._read(name)
            earlier.value, earlier.span, earlier.tied_to, earlier.note = now.value, now.span, now.tied_to, now.note

    def edit_in(self, record: Record) -> str:
        """Return what shows that a record is not as `observe` wrote it, or ""."""
        if record.seal_state == "broken":
            return BROKEN_SEAL
        if record.seal_state == "intact" or record.report != BOOT:
            return ""
        return self_contradiction(self._captures[BOOT], record.under)

    @cached_property
    def _cards(self) -> Entry:
        record = next((record for record in self._records if record.report == GPUS), None)
        return ObservedCards(self.source, record, self._ledger_option)

    @cached_property
    def _captures(self) -> dict[str, Capture]:
        """By report."""
        return {
            record.report: recorded_capture(record.lines, [one for one in self._classes if one.report == record.report])
            for record in self._records
        }

    @cached_property
    def _boot_contradiction(self) -> str:
        return recorded_contradiction(self.source, self._captures[BOOT])

    def _dependencies(self, name: str, line_class: LineClass) -> Collection[str] | None:
        names = self._narrowed.get(name, line_class.depends_on)
        # Names that were written for another source's knobs must not keep a reading fresh for ever.
        return None if names and self.settings.conditions.keys().isdisjoint(names) else names

    def _tied_to(self, names: Collection[str] | None) -> frozenset[Hashable]:
        conditions = self.settings.conditions
        return frozenset(one.knob.key for name, one in conditions.items() if names is None or name in names)

    def _read(self, name: str) -> Input:
        full_name, usual = spell_path((*self.steps, name)), self._given_by[name]
        unit = usual.unit(name)
        fresh: dict[str, tuple[Record, LoggedValue]] = {}
        stale: dict[str, str] = {}
        gap = None
        self.last_readings.pop(full_name, None)
        self.lapsed_by_bump.discard(full_name)
        for record in self._records:
            capture = self._captures[record.report]
            figure = capture.figure(name)
            is_lost = usual.report == BOOT and _is_lost(name, capture)
            if not (figure or is_lost or record.report == usual.report):
                continue
            depends_on = self._dependencies(name, figure.line_class if figure else usual)
            why = self.edit_in(record)
            if not why and (why := self.settings.changes(self.settings.as_recorded(record), depends_on)):
                self._remember(full_name, record, capture.figure(BOOT_ERROR) if is_lost else figure, why, is_lost)
                self.lapsed_by_bump |= {full_name} if self.settings.is_only_bumped(record.under, depends_on) else set()
            if figure and not why and depends_on is None and record.report == BOOT:
                why = self._boot_contradiction
            if why:
                stale |= {record.report: why} if figure else {}
            elif is_lost:
                return self._failed(full_name, record, capture, unit)
            elif figure:
                fresh[record.report] = record, figure
            else:
                gap = self._absent(name, full_name, capture, unit)
        usable = [pair for report, pair in fresh.items() if NARROWER_REPORT.get(report) not in stale]
        if not usable:
            return Input(full_name, self._gap(full_name, [*stale.values()], gap, unit), kind="observation")
        self.last_readings.pop(full_name, None)
        record, figure = min(usable, key=lambda pair: getattr(pair[1].value, "low", 0))
        tied_to = self._tied_to(self._dependencies(name, figure.line_class))
        span, note = record.spans[figure.lines[0].position], f"observed in the {report_title(record.report)}"
        return Input(full_name, figure.value, span, "observation", note=note, tied_to=tied_to)

    def _remember(self, name: str, record: Record, figure: LoggedValue | None, changes: str, is_error: bool) -> None:
        """Keep a stale figure as the last reading. Of two, the smaller applies, as it did while they were fresh."""
        if figure is not None:
            span = record.spans[figure.lines[0].position]
            moved = self.settings.moved_knobs(self.settings.as_recorded(record))
            reading = LastReading(figure.value, span, changes, moved, is_error)
            both = reading, self.last_readings.get(name, reading)
            self.last_readings[name] = min(both, key=lambda one: getattr(one.value, "low", 0))

    def _gap(self, full_name: str, stale: Sequence[str], absent: Unknown | None, unit: Unit | None) -> Unknown:
        if stale:
            again = f"once this is deployed, run `{self._command}` again"
            return Unknown(f"{full_name} is stale: {stale[-1]}", again, unit, awaits_boot=True)
        first = f"run `{self._command}`"
        return absent or Unknown(f"{full_name} has not been observed", first, unit, awaits_boot=True)

    def _failed(self, full_name: str, record: Record, capture: Capture, unit: Unit | None) -> Input:
        """Return a reading that is unknown and not owed: these settings have been deployed, and did not start."""
        error = capture.figure(BOOT_ERROR)
        assert error is not None
        reason = f"{full_name} is not known, as the last boot failed: {error.value}"
        gap = Unknown(reason, "mend the cause, and observe the next boot", unit)
        return Input(full_name, gap, record.spans[error.lines[0].position], "observation", tied_to=self._tied_to(None))

    def _absent(self, name: str, full_name: str, capture: Capture, unit: Unit | None) -> Unknown:
        refused = ", ".join(wrong.title for wrong in wrong_pools_in(capture) if name == POOL)
        reason = f"no recorded line gives {full_name}" + (f" (refused as sources: {refused})" if refused else "")
        remedy = f"run `{self._command}` on output that states it"
        return Unknown(reason, pool_remedy(self.source, capture) if name == POOL else remedy, unit, awaits_boot=True)


def _is_lost(name: str, capture: Capture) -> bool:
    """Return whether a failed boot voids the reading. It keeps only a concurrency that shows why it failed."""
    if not capture.has_failed or name in _SURVIVE_A_FAILED_BOOT:
        return False
    figure = capture.figure(name)
    return not (name == "concurrency" and figure and isinstance(figure.value, Quantity) and figure.value.high < 1)


def report_title(report: str) -> str:
    """Return a kind of report as a sentence names it."""
    return "boot log" if report == BOOT else f"{report} report"
