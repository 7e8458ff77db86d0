"""Turns a scenario's figures into a workload, and judges whether the kept file survives it."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from pinledger.api import Builder, Fix, Formula, Judgement, Quantity, Unknown, computed
from pinledger.rules.modules.checkpoint_store.parameters import (
    MOST_FILES,
    CheckpointFile,
    Policy,
    Prefill,
    StoreScenario,
)
from pinledger.rules.modules.checkpoint_store.scores import Number, Scorer, Undecided, decayed, score_formula
from pinledger.rules.modules.checkpoint_store.store import (
    MIB,
    MOST_WORK,
    StoredFile,
    StoreEvent,
    StoreReplay,
    StoreWorkload,
    format_size,
    format_time,
    least_budget,
)

_MOST_LINES = 24
_MOST_ASKED = 3 * MOST_WORK
"""The solver asks again for each setting that it tries, and all of those share this allowance."""
_UNITS = {"size": "B", "written_at": "s", "idle": "s", "starts_at": "s"}
Key = str | tuple[str | int, ...]


def validated_figure(ledger: Builder, formula: Formula, unit: str, *place: str) -> Formula:
    """Return `formula`, and refuse it if it is negative or of another kind than `unit`."""
    value, wanted = ledger.evaluate(formula), Quantity.of(1, unit or "tokens").unit.dimension
    is_sound = isinstance(value, Quantity) and value.low >= 0 and (value.unit.dimension == wanted or not value.high)
    if not (is_sound or isinstance(value, Unknown)):
        example = {"B": "a size, such as `4 GiB`", "s": "a time, such as `5 min`"}.get(unit, "a plain number")
        ledger.refuse(f"{place[-1]} cannot be `{formula}`", f"give {example}, and not below zero", place)
    return formula


class Simulation:
    """One scenario, with the formulas that its outcome depends on."""

    def __init__(
        self, ledger: Builder, name: str, scenario: StoreScenario, policy: Policy, settings: Mapping[str, Formula]
    ) -> None:
        self.ledger = ledger
        self.name = name
        self.place = ("scenarios", name)
        self.scenario = scenario
        self.policy = policy
        self.figures: dict[Key, Formula] = dict(settings.items())
        """Everything that the outcome depends on."""
        self._spent = 0
        self._scorer: tuple[object, Scorer] | None = None
        if scenario.budget is not None:
            self.figures["budget"] = validated_figure(ledger, scenario.budget, "B", *self.place, "budget")
        if scenario.duration is not None:
            self.figures["for"] = validated_figure(ledger, scenario.duration, "s", *self.place, "for")
        self._require("budget", "a budget")
        for label, file in scenario.files.items():
            self._add_file(label, file)
        for label, prefill in scenario.prefills.items():
            self._require("interval", "an interval for its prefill")
            self._require("token_size", "the size of its snapshots")
            self._add_figures("prefill", label, prefill)
        for figure in ledger.inputs(score_formula(ledger, policy, "cold")):
            self.figures["score", figure.name] = figure.formula

    def declare(self) -> None:
        """Add the scenario's least budget and its guard."""
        operands = self.figures.values()
        least = computed(
            "least_budget", partial(self._simulate, lambda workload, _: _least_budget(workload, 0)), *operands
        )
        self.ledger.value(("least_budget", self.name), least)
        survives = computed("survives", partial(self._simulate, self._judge), *operands)
        self.ledger.guard(f"keeps-{self.name}", survives, at=self.place)

    def _require(self, key: str, what: str) -> None:
        if key not in self.figures:
            self.ledger.refuse(f"the scenario {self.name} needs {what}", f"give the module `{key}`", self.place)

    def _add_figures(self, kind: str, label: str, model: CheckpointFile | Prefill) -> None:
        for field, given in model:
            if isinstance(given, Formula):
                place = (*self.place, f"{kind}s", label, field)
                self.figures[kind, label, field] = validated_figure(self.ledger, given, _UNITS.get(field, ""), *place)

    def _add_file(self, label: str, file: CheckpointFile) -> None:
        ledger, figures = self.ledger, self.figures
        self._add_figures("file", label, file)
        for index, moment in enumerate(file.loaded_at):
            figures["load", label, index] = validated_figure(
                ledger, moment, "s", *self.place, "files", label, "loaded_at"
            )
        size = file.size
        if size is None:
            self._require("token_size", f"the size of {label}")
            size = file.tokens * figures["token_size"] + figures["file_overhead"]
        size = figures["file", label, "size"] = ledger.value(("size", self.name, label), size, unit="B")
        if ledger.evaluate(size > Quantity.of(0, "B")) is False:
            ledger.refuse(f"{label} has no size", "give one above zero", (*self.place, "files", label))
        past: dict[str, Formula] = {key: given for key, given in file if key in ("hits", "idle") and given is not None}
        if len(past) == 2:
            past["hits"] = computed("decayed", _decayed, past["hits"], past["idle"], figures["half_life"])
        own = {"tokens": file.tokens / Quantity.of(1, "tokens"), "bytes": size / Quantity.of(1, "B")}
        ledger.value(("score", self.name, label), score_formula(ledger, self.policy, file.reason, **own, **past))

    def _simulate(self, ask: Callable[[StoreWorkload, Number], Any], *values: Any) -> Any:
        """Return what `ask` makes of the workload that `values`, one for each figure, describe."""
        given = dict(zip(self.figures, values, strict=True))
        numbers = {key: value.low for key, value in given.items() if isinstance(value, Quantity)}
        inputs = tuple((str(key[1]), value) for key, value in given.items() if key[0] == "score")
        if self._scorer is None or self._scorer[0] != inputs:
            self._scorer = inputs, Scorer(self.ledger, self.policy, dict(inputs))
        if self._spent > _MOST_ASKED:
            return Unknown(f"too many settings of {self.name} have been tried")
        workload = None
        try:
            workload = self._workload(numbers, self._scorer[1])
            return ask(workload, numbers["budget"])
        except Undecided as stop:
            return stop.gap
        finally:
            self._spent += workload.work + len(workload.events) if workload else MOST_FILES

    def _judge(self, workload: StoreWorkload, budget: Number) -> Judgement:
        kept = workload.keeps
        subject, under = f"{kept.name} ({kept.reason}, {format_size(kept.size)})", f"under {self.policy.name}"
        if not StoreReplay(workload, budget).loss:
            return Judgement(True, f"{subject} survives {under}")
        run = StoreReplay(replace(workload, work=0), budget, keeps_timeline=True)
        lines, fixes = run.timeline, []
        if len(lines) > _MOST_LINES:
            lines = [*lines[:4], f"        and {len(lines) - _MOST_LINES:,} more", *lines[4 - _MOST_LINES :]]
        with suppress(Undecided):  # the loss is certain, whether or not the search ends
            least = _least_budget(workload, 0)
            lines.append("no budget keeps it" if least == "none" else f"the smallest budget that keeps it is {least}")
            fixes = self._fixes(_least_budget(workload, budget))
        knobs = self.ledger.inputs(self.figures["budget"])
        summary = f"{subject} is {run.loss} {under}, with a budget of {_budget_quantity(budget)}"
        return Judgement(False, summary, lines, fixes, knobs[0].span if len(knobs) == 1 else None)

    def _fixes(self, budget: Quantity | str) -> list[Fix]:
        formula = self.figures["budget"]
        knobs = [knob for knob in self.ledger.inputs(formula) if knob.name == str(formula)]
        fix = knobs[0].fix(budget) if knobs and isinstance(budget, Quantity) else None
        return [fix] if fix else []

    def _workload(self, numbers: Mapping[Key, Number], score: Scorer) -> StoreWorkload:
        files, on_disk, events = {}, [], []
        for label, file in self.scenario.files.items():
            own = {field: numbers.get(("file", label, field), 0) for field in CheckpointFile.model_fields}
            stored = files[label] = StoredFile(
                label, file.reason, own["tokens"], math.ceil(own["size"]), file.conversation
            )
            if file.written_at is None:
                on_disk.append(replace(stored, hits=own["hits"], last_used=-math.floor(own["idle"])))
            else:
                events.append(StoreEvent(math.floor(own["written_at"]), stored))
            loads = (math.floor(numbers["load", label, index]) for index in range(len(file.loaded_at)))
            events += [StoreEvent(second, stored, is_load=True) for second in loads]
        start = math.floor(numbers.get(("file", self.scenario.keeps, "written_at"), 0))
        end = start + numbers["for"] if "for" in numbers else math.inf
        for label in self.scenario.prefills:
            for event in _snapshots(label, numbers):
                if event.second > end:
                    break
                events.append(event)
                if len(on_disk) + len(events) > MOST_FILES:
                    reason = f"over {MOST_FILES} files are written or loaded by {format_time(event.second)}"
                    raise Undecided(reason, "shorten the scenario, or raise the interval")
        events = sorted((event for event in events if event.second <= end), key=lambda event: event.second)
        kept, evicts_first = files[self.scenario.keeps], self.policy.evicts == "before-write"
        half_life, cold_max = numbers["half_life"], numbers["cold_max"]
        return StoreWorkload(on_disk, events, kept, score, evicts_first, half_life, cold_max, len(score.known))


