"""Reads `EnvironmentFile=` as systemd 252 does."""

from __future__ import annotations

import re

from pinledger.core.findings import Label
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.env import traps
from pinledger.formats.env.model import EnvFile
from pinledger.formats.interpolation import unescape

_STATEMENT = re.compile(
    r"[ \t\r\n]*+(?:(?P<comment>[#;](?:[^\\\r\n]++|\\.?)*+)|(?P<key>.[^=\r\n]*+)(?P<equals>=)?)", re.DOTALL
)
# Quotes count only at the start of a value, or straight after other quotes.
_PART = re.compile(
    r"""[ \t]*+(?:'(?P<single>[^']*+)(?P<end1>')?|"(?P<double>(?:[^"\\]++|\\.?)*+)(?P<end2>")?"""
    r"|(?P<bare>(?:[^\\\r\n]++|\\.?)*+))",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MEANT = re.compile(r"\ufeff?(?:export\s+|- )?([\w.-]*)")
_CONTINUED_COMMENT = re.compile(r"\\\n[ \t]*([A-Za-z_]\w*)=")
_QUOTED_PARTS = 1_000


def read_systemd_env(file: File) -> EnvFile:
    """Read an env file as systemd's `EnvironmentFile=` does."""
    env = EnvFile()
    # A byte-order mark is the first character of a name, so even a comment after it is not one.
    source, shift = ("\ufeff" + file.text, 1) if file.bom else (file.text, 0)
    position = 0
    while statement := _STATEMENT.match(source, position):
        position = statement.end()
        if statement["comment"]:
            for lost in _CONTINUED_COMMENT.finditer(source, *statement.span("comment")):
                message = f"before version 254, systemd reads {lost[1]} as part of the comment above it"
                where = Span(file, lost.start(1) - shift, lost.end(1) - shift)
                remedy = "remove the backslash at the end of the comment"
                env.report(traps.LINE_LOST.at(where, message, remedy, severity="warning"), lost[1])
            continue
        key = statement["key"].rstrip(" \t")
        start = statement.start("key") - shift
        name = Span(file, max(start, 0), start + len(key))
        if not statement["equals"]:
            _report_dropped(env, key, name, "it has no =")
            continue
        parts = _parts(file, position - shift)
        position = parts[-1].end() + shift
        if stray := traps.STRAY_BYTE.search(file.text, name.start, parts[-1].end()):
            message = "systemd refuses this file: it holds a byte that is not UTF-8"
            raise traps.REFUSED.error(Span(file, *stray.span()), message, "save it as UTF-8")
        if _NAME.fullmatch(key):
            traps.assign(env, key, name, Text.join(_decode(file, part) for part in parts))
            _report_traps(env, key, file, parts)
        else:
            _report_dropped(env, key, name, "")
    return env


def _parts(file: File, position: int) -> list[re.Match[str]]:
    """Return a value's quoted parts, then the unquoted rest of its line, which may be empty."""
    parts: list[re.Match[str]] = []
    while (not parts or parts[-1]["bare"] is None) and (part := _PART.match(file.text, position)):
        parts.append(part)
        position = part.end()
        if len(parts) > _QUOTED_PARTS:
            raise OVER_LIMIT.error(Span(file, *part.span()), f"a value has more than {_QUOTED_PARTS:,} quoted parts")
    return parts


def _decode(file: File, part: re.Match[str]) -> Text:
    if part["single"] is not None:
        return Text.at(Span(file, *part.span("single")), "env-file")
    if part["double"] is not None:
        return unescape(Span(file, *part.span("double")), _ESCAPE, _in_double_quotes)
    kept = part["bare"].rstrip(" \t")
    last_is_escaped = (len(kept) - len(kept.rstrip("\\"))) % 2 == 1 and kept != part["bare"]
    start = part.start("bare")
    return unescape(Span(file, start, start + len(kept) + last_is_escaped), _ESCAPE, lambda m: m[1].strip("\r\n"))


def _in_double_quotes(escape: re.Match[str]) -> str:
    return escape[1].strip("\n") if escape[1] in '"\\`$\n' else escape[0]


def _report_dropped(env: EnvFile, key: str, name: Span, cause: str) -> None:
    meant = match[1] if (match := _MEANT.match(key)) else ""
    if not meant:
        return
    remedy = ""
    if key.startswith("\ufeff"):
        cause, remedy = "the file's byte-order mark becomes part of its name", "save the file as UTF-8 without a BOM"
    elif key.startswith("export") and not cause:
        cause, remedy = "it does not know `export`", "remove `export`"
    elif meant in env.values:
        return
    message = f"systemd does not set {meant}: {cause or 'a name may hold only ASCII letters, digits and _'}"
    where = Span(name.file, name.start, min(name.end, name.start + key.find(meant) + len(meant)))
    env.report(traps.LINE_LOST.at(where, message, remedy, severity="warning" if "no =" in cause else "error"), meant)


def _report_traps(env: EnvFile, key: str, file: File, parts: list[re.Match[str]]) -> None:
    start = parts[0].end() - len(parts[0][0].lstrip(" \t"))
    typed = Span(file, start, parts[-1].end())
    rest, quoted = parts[-1]["bare"], parts[:-1]
    unclosed = any(not (part["end1"] or part["end2"]) for part in quoted)
    before = len(env.findings)
    traps.report_swallowed(env, key, typed, certain=unclosed or bool(quoted and rest))
    if len(env.findings) > before:
        return
    after_space = parts[-1][0][:1] in (" ", "\t")
    if unclosed:
        message = f"the quote that opens {key} is never closed, so the rest of the file is its value"
        opened = [Label(Span(file, start, start + 1), "opened here")]
        finding = traps.VALUE_ALTERED.at(env.key_spans[key], message, "close it", severity="error", related=opened)
        env.report(finding, key)
    elif " #" in rest or "\t#" in rest or (rest.startswith("#") and (quoted or after_space)):
        env.report(traps.COMMENT_IN_VALUE.at(typed, f"systemd keeps this comment as part of {key}"), key)
    elif len(quoted) > 1 or (quoted and rest):
        message = f"systemd drops the first quotes of {key}, and joins what follows them with no space"
        env.report(traps.VALUE_ALTERED.at(typed, message, "put the whole value in single quotes"), key)
    elif "\\" in rest:
        effect = "joins the next line to" if "\\\n" in rest else "drops the backslashes in"
        env.report(traps.VALUE_ALTERED.at(typed, f"systemd {effect} {key}"), key)
    if not typed.text.startswith("'"):
        traps.report_unexpanded(env, key, typed, "systemd")
