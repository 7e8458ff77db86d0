"""Decides the order and the words of the reviewer's page. Each format only lays it out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from pinledger.check.deployments import Address
from pinledger.check.report import blocking
from pinledger.core.findings import Finding
from pinledger.core.quoting import path_argument, shell_command
from pinledger.core.secrets import mask
from pinledger.history.changes import DeploymentDiff, Diff, Move, Rollback, Weakening
from pinledger.output.links import limits_text
from pinledger.output.pieces import Code, Line, code_and_words
from pinledger.output.style import Style, counted
from pinledger.output.text import fix_text

_MOST_NAMES = 2
_DIGEST = re.compile(r"(@sha256:[0-9a-f]{12})[0-9a-f]{52}")


class PageBlock(Struct, frozen=True):
    """A titled table, list, paragraph or command."""

    form: Literal["moves", "list", "checklist", "words", "command"]
    title: str
    lines: Sequence[Line]
    """The block's lines. In a table of moves, each is a name, its text before and its text after."""
    is_alarming: bool = False


class Section(NamedTuple):
    """The blocks about one deployment, or about the changes to the checks."""

    heading: Line
    blocks: Sequence[PageBlock]


def sections(diff: Diff, style: Style) -> Iterator[Section]:
    """Yield the changes to the checks first, then a section for each deployment that moved."""
    weakened = [
        PageBlock("list", title(one, style), [_weakening(weakening) for weakening in one.weakenings])
        for one in diff.deployments
        if one.weakenings
    ]
    if weakened:
        yield Section(["The checks themselves changed"], weakened)
    for one in diff.deployments:
        blocks = [block for block in _blocks(one, style) if block.lines]
        if blocks or one.status != "changed":
            yield Section([Code(title(one, style)), *_status(one, style)], blocks)


def summary(diff: Diff) -> str:
    """Return the page's one-line summary."""
    since = f"since {diff.ref}"
    if not diff.deployments:
        return f"nothing moved {since} in {counted(diff.untouched, 'deployment')}"
    results = {
        "change{} to the checks": sum(len(one.weakenings) for one in diff.deployments),
        "new error{}": sum(len(blocking(one.raised)) for one in diff.deployments),
        "guard{} owed after boot": sum(len(one.owed) for one in diff.deployments),
        "rollback{} that would block": sum(bool(one.rollback and one.rollback.blockers) for one in diff.deployments),
    }
    counts = [f"{count:,} {what.format('' if count == 1 else 's')}" for what, count in results.items() if count]
    untouched = f", and {diff.untouched:,} did not" if diff.untouched else ""
    moved = f"{counted(len(diff.deployments), 'deployment')} changed {since}{untouched}"
    return f"{moved}: {', '.join(counts)}" if counts else moved


def title(one: DeploymentDiff, style: Style) -> str:
    """Return a deployment's heading: its ledger, or its server and file."""
    return _called(one.path, one.server, style)


def rollback_command(one: DeploymentDiff, style: Style) -> str | None:
    """Return the `set` command that restores a deployment's knobs, quoted for a shell, or None if there is none."""
    if one.rollback is None or not one.rollback.settings:
        return None
    path = path_argument(style.path(one.path))
    prefix, address = f"{path}:" if one.server else "", Address(one.path, one.server or "")
    settings = [f"{prefix}{address.qualified(name)}={value}" for name, value in one.rollback.settings.items()]
    return shell_command("pinledger", "set", *settings, *([] if one.server else ["--ledger", path]))


def _called(path: str, server: str | None, style: Style) -> str:
    return f"{server} in {style.path(path)}" if server else style.path(path)


def _status(one: DeploymentDiff, style: Style) -> Line:
    if one.was:
        return [", renamed from ", Code(_called(*one.was, style))]
    return [] if one.status == "changed" else [f" is {one.status}"]


def _weakening(weakening: Weakening) -> Line:
    what, name, before, after = weakening
    texts = [Code(mask(text)) for text in (before, after) if text is not None]
    detail = [": ", texts[0], " -> ", texts[1]] if len(texts) == 2 else [": ", *texts] if texts else []
    return [f"{what}: ", Code(name), *detail]


