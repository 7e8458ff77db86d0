"""Supplies the parts that the reviewer's page is made of, and the wording of one line of each kind."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from pinledger.core.findings import Finding
from pinledger.core.secrets import mask
from pinledger.history.changes import DeploymentDiff, GuardMove, Move, OwedGuard, Weakening
from pinledger.output.pieces import Code, Line, code_and_words
from pinledger.output.style import Style
from pinledger.output.text import fix_text

_MOST_NAMES = 2
_DIGEST = re.compile(r"(sha256:[0-9a-f]{12})[0-9a-f]{52}")


class PageBlock(Struct, frozen=True):
    """A titled table, list, paragraph or command."""

    form: Literal["moves", "list", "checklist", "words", "command"]
    title: str
    lines: Sequence[Line]
    """The block's lines. In a table of moves, each is a name, its text before and its text after."""
    is_alarming: bool = False
    legend: str = ""
    """What the words mean that the page first uses in this block."""


class Section(NamedTuple):
    """The blocks about one deployment, about the new images, or about the changes to the checks."""

    heading: Line
    blocks: Sequence[PageBlock]


def title(one: DeploymentDiff, style: Style) -> str:
    """Return a deployment's heading: its ledger, or its server and file."""
    return called(one.path, one.server, style)


def called(path: str, server: str | None, style: Style) -> str:
    return f"{server} in {style.path(path)}" if server else style.path(path)


def some(names: Sequence[str]) -> Line:
    """Return the first few names, and a count of the rest."""
    listed = [piece for name in names[:_MOST_NAMES] for piece in (", ", Code(name))][1:]
    return [*listed, f" and {len(names) - _MOST_NAMES:,} more"] if len(names) > _MOST_NAMES else listed


def shortened(text: str) -> str:
    """Return `text` with each digest cut to the length by which people know it."""
    return _DIGEST.sub(r"\1...", text)


def move_line(move: Move, absent: str) -> Line:
    return [Code(move.name), *(absent if text is None else shortened(text) or '""' for text in move[1:3])]


def slack_line(guard: GuardMove, absent: str) -> Line:
    return [Code(guard.id), *(side.summary if side else absent for side in (guard.before, guard.after))]


def weakening_line(weakening: Weakening) -> Line:
    what, name, before, after = weakening
    texts = [Code(mask(text)) for text in (before, after) if text is not None]
    detail = [": ", texts[0], " -> ", texts[1]] if len(texts) == 2 else [": ", *texts] if texts else []
    return [f"{what}: ", Code(name), *detail]


def finding_line(finding: Finding, style: Style, elsewhere: int = 0) -> Line:
    """Return a finding with its fixes. `elsewhere` counts the other places that have the very same one."""
    place = [" at ", Code(style.place(finding.span))] if finding.span else []
    place += [f" and {elsewhere:,} more"] if elsewhere else []
    # As code, a fix is copied exactly. In words, Markdown escapes it and breaks up what looks like a link.
    fixes = [piece for fix in finding.fixes for piece in (", or ", Code(mask(fix_text(fix))))]
    said = [*code_and_words(mask(finding.message)), *(["; fix: ", *fixes[1:]] if fixes else [])]
    return [f"{finding.severity} ", Code(finding.rule), *place, ": ", *said]


def brief_line(finding: Finding) -> Line:
    return [Code(finding.rule), ": ", *code_and_words(mask(finding.message))]


def owed_line(owed: OwedGuard) -> Line:
    otherwise = code_and_words(owed.otherwise and f"; if not, {mask(owed.otherwise)}")
    return [Code(owed.needs), " (", Code(owed.guard), ")", *otherwise]
