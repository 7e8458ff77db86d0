"""Formula text to a formula tree. Nothing is ever passed to `eval`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NoReturn

from msgspec import Struct

from pinledger.core import limits
from pinledger.core.findings import did_you_mean
from pinledger.core.numerals import unambiguous_number
from pinledger.core.quantities import PLAIN, UNITS, Quantity
from pinledger.formulas.evaluator import FUNCTIONS
from pinledger.formulas.tree import COMPARISONS, PRECEDENCE, Constant, Every, Formula, Match, Name, Operation, Step
from pinledger.formulas.values import FormulaError

KEYWORDS = frozenset({"and", "or", "not", "true", "false"})
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9](?:_?[0-9])*(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>[^\W\d]\w*)
      | (?P<text>"(?:[^"\\]|\\.)*"|'[^']*')
      | (?P<sign>\.\.|[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_RANGE_START = re.compile(r"-\s*+\.?[0-9](?:[eE][-+]|\.[0-9]|\w)*+\s*+(?:%|\w*+)\s*+\.\.")
"""The sign of `-5 .. 5` belongs to the lower end alone."""
_THOUSANDS = re.compile(r",[0-9]{3}(?![0-9])")
_AMBIGUOUS_UNITS = {
    **dict.fromkeys(("k", "K", "KB", "kb", "Ki"), "kB (1,000 bytes) or KiB (1,024)"),
    **dict.fromkeys(("m", "M", "mb", "Mi"), "MB, MiB or min"),
    **dict.fromkeys(("g", "G", "gb", "Gi"), "GB (10^9 bytes) or GiB (2^30)"),
}
_COUNT_SUFFIXES = {"k": 1, "K": 1, "m": 2, "M": 2}
_OTHER_SPELLINGS = {
    "=": "==",
    "&": "and",
    "|": "or",
    "!": "not",
    "x": "*",
    "%": "mod(a, b)",
    "\u00d7": "*",
    "\u2264": "<=",
    "\u2265": ">=",
}


class FormulaSyntaxError(FormulaError, ValueError):
    """Raised for text that is not a formula, with the offsets of the fault."""

    def __init__(self, message: str, remedy: str, start: int, end: int) -> None:
        super().__init__(message, remedy)
        self.start, self.end = start, end


class _Token(Struct, frozen=True):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=4096)
def parse_formula(source: str) -> Formula:
    """Parse formula text into a tree. Raises FormulaSyntaxError, with offsets into `source`."""
    if len(source) > limits.FORMULA_CHARACTERS:
        message = f"the formula is longer than {limits.FORMULA_CHARACTERS:,} characters"
        raise FormulaSyntaxError(message, "split it into named values", 0, 1)
    parser = _Parser(source)
    formula = parser.expression(0, 0)
    if parser.next.kind != "end":
        parser.unexpected("an operator")
    return formula


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        found = ((match.lastgroup or "", match) for match in _TOKEN.finditer(source.rstrip()))
        tokens = [_Token(kind, match[kind], match.start(kind)) for kind, match in found]
        self.pending = [_Token("end", "", len(source.rstrip())), *reversed(tokens)]

    @property
    def next(self) -> _Token:
        return self.pending[-1]

    def take(self, text: str) -> bool:
        if self.next.text != text:
            return False
        self.pending.pop()
        return True

    def expect(self, text: str) -> None:
        if not self.take(text):
            self.unexpected(f"`{text}`")

    def fail(self, token: _Token, message: str, remedy: str = "") -> NoReturn:
        raise FormulaSyntaxError(message, remedy, token.start, token.start + len(token.text))

    def unexpected(self, wanted: str) -> NoReturn:
        found = f"`{self.next.text}`" if self.next.text else "the end of the formula"
        is_floor_division = self.next.start > 0 and self.source.startswith("//", self.next.start - 1)
        spelling = "floor(a / b)" if is_floor_division else _OTHER_SPELLINGS.get(self.next.text)
        self.fail(self.next, f"expected {wanted}, found {found}", f"write `{spelling}`" if spelling else "")

    def expression(self, least: int, depth: int) -> Formula:
        if depth > limits.NESTING:
            self.fail(self.next, f"the formula is nested more than {limits.NESTING} deep", "split it into named values")
        left = self.operand(depth + 1)
        compared: Formula | None = None
        while (operator := self.next.text) not in ("not", "neg") and PRECEDENCE.get(operator, 0) > least:
            self.pending.pop()
            right = self.expression(PRECEDENCE[operator], depth + 1)
            if operator in COMPARISONS and compared is not None:  # a <= b <= c
                left = Operation("and", (left, Operation(operator, (compared, right))))
            else:
                left = Operation(operator, (left, right))
            compared = right if operator in COMPARISONS else None
            depth += 1
        return left

    def operand(self, depth: int) -> Formula:
        token = self.next
        if token.kind == "number" or (token.text == "-" and _RANGE_START.match(self.source, token.start)):
            return Constant(self.quantity())
        if token.kind == "text":
            return Constant(self.string())
        if self.take("("):
            inner = self.expression(0, depth)
            self.expect(")")
            return inner
        if self.take("-"):
            return Operation("neg", (self.expression(PRECEDENCE["neg"], depth),))
        if self.take("not"):
            return Operation("not", (self.expression(PRECEDENCE["not"], depth),))
        if self.take("true") or self.take("false"):
            return Constant(token.text == "true")
        if token.kind != "word" or token.text in KEYWORDS:
            self.unexpected("a number, a name or `(`")
        self.pending.pop()
        return self.call(token, depth) if self.take("(") else self.name(token.text)

    def call(self, function: _Token, depth: int) -> Formula:
        if function.text not in FUNCTIONS:
            remedy = "write cases(condition, value, otherwise)" if function.text == "if" else ""
            self.fail(
                function, f"there is no function {function.text}", remedy or did_you_mean(function.text, FUNCTIONS)
            )
        operands = [self.expression(0, depth)]
        while self.take(","):
            operands.append(self.expression(0, depth))
        self.expect(")")
        return Operation(function.text, tuple(operands))

    def name(self, first: str) -> Name:
        steps: list[Step] = [first]
        while True:
            if self.take("."):
                if self.next.kind != "word":
                    self.unexpected("a key")
                steps.append(self.pending.pop().text)
            elif self.take("["):
                steps.append(self.selector())
                self.expect("]")
            else:
                return Name(tuple(steps))

    def selector(self) -> Step:
        if self.take("*"):
            return Every()
        if self.next.kind == "number" and self.next.text.isdigit() and len(self.next.text) < 10:
            return int(self.pending.pop().text)
        if self.next.kind == "text":
            return self.string()
        key = self.pending.pop().text if self.next.kind == "word" else ""
        if not (key and self.take("=") and self.next.kind == "text"):
            self.unexpected('a selector: [0], [*], ["key"] or [name="value"]')
        return Match(key, self.string())

    def string(self) -> str:
        text = self.pending.pop().text
        return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] == '"' else text[1:-1]

    def quantity(self) -> Quantity:
        """Read a number or a range. A unit after the upper end serves for both."""
        start = self.next
        low = self.measure()
        if not self.take(".."):
            return low
        high = self.measure()
        if low.unit is PLAIN:
            low = Quantity.of(low.low, high.unit)
        if low.unit.dimension != high.unit.dimension or low.low > high.high:
            self.fail(start, "a range runs from low to high, in one kind of unit", "write it as `14.5 .. 14.6 GiB`")
        return Quantity(low.low, high.high, high.unit)

    def measure(self) -> Quantity:
        sign = -1 if self.take("-") else 1
        if self.next.kind != "number":
            self.unexpected("the upper end of the range")
        token = self.pending.pop()
        number = unambiguous_number(token.text.replace("_", ""))
        if number is None:
            remedy = f"use at most {limits.NUMBER_DIGITS} digits, an exponent under 100, and no leading zero"
            self.fail(token, f"{token.text[:50]} is not a number that can be used", remedy)
        if len(token.text) <= 3 and _THOUSANDS.match(self.source, token.start + len(token.text)):
            remedy = "write 49152 or 49_152 for one number, and put a space after a comma that parts two"
            self.fail(token, "a comma does not group digits in a formula", remedy)
        word = self.next
        if word.text in UNITS:
            return Quantity.of(sign * number, UNITS[self.pending.pop().text])
        if word.kind == "word" and word.text not in KEYWORDS and word.text not in _OTHER_SPELLINGS:
            meant = _AMBIGUOUS_UNITS.get(word.text)
            if power := _COUNT_SUFFIXES.get(word.text):
                counts = " or ".join(str(int(number * base**power)) for base in (1000, 1024))
                meant = f"the count in full ({counts}), or else the unit {meant}"
            self.fail(word, f"{word.text} is not a unit", f"write {meant}" if meant else did_you_mean(word.text, UNITS))
        return Quantity.of(sign * number)
