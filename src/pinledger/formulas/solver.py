"""Finds the nearest setting of one knob at which guards hold, and how far a knob can go before one blocks."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.findings import Fix, InputError
from pinledger.core.quantities import COUNT, Number, Quantity, exact, format_number
from pinledger.formulas.evaluator import Evaluator, Setting
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.guards import Guard, Outcome, kept_sound, slack_of
from pinledger.formulas.search import SettingTest, search
from pinledger.formulas.tree import Input, KnobFormat, Operation
from pinledger.formulas.values import Judgement, Table, Unknown

_REACH = 2**20
"""How many times its present value a knob with no maximum is searched to."""
_MOST_KNOBS = 12
_MOST_RANGES = 3
_FAR = 3


class Suggestion(NamedTuple):
    """A setting of one knob at which guards hold."""

    knob: Input
    format: KnobFormat
    setting: Number | str
    """The nearest setting that holds on the knob's step."""
    bound: Number | None = None
    """The nearest setting that holds at all, where that is the edge of a range."""

    def in_full(self) -> Suggestion:
        """Return it under its knob's full name, which tells it from another source's knob of the same name."""
        return self._replace(format=replace(self.format, name=self.knob.name))

    @property
    def fix(self) -> Fix:
        name, value = self.format.name, self.format.spell(self.setting)
        present = present_setting(self.knob)
        if self.bound is None or present is None:
            return Fix(name, value)
        edge = (
            f"{'at least' if self.bound > present else 'at most'} {format_number(self.bound, 12)}{self.format.suffix}"
        )
        return Fix(name, value, f"{name} {edge}" if self.bound == self.setting else f"{name}={value} ({edge})")


def present_setting(knob: Input) -> Number | None:
    """Return the knob's number as it would be typed, if it has one."""
    if knob.format is None or not isinstance(knob.value, Quantity):
        return None
    return exact(Fraction(knob.value.low) / knob.format.unit.scale)


def movable_knobs(guard: Guard, evaluator: Evaluator) -> list[Input]:
    """Return the knobs under `guard` that a fix may move."""
    kept = {leaf.key for formula in guard.keeping for leaf in evaluator.inputs(formula)}
    knobs = {leaf.key: leaf for leaf in evaluator.inputs(guard.that) if leaf.format is not None}
    return [knob for key, knob in knobs.items() if key not in kept]


def suggestions(failing: Guard, outcomes: Sequence[Outcome], evaluator: Evaluator) -> list[Suggestion]:
    """Return, for each knob under `failing`, the nearest setting that mends it and breaks nothing else."""
    parts = evaluator.parts(*(outcome.guard.that for outcome in outcomes))
    composed = [part for part in parts if isinstance(part, Input) and part.is_composed]
    knobs = movable_knobs(failing, evaluator)[:_MOST_KNOBS]
    free = [knob for knob in knobs if not any(_may_feed(knob, other) for other in composed)]
    found = (suggest(knob, [failing], outcomes, evaluator) for knob in free)
    stretched = [(suggestion, _stretch(suggestion)) for suggestion in found if suggestion is not None]
    # Beside a small move, one of another order holds only by an accident of the arithmetic.
    least = min((stretch for _, stretch in stretched if stretch is not None), default=1)
    return [suggestion for suggestion, stretch in stretched if stretch is None or stretch <= _FAR * least]


def _may_feed(knob: Input, composed: Input) -> bool:
    """Return whether `composed` may be made from `knob`, as `${A}0` and `$((A * 2))` are, and would move with it."""
    place = knob.typed.editable if knob.typed is not None else None
    if place is None or composed.typed is None or isinstance(composed.value, Unknown):
        return False
    # Arithmetic keeps no trace of its variables, so any further use of the knob's name in that file counts.
    variable = re.search(r"(\w+)(?:=|:-)[\"']?\Z", place.file.text[max(place.start - 100, 0) : place.start])
    return any(
        (span.path == place.path and span.start < place.end and place.start < span.end)
        or (variable and "((" in span.text and re.search(rf"\b{variable[1]}\b(?!=)", span.file.text))
        for span in (piece.span for piece in composed.typed.pieces)
    )


