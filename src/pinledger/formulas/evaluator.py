"""Evaluates formulas. Values, unit checks, explanations and fixes all come from this one evaluator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.numerals import not_a_number
from pinledger.core.quantities import Number, Quantity, describe_dimension, exact, parse_number
from pinledger.core.secrets import MASK
from pinledger.core.source import Span
from pinledger.formulas import arithmetic
from pinledger.formulas.tree import Computed, Constant, Formula, Input, Name, Named, Operation
from pinledger.formulas.values import INVALID_FORMULA, FormulaError, Judgement, Table, Unknown, Value, show

Setting = tuple[Number, Number] | str | Quantity
"""What an input is turned to: a range in the unit of its format, or a value as it stands."""
Resolver = Callable[[Name], Formula]
"""Returns the formula for a name, and the same object each time. Raises FormulaError or InputError."""
_TRUTHS = {
    **dict.fromkeys(("on", "yes", "enabled", "1"), "true"),
    **dict.fromkeys(("off", "no", "disabled", "0"), "false"),
}


_DEEPEST = 40
"""How many values deep the evaluator recurses before it evaluates the deepest one first."""


class _TooDeepError(Exception):
    def __init__(self, value: Named) -> None:
        self.value = value
        self.unwound: list[tuple[int, Named]] = []
        """The values that wait for it, innermost first."""


def _no_names(name: Name) -> Formula:
    raise FormulaError(f"{name} is not defined")


class Evaluator:
    """Evaluates formulas over ranges, and remembers the result of each named value."""

    def __init__(self, resolve: Resolver = _no_names, settings: Mapping[Hashable, Setting] | None = None) -> None:
        self.resolve = resolve
        self._settings = settings
        self._values: dict[int, tuple[Named | Computed, Value]] = {}  # holds the formula, so that its id stays its own
        self._faults: dict[int, tuple[Named, Exception]] = {}
        """What each value that `_without_deep_recursion` put first has raised."""
        self._open: dict[int, Named] = {}
        """The values that are being evaluated, outermost first."""
        self._depth = 0
        self._is_running = False

    def turning(self, settings: Mapping[Hashable, Setting]) -> Evaluator:
        """Return an evaluator for the same names, with some knobs (by `Input.key`) set otherwise."""
        return Evaluator(self.resolve, {**(self._settings or {}), **settings})

    def value(self, formula: Formula, span: Span | None = None) -> Value:
        """Evaluate `formula`. Raises InputError, which points at the innermost value at fault or else at `span`."""
        if known := self._values.get(id(formula)):
            return known[1]
        try:
            return self._without_deep_recursion(formula)
        except FormulaError as error:
            raise INVALID_FORMULA.error(span, str(error), error.remedy) from None
        except RecursionError:
            raise INVALID_FORMULA.error(span, "values are nested too deeply", "flatten the chain of values") from None

    def _without_deep_recursion(self, formula: Formula) -> Value:
        """Evaluate a chain of any length: a value that lies too deep is evaluated first, and the rest retried."""
        if self._is_running:
            return self._evaluate(formula)
        self._is_running = True
        waiting = [(formula, 0)]  # each with how many values are open above it
        try:
            while True:
                node, above = waiting[-1]
                while len(self._open) > above:
                    self._open.popitem()
                try:
                    value = self._evaluate(node)
                except _TooDeepError as deep:
                    self._open.update(reversed(deep.unwound))
                    waiting.append((deep.value, len(self._open)))
                    continue
                except (FormulaError, InputError) as error:
                    if len(waiting) == 1 or not isinstance(node, Named):
                        raise
                    self._faults[id(node)] = node, error
                waiting.pop()
                if not waiting:
                    return value
        finally:
            self._open, self._faults, self._is_running = {}, {}, False

    def target(self, formula: Formula) -> Formula:
        """Return the formula that a name stands for. Anything else is returned as it is."""
        while type(formula) is Name:
            formula = self.resolve(formula)
        return formula

    def parts(self, *formulas: Formula) -> Iterator[Formula]:
        """Yield every node that `formulas` rest on, once each, in reading order, with names resolved."""
        seen: set[int] = set()
        pending = list(formulas[::-1])
        while pending:
            node = pending.pop()
            while type(node) is Name:
                node = self.resolve(node)
            if id(node) not in seen:
                seen.add(id(node))
                yield node
                if type(node) is Named:
                    pending.append(node.formula)
                elif type(node) is Operation or type(node) is Computed:
                    pending += node.operands[::-1]

    def inputs(self, formula: Formula) -> list[Input]:
        """Return the knobs, facts and observations that `formula` rests on."""
        return [node for node in self.parts(formula) if isinstance(node, Input)]

    def resting_on(self, key: Hashable, *formulas: Formula) -> set[int]:
        """Return the ids of the parts of `formulas` that rest on the input with this key, in one pass over them all."""
        users: dict[int, list[Formula]] = {}
        pending: list[Formula] = []
        for node in self.parts(*formulas):
            below = [node.formula] if isinstance(node, Named) else getattr(node, "operands", ())
            for part in below:
                users.setdefault(id(self.target(part)), []).append(node)
            pending += [node] if isinstance(node, Input) and node.key == key else []
        found: set[int] = set()
        while pending:
            if id(node := pending.pop()) not in found:
                found.add(id(node))
                pending += users.get(id(node), ())
        return found

    def spread(self, operation: Operation) -> Operation:
        """Return `operation` with each `[*]` selection replaced by its items."""
        if not [operand for operand in operation.operands if type(operand) is Name and operand.is_list]:
            return operation
        operands: list[Formula] = []
        for operand in map(self.target, operation.operands):
            is_list = isinstance(operand, Operation) and operand.operator == "list"
            operands += operand.operands if isinstance(operand, Operation) and is_list else [operand]
        return Operation(operation.operator, tuple(operands))

    def _evaluate(self, formula: Formula) -> Value:
        while type(formula) is Name:
            formula = self.resolve(formula)
        if type(formula) is Operation:
            special = _SPECIAL_FORMS.get(formula.operator)
            if special:
                return special(self, formula.operands)
            if formula.operator in _TAKE_LISTS:
                formula = self.spread(formula)
            return self._calculate(formula, list(map(self._evaluate, formula.operands)))
        if type(formula) is Input:
            return self._turned(formula, self._settings) if self._settings else formula.value
        if type(formula) is Constant:
            return formula.value
        known = self._values.get(id(formula))
        if known is None:
            assert isinstance(formula, (Named, Computed))
            value = self._named(formula) if isinstance(formula, Named) else self._computed(formula)
            known = self._values[id(formula)] = (formula, value)
        return known[1]

    def _turned(self, leaf: Input, settings: Mapping[Hashable, Setting]) -> Value:
        if not leaf.tied_to.isdisjoint(settings):
            unit = leaf.value.unit if isinstance(leaf.value, Quantity) else None
            return Unknown(f"{leaf} holds only under the present knobs", "", unit, leaf.kind == "observation")
        setting = settings.get(leaf.key)
        if setting is None or isinstance(setting, str | Quantity):
            return leaf.value if setting is None else setting
        if leaf.format is None:
            return Unknown(f"{leaf} would change too")
        unit = leaf.format.unit
        return Quantity(exact(setting[0] * unit.scale), exact(setting[1] * unit.scale), unit)

    def _named(self, named: Named) -> Value:
        if id(named) in self._open:
            cycle = list(self._open.values())[list(self._open).index(id(named)) :]
            loop = " -> ".join(value.name for value in [*cycle, named])
            raise INVALID_FORMULA.error(named.span, f"{named} depends on itself: {loop}", "break the cycle")
        if id(named) in self._faults:
            raise self._faults[id(named)][1]
        if self._depth == _DEEPEST:
            raise _TooDeepError(named)
        self._open[id(named)] = named
        self._depth += 1
        try:
            value = self._evaluate(named.formula)
            if named.is_amount and isinstance(value, Quantity) and value.high < 0:
                raise FormulaError(f"it is {value}, which is no amount", "if that means auto or no limit, give a size")
            if named.unit is None or not isinstance(value, Quantity):
                return value
            if value.unit.dimension != named.unit.dimension and (value.low or value.high):
                kinds = [describe_dimension(unit.dimension) for unit in (value.unit, named.unit)]
                raise FormulaError(f"it is {kinds[0]}, and must be {kinds[1]}", arithmetic.UNIT_REMEDY)
            return value.shown_in(named.unit)
        except _TooDeepError as deep:
            deep.unwound.append((id(named), named))
            raise
        except FormulaError as error:
            if named.span is None:
                raise
            raise INVALID_FORMULA.error(named.span, f"{named}: {error}", error.remedy) from None
        finally:
            self._open.popitem()
            self._depth -= 1

    def _computed(self, call: Computed) -> Value:
        values = [self._evaluate(operand) for operand in call.operands]
        if unknowns := [value for value in values if isinstance(value, Unknown)]:
            return replace(_leading(unknowns), unit=None)
        for operand, value in zip(call.operands, values, strict=True):
            if isinstance(value, Quantity) and not value.is_exact:
                return Unknown(f"{call.name} needs one figure for {operand}, not {value}", "state one", from_range=True)
        result: object = call.function(*values)
        if isinstance(result, Value):
            return result
        remedy = "return a Quantity, such as `Quantity.of(4)`, or text, True, False, a Judgement or an Unknown"
        raise FormulaError(f"the function under `{call}` returned a Python {type(result).__name__}", remedy)

    def _calculate(self, operation: Operation, values: list[Value]) -> Value:
        count, calculate = arithmetic.OPERATORS[operation.operator]
        if len(values) != count and (count != arithmetic.ANY_NUMBER or not values):
            raise FormulaError(f"{operation.operator}() takes {count if count > 0 else 'one or more'} argument(s)")
        try:
            for value in values:
                if type(value) is not Quantity:
                    return self._calculate_without_numbers(operation, values)
            return calculate(*values)
        except FormulaError as error:
            raise FormulaError(f"{error}, in `{operation}`", error.remedy) from None

    def _calculate_without_numbers(self, operation: Operation, values: list[Value]) -> Value:
        unknowns = [value for value in values if isinstance(value, Unknown)]
        if operation.operator in ("==", "!=") and not all(isinstance(value, Quantity | Unknown) for value in values):
            if unknowns:
                return replace(_leading(unknowns), unit=None)
            return self._same(operation, *values) == (operation.operator == "==")
        for operand, value in zip(operation.operands, values, strict=True):
            if not isinstance(value, Quantity | Unknown):
                raise self._not_a_number(operand, value)
        # Stand-ins of the right unit let a unit mistake show before the figure is measured.
        stand_ins = [
            value if isinstance(value, Quantity) else Quantity(1, 1, value.unit)
            for value in values
            if isinstance(value, Quantity | Unknown) and value.unit is not None
        ]
        calculate = arithmetic.OPERATORS[operation.operator][1]
        trial = calculate(*stand_ins) if len(stand_ins) == len(values) else None
        return replace(_leading(unknowns), unit=trial.unit if isinstance(trial, Quantity) else None)

    def _same(self, operation: Operation, left: Value, right: Value) -> bool:
        """Test equality where a side is text or a truth value. A word such as `auto` differs from every number."""
        for index, (one, other) in enumerate(((left, right), (right, left))):
            if isinstance(one, Table | Judgement):
                raise FormulaError(f"{operation.operands[index]} cannot be compared")
            if isinstance(one, bool) and not isinstance(other, bool):
                if str(other).lower() not in ("true", "false"):
                    raise self._not_a_truth(operation, operation.operands[1 - index], other)
                return one == (str(other).lower() == "true")
            if isinstance(one, str) and isinstance(other, Quantity):
                return self._spells(operation.operands[index], one, operation.operands[1 - index], other)
        return left == right

    def _spells(self, operand: Formula, text: str, counterpart: Formula, number: Quantity) -> bool:
        """Compare text with a number as typed, as in `TAG == "1.10"`.

        Text that is meant as a number, and is none, is an error.
        """
        if isinstance(operand, Constant):
            knob = self._behind(counterpart)
            if isinstance(knob, Input) and knob.typed and knob.value == number and parse_number(text) is not None:
                return knob.typed.value == text
            is_word = not text.lstrip("+-.")[:1].isdigit()
        else:
            is_word = text[:1].isalpha()
        if not is_word:
            raise self._not_a_number(operand, text)
        return False

    def _behind(self, operand: Formula) -> Formula:
        """Return the input that `operand` is another name for, if there is one."""
        leaf = self.target(operand)
        while isinstance(leaf, Named) and isinstance(self.target(leaf.formula), Named | Input):
            leaf = self.target(leaf.formula)
        return leaf

    def is_secret_text(self, formula: Formula, value: Value) -> bool:
        """Return whether `value` is text that rests on a secret."""
        return isinstance(value, str) and any(leaf.is_secret for leaf in self.inputs(formula))

    def _quotable(self, operand: Formula, value: Value) -> str:
        return MASK if self.is_secret_text(operand, value) else show(value)

    def _not_a_truth(self, operation: Operation, operand: Formula, value: Value) -> FormulaError:
        text = self._quotable(operand, value)
        if isinstance(operand, Constant):
            truth = _TRUTHS.get(text.lower())
            remedy = f"write `{operation.operator} {truth}`" if truth else "compare it with true or false"
        else:
            remedy = f"compare {operand} with {'text in quotes' if isinstance(value, str) else 'a number'}"
        return FormulaError(f"cannot compare true or false with {text}", remedy)

    def _not_a_number(self, operand: Formula, value: Value) -> Exception:
        leaf = self._behind(operand)
        if isinstance(leaf, Input) and leaf.span is not None and isinstance(value, str):
            return InputError(not_a_number(leaf.name, value, leaf.span, leaf.format.unit if leaf.format else None))
        return FormulaError(
            f"{operand} is {'a table' if isinstance(value, Table) else repr(show(value))}, not a number"
        )

    def truth(self, formula: Formula) -> bool | Unknown:
        """Evaluate a condition. Raises FormulaError for anything else."""
        value = self._without_deep_recursion(formula)
        if isinstance(value, Judgement):
            return value.holds
        if isinstance(value, bool) or (isinstance(value, Unknown) and value.unit is None):
            return value
        raise FormulaError(f"`{formula}` is not a condition", "compare it with something, as in `x <= limit`")

    def _connect(self, operands: Sequence[Formula], decisive: bool) -> Value:
        doubts = []
        for operand in operands:
            truth = self.truth(operand)
            if truth is decisive:
                return decisive
            if isinstance(truth, Unknown):
                doubts.append(truth)
        if not doubts:
            return not decisive
        # A boot settles `a or b` if it settles either, and `a and b` only if it settles both.
        telling = [doubt for doubt in doubts if doubt.reported or doubt.awaits_boot == decisive] or doubts
        return replace(_leading(telling), from_range=any(doubt.from_range for doubt in doubts))

    def _not(self, operands: Sequence[Formula]) -> Value:
        truth = self.truth(operands[0])
        return truth if isinstance(truth, Unknown) else not truth

    def _cases(self, operands: Sequence[Formula]) -> Value:
        if len(operands) < 3 or len(operands) % 2 == 0:
            raise FormulaError("cases() takes pairs of a condition and a value, then the value for all other cases")
        truth = self.truth(operands[0])
        if truth is True:
            return self._evaluate(operands[1])
        if isinstance(truth, Unknown) and not truth.from_range:
            return truth
        try:
            rest = self._evaluate(operands[2]) if len(operands) == 3 else self._cases(operands[2:])
            if truth is False:
                return rest
            chosen = self._evaluate(operands[1])
        except FormulaError:
            if truth is False:
                raise
            return truth  # the branch at fault may never be taken
        if isinstance(chosen, Quantity) and isinstance(rest, Quantity):
            return arithmetic.hull(chosen, rest)
        return chosen if type(chosen) is type(rest) and chosen == rest else truth

    def _lookup(self, operands: Sequence[Formula]) -> Value:
        if len(operands) != 2:
            raise FormulaError("lookup() takes a table and a key")
        table, key = (self._evaluate(operand) for operand in operands)
        if isinstance(table, Unknown):
            return replace(table, unit=None)
        if not isinstance(table, Table):
            raise FormulaError(f"{operands[0]} is not a table", "give the fact a `table:` of rows")
        unit = next((row.unit for _, row in table.rows if isinstance(row, Quantity)), None)
        if isinstance(key, Unknown):
            return replace(key, unit=unit)
        covers_a_row = False
        for row_key, row in table.rows:
            if isinstance(key, Quantity) and isinstance(row_key, Quantity):
                arithmetic.shared_unit("look up", (key, row_key))
                if key.low == key.high == row_key.low:
                    return row
                covers_a_row |= key.low <= row_key.low <= key.high
            elif show(key) == row_key or (isinstance(key, str) and key == show(row_key).replace(" ", "")):  # as 70B
                return row
        listed = ", ".join(show(row_key).replace(",", "") for row_key, _ in table.rows)
        reason = f"{operands[0]} has no row for {self._quotable(operands[1], key)}, and nothing is interpolated"
        return Unknown(reason, f"measure it and add the row, or use one of {listed}", unit, from_range=covers_a_row)


def _leading(unknowns: Sequence[Unknown]) -> Unknown:
    """Return the gap to report: one that no narrower range closes, and that no boot closes, if there is one."""
    return min(unknowns, key=lambda unknown: (not unknown.reported, unknown.from_range, unknown.awaits_boot))


def _bare_list(evaluator: Evaluator, operands: Sequence[Formula]) -> Value:
    raise FormulaError("[*] selects several values", "put it inside sum(), min() or max()")


_TAKE_LISTS = frozenset(name for name, (count, _) in arithmetic.OPERATORS.items() if count == arithmetic.ANY_NUMBER)
_SPECIAL_FORMS: dict[str, Callable[[Evaluator, Sequence[Formula]], Value]] = {
    "and": lambda evaluator, operands: evaluator._connect(operands, decisive=False),
    "or": lambda evaluator, operands: evaluator._connect(operands, decisive=True),
    "not": Evaluator._not,
    "cases": Evaluator._cases,
    "lookup": Evaluator._lookup,
    "list": _bare_list,
}
FUNCTIONS = frozenset(name for name in (*arithmetic.OPERATORS, "cases", "lookup") if name[0].isalpha()) - {"neg"}
