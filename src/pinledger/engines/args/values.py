"""Reads a flag's value as its engine would, and reports one that is refused or misread."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from pinledger.core.findings import Rule, Severity, did_you_mean
from pinledger.core.quantities import UNITS, Number, format_number, parse_number
from pinledger.core.secrets import is_secret, mask
from pinledger.core.text import Text
from pinledger.engines.args.context import LaunchContext
from pinledger.engines.flags import Flag
from pinledger.engines.grammar import KnobSpec, ParsedValue, Plain
from pinledger.formulas.values import Unknown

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


def quoted(text: str) -> str:
    """Return a user's text in quotes, shortened and with secrets masked, for a message."""
    text = mask(text[:400])
    return repr(text if len(text) <= 60 else text[:57] + "...")


def parse_value(context: LaunchContext, flag: Flag, typed: Text) -> Plain:
    """Return the value that the engine would use. It is unknown where the engine would not start."""
    parsed = _parse(context, flag, typed.value)
    if parsed.fault:
        return _after_fault(context, flag, typed, parsed)
    value, knob = parsed.value, context.grammar.knobs.get(flag.knob)
    if knob is not None and (type(value) is int or type(value) is Fraction):
        return _in_range(context, flag, knob, typed, value)
    return value


def _parse(context: LaunchContext, flag: Flag, text: str) -> ParsedValue:
    kind = flag.kind.rstrip("?")
    if kind != flag.kind and text in ("", "None"):
        return ParsedValue(None)
    if flag.arity == "list" and kind in ("int", "float") and (parser := context.grammar.parsers.get(kind)):
        return next((item for item in map(parser, text.split()) if item.fault and item.is_refused), ParsedValue(text))
    if text in flag.choices or flag.arity in ("list", "two", "repeat"):
        return ParsedValue(text)
    parsers = context.grammar.parsers
    if parser := parsers.get(f"{kind}:{flag.knob}") or parsers.get(kind):
        return parser(text)
    if kind == "untyped":
        number = parse_number(text)
        return ParsedValue(text if number is None else number)
    if flag.choices and (context.is_stock or is_typo(text, flag.choices)):
        return ParsedValue(None, "it is not one of its choices", did_you_mean(text, flag.choices))
    return ParsedValue(text)


def is_typo(text: str, choices: Sequence[str]) -> bool:
    """Return whether `text` is only another way to write a choice, which no other build is likely to have."""
    bare = _bare(text.partition("#")[0])
    return any(bare == _bare(choice) or f"{bare}0" == _bare(choice) for choice in choices)


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower())).replace("float", "f").replace("fp", "f")


def _after_fault(context: LaunchContext, flag: Flag, typed: Text, parsed: ParsedValue) -> Plain:
    history = context.grammar.history
    below, above = history.around(context.version)
    may_be_any = context.version is None and not context.build.is_floating
    depends_on_version = flag.kind == "text" and bool(flag.choices) and context.settings.is_beyond_tables
    for other in reversed(history.rows.get(flag.spelling, ())):
        accepted = _parse(context, other, typed.value)
        if other.arity == "none" or accepted.fault or accepted.value is None:
            continue
        # A row without choices may only mean that the release checks them later.
        is_evidence = other.kind != "text" or typed.value in other.choices or "=" in typed.value
        if (other.first <= above and other.last >= below) or (may_be_any and is_evidence):
            return accepted.value
        depends_on_version = depends_on_version or is_evidence
    is_open_choice = flag.kind == "text" and bool(flag.choices) and context.version is None
    severity = context.settings.by_version() if depends_on_version or is_open_choice else "error"
    shown = flag.spelling if is_secret(flag.knob) else f"{flag.spelling} {quoted(typed.public)}"
    if parsed.is_refused:
        message = f"{context.title} refuses {shown}: {parsed.fault}"
        knob = flag.knob if flag.knob in context.grammar.parsed_later else ""
        context.report(VALUE_REFUSED, typed.span, message, parsed.remedy, severity, unless_replaced=knob)
        if severity == "note" and flag.kind == "text":
            return typed.value
        return Unknown(f"{context.engine_title} refuses its value", parsed.remedy)
    used = parsed.value
    read_as = format_number(used, 6) if type(used) is int or type(used) is Fraction else str(used).lower()
    message = f"{context.title} reads {shown} as {read_as}: {parsed.fault}"
    context.report(VALUE_MISREAD, typed.span, message, parsed.remedy, unless_replaced=flag.knob)
    return used


def _in_range(context: LaunchContext, flag: Flag, knob: KnobSpec, typed: Text, number: Number) -> Plain:
    if (knob.minimum is not None and number < knob.minimum) or (knob.maximum is not None and number > knob.maximum):
        least = knob.minimum or 0
        bounds = "above 0" if 0 < least < 1 else f"at least {format_number(least)}"
        bounds += "" if knob.maximum is None else f" and at most {format_number(knob.maximum)}"
        is_percentage = knob.maximum == 1 and 1 < number <= 100 and number.denominator == 1
        remedy = f"write {format_number(Fraction(number, 100))}" if is_percentage else ""
        message = f"{flag.spelling} is {typed.value.strip()}, and must be {bounds}"
        severity: Severity = "error" if knob.is_checked_in(context.version) else "warning"
        replaceable = "" if context.grammar.checks_each_range else flag.knob
        context.report(VALUE_REFUSED, typed.span, message, remedy, severity, unless_replaced=replaceable)
        return Unknown(f"it must be {bounds}", remedy)
    if knob.unit is UNITS["B"] and 0 < number < UNITS["MiB"].scale:
        meant = "GiB" if number < 256 else "MiB"
        message = f"{flag.spelling} counts bytes, so this is less than 1 MiB"
        remedy = f"for {number:,} {meant}, write {number * UNITS[meant].scale}"
        context.report(VALUE_MISREAD, typed.span, message, remedy, "warning", unless_replaced=flag.knob)
    return number
