"""Checks the files that a server rereads against the page cache that was measured under its RAM budget."""

import re
from typing import Literal, NamedTuple

from pydantic import Field, model_validator

from pinledger.api import Builder, Expression, Formula, Quantity, RuleParameters, Unknown, cases, depending_on, total

MOST_CHOICES = 64
_MEM_AVAILABLE = re.compile(r"(?<!not )(?<!never )(?<!than )mem_?available", re.IGNORECASE)


class Parameters(RuleParameters):
    files: dict[str, Expression] = Field(min_length=1)
    """The parts of the file set."""
    margin: Expression
    cache: Expression
    """An observation, or a fact whose `under:` names the budget."""
    budget: Expression
    """The RAM that the server holds for itself, and so takes from the page cache."""
    also_under: list[Expression] = []
    """Other knobs whose change makes an observed cache stale."""
    knob: Expression | None = None
    choices: list[Expression] = Field([], max_length=MOST_CHOICES)
    """Settings of `knob` to work the file set out for."""
    settle: Literal["after-boot"] | None = None
    """Lets the guard be owed until the cache is observed."""
    forecast: Expression | None = None
    """An estimate of the cache. While the cache is not measured, the file set must fit this instead."""

    @model_validator(mode="after")
    def _has_knob_with_choices(self) -> "Parameters":
        if (self.knob is None) == bool(self.choices):
            raise ValueError("give knob and choices together")
        return self


class KnobChoice(NamedTuple):
    """One setting of the knob, with the file set that it gives."""

    label: int | str
    setting: Quantity
    file_set: Formula


def build(ledger: Builder, given: Parameters) -> None:
    parts = [ledger.value(("files", name), size, unit="GiB") for name, size in given.files.items()]
    file_set = ledger.value("file_set", total(parts), unit="GiB")
    choices = _file_sets(ledger, file_set, given)
    _require_measured(ledger, given)
    ledger.value("cache_spare", given.cache - file_set, unit="GiB")
    largest = ledger.evaluate(_add_largest(ledger, choices, given)) if choices else None
    ledger.guard(
        "cache-holds-file-set",
        file_set + given.margin <= given.cache,
        message="the file set and its margin are {by} above the measured page cache",
        remedy=f"the largest of the listed choices that holds is {largest}" if isinstance(largest, Quantity) else "",
        after_boot=given.settle is not None,
    )
    if given.forecast is not None and isinstance(ledger.evaluate(given.cache), Unknown):
        ledger.guard(
            "forecast-holds-file-set",
            file_set + given.margin <= given.forecast,
            message="the file set and its margin are {by} above the page cache that is forecast for this budget",
            at=("forecast",),
        )


def _require_measured(ledger: Builder, given: Parameters) -> None:
    """Refuse a cache figure that is MemAvailable, or that would survive a change of the budget."""
    measures = ledger.inputs(given.cache)
    budgets = [figure for figure in ledger.inputs(given.budget) if figure.is_knob]
    for measure in measures:
        if _MEM_AVAILABLE.search(f"{measure.name} {measure.note}"):
            ledger.refuse(
                f"{measure.name} is MemAvailable, which is not a measure of the page cache",
                "it also counts memory that the cache never gets: use `file` in the server's memory.stat, once warm",
                ("cache",),
            )
    if not budgets:
        ledger.refuse("the budget must be read from a knob", "write it as `source.KEY`", ("budget",))
    for measure in measures:
        if ".observed." in measure.name:
            depending_on(ledger, measure.name, *(knob.name for knob in budgets), *given.also_under)
    if isinstance(ledger.evaluate(given.cache), Unknown):
        return  # it cannot pass, and its own reason says more
    for knob in budgets:
        if not any(measure.holds_under(knob) for measure in measures):
            ledger.refuse(
                f"`{given.cache}` is not tied to {knob.name}, and a larger budget leaves less page cache",
                f"use an observation, or a fact with `under: {{{knob.name}: VALUE}}`",
                ("cache",),
            )


def _file_sets(ledger: Builder, file_set: Formula, given: Parameters) -> list[KnobChoice]:
    """Add the file set for each choice, and return the choices with the largest setting first."""
    knob, choices = str(given.knob), []
    if given.choices and not any(figure.name == knob for figure in ledger.inputs(file_set)):
        ledger.refuse(f"the file set does not depend on `{knob}`", "name the knob that sizes it", ("knob",))
    for choice in given.choices:
        setting = ledger.evaluate(choice)
        if not (isinstance(setting, Quantity) and setting.is_exact):
            ledger.refuse(f"the choice `{choice}` is not one number", "list numbers", ("choices",))
        label = int(str(choice)) if str(choice).isdigit() else str(choice)
        size = ledger.value(("file_set_at", label), ledger.supposing(file_set, {knob: setting}), unit="GiB")
        choices.append(KnobChoice(label, setting, size))
    return sorted(choices, key=lambda choice: -choice.setting.low)


def _add_largest(ledger: Builder, choices: list[KnobChoice], given: Parameters) -> Formula:
    """Add each choice's spare cache, and return the value `largest_choice`."""
    branches: list[Formula | Quantity] = []
    for label, setting, size in choices:
        cache, margin = (ledger.supposing(part, {str(given.knob): setting}) for part in (given.cache, given.margin))
        holds = ledger.value(("cache_spare_at", label), cache - size, unit="GiB") >= margin
        verdict = ledger.evaluate(holds)
        if not (isinstance(verdict, Unknown) and verdict.from_range):  # part of the range is not enough
            branches += [holds, setting]
    return ledger.value("largest_choice", cases(*branches, "none") if branches else "none")
