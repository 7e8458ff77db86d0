"""Turns what a launch gives its engine into a server's knobs."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from pinledger.core.findings import Label, Rule, Severity, did_you_mean, nearest
from pinledger.core.formulas import Dial, Input, Named, Operand, lift
from pinledger.core.quantities import PLAIN, Quantity, format_number, parse_number
from pinledger.core.secrets import is_secret, mask
from pinledger.core.source import Span
from pinledger.core.text import Origin, Text
from pinledger.core.values import Unknown, Value, show
from pinledger.engines.engine import Engine, Knob, Parsed, Plain
from pinledger.engines.flags import Flag
from pinledger.engines.images import Build
from pinledger.engines.server import Server, Version
from pinledger.launches.launch import Launch, Unresolved
from pinledger.readers.workspace import Workspace

VALUE_REFUSED = Rule(
    "value-refused",
    "error",
    "A flag or variable has a value that its engine refuses: no number, no JSON, out of range or not a choice.",
    "correct the value",
)
VALUE_MISREAD = Rule(
    "value-misread",
    "error",
    "The engine accepts a value without complaint, and uses another one.",
    "write a plain number",
)
SETTING_IGNORED = Rule(
    "setting-ignored",
    "warning",
    "A setting is accepted, and then dropped or replaced by another.",
    "keep only the setting that is meant",
)
_NO_KNOB = Knob()


class Given(NamedTuple):
    """One use of a flag or variable."""

    flag: Flag
    name: Text
    values: Sequence[Text] = ()


def quoted(text: str) -> str:
    text = mask(text[:400])
    return repr(text if len(text) <= 60 else text[:57] + "...")


class Reading:
    """A server while it is being read. Later settings replace earlier ones."""

    def __init__(self, engine: Engine, launch: Launch, build: Build, workspace: Workspace | None) -> None:
        self.engine = engine
        self.launch = launch
        self.build = build
        self.workspace = workspace
        self.version = version = build.version
        self.table = engine.history.at(version)
        beyond = version is not None and not engine.history.covers(version)
        self.server = Server(launch, engine.name, version, build.is_official, is_beyond_tables=beyond)
        self.knobs = self.server.knobs
        self.doubt = ""
        """Why a knob that is not seen to be set may be set all the same."""
        if engine.reads_variables and launch.env_is_partial:
            self.doubt = "a variable from outside the repository may set it"
        image = launch.container.image
        self.home = launch.span if image is None else image.span

    @property
    def title(self) -> str:
        """The engine, with its version where that is known."""
        return f"{self.engine.title} {self.build.release}".rstrip()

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
        self.server.findings.append(rule.at(span, message, remedy, severity=severity, related=related))

    def leave_open(self, what: str, why: str, span: Span) -> None:
        """Something that was not read may hold more settings."""
        self.doubt = self.doubt or f"{what} may set it"
        self.server.unresolved.append(Unresolved(what, why, span))

    def number(self, name: str) -> int | Fraction | None:
        """In the knob's own unit, if it is known."""
        knob = self.knobs.get(name)
        if knob is None or not isinstance(knob.value, Quantity):
            return None
        unit = knob.value.unit
        return knob.value.low if unit is PLAIN else Fraction(knob.value.low) / unit.scale

    def is_on(self, name: str) -> bool:
        return name in self.knobs and self.knobs[name].value is True

    def take(self, givens: Sequence[Given]) -> None:
        """Applies one layer of settings, such as the command line, over those before it."""
        seen: dict[str, tuple[Given, Input]] = {}
        for given in givens:
            name = given.flag.knob
            if name in seen and given.flag.arity == "repeat":
                given = given._replace(values=[*seen[name][0].values, *given.values])
            knob = self._read(given)
            if knob is None:
                self.knobs.pop(name, None)
                continue
            if name in seen and given.flag.arity != "repeat":
                self._report_repeat(*seen[name], given, knob)
            self.knobs[name] = knob
            seen[name] = (given, knob)

    def put(self, name: str, value: Plain, typed: Text) -> None:
        self.knobs[name] = self._input(name, value, typed.span, typed.origin, typed)

    def assume(self, name: str, value: Plain) -> None:
        """A default that depends on other knobs. Call it before `fill_defaults`."""
        if name not in self.knobs:
            self.knobs[name] = self._input(name, self._doubtful() if self.doubt else value, self.home, "engine-default")

    def fill_defaults(self) -> None:
        knobs, home = self.knobs, self.home
        for name, value, dial in _defaults(self.engine, self.version):
            if name in knobs:
                continue
            if self.doubt:
                self.assume(name, None)
            else:
                knobs[name] = Input(name, value, home, "knob", "engine-default", None, dial)

    def derive(self, **formulas: Operand) -> None:
        for name, formula in formulas.items():
            self.server.derived[name] = Named(name, lift(formula), self.launch.span)

    def _doubtful(self) -> Unknown:
        return Unknown(self.doubt, "set it where the server is defined")

    def _input(self, name: str, plain: Plain, span: Span, origin: Origin, typed: Text | None = None) -> Input:
        value, dial = _valued(self.engine, name, plain)
        return Input(name, value, span, "knob", origin, typed, dial)

    def _read(self, given: Given) -> Input | None:
        flag, name, values = given
        if not values:
            return Input(flag.knob, flag.kind != "off", name.span, "knob", name.origin)
        typed = values[0]
        for value in values[1:]:
            typed = Text.join((typed, Text.placed(" ", value[:0].span, value.origin), value))
        if why := typed.unknown:
            return self._input(flag.knob, Unknown(why), typed.span, typed.origin, typed)
        parsed = self._parse(flag, typed.value)
        if parsed.fault:
            parsed = self._report_fault(given, typed, parsed)
        elif parsed.value is None:
            return None
        elif flag.knob in self.engine.knobs and type(parsed.value) in (int, Fraction):
            self._check_range(given, typed, parsed.value)  # type: ignore[arg-type]
        return self._input(flag.knob, parsed.value, typed.span, typed.origin, typed)

    def _parse(self, flag: Flag, text: str) -> Parsed:
        kind = flag.kind.rstrip("?")
        if kind != flag.kind and text in ("", "None"):
            return Parsed(None)
        if text in flag.choices or flag.arity in ("list", "two", "repeat"):
            return Parsed(text)
        parsers = self.engine.parsers
        if parser := parsers.get(f"{kind}:{flag.knob}") or parsers.get(kind):
            return parser(text)
        if kind == "untyped":
            number = parse_number(text)
            return Parsed(text if number is None else number)
        if flag.choices and (self.build.is_stock or _is_typo(text, flag.choices)):
            return Parsed(None, "it is not one of its choices", did_you_mean(text, flag.choices))
        return Parsed(text)

    def _report_fault(self, given: Given, typed: Text, parsed: Parsed) -> Parsed:
        """Returns what the knob is left with."""
        flag, severity = given.flag, VALUE_REFUSED.severity
        history = self.engine.history
        below, above = history.around(self.version)
        for other in reversed(history.rows.get(flag.spelling, ())):
            if other.arity == "none" or (accepted := self._parse(other, typed.value)).fault:
                continue
            if accepted.value is not None and other.first <= above and other.last >= below:
                return accepted
            if accepted.value is not None and self.version is None and not self.build.is_floating:
                return accepted  # the build may well be one of those that take it
            severity = self.server.by_version()
        if flag.choices and flag.kind == "text":
            severity = self.server.by_version()
        shown = flag.spelling if is_secret(flag.knob) else f"{flag.spelling} {quoted(typed.value)}"
        if parsed.is_refused:
            self.report(
                VALUE_REFUSED, typed.span, f"{self.title} refuses {shown}: {parsed.fault}", parsed.remedy, severity
            )
            return Parsed(Unknown(f"{self.engine.title} refuses its value", parsed.remedy))
        used = (
            "its default"
            if isinstance(parsed.value, Unknown)
            else show(_valued(self.engine, flag.knob, parsed.value)[0])
        )
        self.report(VALUE_MISREAD, typed.span, f"{self.title} reads {shown} as {used}: {parsed.fault}", parsed.remedy)
        return parsed

    def _check_range(self, given: Given, typed: Text, number: int | Fraction) -> None:
        knob = self.engine.knobs[given.flag.knob]
        if (knob.minimum is None or number >= knob.minimum) and (knob.maximum is None or number <= knob.maximum):
            return
        least = knob.minimum or 0
        bounds = "above 0" if 0 < least < 1 else f"at least {format_number(least)}"
        bounds += "" if knob.maximum is None else f" and at most {format_number(knob.maximum)}"
        is_percentage = knob.maximum == 1 and 1 < number <= 100 and number.denominator == 1
        remedy = f"write {format_number(Fraction(number, 100))}" if is_percentage else ""
        self.report(
            VALUE_REFUSED, typed.span, f"{given.flag.spelling} is {typed.value.strip()}, and must be {bounds}", remedy
        )

    def _report_repeat(self, first: Given, before: Input, second: Given, after: Input) -> None:
        if before.value == after.value or isinstance(before.value, Unknown) or isinstance(after.value, Unknown):
            return
        assert before.span is not None
        assert after.span is not None
        message = f"{second.flag.spelling} is given twice, and only the last one counts"
        # Where a macro or a variable brings in either flag, overriding is most likely what it is for.
        typed_together = first.name.origin == second.name.origin == "literal"
        related = [Label(after.span, "this one counts")]
        self.report(SETTING_IGNORED, before.span, message, "", "warning" if typed_together else "note", related)