def _stretch(suggestion: Suggestion) -> Fraction | None:
    """Return how many times larger or smaller a suggestion makes its knob."""
    present, setting = present_setting(suggestion.knob), suggestion.setting
    if isinstance(setting, str) or present is None or min(present, setting) <= 0:
        return None
    return Fraction(max(present, setting), min(present, setting))


def suggest(
    knob: Input, to_mend: Sequence[Guard], outcomes: Sequence[Outcome], evaluator: Evaluator
) -> Suggestion | None:
    """Find the setting of `knob` that makes `to_mend` hold.

    It mends the knob's other failures too, if any setting can.
    """
    if knob.is_composed:
        return None
    touched = [o for o in outcomes if o.guard not in to_mend and is_moved_by(o.guard, knob, evaluator)]
    sound = [guard for o in touched if o.guard.severity == "error" and (guard := kept_sound(o, evaluator))]
    also_failing = [o.guard for o in touched if o.verdict == "fails" and o.guard.severity == "error"]
    for mended in ([*to_mend, *also_failing], to_mend) if 0 < len(also_failing) <= limits.MENDED_GUARDS else (to_mend,):
        if suggestion := _solve(knob, to_mend[0], acceptance(knob, mended, sound, evaluator), evaluator):
            return suggestion
    return None


def is_moved_by(guard: Guard, knob: Input, evaluator: Evaluator) -> bool:
    """Return whether `guard` rests on `knob`, or on a figure that holds only under it."""
    key = knob.key
    return any(leaf.key == key or key in leaf.tied_to for leaf in evaluator.inputs(guard.that))


def acceptance(
    knob: Input, must_hold: Sequence[Guard], must_not_block: Sequence[Guard], evaluator: Evaluator
) -> SettingTest:
    """Return the test that a setting of `knob` must pass for these guards."""
    key = knob.key
    corners = cache(lambda guard: _corners(guard, evaluator))

    def test(setting: Setting) -> bool | None:
        turned = evaluator.turning({key: setting})
        is_one_setting = not isinstance(setting, tuple) or setting[0] == setting[1]
        answer: bool | None = True
        for guard in (*must_hold, *must_not_block):
            try:
                value = turned.value(guard.that)
            except InputError:
                return False
            if isinstance(value, Unknown):
                if value.awaits_boot and guard.after_boot and guard not in must_hold:
                    continue
                if is_one_setting or not value.from_range or _fails_at_a_corner(guard, turned, corners(guard)):
                    return False
                answer = None
            elif not (value.holds if isinstance(value, Judgement) else value is True):
                return False
        return answer

    return test


def _corners(guard: Guard, evaluator: Evaluator) -> list[dict[Hashable, Setting]]:
    """Return each way to put the guard's ranged facts at one of their ends."""
    ranged = [(leaf.key, leaf.value) for leaf in evaluator.inputs(guard.that) if isinstance(leaf.value, Quantity)]
    ends = [[(key, Quantity(end, end, v.unit)) for end in (v.low, v.high)] for key, v in ranged if not v.is_exact]
    return [dict(corner) for corner in product(*ends[:_MOST_RANGES])] if ends else []


def _fails_at_a_corner(guard: Guard, turned: Evaluator, corners: list[dict[Hashable, Setting]]) -> bool:
    """Return whether some end of a ranged fact fails the guard, which drops a whole band of settings in one step."""
    return any(value_or_unknown(guard.that, turned.turning(corner)) is False for corner in corners)


def _solve(knob: Input, guard: Guard, test: SettingTest, evaluator: Evaluator) -> Suggestion | None:
    knob_format, present = knob.format, present_setting(knob)
    assert knob_format is not None
    if choices := knob_format.choices or _table_keys(knob, guard, evaluator):
        holding = [choice for choice in choices if test(_just(choice))]
        if not holding:
            return None
        return Suggestion(knob, knob_format, min(holding, key=lambda choice: _distance(choice, knob, guard, evaluator)))
    if present is None:
        return None
    bound = search(test, present, knob_format.grain, *search_range(knob_format, present)).setting
    if bound is None and knob_format.grain < 1:  # an equality may need more decimals than are usual
        knob_format = replace(knob_format, grain=Fraction(knob_format.grain, 100), step=None)
        bound = search(test, present, knob_format.grain, *search_range(knob_format, present)).setting
    if bound is None:
        return None
    stepped = (
        search(test, present, knob_format.step, *search_range(knob_format, present)).setting
        if knob_format.step
        else None
    )
    beyond = bound + (knob_format.grain if bound > present else -knob_format.grain)
    is_edge = test(_just(beyond)) is True and (stepped is None or (stepped > present) == (bound > present))
    return Suggestion(knob, knob_format, bound if stepped is None else stepped, bound if is_edge else None)


