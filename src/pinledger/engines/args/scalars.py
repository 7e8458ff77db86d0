"""How Python and C programs read numbers and JSON from their arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from pinledger.core import limits
from pinledger.core.quantities import UNITS, format_number, parse_number
from pinledger.engines.grammar import ParsedValue, Parser
from pinledger.formulas.values import Unknown

_SUFFIXED = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,10})?) ?([A-Za-z]+)")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[,_' .][0-9]{3})+")
_C_INTEGER = re.compile(r"\s*([-+]?[0-9]+)(.*)", re.DOTALL | re.ASCII)
_C_FLOAT = re.compile(r"\s*([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(.*)", re.DOTALL | re.ASCII)
_HARMLESS_TAIL = re.compile(r"(?:\.0*)?\s*(?:#.*)?", re.DOTALL)
_CAUSES = (
    (r"\A\s*\Z", "it is empty", "give it a value, or leave the flag out"),
    (r"#", "the comment is part of the value", "move the comment to a line of its own"),
    (r"[\"'\u2018\u2019\u201c\u201d]", "the quotes are part of the value", "remove the quotes"),
    (r"\$", "nothing expands the variable here", "write the value itself, or start the server through a shell"),
    (r"\s-", "the next flag is part of the value", "make each flag an argument of its own"),
    (r"\\", "the backslash is part of the value", "remove it: only a shell joins lines with one"),
    (r"[^\x20-\x7e]", "it holds a character that is not plain ASCII", "retype it"),
)


def diagnose(text: str, otherwise: str, remedy: str) -> tuple[str, str]:
    """The cause of a value's fault, and its remedy."""
    return next(((cause, fix) for pattern, cause, fix in _CAUSES if re.search(pattern, text)), (otherwise, remedy))


def not_whole(text: str) -> tuple[str, str]:
    if suffixed := _SUFFIXED.fullmatch(text):
        power = "kmgt".find(suffixed[2].lower()) + 1 if len(suffixed[2]) == 1 else 0
        full = format_number(Fraction(suffixed[1]) * 1024, grouped=False) if power == 1 else ""
        return "it takes no suffix", f"write it out in full, such as {full}" if full else "write a plain number"
    if _GROUPED.fullmatch(text):
        return "it takes no digit separators", f"write {re.sub(r'[^0-9]', '', text)}"
    return diagnose(text, "it must be a whole number", "write a whole number")


def python_int(text: str) -> ParsedValue:
    try:
        return ParsedValue(int(text)) if len(text) <= limits.NUMBER_DIGITS else ParsedValue(None, *not_whole(text))
    except ValueError:
        return ParsedValue(None, *not_whole(text))


@lru_cache(maxsize=256)
def python_float(text: str) -> ParsedValue:
    if (number := parse_number(text)) is not None:
        return ParsedValue(number)
    try:
        spelt = repr(float(text))
    except ValueError:
        if text.endswith("%") and (percent := parse_number(text[:-1])) is not None:
            return ParsedValue(None, "it takes no per cent sign", f"write {format_number(Fraction(percent, 100), 6)}")
        if _SUFFIXED.fullmatch(text):
            return ParsedValue(None, "it takes no suffix", "write a plain number")
        return ParsedValue(None, *diagnose(text, "it must be a number", "write a number such as 0.9"))
    number = parse_number(spelt)
    if spelt == "nan":
        return ParsedValue(None, "it must be a number", "write a number such as 0.9")
    return ParsedValue(Unknown("it is too large or too small to reckon with") if number is None else number)


