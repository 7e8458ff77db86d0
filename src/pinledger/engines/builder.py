"""Turns what a launch gives its engine into a server's knobs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from pinledger.core.findings import Label, Rule, Severity
from pinledger.core.quantities import PLAIN, Quantity
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Origin, Text
from pinledger.engines.args.values import judge
from pinledger.engines.flags import Flag, Version
from pinledger.engines.grammar import Grammar, KnobSpec, Plain
from pinledger.engines.images import Build
from pinledger.engines.settings import Settings
from pinledger.formulas.tree import Input, KnobFormat, Named, Operand, lift
from pinledger.formulas.values import Unknown, Value
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch, Unresolved

SETTING_IGNORED = Rule(
    "setting-ignored",
    "warning",
    "A setting is accepted, and then dropped or replaced by another.",
    "keep only the setting that is meant",
)
_NO_KNOB = KnobSpec()
_FLAG = re.compile(r"(?<![\w'-])--[\w-]+(?![\w-]| \*\*\*)")


class FlagUse(NamedTuple):
    """One use of a flag or variable."""

    flag: Flag
    name: Text
    values: Sequence[Text] = ()


class ServerBuilder:
    """A server while it is being read. Later settings replace earlier ones."""

    def __init__(self, title: str, grammar: Grammar, launch: Launch, build: Build, workspace: Workspace | None) -> None:
        self.engine_title = title
        self.grammar = grammar
        self.launch = launch
        self.build = build
        self.is_stock = build.is_stock and not (build.is_floating and grammar.is_forked)
        """Whether the build has nothing that the tables lack."""
        self.workspace = workspace
        version = build.version
        self.version = (*version, 1) if version and build.is_respin else version
        self.table = grammar.history.at(self.version)
        beyond = version is not None and not grammar.history.covers(version)
        self.settings = Settings(launch, version, build.is_official, is_beyond_tables=beyond)
        self.knobs = self.settings.knobs
        self.has_own_entrypoint = False
        """Whether the words pass through an entrypoint that cannot be seen, which may split, take or add some."""
        self.doubt = ""
        """Why a knob that is not seen to be set may be set all the same."""
        if grammar.reads_variables and launch.env_is_partial:
            self.doubt = "a variable from outside the repository may set it"
        image = launch.container.image
        self.home = launch.home or (launch.span if image is None else image.span)

    @property
    def title(self) -> str:
        """The engine, with its version where that is known."""
        return f"{self.engine_title} {self.build.release}".rstrip()

    def since(self, *version: int) -> bool:
        """With no version, the newest is assumed."""
        return self.version is None or self.version >= version

    def report(
        self,
        rule: Rule,
        span: Span,
        message: str,
        remedy: str = "",
        severity: Severity | None = None,
        related: Sequence[Label] = (),
    ) -> None:
        if any(found.severity == "error" and _touches(found.span, span) for found in self.launch.findings):
            return  # the file's own reader has named the cause
        # Output masks whatever follows a secret's flag, unless the flag is set off.
        message = _FLAG.sub(lambda flag: f"`{flag[0]}`" if is_secret(flag[0]) else flag[0], message)
        self.settings.findings.append(rule.at(span, message, remedy, severity=severity, related=related))

    def leave_open(self, what: str, why: str, span: Span) -> None:
        """Something that was not read may hold more settings."""
        self.doubt = self.doubt or f"{what} may set it"
        self.settings.unresolved.append(Unresolved(what, why, span))

    def number(self, name: str) -> int | Fraction | None:
        """In the knob's own unit, if it is known."""
        knob = self.knobs.get(name)
        if knob is None or not isinstance(knob.value, Quantity):
            return None
        unit = knob.value.unit
        return knob.value.low if unit is PLAIN else Fraction(knob.value.low) / unit.scale

    def is_on(self, name: str) -> bool:
        return name in self.knobs and self.knobs[name].value is True

    def take(self, uses: Sequence[FlagUse]) -> None:
        """Applies one layer of settings, such as the command line, over those before it."""
        seen: dict[str, tuple[FlagUse, Input]] = {}
        adding_up: dict[str, tuple[FlagUse, list[Text]]] = {}
        for use in uses:
            name = use.flag.knob
            if use.flag.arity == "repeat":
                adding_up.setdefault(name, (use, []))[1].extend(use.values)
            elif (knob := self._read(use)) is None:
                self.knobs.pop(name, None)
            else:
                if name in seen:
                    self._report_repeat(*seen[name], use, knob)
                if name in self.knobs:
                    self.settings.overridden.append((self.knobs[name], knob))
                self.knobs[name] = knob
                seen[name] = (use, knob)
        for name, (use, values) in adding_up.items():
            if (knob := self._read(use._replace(values=values))) is not None:
                self.knobs[name] = knob

    def put(self, name: str, value: Plain, typed: Text) -> None:
        self.knobs[name] = self._input(name, value, typed.span, typed.origin, typed)

    def assume(self, name: str, value: Plain) -> None:
        """A default that depends on other knobs. Call it before `fill_defaults`."""
        if name not in self.knobs:
            self.knobs[name] = self._input(name, self._doubtful() if self.doubt else value, self.home, "engine-default")

    def fill_defaults(self) -> None:
        knobs, home = self.knobs, self.home
        for name, value, knob_format in _defaults(self.grammar, self.version):
            if name in knobs:
                continue
            if self.doubt:
                self.assume(name, None)
            else:
                knobs[name] = Input(name, value, home, "knob", "engine-default", None, knob_format)

    def derive(self, **formulas: Operand) -> None:
        for name, formula in formulas.items():
            self.settings.derived[name] = Named(name, lift(formula), self.launch.span)

    def _doubtful(self) -> Unknown:
        return Unknown(self.doubt, "set it where the server is defined")

    def _input(self, name: str, plain: Plain, span: Span, origin: Origin, typed: Text | None = None) -> Input:
        value, knob_format = _valued(self.grammar, name, plain)
        return Input(name, value, span, "knob", origin, typed, knob_format)

    def _read(self, use: FlagUse) -> Input | None:
        """None for a value that leaves the knob unset."""
        flag, name, values = use
        if not values:
            return Input(flag.knob, flag.kind != "off", name.span, "knob", name.origin)
        typed = values[0]
        if len(values) > 1:
            spaced = ((Text.placed(" ", value[:0].span, value.origin), value) for value in values[1:])
            typed = Text.join([typed, *(part for pair in spaced for part in pair)])
        why = typed.unknown
        value = Unknown(why) if why else judge(self, flag, typed)
        return None if value is None else self._input(flag.knob, value, typed.span, typed.origin, typed)

    def _report_repeat(self, first: FlagUse, before: Input, second: FlagUse, after: Input) -> None:
        if before.value == after.value or isinstance(before.value, Unknown) or isinstance(after.value, Unknown):
            return
        assert before.span is not None
        assert after.span is not None
        message = f"{second.flag.spelling} is given twice, and only the last one counts"
        # Where a macro, a variable or "$@" brings in either flag, overriding is most likely what it is for.
        is_literal = first.name.origin == second.name.origin == "literal"
        typed_together = is_literal and _in_one_command(first.name.span, second.name.span)
        related = [Label(after.span, "this one counts")]
        self.report(SETTING_IGNORED, before.span, message, "", "warning" if typed_together else "note", related)


def _in_one_command(first: Span, second: Span) -> bool:
    is_later = first.file is second.file and first.start <= second.start
    return is_later and not re.search(r"\$\{?[@*]", first.file.text[first.end : second.start])


def _touches(one: Span | None, other: Span) -> bool:
    return one is not None and one.file is other.file and one.start <= other.end and other.start <= one.end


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