def _is_typo(text: str, choices: Sequence[str]) -> bool:
    """Another build may have more choices, but hardly one that differs only in case or punctuation."""
    return (
        nearest("".join(filter(str.isalnum, text)), ["".join(filter(str.isalnum, c)) for c in choices], 1) is not None
    )


def _valued(engine: Engine, name: str, plain: Plain) -> tuple[Value, Dial | None]:
    assert plain is not None
    if isinstance(plain, str | bool | Unknown):
        return plain, None
    dial = _dial(engine, name, type(plain) is int)
    return Quantity.of(plain, dial.unit), dial


@cache
def _dial(engine: Engine, name: str, is_whole: bool) -> Dial:
    knob = engine.knobs.get(name, _NO_KNOB)
    grain = knob.grain if is_whole or knob.grain != 1 else Fraction(1, 100)
    least = 0 if knob.minimum is None or knob.minimum <= 0 else max(knob.minimum, grain)
    return Dial(name, knob.unit, grain=grain, minimum=least, maximum=knob.maximum)


@cache
def _defaults(engine: Engine, version: Version | None) -> list[tuple[str, Value, Dial | None]]:
    plain = {name: knob.default_in(version) for name, knob in engine.knobs.items()}
    return [(name, *_valued(engine, name, value)) for name, value in plain.items() if value is not None]