def search_range(knob_format: KnobFormat, present: Number) -> tuple[Number, Number]:
    """Return the lowest and the highest setting that are worth trying."""
    # A count of zero holds many a guard, and runs no server.
    is_count = knob_format.unit.dimension == COUNT and present > 0
    lowest = max(knob_format.minimum, knob_format.grain) if is_count else knob_format.minimum
    return lowest, knob_format.maximum if knob_format.maximum is not None else max(present, _REACH) * _REACH


def _just(choice: Number | str) -> Setting:
    return choice if isinstance(choice, str) else (choice, choice)


def _table_keys(knob: Input, guard: Guard, evaluator: Evaluator) -> list[Number | str]:
    """Return the keys of the tables whose row the knob picks, which are then its only choices."""
    assert knob.format is not None
    keys: list[Number | str] = []
    for node in evaluator.parts(guard.that):
        if isinstance(node, Operation) and node.operator == "lookup":
            table = evaluator.value(node.operands[0])
            for key, _ in table.rows if isinstance(table, Table) else ():
                choice = key if isinstance(key, str) else exact(Fraction(key.low) / knob.format.unit.scale)
                try:
                    picked = evaluator.turning({knob.key: _just(choice)}).value(node.operands[1])
                except InputError:
                    continue
                if picked == key and any(leaf.key == knob.key for leaf in evaluator.inputs(node.operands[1])):
                    keys.append(choice)
    return keys


def _distance(choice: Number | str, knob: Input, guard: Guard, evaluator: Evaluator) -> tuple[int, Number]:
    """Rank a choice by its nearness. From a word such as `auto`, the nearest leaves the least room unused."""
    present = present_setting(knob)
    if present is not None and not isinstance(choice, str):
        return 0, max(choice - present, present - choice)
    slack = slack_of(guard.that, evaluator.turning({knob.key: _just(choice)}))
    return 1, slack.low if slack else 0


def headroom(
    knob: Input, outcomes: Sequence[Outcome], evaluator: Evaluator, upwards: bool
) -> tuple[Number, Guard | None] | None:
    """Return the last setting in one direction before a guard that is sound now blocks, and that guard.

    Where the search gave up, the guard is None and the setting is only the last that is known to be sound.
    """
    knob_format, present = knob.format, present_setting(knob)
    if knob_format is None or present is None:
        return None
    lowest, highest = search_range(knob_format, present)
    stops: list[tuple[Number, Guard | None]] = []
    for outcome in outcomes:
        if is_moved_by(outcome.guard, knob, evaluator) and (sound := kept_sound(outcome, evaluator)):
            blocks = _opposite(acceptance(knob, (), [sound], evaluator))
            found = search(blocks, present, knob_format.grain, *((present, highest) if upwards else (lowest, present)))
            stop = found.gave_up_at if found.setting is None else found.setting
            if stop is not None:
                last = max(stop - knob_format.grain, present) if upwards else min(stop + knob_format.grain, present)
                stops.append((exact(last), None if found.setting is None else outcome.guard))
    return min(stops, key=lambda stop: (stop[0] if upwards else -stop[0], stop[1] is None), default=None)


def _opposite(test: SettingTest) -> SettingTest:
    def blocks(setting: Setting) -> bool | None:
        answer = test(setting)
        # A range is also refused when it cannot be evaluated, as when its far end overflows. That is no limit.
        if answer is False and isinstance(setting, tuple) and any(test(_just(end)) for end in setting):
            return None
        return None if answer is None else not answer

    return blocks