def _snapshots(label: str, numbers: Mapping[Key, Number]) -> Iterator[StoreEvent]:
    """Yield a prefill's writes: a snapshot at each interval, and a cold file for a short, fresh prompt."""
    own = {field: numbers.get(("prefill", label, field), 0) for field in Prefill.model_fields}
    tokens, cached, least = math.floor(own["tokens"]), math.floor(own["cached"]), numbers["min_tokens"]
    if own["tokens_per_second"] <= 0:
        raise Undecided(f"the prefill {label} never advances", "give tokens_per_second above zero")

    def write(count: int, reason: str) -> StoreEvent:
        second = math.floor(own["starts_at"] + Fraction(count - cached) / own["tokens_per_second"])
        size = math.ceil(count * numbers["token_size"] + numbers["file_overhead"])
        return StoreEvent(second, StoredFile(f"{label}@{count}", reason, count, size, label))

    align, cold = max(math.floor(numbers["align"]), 1), 0
    if not cached and least <= tokens <= numbers["cold_max"]:
        boundary = (tokens - numbers["trim"]) // align * align
        cold = boundary if boundary >= max(least, 1) and tokens > least + numbers["trim"] else tokens
    step = -(-numbers["interval"] // align) * align
    unsaved = max(cached, math.ceil(least) - 1)
    for count in range((unsaved // step + 1) * step, tokens + 1, step) if step else ():
        if 0 < cold <= count:
            yield write(cold, "cold")
        if count != cold:
            yield write(count, "continued")
        cold = cold if cold > count else 0
    if cold:
        yield write(cold, "cold")


def _decayed(hits: Quantity, idle: Quantity, half_life: Quantity) -> Quantity:
    return Quantity.of(decayed(hits.low, math.floor(idle.low), half_life.low))


def _least_budget(workload: StoreWorkload, at_least: Number) -> Quantity | str:
    """Return the smallest budget from `at_least` up that keeps the file, or "none" if no budget does."""
    size = workload.keeps.size
    found = least_budget(workload, max(at_least, size), MIB if size >= MIB else 1)
    return "none" if found is None else _budget_quantity(found)


def _budget_quantity(size: Number) -> Quantity:
    return Quantity(size, size).shown_in("B" if size % MIB else "MiB")