def with_suffixes(decimal: Mapping[str, int], binary: Mapping[str, int]) -> Parser:
    """Whole numbers with suffixes, given as powers. Only a decimal suffix may follow a fraction."""

    def parse(text: str) -> ParsedValue:
        match = _SUFFIXED.fullmatch(text.strip())
        if match is None:
            return python_int(text)
        digits, suffix = match.groups()
        if " " not in match[0] and suffix in decimal:
            return ParsedValue(int(Fraction(digits) * 1000 ** decimal[suffix]))
        if " " not in match[0] and suffix in binary and digits.isdigit():
            return ParsedValue(int(digits) * 1024 ** binary[suffix])
        if suffix in binary and not digits.isdigit():
            whole = int(Fraction(digits) * 1024 ** binary[suffix])
            return ParsedValue(None, f"the binary suffix {suffix} cannot follow a fraction", f"write {whole}")
        unit = UNITS.get(suffix) or UNITS.get(f"{suffix}B") or UNITS.get(f"{suffix.upper()}iB")
        remedy = f"write {int(Fraction(digits) * unit.scale)}" if unit else "write it out in full"
        return ParsedValue(
            None, f"its suffixes are {' '.join(decimal)} (decimal) and {' '.join(binary)} (binary)", remedy
        )

    return parse


def c_int(text: str) -> ParsedValue:
    """As `std::stoi`, which stops at the first character that is not a digit."""
    match = _C_INTEGER.match(text)
    if match is None:
        return ParsedValue(None, *not_whole(text))
    if len(match[1]) > limits.NUMBER_DIGITS or not -(2**31) <= int(match[1]) < 2**31:
        return ParsedValue(None, "it does not fit in 32 bits", "check its unit")
    if _HARMLESS_TAIL.fullmatch(match[2]) and not _GROUPED.fullmatch(text):
        return ParsedValue(int(match[1]))
    cause, remedy = not_whole(text)
    # It may be a list, as of layers for each GPU.
    or_first = f", or {match[1]} if that is meant" if "," in text and _GROUPED.fullmatch(text) else ""
    return ParsedValue(int(match[1]), cause, remedy + or_first, is_refused=False)


def c_float(text: str) -> ParsedValue:
    """As `std::stof`."""
    match = _C_FLOAT.match(text)
    number = parse_number(match[1]) if match else None
    if match is None or number is None:
        return python_float(text)
    if _HARMLESS_TAIL.fullmatch(match[2]):
        return ParsedValue(number)
    return ParsedValue(number, *diagnose(text, "the rest is dropped", "write a number such as 0.9"), is_refused=False)


def truth(true: tuple[str, ...], false: tuple[str, ...]) -> Parser:
    def parse(text: str) -> ParsedValue:
        if text in true or text in false:
            return ParsedValue(text in true)
        return ParsedValue(None, *diagnose(text, "it must be a truth value", f"write {true[0]} or {false[0]}"))

    return parse


def json_text(text: str) -> ParsedValue:
    """The text itself, once it is known to parse."""
    try:
        json.loads(text, parse_int=str)
    except RecursionError:
        return ParsedValue(None, "its JSON is nested too deeply", "flatten it")
    except json.JSONDecodeError as error:
        if text[:1] in ("'", '"') and text.strip("'\"").startswith("{"):
            return ParsedValue(None, "the outer quotes are part of the value, so it is not JSON", "remove them")
        if text.startswith("{") and '"' not in text and "'" not in text:
            return ParsedValue(
                None, "its keys have lost their quotes, so it is not JSON", "put the JSON in single quotes"
            )
        remedy = "correct the JSON: double quotes, true, false and null, and no comma before a bracket"
        return ParsedValue(
            None, f"it is not JSON ({error.msg[0].lower()}{error.msg[1:]}, character {error.pos + 1})", remedy
        )
    return ParsedValue(text)


def json_or_text(text: str) -> ParsedValue:
    """Only what starts with a brace has to be JSON."""
    return json_text(text) if text.lstrip().lstrip("'").startswith("{") else ParsedValue(text)


def _python_bool(text: str) -> ParsedValue:
    return truth(("true",), ("false",))(text.lower())


PYTHON: dict[str, Parser] = {
    "int": python_int,
    "float": python_float,
    "bool": _python_bool,
    "json": json_text,
    "json-or-text": json_or_text,
}