def _blocks(one: DeploymentDiff, style: Style) -> Iterator[PageBlock]:
    absent = "" if one.status == "new" else "not set"
    yield PageBlock("list", "New or worse", [_finding(finding, style) for finding in one.raised], is_alarming=True)
    yield PageBlock("moves", "Knobs", [_move(move, absent) for move in one.knobs])
    yield PageBlock("moves", "Values", [_move(move, absent and "none") for move in one.values])
    slack = [
        [
            Code(guard.id),
            *(side.summary if side else absent and "no such guard" for side in (guard.before, guard.after)),
        ]
        for guard in one.guards
        if guard.has_moved
    ]
    yield PageBlock("moves", "Slack", slack)
    partners = [
        [Code(partner.name), f" stays at {partner.text} (in ", *_some(partner.through), ")"] for partner in one.partners
    ]
    yield PageBlock("list", "Partners that did not move", partners)
    clients = [
        [Code(link.call.label), f"{limits_text(link.call)} in ", Code(style.place(link.call.span))]
        for link in one.clients
    ]
    yield PageBlock("list", "Clients", clients)
    yield PageBlock("list", "Gone stale", [[Code(s.name), f" was {s.was}: {mask(s.reason)}"] for s in one.stale])
    yield PageBlock("list", "Mended", [_brief(finding) for finding in one.mended if finding.guard is None])
    owed = [
        [
            Code(owed.needs),
            " (",
            Code(owed.guard),
            ")",
            *code_and_words(owed.otherwise and f"; if not, {mask(owed.otherwise)}"),
        ]
        for owed in one.owed
    ]
    yield PageBlock("checklist", "Owed after boot", owed)
    ways = dict.fromkeys(owed.how for owed in one.owed if owed.how)
    yield PageBlock("words", "", [["To settle: ", *code_and_words(how)] for how in ways])
    if one.rollback:
        yield from _rollback(one.rollback, rollback_command(one, style))


def _some(names: Sequence[str]) -> Line:
    listed = [piece for name in names[:_MOST_NAMES] for piece in (", ", Code(name))][1:]
    return [*listed, f" and {len(names) - _MOST_NAMES} more"] if len(names) > _MOST_NAMES else listed


def _move(move: Move, absent: str) -> Line:
    return [
        Code(move.name),
        *(absent if text is None else _DIGEST.sub(r"\1...", text) or '""' for text in (move.before, move.after)),
    ]


def _finding(finding: Finding, style: Style) -> Line:
    place = [" at ", Code(style.place(finding.span))] if finding.span else []
    # As code, a fix is copied exactly. In words, Markdown escapes it and breaks up what looks like a link.
    fixes = [piece for fix in finding.fixes for piece in (", or ", Code(mask(fix_text(fix))))]
    said = [*code_and_words(mask(finding.message)), *(["; fix: ", *fixes[1:]] if fixes else [])]
    return [f"{finding.severity} ", Code(finding.rule), *place, ": ", *said]


def _brief(finding: Finding) -> Line:
    return [Code(finding.rule), ": ", *code_and_words(mask(finding.message))]


def _rollback(rollback: Rollback, command: str | None) -> Iterator[PageBlock]:
    by_hand = [
        [
            Code(move.name),
            f" back to {move.after}" if move.after and "(default)" not in move.after else " to be removed",
        ]
        for move in rollback.by_hand
    ]
    if command is None:
        yield PageBlock("list", "Rollback, by hand", by_hand)
        return
    yield PageBlock("command", "Rollback", [[command]])
    if rollback.holds:
        yield PageBlock("words", "", [["That state would hold."]])
    else:
        blockers = [_brief(finding) for finding in rollback.blockers]
        yield PageBlock("list", "That state would not hold, so the command will refuse it", blockers, is_alarming=True)
    yield PageBlock("list", "It leaves these to be done by hand", by_hand)
