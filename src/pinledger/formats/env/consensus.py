"""Works out what can be said of an env file without knowing which program reads it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core.secrets import is_secret
from pinledger.core.text import Text
from pinledger.formats.env.model import Dialect, EnvFile
from pinledger.formats.env.traps import DIALECT_DEPENDENT, DUPLICATE

_SHOWN_CHARACTERS = 60
_LINE_BREAK = re.compile(r"\n[ \t]*")


def consensus(readings: dict[Dialect, EnvFile]) -> EnvFile:
    """Merge the dialects' readings of one file into what they agree on.

    A dialect that refuses the file is named in a warning and has no vote: nothing could be running on it.
    """
    accepted = {dialect: env for dialect, env in readings.items() if not env.refused}
    # bash alone makes something of UTF-16, and not what was meant.
    if set(accepted) <= {"bash"}:
        return readings["compose"]
    agreed = EnvFile()
    for dialect, env in readings.items():
        fault = next((finding for finding in env.findings if finding.severity == "error"), None)
        if env.refused and fault and fault.rule != DUPLICATE.id:
            message = f"if this file is read as env:{dialect}, {fault.message}"
            agreed.report(replace(fault, severity="warning", message=message, remedy=DIALECT_DEPENDENT.remedy))
    same = set()
    # A dialect with no multi-line values makes names of their later lines, which may be a secret's.
    continued = {start for env in accepted.values() for text in env.values.values() for start in _later_lines(text)}
    for env in accepted.values():
        for key, span in env.key_spans.items():
            if key in agreed.values or key not in env.values or not _is_a_name(key) or span.start in continued:
                continue
            agreed.key_spans[key] = span
            by_reading: dict[str | None, list[Dialect]] = {}
            for dialect, other in accepted.items():
                text = other.values.get(key)
                by_reading.setdefault((text.unknown or text.value) if text else None, []).append(dialect)
            if len(by_reading) == 1:
                agreed.values[key] = env.values[key]
                same.add(key)
                continue
            why = f"the value of {key} depends on which program reads this file"
            agreed.values[key] = Text.unresolved(env.values[key].span, why, env.values[key].value)
            details = [
                f"{', '.join(f'env:{name}' for name in names)}: {_describe(key, accepted[names[0]].values.get(key))}"
                for names in by_reading.values()
            ]
            agreed.report(DIALECT_DEPENDENT.at(span, why, details=details), key)
    for finding, keys in next(iter(accepted.values())).findings_with_keys():
        if keys and same.issuperset(keys):
            agreed.report(finding, *keys)
    return agreed


def _later_lines(text: Text) -> Iterator[int]:
    """Yield where the text starts on each line of a value but its first."""
    for piece in text.pieces if "\n" in text.value else ():
        yield from (piece.span.start + line.end() for line in _LINE_BREAK.finditer(piece.span.text))


def _is_a_name(key: str) -> bool:
    """Return whether `key` could be a variable's name. Kustomize makes a key of any text, such as `export A`."""
    return key.replace("-", "_").replace(".", "_").isidentifier()


def _describe(key: str, text: Text | None) -> str:
    if text is None:
        return "not set"
    if text.unknown:
        return "known only when it runs"
    if is_secret(key):
        return "set"
    return repr(text.value[:_SHOWN_CHARACTERS]) + ("..." if len(text.value) > _SHOWN_CHARACTERS else "")
