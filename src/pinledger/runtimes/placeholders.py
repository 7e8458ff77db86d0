"""Values such as `@CTX@`, which an installer fills in. They are looked for only once something has refused one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.runtimes.launch import Launch, Unresolved

_WHY = "it looks like a placeholder that is filled in before the file is used"
_NAME = "[A-Z][A-Z0-9_]{1,80}"
_PLACEHOLDER = re.compile(
    rf"(?:\A|(?<==))(?:@@?{_NAME}@@?|__{_NAME}__|<{_NAME}>|%%?{_NAME}%%?|\{{\{{[\w .]{{1,80}}\}}\}}"
    r"|\{[a-z_]{1,80}\})[A-Za-z]{0,3}\Z"
)
_OPENS_ACTION = re.compile(r"(?:\A[^{ ]*\{\{|\A\{%)-?\Z")
_ASSIGNS_ACTION = re.compile(r"^[ \t]*+(?:export +)?\w++=\{\{", re.MULTILINE)
_INSIDE_ACTION = re.compile(r"\{[{%]-? [^{}\n]*+\Z|\{%.*%\}\Z")


def template_action(launch: Launch, findings: Sequence[Finding]) -> Span | None:
    """Return a sign, such as `{{ port }}`, that a launch was read from a template which has an ordinary file's name."""
    for word in launch.argv:
        if not word.unknown and _OPENS_ACTION.search(word.value):
            return word.span
    for span in (finding.span for finding in findings if finding.span and finding.severity == "error"):
        if _INSIDE_ACTION.search(span.file.text[max(span.start - 200, 0) : span.end].rstrip()):
            return span
        if assignment := _ASSIGNS_ACTION.search(span.file.text):
            return Span(span.file, *assignment.span())
    return None


def with_placeholders_open(launch: Launch, findings: Sequence[Finding]) -> Launch | None:
    """Return `launch` with its placeholders unresolved, if one of `findings` is about one."""
    if not any(map(_is_about_one, findings)):
        return None
    listed = [Unresolved(one.span.text, _WHY, one.span) for one in launch.findings if one.span and _is_about_one(one)]

    def opened(text: Text) -> Text:
        if text.unknown or not (match := _PLACEHOLDER.search(text.value)):
            return text
        span = text[match.start() :].span
        listed.append(Unresolved(match[0], _WHY, span))
        return text[: match.start()] + Text.unresolved(span, _WHY, match[0])

    return replace(
        launch,
        argv=[opened(word) for word in launch.argv],
        env={name: opened(value) for name, value in launch.env.items()},
        findings=[finding for finding in launch.findings if not _is_about_one(finding)],
        unresolved=[*launch.unresolved, *listed],
    )


def _is_about_one(finding: Finding) -> bool:
    return finding.span is not None and _PLACEHOLDER.match(finding.span.text.strip("\"'")) is not None
