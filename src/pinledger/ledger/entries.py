"""Defines the entries that a dotted name walks through. Files, servers, the host and observations all look alike."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence

from pinledger.core.findings import did_you_mean, nearest
from pinledger.core.limits import SELECTED_ITEMS
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.formulas.tree import Every, Formula, Input, Match, Step, spell_path
from pinledger.formulas.values import FormulaError, Unknown

ALREADY_REPORTED = Unknown("it rests on an input that has an error", reported=True)


class UnknownNameError(FormulaError):
    """A name leads to nothing, or to no single value."""

    def __init__(self, message: str, remedy: str, near: Span | None = None, among: Span | None = None) -> None:
        super().__init__(message, remedy)
        self.among = among
        """The collection whose names the remedy offers."""
        self.near = near
        """A key in the source that looks like a misspelling of the name."""


class TooManyItemsError(FormulaError):
    """The name is there, and selects more than the limit."""


class Entry:
    """A place in a source: a value, or a collection of further entries."""

    __slots__ = ("span", "steps")

    def __init__(self, steps: tuple[Step, ...], span: Span | None) -> None:
        self.steps = steps
        self.span = span

    def __eq__(self, other: object) -> bool:
        """Refuse `entry == 3` in a rule module, which would otherwise be false whatever the entry holds."""
        if isinstance(other, str | int | float | Quantity):
            raise TypeError(f"{self.name} is an Entry, not its value: compare its `formula` or its `text`")
        return self is other

    __hash__ = object.__hash__

    @property
    def name(self) -> str:
        """Its name, as a formula would write it."""
        return spell_path(self.steps)

    @abstractmethod
    def get(self, key: str | int) -> Entry | None:
        """Return the entry under `key`, or None. Raises FormulaError to refuse a name for a reason of its own."""

    @abstractmethod
    def keys(self) -> Sequence[str | int]:
        """Return the keys of a mapping or the positions of a list. A single value has none."""

    @property
    def formula(self) -> Formula:
        """Its value, for use in a formula. Raises FormulaError for a collection."""
        remedy = did_you_mean("", map(str, self.keys()))
        raise UnknownNameError(f"{self.name} holds several values", remedy, among=self.span)

    @property
    def text(self) -> str | None:
        """Its value as typed, for joins and selectors. None for a collection, and for what cannot be known."""
        return None

    def key_span(self, key: str) -> Span | None:
        """Return where one of its keys is written, if that is known."""
        return None

    def items(self) -> list[Entry]:
        """Return the entries directly under it, in order."""
        return [entry for key in self.keys() if (entry := self.get(key)) is not None]

    def select(self, steps: Sequence[Step], *, strict: bool = True) -> list[Entry]:
        """Return the entries under `steps`. A missing one raises FormulaError if `strict`, and is left out if not."""
        entries: list[Entry] = [self]
        for step in steps:
            if type(step) is str and len(entries) == 1 and (entry := entries[0].get(step)):  # nearly every step
                entries = [entry]
                continue
            if isinstance(step, Every) and sum(len(entry.keys()) for entry in entries) > SELECTED_ITEMS:
                message = f"[*] selects more than {SELECTED_ITEMS:,} items of {self.name}"
                raise TooManyItemsError(message, "select fewer")
            entries = [below for entry in entries for below in entry._step(step, strict)]
        return entries

    def _step(self, step: Step, strict: bool) -> list[Entry]:
        if isinstance(step, Every):
            if strict and self.text is not None:
                raise UnknownNameError(f"{self.name} is one value, so [*] would leave it out", "make it a list")
            return self.items()
        if isinstance(step, Match):
            return self._matching(step, strict)
        entry = self.get(step)
        if entry is None and strict:
            known = [str(key) for key in self.keys()]
            match = nearest(str(step), known, cutoff=0.8)
            message = f"{self.name} has no {'item' if isinstance(step, int) else 'key'} {step}"
            near = self.key_span(match) if match else None
            raise UnknownNameError(message, did_you_mean(str(step), known), near, self.span)
        return [] if entry is None else [entry]

    def _matching(self, step: Match, strict: bool) -> list[Entry]:
        texts = [(item, field.text) for item in self.items() if (field := item.get(step.key)) is not None]
        found = [item for item, text in texts if text == step.value]
        if strict and len(found) != 1:
            known = Counter(text for _, text in texts if text is not None)
            remedy = "select by a key that is unique, or by position" if found else did_you_mean(step.value, known)
            message = f"{self.name} has {len(found)} items whose {step.key} is {step.value!r}"
            raise UnknownNameError(message, remedy, among=self.span)
        return found


class Leaf(Entry):
    """An entry that is one value."""

    __slots__ = ("_formula",)

    def __init__(self, steps: tuple[Step, ...], formula: Formula) -> None:
        super().__init__(steps, getattr(formula, "span", None))
        self._formula = formula

    def get(self, key: str | int) -> None:
        return None

    def keys(self) -> Sequence[str]:
        return ()

    @property
    def formula(self) -> Formula:
        return self._formula

    @property
    def text(self) -> str | None:
        leaf = self._formula
        if not isinstance(leaf, Input) or isinstance(leaf.value, Unknown):
            return None
        return leaf.value if isinstance(leaf.value, str) else leaf.typed.value if leaf.typed is not None else None


class Group(Entry):
    """An entry that holds named entries, such as the files that a glob gathers."""

    __slots__ = ("members",)

    def __init__(self, steps: tuple[Step, ...], span: Span | None, members: dict[str, Entry]) -> None:
        super().__init__(steps, span)
        self.members = members

    def get(self, key: str | int) -> Entry | None:
        return self.members.get(str(key))

    def keys(self) -> Sequence[str]:
        return list(self.members)


class Broken(Entry):
    """Stands in for what could not be read, so that its one error is not repeated for each use."""

    __slots__ = ()

    def get(self, key: str | int) -> Entry:
        return Broken((*self.steps, key), self.span)

    def keys(self) -> Sequence[str]:
        return ()

    def select(self, steps: Sequence[Step], *, strict: bool = True) -> list[Entry]:
        return [Broken((*self.steps, *steps), self.span)]

    @property
    def formula(self) -> Formula:
        return Input(self.name, ALREADY_REPORTED)
