"""Says why some text is not the number that it looks like, and what to type instead."""

from __future__ import annotations

import re
from fractions import Fraction

from pinledger.core import limits
from pinledger.core.findings import Finding, Rule
from pinledger.core.quantities import UNITS, Number, Unit, format_number, parse_number
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span

NOT_A_NUMBER = Rule(
    "not-a-number",
    "error",
    "A knob that is used as a number holds other text, which its program will refuse or misread.",
    "write a plain number",
)
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[,_' \xa0\u202f][0-9]{3})+")
_WITH_SUFFIX = re.compile(r"([0-9.]+) ?([A-Za-z]+)")
_CAUSES = (
    (re.compile(r"\A\Z"), "it is empty", "give it a value"),
    (re.compile(r"\r"), "it ends in a carriage return", "save the file with LF line ends"),
    (re.compile(r"\n."), "it goes on over the next line", "keep it on one line, and do not indent the next"),
    (re.compile(r"#|\s;"), "the comment is part of the value", "move the comment to a line of its own"),
    (re.compile(r"[\"'\u2018\u2019\u201c\u201d]"), "the quotes are part of the value", "remove the quotes"),
    (re.compile(r"\$"), "nothing expands it here", "write the number itself"),
    (_LEADING_ZERO, "a leading zero makes it octal to some programs", "remove the leading zero"),
    (re.compile(r"[^\x20-\x7e]"), "it holds a character that is not plain ASCII", "retype it with the digits 0 to 9"),
    (re.compile(rf"[0-9]{{{limits.NUMBER_DIGITS + 1}}}"), f"it has more than {limits.NUMBER_DIGITS} digits", ""),
)


def unambiguous_number(text: str) -> Number | None:
    """Parse a number that every program reads alike, which `010` is not, or return None."""
    return None if text[:1] in "0+-" and _LEADING_ZERO.fullmatch(text) else parse_number(text)


def not_a_number(name: str, text: str, span: Span, unit: Unit | None) -> Finding:
    """Return the finding for a knob that must be a number and holds `text`."""
    if is_secret(name):
        return NOT_A_NUMBER.at(span, f"{name} must be a number")
    cause, remedy = _diagnose(text, unit)
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    found = f", and is {shown}" if text else ""
    return NOT_A_NUMBER.at(span, f"{name} must be a number{found}{': ' if cause else ''}{cause}", remedy)


def _diagnose(text: str, unit: Unit | None) -> tuple[str, str]:
    if _GROUPED.fullmatch(text):
        return "programs do not read digit separators", f"write {re.sub(r'[^0-9]', '', text)}"
    if (suffixed := _WITH_SUFFIX.fullmatch(text)) and (number := parse_number(suffixed[1])) is not None:
        typed = UNITS.get(suffixed[2])
        if unit is None or not unit.name:
            return "it takes no suffix", "write it out in full"
        if typed is None or typed.dimension != unit.dimension:
            return f"it counts {unit.name} and takes no suffix", f"write the number of {unit.name}"
        converted = format_number(Fraction(number * typed.scale, unit.scale), grouped=False)
        return f"it counts {unit.name} and takes no suffix", f"write {converted}"
    for pattern, cause, remedy in _CAUSES:
        if pattern.fullmatch(text) if pattern is _LEADING_ZERO else pattern.search(text):
            return cause, remedy
    return "", ""
