"""Keeps the body of a private key out of an env file's names, which are printed and recorded."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pinledger.core.secrets import PRIVATE_KEY_START
from pinledger.core.source import File, Span
from pinledger.formats.env.model import EnvFile

# Only a whole key, so that a comment that mentions one hides no variable.
_BODY = re.compile(PRIVATE_KEY_START + r"((?:[A-Za-z0-9+/=\s\\:,.]|-(?!-))++)-----END ")


def without_key_bodies(env: EnvFile, file: File) -> EnvFile:
    """Return the reading without the variables that a dialect made of a private key's lines, or findings on them.

    A dialect with no multi-line values takes each such line for a name. If it refuses one, that is still reported.
    """
    bodies = [key.span(1) for key in _BODY.finditer(file.text)]
    if not bodies:
        return env

    def is_in_key(span: Span | None) -> bool:
        return span is not None and any(start <= span.start < end for start, end in bodies)

    kept = EnvFile(refused=env.refused)
    kept.key_spans = {name: span for name, span in env.key_spans.items() if not is_in_key(span)}
    kept.values = {name: text for name, text in env.values.items() if not is_in_key(env.key_spans.get(name))}
    for finding, names in env.findings_with_keys():
        if not is_in_key(finding.span):
            kept.report(finding, *names)
        elif not names:
            message = "this line of a private key is not read as part of a value"
            kept.report(replace(finding, message=message, remedy="pass the key in a file", label="", details=()))
    return kept
