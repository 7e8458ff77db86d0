"""Shows a rule module the inputs that a formula rests on."""

from __future__ import annotations

from fractions import Fraction

from pinledger.core.findings import Fix
from pinledger.core.quantities import Quantity, exact
from pinledger.formulas.tree import Input
from pinledger.ledger.entries import Leaf


class InputEntry(Leaf):
    """A knob, a fact or an observation, as `Builder.inputs` returns it."""

    __slots__ = ("_input",)

    def __init__(self, leaf: Input) -> None:
        super().__init__((), leaf)
        self._input = leaf

    @property
    def name(self) -> str:
        return self._input.name

    @property
    def note(self) -> str:
        """The text that says where a fact came from, or what an observation was read from."""
        return self._input.note

    @property
    def is_knob(self) -> bool:
        """Whether it is read from a deployment's file, and is neither stated nor observed."""
        return self._input.kind == "knob"

    def holds_under(self, knob: InputEntry) -> bool:
        """Return whether it becomes unknown once `knob` moves."""
        return knob._input.key in self._input.tied_to

    def fix(self, setting: Quantity) -> Fix | None:
        """Return the fix that sets it to `setting`, or None if it is not a knob or cannot be typed as that."""
        knob_format = self._input.format
        if knob_format is None or self._input.is_composed or knob_format.unit.dimension != setting.unit.dimension:
            return None
        number = exact(Fraction(setting.high) / knob_format.unit.scale)
        is_allowed = number % knob_format.grain == 0 and (knob_format.maximum is None or number <= knob_format.maximum)
        return Fix(knob_format.name, knob_format.spell(number)) if is_allowed else None
