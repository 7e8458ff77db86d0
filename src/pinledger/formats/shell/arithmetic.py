"""Evaluates shell arithmetic on 64-bit integers, where None stands for a number that is not known."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

UNKNOWN = "\ufffd"
"""Stands in an expression for an operand that is not known."""
_MOST_TOKENS = 200
_MOST_DEPTH = 16
_TOKEN = re.compile(rf"[\w{UNKNOWN}#@]+(?:\[[^]]*\])?|\+\+|--|\*\*|(?:<<|>>|[-+*/%&|^<>=!])=|<<|>>|&&|\|\||[^ \t\n]")
_NUMBER = re.compile(r"(?:([1-9]\d?)#|(0[xX])|(0))?([0-9a-zA-Z]{1,64})", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ASSIGNS = re.compile(r"(?:<<|>>|[-+*/%&|^])?=")


class BadArithmetic(Exception):
    """Raised when bash would refuse the expression. The text says why, and quotes none of it."""


def _quotient(a: int, b: int) -> int:
    if not b:
        raise BadArithmetic("it divides by zero")
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _power(a: int, b: int) -> int:
    if b < 0:
        raise BadArithmetic("it has a negative exponent")
    return pow(a, b, 2**64)


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b)},
    {"**": _power},
]
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "+": int, "!": operator.not_, "~": operator.invert}


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


class Calculator:
    """Evaluates shell arithmetic. `read` gives a variable's text, which is itself an expression."""

    def __init__(self, read: Callable[[str], str], write: Callable[[str, int | None], None], depth: int = 0) -> None:
        self.read, self.write, self.depth = read, write, depth
        self.tokens: list[str] = []
        self.is_reached: bool | None = True

    def evaluate(self, expression: str) -> int | None:
        """Return the value of `expression`, or None if it cannot be known. Raises BadArithmetic."""
        self.tokens = _TOKEN.findall(expression)[::-1]
        if len(self.tokens) > _MOST_TOKENS or self.depth + expression.count("(") > _MOST_DEPTH:
            return None
        value = self._sequence() if self.tokens else 0
        if not self.tokens:
            return value
        if UNKNOWN in expression:
            return None
        raise BadArithmetic("it counts in whole numbers only" if self.tokens[-1] == "." else "it does not parse")

    def _take(self, *signs: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in signs else ""

    def _sequence(self) -> int | None:
        value = self._assignment()
        while self._take(","):
            value = self._assignment()
        return value

    def _assignment(self) -> int | None:
        if len(self.tokens) > 1 and _ASSIGNS.fullmatch(self.tokens[-2]):
            name, sign = self.tokens.pop(), self.tokens.pop()[:-1]
            value = self._assignment()
            return self._store(name, self._apply(sign, self._operand(name), value) if sign else value)
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        holds = None if condition is None else bool(condition)
        chosen = self._only_if(holds, self._assignment)
        if not self._take(":"):
            raise BadArithmetic("it does not parse")
        other = self._only_if(None if holds is None else not holds, self._assignment)
        return chosen if holds or chosen == other else None if holds is None else other

    def _only_if(self, is_reached: bool | None, read: Callable[[], int | None]) -> int | None:
        outer = self.is_reached
        self.is_reached = False if False in (outer, is_reached) else outer and is_reached
        value = read()
        self.is_reached = outer
        return value

    def _binary(self, lowest: int) -> int | None:
        left = self._unary()
        while self.tokens:
            if self.tokens[-1] in ("++", "--"):
                self.tokens[-1:] = self.tokens[-1]
            level = _BINARY.get(self.tokens[-1], (-1,))[0]
            if level < lowest:
                break
            left = self._operation(left, self.tokens.pop(), level)
        return left

    def _operation(self, left: int | None, sign: str, level: int) -> int | None:
        if sign not in ("&&", "||"):
            return self._apply(sign, left, self._binary(level + (sign != "**")))
        goes_on = None if left is None else bool(left) == (sign == "&&")
        right = self._only_if(goes_on, lambda: self._binary(level + 1))
        return int(sign == "||") if goes_on is False else self._apply(sign, left, right)

    def _apply(self, sign: str, left: int | None, right: int | None) -> int | None:
        if left is None or right is None or self.is_reached is False:
            return None
        return _wrapped(_BINARY[sign][1](left, right))

    def _unary(self) -> int | None:
        if not self.tokens:
            raise BadArithmetic("an operand is missing")
        token = self.tokens.pop()
        if token in ("++", "--") and self.tokens and _NAME.fullmatch(self.tokens[-1]):
            name = self.tokens.pop()
            return self._store(name, self._apply(token[0], self._operand(name), 1))
        if token in ("++", "--"):
            return self._unary()
        if token in _UNARY:
            value = self._unary()
            return None if value is None else _wrapped(_UNARY[token](value))
        if token == "(":
            value = self._sequence()
            if not self._take(")"):
                raise BadArithmetic("it does not parse")
            return value
        value = self._operand(token)
        if _NAME.fullmatch(token) and (step := self._take("++", "--")):
            self._store(token, self._apply(step[0], value, 1))
        return value

    def _store(self, name: str, value: int | None) -> int | None:
        if self.is_reached is not False:
            self.write(name.partition("[")[0], value if self.is_reached and "[" not in name else None)
        return value

    def _operand(self, token: str) -> int | None:
        if UNKNOWN in token or "[" in token[1:] or self.is_reached is False:
            return None
        if _NAME.fullmatch(token):
            return Calculator(self.read, self.write, self.depth + 1).evaluate(self.read(token))
        number = _NUMBER.fullmatch(token)
        if not number:
            raise BadArithmetic("it does not parse")
        base = int(number[1] or (16 if number[2] else 8 if number[3] else 10))
        try:
            return _wrapped(int(number[4], base)) if base <= 36 else None
        except ValueError:
            raise BadArithmetic("a leading 0 means octal" if base == 8 else "it holds a malformed number") from None
