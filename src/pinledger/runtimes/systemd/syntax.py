"""The lines of a unit file, and the words and `%` specifiers in a value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from pinledger.core import limits
from pinledger.core.findings import Finding, Rule
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.shell.escapes import C_ESCAPE, decode_escape
from pinledger.formats.shell.values import Masked

IGNORED = Rule(
    "systemd-setting-ignored",
    "error",
    "systemd skips a line, a variable or a limit of a unit with only a line in its log, and starts without it.",
    "correct it, and check the unit with `systemd-analyze verify`",
)
REFUSED = Rule(
    "systemd-unit-refused",
    "error",
    "systemd refuses to start a unit as it is written.",
    "correct it, and check the unit with `systemd-analyze verify`",
)
UNIT_CHARACTERS = 2**17
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_QUADLET_PATH = re.compile(r"\.(?:container|image|build)\Z|container\.d/[^/]+\Z")
_KEY = re.compile(r"[A-Za-z][\w-]*[ \t]*=")
_BROKEN_HEADER = re.compile(r"\[(Unit|Service|Container|Install)\b")
_SPECIFIER = re.compile(r"%([%A-Za-z0-9])")
_KNOWN_TO_THE_HOST = frozenset("aAbBCdDEfgGhHjJlLmMoqsStTuUvVwWyYiInNP")


class Setting(NamedTuple):
    """One `Key=value` line, with the section that it is in."""

    section: str
    key: str
    value: Text


class UnitFile(Struct, frozen=True):
    """The settings of one file, and the faults of its lines."""

    settings: list[Setting]
    findings: list[Finding]


def values_of(settings: list[Setting], section: str, key: str) -> list[Text]:
    """Return the values of a key in order. An empty assignment drops those before it."""
    values: list[Text] = []
    for setting in settings:
        if setting[:2] == (section, key):
            if setting.value.value:
                values.append(setting.value)
            else:
                values.clear()
    return values


def parse_unit(file: File) -> UnitFile:
    """Parse a unit file, in which no comment can follow a value. Raises InputError past a limit."""
    if len(file.text) > UNIT_CHARACTERS:
        raise limits.OVER_LIMIT.error(file.start, f"{file.path} has more than {UNIT_CHARACTERS:,} characters")
    lines = [Text.at(Span(file, *match.span(1))) for match in _LINE.finditer(file.text)]
    return parse_lines(lines, is_quadlet=_QUADLET_PATH.search(file.path) is not None)


def parse_lines(lines: list[Text], is_quadlet: bool) -> UnitFile:
    """Parse the lines of a unit, which another language may have written."""
    unit = UnitFile([], [])
    section = ""
    lines = [line for line in lines if not line.value.lstrip(" \t").startswith(("#", ";"))]
    for line in _joined_by_podman(lines) if is_quadlet else _joined_by_systemd(lines):
        if line.value.startswith("[") and line.value.endswith("]"):
            section = line.value[1:-1]
        elif header := _BROKEN_HEADER.match(line.value):
            section = header[1]
            unit.findings.append(REFUSED.at(line.span, "a section's header must end in ]", f"write [{section}] alone"))
        elif key := _KEY.match(line.value):
            unit.settings.append(Setting(section, key[0].rstrip("= \t"), line[key.end() :].strip(" \t")))
        elif line.value and is_quadlet and (section == "Container" or "=" not in line.value):
            remedy = "end the line above with a backslash" if line.value.startswith("-") else "correct or remove it"
            unit.findings.append(REFUSED.at(line.span, "Podman refuses the file: this line is not Key=value", remedy))
        elif line.value and section in ("Service", "Container"):
            unit.findings.append(_stray_line(line, unit.settings[-1] if unit.settings else None))
    return unit


def _joined_by_systemd(lines: list[Text]) -> Iterator[Text]:
    """Yield the lines as systemd joins them: a backslash at the very end becomes a space."""
    pending: list[Text] = []
    for line in lines:
        if (len(line.value) - len(line.value.rstrip("\\"))) % 2:
            pending += [line[:-1], Text.placed(" ", line[-1:].span)]
        else:
            yield Text.join([*pending, line]).strip(" \t")
            pending = []
    if pending:
        yield Text.join(pending).strip(" \t")


def _joined_by_podman(lines: list[Text]) -> Iterator[Text]:
    """Yield the lines as Podman joins them: trimmed, without blank ones, and with nothing for the backslash."""
    pending: list[Text] = []
    for line in (line.strip() for line in lines):
        if line.value.endswith("\\"):
            pending.append(line[:-1])
        elif line.value:
            yield Text.join([*pending, line])
            pending = []
    if pending:
        yield Text.join(pending).strip()


def _stray_line(line: Text, previous: Setting | None) -> Finding:
    if previous and previous.value.value.endswith("\\"):
        message = f"a space follows this backslash, so {previous.key}= ends here and the next line is skipped"
        return IGNORED.at(previous.value[-1:].span, message, "delete the space")
    if previous and line.value.startswith("-"):
        remedy = "end the line above with a backslash, and leave no blank line between"
        return IGNORED.at(line.span, f"this line is not part of {previous.key}=, so its flags are lost", remedy)
    return IGNORED.at(line.span, "systemd skips this line, which is not Key=value", severity="warning")


def unescape(line: str, at: int, quote: str) -> tuple[str, int] | None:
    """Decode a C escape, which counts in every kind of quotes. One that systemd does not know stays as typed."""
    if line.startswith("\\s", at):
        return " ", 2
    escape = C_ESCAPE.match(line, at)
    if escape and escape[0][1] not in "eE?" and (not escape[0][1].isdigit() or len(escape[0]) == 4):
        return decode_escape(escape), len(escape[0])
    return (line[at : at + 2], 2) if line.startswith("\\ ", at) else None


def with_specifiers(text: Text, unit_name: str) -> tuple[Text, Text | None]:
    """Return `text` with `%i` and its kin filled in, and the first one that systemd does not have."""
    if "%" not in text.value:
        return text, None
    stem = unit_name.rpartition(".")[0]
    prefix, at_sign, instance = stem.partition("@")
    filled = {"%": "%", "p": prefix}
    if instance or not at_sign:
        filled |= {"n": f"{stem}.service", "N": stem, "i": instance, "I": instance.replace("-", "/")}
    invalid: list[Text] = []

    def value_of(match: re.Match[str], typed: Text) -> Text:
        if match[1] in filled:
            return Text.placed(filled[match[1]], typed.span)
        if match[1] not in _KNOWN_TO_THE_HOST:
            invalid.append(typed)
        return Text.unresolved(typed.span, f"systemd fills in {match[0]}", match[0])

    return Masked(text).replaced(_SPECIFIER, value_of), next(iter(invalid), None)
