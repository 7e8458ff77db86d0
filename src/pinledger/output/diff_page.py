"""Decides the order and the words of the reviewer's page. Each format only lays it out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.check.deployments import Address
from pinledger.check.report import blocking
from pinledger.core.quoting import path_argument, shell_command
from pinledger.core.secrets import mask
from pinledger.history.changes import DeploymentDiff, Diff, Rollback, in_words
from pinledger.output.diff_blocks import (
    PageBlock,
    Section,
    brief_line,
    called,
    finding_line,
    move_line,
    owed_line,
    slack_line,
    some,
    title,
    weakening_line,
)
from pinledger.output.diff_images import bump_blocks, image_lines
from pinledger.output.links import limits_text
from pinledger.output.pieces import Code, Line, code_and_words
from pinledger.output.report_page import sentence
from pinledger.output.style import Style, counted
from pinledger.runtimes.kubernetes.rendering import as_in_this_run

_TERMS = {
    "slack": "Slack is the room that a guard has left before it fails.",
    "owed": "A guard is owed when only the running server can settle it: it does not block, and it has not passed.",
}


def sections(diff: Diff, style: Style) -> Iterator[Section]:
    """Yield the page's sections. A term is explained in the block that first uses it."""
    unexplained = dict(_TERMS)

    def explained(block: PageBlock) -> PageBlock:
        words = " ".join([block.title, *(piece for line in block.lines for piece in line if type(piece) is str)])
        used = [term for term in unexplained if re.search(rf"\b{term}\b", words, re.IGNORECASE)]
        return replace(block, legend=" ".join(map(unexplained.pop, used)))

    for heading, blocks in _sections(diff, style):
        yield Section(heading, [explained(block) for block in blocks if block.lines])


def _sections(diff: Diff, style: Style) -> Iterator[Section]:
    """Yield the changes to the checks first, then the new images, then each deployment in which more moved."""
    weakened = [
        PageBlock("list", title(one, style), [weakening_line(weakening) for weakening in one.weakenings])
        for one in diff.deployments
        if one.weakenings
    ]
    if weakened:
        yield Section(["The checks themselves changed"], weakened)
    if diff.raised:
        lines = [finding_line(finding, style) for finding in diff.raised]
        yield Section(["Outside any deployment"], [PageBlock("list", "New or worse", lines, is_alarming=True)])
    is_shared = sum(len(one.images) for one in diff.deployments) > 1
    if is_shared:
        bumped = [one for one in diff.deployments if one.is_only_bumped]
        images = PageBlock("list", "", image_lines(diff.deployments, style))
        yield Section(["Images"], [images, *bump_blocks(bumped, style)])
    for one in diff.deployments:
        rest = (
            replace(one, knobs=[move for move in one.knobs if move.name not in one.image_knobs]) if is_shared else one
        )
        blocks = [] if is_shared and one.is_only_bumped else [block for block in _blocks(rest, style) if block.lines]
        if blocks or one.status != "changed":
            yield Section([Code(title(one, style)), *_status(one, style)], blocks)
    if diff.doubts:
        doubts = dict.fromkeys(sentence(mask(finding.message)) for finding in diff.doubts)
        yield Section(["Not checked"], [PageBlock("words", "", [[doubt] for doubt in doubts])])


def summary(diff: Diff) -> str:
    """Return the page's one-line summary."""
    since = f"since {in_words(diff.ref)}"
    if not (diff.deployments or diff.raised):
        return f"nothing moved {since} in {counted(diff.untouched, 'deployment')}"
    results = {
        "change{} to the checks": sum(len(one.weakenings) for one in diff.deployments),
        "new error{}": len(blocking(diff.all_raised)),
        "guard{} owed after boot": sum(len(one.owed) for one in diff.deployments),
        "rollback{} that would block": sum(bool(one.rollback and one.rollback.blockers) for one in diff.deployments),
    }
    counts = [f"{count:,} {what.format('' if count == 1 else 's')}" for what, count in results.items() if count]
    untouched = f", and {diff.untouched:,} did not" if diff.untouched else ""
    moved = f"{counted(len(diff.deployments), 'deployment')} changed {since}{untouched}"
    return f"{moved}: {', '.join(counts)}" if counts else moved


def rollback_command(one: DeploymentDiff, style: Style) -> str | None:
    """Return the `set` command that restores a deployment's knobs, quoted for a shell, or None if there is none."""
    if one.rollback is None or not one.rollback.settings:
        return None
    path = path_argument(style.path(one.path))
    prefix, address = f"{path}:" if one.server else "", Address(one.path, one.server or "")
    settings = [f"{prefix}{address.qualified(name)}={value}" for name, value in one.rollback.settings.items()]
    return shell_command(
        *as_in_this_run("pinledger set").split(), *settings, *([] if one.server else ["--ledger", path])
    )


def _status(one: DeploymentDiff, style: Style) -> Line:
    if one.was:
        return [", renamed from ", Code(called(*one.was, style))]
    return [] if one.status == "changed" else [f" is {one.status}"]


def _blocks(one: DeploymentDiff, style: Style) -> Iterator[PageBlock]:
    absent = "" if one.status == "new" else "not set"
    yield PageBlock("list", "New or worse", [finding_line(finding, style) for finding in one.raised], is_alarming=True)
    yield PageBlock("moves", "Knobs", [move_line(move, absent) for move in one.knobs])
    yield PageBlock("moves", "Values", [move_line(move, absent and "none") for move in one.values])
    slack = [slack_line(guard, absent and "no such guard") for guard in one.guards if guard.has_moved]
    yield PageBlock("moves", "Slack", slack)
    partners = [
        [Code(partner.name), f" stays at {partner.text} (in ", *some(partner.through), ")"] for partner in one.partners
    ]
    yield PageBlock("list", "Partners that did not move", partners)
    clients = [
        [Code(link.call.label), f"{limits_text(link.call)} in ", Code(style.place(link.call.span))]
        for link in one.clients
    ]
    yield PageBlock("list", "Clients", [] if one.is_only_bumped else clients)
    stale = [[Code(s.name), f" was {s.was}: {mask(s.reason.removeprefix(f'{s.name} is stale: '))}"] for s in one.stale]
    yield PageBlock("list", "Gone stale", stale)
    yield PageBlock("list", "Mended", [brief_line(finding) for finding in one.mended if finding.guard is None])
    yield PageBlock("checklist", "Owed after boot", [owed_line(owed) for owed in one.owed])
    ways = dict.fromkeys(owed.how for owed in one.owed if owed.how)
    yield PageBlock("words", "", [["To settle: ", *code_and_words(how)] for how in ways])
    if one.rollback:
        yield from _rollback(one.rollback, rollback_command(one, style))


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
    yield PageBlock("command", "Rollback, should you need it", [[command]])
    if rollback.holds:
        yield PageBlock("words", "", [["That undoes the change, and today's checks would accept the old settings."]])
    else:
        blockers = [brief_line(finding) for finding in rollback.blockers]
        yield PageBlock(
            "list", "The old settings fail today's checks, so the command will refuse them", blockers, is_alarming=True
        )
    yield PageBlock("list", "It leaves these to be done by hand", by_hand)
