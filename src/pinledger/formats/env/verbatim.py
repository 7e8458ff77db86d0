"""Reads the dialects that keep everything after `=`: `docker run --env-file`, Compose's `format: raw`, Kustomize."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pinledger.core.findings import InputError, Label
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.env import traps
from pinledger.formats.env.model import EnvFile
from pinledger.formats.interpolation import GO_SPACE

_LONGEST_LINE = 65_535  # Go's line scanner gives up on more
_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|[^"'].*?|)[ \t]#""")
_QUOTED = re.compile(r"""\s*(["']).*\1\s*""")
_NAME = re.compile(r"[\w.-]+")


def read_raw_env(file: File, inherited: Mapping[str, Text]) -> EnvFile:
    """Read an env file as `docker run --env-file` does, with no quoting or expansion."""
    env = EnvFile()
    for name, typed in _lines(file, "Docker"):
        key = name.text
        if not key or " " in key or "\t" in key:
            cause = "its name holds a space" if key else "it has no name"
            remedy = "remove `export`" if key.startswith("export ") else "write NAME=value, with no space before the ="
            raise traps.REFUSED.error(name, f"Docker refuses this line: {cause}", remedy)
        if typed is not None:
            _assign(env, name, typed, "Docker")
            continue
        if key in inherited:
            env.values[key], env.key_spans[key] = inherited[key], name
        message = "this line has no =, so its value comes from whoever starts Docker"
        env.report(traps.OUTSIDE_VALUE.at(name, message, "write NAME=value"), key)
    return env


def read_kustomize_env(file: File) -> EnvFile:
    """Read an env file as Kustomize's generators do."""
    env = EnvFile()
    for name, typed in _lines(file, "Kustomize"):
        key = name.text
        if not key:
            continue
        if key in env.values:
            message = f"Kustomize refuses this file: {key} is set twice"
            first = [Label(env.key_spans[key], "first set here")]
            raise InputError(traps.DUPLICATE.at(name, message, severity="error", related=first))
        _assign(env, name, typed or Span(file, name.end, name.end), "Kustomize")
        if not _NAME.fullmatch(key):
            meant = _NAME.findall(key.removeprefix("export ").removeprefix("- "))[:1]
            message = "Kustomize takes all of this as the name, and Kubernetes refuses such a key"
            env.report(traps.LINE_LOST.at(name, message), key, *meant)
        elif typed is None:
            message = f"{key} has no =, so Kustomize sets it to nothing"
            env.report(traps.OUTSIDE_VALUE.at(name, message, "write NAME=value"), key)
    return env


def _lines(file: File, reader: str) -> Iterator[tuple[Span, Span | None]]:
    """Yield the name and the value of each line that is not blank or a comment."""
    if stray := traps.STRAY_BYTE.search(file.text):
        message = f"{reader} refuses this file: it holds a byte that is not UTF-8"
        raise traps.REFUSED.error(Span(file, *stray.span()), message, "save it as UTF-8")
    offset = 0
    for line in file.text.split("\n"):
        end = offset + len(line.removesuffix("\r"))
        start = offset + len(line) - len(line.lstrip(GO_SPACE))
        offset += len(line) + 1
        if len(line) > _LONGEST_LINE:
            message = f"{reader} stops reading at a line of more than {_LONGEST_LINE:,} characters"
            raise traps.REFUSED.error(Span(file, start, start), message, "pass so long a value in a file")
        if start >= end or file.text[start] == "#":
            continue
        equals = file.text.find("=", start, end)
        yield (Span(file, start, end), None) if equals < 0 else (Span(file, start, equals), Span(file, equals + 1, end))


def _assign(env: EnvFile, name: Span, typed: Span, reader: str) -> None:
    key, value = name.text, typed.text
    traps.assign(env, key, name, Text.at(typed, "env-file"))
    if _COMMENT.match(value):
        env.report(traps.COMMENT_IN_VALUE.at(typed, f"{reader} keeps this comment as part of {key}"), key)
    elif _QUOTED.fullmatch(value):
        env.report(traps.QUOTES_IN_VALUE.at(typed, f"{reader} keeps these quotes as part of {key}"), key)
    elif value[:1] in ("'", '"') and value.count(value[0]) == 1:
        message = f"the quote that opens {key} is not closed on its line, and {reader} keeps it in the value"
        env.report(traps.QUOTES_IN_VALUE.at(typed, message, severity="error"), key)
    elif value.endswith("\\"):
        message = f"{reader} keeps the backslash at the end of {key}, and does not join the next line"
        env.report(traps.VALUE_ALTERED.at(typed, message, "write the value on one line"), key)
    elif value != value.strip():
        message = f"{reader} keeps the white space around the value of {key}"
        env.report(traps.VALUE_ALTERED.at(typed, message, "remove it"), key)
    traps.report_unexpanded(env, key, typed, reader)
