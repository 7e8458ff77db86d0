"""Findings, which are what a check reports, and the rules that they belong to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from pinledger.core.quantities import Quantity
from pinledger.core.source import Span

Severity = Literal["error", "warning", "note"]
"""An error is certain and blocks, a warning is likely, a note is for interest."""

PINS_PREFIX = "pins-"
"""Starts the id of each rule that `update` mends."""
NUMBER_FOR_TEXT = "a number where text belongs"
"""In `Finding.about`, marks a value that is refused only for being a number."""


class Label(NamedTuple):
    """A place that a finding points at, with a remark on it."""

    span: Span
    text: str


class Fix(NamedTuple):
    """A setting of one knob that would mend a finding."""

    knob: str
    value: str
    """The setting, as it would be typed in its file."""
    advice: str = ""
    """The fix in words, when `knob=value` does not say it all."""


class Finding(Struct, frozen=True):
    """One thing that a check reports, with its place and what to do about it."""

    rule: str
    severity: Severity
    message: str
    span: Span | None
    remedy: str = ""
    label: str = ""
    related: Sequence[Label] = ()
    details: Sequence[str] = ()
    fixes: Sequence[Fix] = ()
    ledger: str | None = None
    guard: str | None = None
    server: str | None = None
    shortfall: Quantity | None = None
    """How far an arithmetic check is from holding, for waivers and so that two runs can tell which is worse."""
    part_shortfalls: Sequence[tuple[str, float]] = ()
    """The same for each failing part of a guard `a and b`, since `shortfall` is only that of the first."""
    about: Sequence[str] = ()
    """Names for what it concerns, such as a flag. Code tells a rule's findings apart by these, never by the message."""

    @property
    def labels(self) -> list[Label]:
        """Every place that the finding points at, its own first."""
        return [*([Label(self.span, self.label)] if self.span else []), *self.related]


class Rule(Struct, frozen=True):
    """A kind of finding. Declare each beside the code that raises it, and list it in the catalogue."""

    id: str
    severity: Severity
    """The usual severity. A finding may be lower where it is less certain."""
    summary: str
    remedy: str

    def at(
        self,
        span: Span | None,
        message: str,
        remedy: str = "",
        *,
        severity: Severity | None = None,
        label: str = "",
        related: Sequence[Label] = (),
        details: Sequence[str] = (),
        fixes: Sequence[Fix] = (),
        about: Sequence[str] = (),
    ) -> Finding:
        """Return a finding of this rule. It has the rule's severity and remedy unless others are given."""
        severity, remedy = severity or self.severity, remedy or self.remedy
        return Finding(self.id, severity, message, span, remedy, label, related, details, fixes, about=about)

    def error(self, span: Span | None, message: str, remedy: str = "") -> InputError:
        """Return an InputError to raise where reading cannot go on."""
        return InputError(self.at(span, message, remedy))


class InputError(Exception):
    """Raised for input that cannot be used. Whoever catches it reports its findings, so the user sees no traceback."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def is_of(self, rule: Rule) -> bool:
        """Return whether `rule` is why reading stopped."""
        return self.findings[0].rule == rule.id

    def __str__(self) -> str:
        return "; ".join(finding.message for finding in self.findings)


class Collecting:
    """A `with` block that ends at bad input, and adds its findings to a list."""

    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InputError):
            self._findings += error.findings
        return isinstance(error, InputError)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known spelling that `word` most likely stands for."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a remedy for an unknown name: the nearest known name, or else a few of them."""
    names = sorted(known)
    if match := nearest(word, names):
        return f"did you mean {match}?"
    return f"use one of: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}" if names else ""


def joined_with_or(words: Iterable[str]) -> str:
    """Return one or more words as alternatives in a message, such as `a, b or c`."""
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
