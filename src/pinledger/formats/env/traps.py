"""Reports the ways in which an env file's line does not mean what it seems to."""

from __future__ import annotations

import re

from pinledger.core.findings import Label, Rule
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.env.model import EnvFile

REFUSED = Rule(
    "env-file-refused",
    "error",
    "The program that reads an env file stops with an error on it.",
    "write each line as NAME=value",
)
LINE_LOST = Rule(
    "env-line-lost",
    "error",
    "A line of an env file does not set the variable that it names.",
    "write it as NAME=value, on a line of its own",
)
COMMENT_IN_VALUE = Rule(
    "env-comment-in-value",
    "error",
    "A comment after a value becomes part of the value.",
    "move the comment to a line of its own",
)
QUOTES_IN_VALUE = Rule(
    "env-quotes-in-value", "warning", "Quotes around a value become part of the value.", "remove the quotes"
)
VALUE_ALTERED = Rule(
    "env-value-altered",
    "warning",
    "The reader drops, adds or changes characters of a value.",
    "put the value in single quotes",
)
NOT_EXPANDED = Rule(
    "env-not-expanded",
    "warning",
    "A value holds a variable, a sum, a command or a ~ that its reader leaves as typed.",
    "write the value itself",
)
OUTSIDE_VALUE = Rule(
    "env-outside-value",
    "warning",
    "A value depends on a variable or a command that the file does not settle.",
    "set the value in this file, above its first use",
)
DUPLICATE = Rule("env-duplicate-key", "warning", "An env file sets one variable twice.", "keep one of the two lines")
DIALECT_DEPENDENT = Rule(
    "env-dialect-dependent",
    "error",
    "The readers of env files disagree on a line.",
    'name the program that reads the file, as in `as: "env:systemd"`, or write the line as plain NAME=value',
)

STRAY_BYTE = re.compile("[\udc80-\udcff]")
"""A byte that is not UTF-8, as `File` decodes it."""
_CURLY_QUOTED = re.compile("[\u2018\u2019\u201c\u201d\u201e].*[\u2018\u2019\u201c\u201d]", re.DOTALL)
_EXPANSION = re.compile(r"\$\{[A-Za-z_]|\$[A-Z_][A-Z0-9_]*\b|\$\(|\A[\"']?~(?:/|\Z)|\A`.*`\Z")
_ASSIGNMENT_LINE = re.compile(r"[\r\n](?:export )?([A-Za-z_][A-Za-z0-9_]*)=")


def assign(env: EnvFile, key: str, key_span: Span, value: Text) -> None:
    """Set a variable, and report the traps that every dialect has."""
    if key in env.values:
        earlier = [Label(env.key_spans[key], "this value is replaced")]
        env.report(DUPLICATE.at(key_span, f"{key} is set twice, and the last value wins", related=earlier), key)
    if _CURLY_QUOTED.fullmatch(value.value):
        message = f"the curly quotes around {key} are part of its value"
        env.report(QUOTES_IN_VALUE.at(value.span, message, "remove them, or use straight quotes"), key)
    env.values[key] = value
    env.key_spans[key] = key_span


def report_unexpanded(env: EnvFile, key: str, typed: Span, reader: str) -> None:
    """Report a reference to a variable in a value whose reader expands nothing."""
    if _EXPANSION.search(typed.text):
        env.report(NOT_EXPANDED.at(typed, f"{reader} expands nothing, so {key} is passed on as typed"), key)


def report_swallowed(env: EnvFile, key: str, typed: Span, *, certain: bool) -> None:
    """Report the assignments that stand inside a value of several lines."""
    if swallowed := list(_ASSIGNMENT_LINE.finditer(typed.text)):
        first = Span(typed.file, typed.start + swallowed[0].start(1), typed.start + swallowed[0].end(1))
        finding = LINE_LOST.at(
            first,
            f"{first.text} is not set: this line is part of the value of {key}",
            f"close the quote, or remove the backslash, on the line of {key}",
            severity="error" if certain else "warning",
            related=[Label(Span(typed.file, typed.start, typed.start + 1), "the value starts here")],
        )
        env.report(finding, key, *(match[1] for match in swallowed))
