"""Turns what a launch gives its engine into a server's knobs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from pinledger.core.findings import Label, Rule
from pinledger.core.quantities import PLAIN, Quantity
from pinledger.core.source import Span
from pinledger.core.text import Origin, Text
from pinledger.engines.args.context import LaunchContext
from pinledger.engines.args.values import parse_value
from pinledger.engines.flags import Flag, Version
from pinledger.engines.grammar import Grammar, KnobSpec, Plain
from pinledger.formulas.tree import Input, KnobFormat, Named, Operand, lift
from pinledger.formulas.values import Unknown, Value
from pinledger.runtimes.launch import Unresolved

SETTING_IGNORED = Rule(
    "setting-ignored",
    "warning",
    "A setting is accepted, and then dropped or replaced by another.",
    "keep only the setting that is meant",
)
_NO_KNOB = KnobSpec()


class FlagUse(NamedTuple):
    """One use of a flag or variable."""

    flag: Flag
    name: Text
    values: Sequence[Text] = ()


class ServerBuilder(LaunchContext):
    """A server while it is being read. Later settings replace earlier ones."""

    @cached_property
    def dotted_keys(self) -> dict[str, Span]:
        """Where each `--flag.key` is written, by `knob.key`."""
        return {}

    def leave_open(self, what: str, why: str, span: Span) -> None:
        """Record that something which was not read may hold more settings, so that defaults are unknown."""
        self.doubt = self.doubt or f"{what} may set it"
        self.settings.unresolved.append(Unresolved(what, why, span))

    def number(self, name: str) -> int | Fraction | None:
        """Return a knob's value in its own unit, if it is a known number."""
        knob = self.knobs.get(name)
        if knob is None or not isinstance(knob.value, Quantity):
            return None
        unit = knob.value.unit
        return knob.value.low if unit is PLAIN else Fraction(knob.value.low) / unit.scale

    def is_on(self, name: str) -> bool:
        return name in self.knobs and self.knobs[name].value is True

    def take(self, uses: Sequence[FlagUse]) -> None:
        """Apply one layer of settings, such as the command line, over those before it."""
        seen: dict[str, tuple[FlagUse, Input]] = {}
        adding_up: dict[str, tuple[FlagUse, list[Text]]] = {}
        for use in uses:
            name = use.flag.knob
            was_faulty = self.withdraw(name)
            if use.flag.arity == "repeat":
                adding_up.setdefault(name, (use, []))[1].extend(use.values)
            elif (knob := self._read(use)) is None:
                self.knobs.pop(name, None)
            else:
                if name in seen and (was_faulty or _differ(seen[name][1], knob)):
                    self._report_repeat(*seen[name], use, knob)
                if name in self.knobs:
                    self.settings.overridden.append((self.knobs[name], knob))
                self.knobs[name] = knob
                seen[name] = (use, knob)
        for name, (use, values) in adding_up.items():
            if (knob := self._read(use._replace(values=values))) is not None:
                self.knobs[name] = knob

    def put(self, name: str, value: Plain, typed: Text) -> None:
        """Set a knob from a word that is no flag's value, such as a positional model."""
        self.knobs[name] = self._input(name, value, typed.span, typed.origin, typed)

    def assume(self, name: str, value: Plain) -> None:
        """Give a knob a default that depends on other knobs. Call it before `fill_defaults`."""
        if name not in self.knobs:
            self.knobs[name] = self._input(name, self._doubtful() if self.doubt else value, self.home, "engine-default")

    def fill_defaults(self) -> None:
        """Give every knob that is still unset its default for this version."""
        knobs, home = self.knobs, self.home
        for name, value, knob_format in _defaults(self.grammar, self.version):
            if name in knobs:
                continue
            if self.doubt:
                self.assume(name, None)
            else:
                knobs[name] = Input(name, value, home, "knob", "engine-default", None, knob_format)

    def derive(self, *, window: Operand, slots: Operand, ranks: Operand, gpu_fraction: Operand | None = None) -> None:
        """Set the values that have one name in every engine."""
        formulas = {"window": window, "slots": slots, "gpu_fraction": gpu_fraction, "ranks": ranks}
        for name, formula in formulas.items():
            if formula is not None:
                self.settings.derived[name] = Named(name, lift(formula), self.launch.span)

    def _doubtful(self) -> Unknown:
        return Unknown(self.doubt, "set it where the server is defined")

    def _input(self, name: str, plain: Plain, span: Span, origin: Origin, typed: Text | None = None) -> Input:
        value, knob_format = _valued(self.grammar, name, plain)
        return Input(name, value, span, "knob", origin, typed, knob_format)

    def _read(self, use: FlagUse) -> Input | None:
        """Return the knob that `use` sets, or None for a value that leaves the knob unset."""
        flag, name, values = use
        if not values:
            return Input(flag.knob, flag.kind != "off", name.span, "knob", name.origin)
        typed = values[0]
        if len(values) > 1:
            spaced = ((Text.placed(" ", value[:0].span, value.origin), value) for value in values[1:])
            typed = Text.join([typed, *(part for pair in spaced for part in pair)])
        why = typed.unknown
        value = Unknown(why) if why else parse_value(self, flag, typed)
        return None if value is None else self._input(flag.knob, value, typed.span, typed.origin, typed)

    def _report_repeat(self, first: FlagUse, before: Input, second: FlagUse, after: Input) -> None:
        assert before.span is not None
        assert after.span is not None
        message = f"{second.flag.spelling} is given twice, and only the last one counts"
        # Where a macro, a variable or "$@" brings in either flag, overriding is most likely what it is for.
        is_literal = first.name.origin == second.name.origin == "literal"
        typed_together = is_literal and _in_one_command(first.name.span, second.name.span)
        related = [Label(after.span, "this one counts")]
        self.report(SETTING_IGNORED, before.span, message, "", "warning" if typed_together else "note", related)


def _differ(before: Input, after: Input) -> bool:
    is_known = not isinstance(before.value, Unknown) and not isinstance(after.value, Unknown)
    return is_known and before.value != after.value


def _in_one_command(first: Span, second: Span) -> bool:
    is_later = first.file is second.file and first.start <= second.start
    return is_later and not re.search(r"\$\{?[@*]", first.file.text[first.end : second.start])


@lru_cache(maxsize=1024, typed=True)
def _valued(grammar: Grammar, name: str, plain: Plain) -> tuple[Value, KnobFormat | None]:
    assert plain is not None
    if isinstance(plain, str | bool | Unknown):
        return plain, None
    knob_format = _knob_format(grammar, name, type(plain) is int)
    return Quantity.of(plain, knob_format.unit), knob_format


@lru_cache(maxsize=1024)
def _knob_format(grammar: Grammar, name: str, is_whole: bool) -> KnobFormat:
    knob = grammar.knobs.get(name, _NO_KNOB)
    grain = knob.grain if is_whole or knob.grain != 1 else Fraction(1, 100)
    least = 0 if knob.minimum is None or knob.minimum <= 0 else max(knob.minimum, grain)
    return KnobFormat(name, knob.unit, grain=grain, minimum=least, maximum=knob.maximum)


@cache
def _defaults(grammar: Grammar, version: Version | None) -> list[tuple[str, Value, KnobFormat | None]]:
    plain = {name: knob.default_in(version) for name, knob in grammar.knobs.items()}
    return [(name, *_valued(grammar, name, value)) for name, value in plain.items() if value is not None]
