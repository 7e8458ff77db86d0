"""Expands links: one guard for each entry of a list or a glob, joined to its partner by a key."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core.findings import Finding, Label, Severity, did_you_mean, nearest
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.secrets import MASK, is_secret, mask
from pinledger.core.source import Span
from pinledger.formulas.guards import Guard
from pinledger.formulas.tree import Constant, Every, Formula, Input, Match, Name, Operation, Step, spell_path
from pinledger.formulas.values import FormulaError, Judgement, Unknown, show
from pinledger.ledger.entries import ALREADY_REPORTED, Broken, Entry, Leaf, TooManyItemsError, UnknownNameError
from pinledger.ledger.facts import formula_at
from pinledger.ledger.ledger import UNKNOWN_NAME, Ledger
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.workspace import relative_to

_MOST_COMPARED = 500

Bound = dict[str, Entry]
"""The entries that a link's own names stand for."""


class _AbsentError(FormulaError):
    """The entry has no such key, or it is null."""

    def __init__(self, message: str, remedy: str = "", name: str = "", is_near_miss: bool = False) -> None:
        super().__init__(message, remedy)
        self.name = name
        """The name that was looked for. Empty if its key is there, and null."""
        self.is_near_miss = is_near_miss


class _NoValueError(FormulaError):
    """The key is there, and is not one value."""


def add_links(ledger: Ledger) -> None:
    """Add the guards of each link to the ledger. A faulty link leaves a finding there."""
    for id in ledger.spec.links:
        with ledger.collecting():
            _Link(ledger, id).add_guards()


