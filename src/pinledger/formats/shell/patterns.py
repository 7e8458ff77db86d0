"""Matches glob patterns and regular expressions in bounded time. None means that the answer is not known."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pinledger.core.text import Text

LONGEST_SUBJECT = 2_000
_LONGEST_SEARCHED = 200
_MOST_REPEATS = 4
_GLOB_PART = re.compile(r"\\(.)|\[([!^]?)(\]?(?:\[:\w+:\]|\\.|[^]\\])*+)\]|.", re.DOTALL)
_CLASS_PART = re.compile(r"\[:(\w+):\]|\\(.)|(.)", re.DOTALL)
_EXTENDED = re.compile(r"(?<!\\)[?*+@!]\(")
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "lower": "a-z",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class Glob:
    """A shell pattern. Its methods return None where the answer cannot be known."""

    def __init__(self, fixed_runs: list[str]) -> None:
        """Build a pattern from `fixed_runs`, the regular expressions for what stands between its stars."""
        self.runs = fixed_runs
        first, *rest = fixed_runs
        # The earliest place for each inner run is as good as any, so nothing is tried twice.
        tail = "".join(f"(?>.*?{run})" for run in rest[:-1]) + (f".*{rest[-1]}" if rest else "")
        self.whole = re.compile(first + tail, re.DOTALL)

    @classmethod
    def of(cls, pattern: str | None) -> Glob | None:
        """Compile `pattern`, or return None if it cannot be followed."""
        if pattern is None or len(pattern) > _LONGEST_SEARCHED or _EXTENDED.search(pattern):
            return None
        runs = [""]
        try:
            for part in _GLOB_PART.finditer(pattern):
                if part[0] == "*":
                    runs.append("")
                elif part[3]:
                    runs[-1] += f"[{'^' if part[2] else ''}{_CLASS_PART.sub(_class_member, part[3])}]"
                else:
                    runs[-1] += "." if part[0] == "?" else re.escape(part[1] or part[0])
            return cls(runs)
        except (re.error, KeyError):
            return None

    def matches(self, subject: Text) -> bool | None:
        if self.runs == ["", ""]:
            return True
        return None if subject.unknown else self.whole.fullmatch(subject.value) is not None

    def at_edge(self, subject: str, *, at_start: bool, longest: bool) -> tuple[int, int] | None:
        """Return the match that touches one end of `subject`."""
        size = len(subject)
        for length in range(size, -1, -1) if longest else range(size + 1):
            bounds = (0, length) if at_start else (size - length, size)
            if self.whole.fullmatch(subject, *bounds):
                return bounds
        return None

    def everywhere(self, subject: str) -> Iterable[tuple[int, int]] | None:
        """Return the start and end of each match in `subject`."""
        if len(self.runs) > 3 or (len(self.runs) > 1 and len(subject) > _LONGEST_SEARCHED):
            return None
        return [match.span() for match in re.finditer(".*".join(self.runs), subject, re.DOTALL) if match[0]]


def _class_member(part: re.Match[str]) -> str:
    if part[1]:
        return _CLASSES[part[1]]
    return "-" if part[3] == "-" and part.string[part.end() :][:1] != "-" else re.escape(part[2] or part[3])


def search(expression: str, subject: str) -> list[str] | None:
    """Return the groups of `[[ subject =

    expression ]]`, which are [] where it does not match.
    """
    bare = re.sub(r"\\.|\[\^?\]?(?:\[:\w+:\]|[^]])*+\]", "x", expression[:_LONGEST_SEARCHED])
    repeats = len(re.findall(r"[*+{]", bare))
    is_slow = len(subject) ** repeats > 10**7 or re.search(r"\)[*+{]", bare) or bare.count("?") + bare.count("|") > 12
    if is_slow or repeats > _MOST_REPEATS or len(expression) > _LONGEST_SEARCHED or re.search(r"\(\?|\\\w", expression):
        return None
    try:
        translated = re.sub(r"\[:(\w+):\]", lambda name: _CLASSES[name[1]], expression)
        if re.search(r"\[\[|--|&&|\|\||~~", translated):
            return None  # Python reserves these inside sets
        match = re.search(re.sub(r"(?<!\\)\$(?=$|[|)])", r"\\Z", translated), subject, re.DOTALL)
    except (re.error, KeyError, OverflowError):
        return None
    return [match[0], *match.groups("")] if match else []