class _Link:
    def __init__(self, ledger: Ledger, id: str) -> None:
        self.ledger = ledger
        self.id = id
        self.spec = ledger.spec.links[id]
        self.that, self.span = self.formula("that")
        self.where = self.formula("where") if self.spec.where is not None else None
        self.own_name = next(iter(self.spec.each))
        self.partner_name = next(iter(self.spec.partner), None)
        self.ids: Counter[str] = Counter()
        self.labels: dict[Entry, str] = {}
        self.lacks_star = False
        self.found: set[str] = set()
        self.missing: dict[str, Finding] = {}
        """For each name of `where:` that some entry lacks, what to report if all of them do."""
        if (self.partner_name is None) != (self.spec.by is None):
            raise INVALID_LEDGER.error(self.span, "`partner:` and `by:` go together", "give both, or neither")
        if self.partner_name == self.own_name:
            raise INVALID_LEDGER.error(self.span, "an entry and its partner have the same name", "rename one")

    def formula(self, *path: str) -> tuple[Formula, Span]:
        return formula_at(self.ledger.node("links", self.id, *path))

    def add_guards(self) -> None:
        entries = self.selected("each", self.own_name)
        partners = self.selected("partner", self.partner_name) if self.partner_name else []
        if any(isinstance(entry, Broken) for entry in (*entries, *partners)):
            return  # the source has a finding of its own
        guards = list(self.joined(entries, partners) if self.partner_name else self.alone(entries))
        span = self.where[1] if self.where else self.span
        unknown = [finding for name, finding in self.missing.items() if name not in self.found]
        if not guards:
            remedy = unknown[0].remedy if unknown else "correct `where:`"
            raise INVALID_LEDGER.error(span, f"link {self.id} checks nothing: no entry is left", remedy)
        self.ledger.findings += unknown
        for guard in guards:
            self.ids[guard.id] += 1
            self.ledger.require(
                guard if self.ids[guard.id] == 1 else replace(guard, id=f"{guard.id}/{self.ids[guard.id]}")
            )

    def selected(self, key: str, name: str) -> list[Entry]:
        path, span = self.formula(key, name)
        if not isinstance(path, Name):
            raise INVALID_LEDGER.error(span, f"`{path}` is not a path into a source", "write it as `source.key[*]`")
        try:
            entries = self.ledger.entries(path.steps, strict=False) or self.ledger.entries(path.steps)
        except FormulaError as error:
            rule = OVER_LIMIT if isinstance(error, TooManyItemsError) else UNKNOWN_NAME
            raise rule.error(span, str(error), self.ledger.remedy_for(error)) from None
        if not entries:
            raise UNKNOWN_NAME.error(span, f"{path} selects nothing", "correct the path")
        # What tells the entries of `models[*].limits` apart is what stands for the `[*]`.
        star = next((-back for back, step in enumerate(path.steps[::-1], 1) if isinstance(step, Every)), -1)
        self.labels |= {entry: _word(entry.steps[star]) for entry in entries}
        self.lacks_star |= not path.is_list
        return entries

    def alone(self, entries: list[Entry]) -> Iterator[Guard]:
        for entry in entries:
            if self.is_wanted({self.own_name: entry}):
                yield self.guard(self.labels[entry], {self.own_name: entry})

    def joined(self, entries: list[Entry], partners: list[Entry]) -> Iterator[Guard]:
        assert self.partner_name is not None
        own_key, partner_key = self.keys()
        by_key: dict[str | None, list[Entry]] = defaultdict(list)
        for partner in partners:
            by_key[self.key_of(partner_key, {self.partner_name: partner})].append(partner)
        known = [key for key in by_key if key is not None]
        if not known:
            message = f"no partner has a value for {partner_key}"
            remedy = did_you_mean(str(partner_key.steps[-1]), map(str, partners[0].keys()))
            error = UnknownNameError(message, remedy, among=partners[0].span)
            raise UNKNOWN_NAME.error(self.formula("by")[1], message, self.ledger.remedy_for(error))
        for entry in entries:
            bound = {self.own_name: entry}
            if not self.is_wanted(bound):
                continue
            key = self.key_of(own_key, bound)
            found = by_key.get(key, []) if key is not None else []
            if not found:
                yield self.without_partner(entry, own_key, partner_key, key, known)
            for partner in found:
                if self.is_wanted(pair := {**bound, self.partner_name: partner}):
                    yield self.guard(self.labels[entry] + (f"/{self.labels[partner]}" if len(found) > 1 else ""), pair)

    def keys(self) -> tuple[Name, Name]:
        by, span = self.formula("by")
        sides = by.operands if isinstance(by, Operation) and by.operator == "==" else ()
        names = {side.steps[0]: side for side in sides if isinstance(side, Name)}
        if self.own_name not in names or self.partner_name not in names:
            remedy = f"write it as `{self.own_name}.KEY == {self.partner_name}.KEY`"
            raise INVALID_LEDGER.error(span, "`by:` must equate a key of the entry with a key of its partner", remedy)
        return names[self.own_name], names[self.partner_name or ""]

    def key_of(self, name: Name, bound: Bound) -> str | None:
        try:
            entry = self.entry_for(name, bound)
            value = entry.text if entry.text is not None else self.ledger.evaluator.value(entry.formula, self.span)
        except FormulaError:
            return None
        return None if isinstance(value, Unknown) else show(value, precise=True).removeprefix("./")

    def without_partner(
        self, entry: Entry, own_key: Name, partner_key: Name, key: str | None, known: list[str]
    ) -> Guard:
        is_hidden = is_secret(own_key.text) or is_secret(partner_key.text)
        if key is None:
            summary, span = f"{entry.name} has no {spell_path(own_key.steps[1:])} to find its partner by", entry.span
        else:
            shown = MASK if is_hidden else mask(key)
            summary = f"{entry.name} has no partner whose {spell_path(partner_key.steps[1:])} is {shown}"
            span = self.entry_for(own_key, {self.own_name: entry}).span
        meant = nearest(key, known[:_MOST_COMPARED], cutoff=0.9) if key is not None and not is_hidden else None
        remedy = "add the partner, or leave the entry out with `where:`"
        verdict = Input(
            f"{entry.name} has a partner",
            Judgement(False, summary, [f"did you mean {meant}?"] if meant else [], span=span),
        )
        return Guard(f"{self.id}/{self.labels[entry]}", verdict, self.span, remedy=remedy)

    def is_wanted(self, bound: Bound) -> bool:
        """Return whether `where:` keeps these entries. One for which it cannot be decided stays in."""
        if self.where is None:
            return True
        where, span = self.where
        value = self.ledger.evaluator.value(self.bind_condition(where, bound), span)
        if not isinstance(value, bool | Unknown):
            raise INVALID_LEDGER.error(span, f"`{where}` is not a condition", "compare it with something")
        return value is not False

    def bind_condition(self, formula: Formula, bound: Bound, is_negated: bool = False) -> Formula:
        """Bind `where:`. A comparison on a key that the entry lacks is false, and the rest of it still counts."""
        if isinstance(formula, Operation) and formula.operator in ("and", "or", "not"):
            is_negated ^= formula.operator == "not"
            parts = (self.bind_condition(part, bound, is_negated) for part in formula.operands)
            return Operation(formula.operator, tuple(parts))
        try:
            return self.bind(formula, bound)
        except _AbsentError as error:
            self.note_missing(error, is_negated)
            return Constant(False)
        except _NoValueError as error:
            return Constant(Unknown(str(error)))

    def note_missing(self, error: _AbsentError, is_negated: bool) -> None:
        """Note a key of `where:` that an entry lacks. Under `not` it leaves nothing out, so only a typo is told."""
        if self.where and error.name and (error.is_near_miss or not (is_negated or error.name in self.missing)):
            remedy = error.remedy if error.is_near_miss else "correct the key, or take it out of `where:`"
            severity: Severity = "warning" if is_negated else "error"
            message = f"no entry has {error.name}"
            self.missing[error.name] = UNKNOWN_NAME.at(self.where[1], message, remedy, severity=severity)

    def guard(self, label: str, bound: Bound) -> Guard:
        try:
            that = self.bind(self.that, bound)
        except (_AbsentError, _NoValueError) as error:
            related = [Label(entry.span, f"{name} is this") for name, entry in bound.items() if entry.span]
            advice = "end the path in `[*]` to take each item" if self.lacks_star else "`where:` can leave it out"
            remedy = " ".join(filter(None, [error.remedy if "?" in error.remedy else "", advice]))
            self.ledger.findings.append(UNKNOWN_NAME.at(self.span, str(error), remedy, related=related))
            that = Constant(ALREADY_REPORTED)
        return Guard(f"{self.id}/{label}", that, self.span, remedy=self.spec.remedy)

    def bind(self, formula: Formula, bound: Bound) -> Formula:
        """Return `formula` with the link's own names replaced. A partner that is not yet chosen is unknown."""
        if isinstance(formula, Operation):
            operands = [self.bind(operand, bound) for operand in formula.operands]
            if formula.operator in ("sum", "min", "max"):
                operands = [item for operand in operands for item in _items_of(operand)]
            return Operation(formula.operator, tuple(operands))
        if not isinstance(formula, Name) or formula.steps[0] not in (self.own_name, self.partner_name):
            return formula
        if formula.steps[0] not in bound:
            return Constant(Unknown("the partner is not chosen yet"))
        try:
            entries = self.entries_for(formula, bound)
        except TooManyItemsError as error:
            raise OVER_LIMIT.error(self.span, str(error), error.remedy) from None
        except FormulaError as error:
            is_near = isinstance(error, UnknownNameError) and error.near is not None
            raise _AbsentError(str(error), self.ledger.remedy_for(error), formula.text, is_near) from None
        self.found.add(formula.text)
        leaves = tuple(map(_value_of, entries))
        return Operation("list", leaves) if formula.is_list else leaves[0]

    def entry_for(self, name: Name, bound: Bound) -> Entry:
        """Return the one entry that `name` selects. Raises FormulaError."""
        if len(selected := self.entries_for(name, bound)) != 1:
            raise FormulaError(f"{name} must select one value")
        return selected[0]

    def entries_for(self, name: Name, bound: Bound) -> list[Entry]:
        """Return the entries that `name` selects. Raises FormulaError.

        Every entry also has `key`, `file` and `folder`, unless it has keys by those names.
        """
        entry, steps = bound[str(name.steps[0])], name.steps[1:]
        if (
            len(steps) == 1
            and steps[0] in ("key", "file", "folder")
            and entry.get(str(steps[0])) is None
            and entry.span
        ):
            file = relative_to(self.ledger.path, entry.span.path)
            words = {"key": self.labels[entry], "file": file, "folder": posixpath.dirname(file) or "."}
            path = (*entry.steps, *steps)
            return [Leaf(path, Input(spell_path(path), words[str(steps[0])], entry.span, origin="derived"))]
        if not (selected := entry.select(steps)):
            raise FormulaError(f"{spell_path((*entry.steps, *steps))} selects nothing")
        return selected


def _items_of(formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if isinstance(formula, Operation) and formula.operator == "list" else (formula,)


def _value_of(entry: Entry) -> Formula:
    try:
        leaf = entry.formula
    except FormulaError as error:
        raise _NoValueError(str(error), error.remedy) from None
    if entry.text is None and isinstance(leaf, Input) and isinstance(leaf.value, str):
        raise _AbsentError(f"{entry.name} is null")
    return leaf


def _word(step: Step) -> str:
    return step.value if isinstance(step, Match) else str(step)
