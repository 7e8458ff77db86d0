"""Words an image bump once, however many servers it reaches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from pinledger.history.changes import DeploymentDiff, Move
from pinledger.output.diff_blocks import (
    PageBlock,
    brief_line,
    finding_line,
    move_line,
    owed_line,
    shortened,
    slack_line,
    some,
    title,
)
from pinledger.output.pieces import Code, Line
from pinledger.output.style import Style, counted

T = TypeVar("T")

_REFERENCE = re.compile(r"((?:[^@]*/)?[^:@]*):?(.*)", re.DOTALL)


def image_lines(deployments: Sequence[DeploymentDiff], style: Style) -> list[Line]:
    """Return one line for each move from one image to another, with the servers that make it."""
    alike = _alike(deployments, lambda one: one.images, lambda move: tuple(image_move(move)))
    return [
        [*image_move(move), f" on {counted(len(homes), 'server')}: ", *_where(homes, style)] for move, homes in alike
    ]


def image_move(move: Move) -> Line:
    """Return the move from one image to another, with the digests only where nothing else tells them apart."""
    before, after = (shortened(text or "") for text in (move.before, move.after))
    if before.partition("@")[0] != after.partition("@")[0]:
        before, after = before.partition("@")[0], after.partition("@")[0]
    (old_name, old), (new_name, new) = _parts(before), _parts(after)
    if old_name != new_name:
        return [Code(before), " to ", Code(after)]
    return [Code(old_name), " from ", Code(old or "latest"), " to ", Code(new or "latest")]


def _parts(reference: str) -> tuple[str, str]:
    """Split an image's reference, as it is typed, into its repository and the rest."""
    match = _REFERENCE.fullmatch(reference)
    assert match is not None
    return match[1], match[2]


def bump_blocks(bumped: Sequence[DeploymentDiff], style: Style) -> Iterator[PageBlock]:
    """Yield what the new images do to deployments in which nothing else changed, with each thing said once."""
    raised = _alike(bumped, lambda one: one.raised, lambda finding: (finding.rule, finding.severity, finding.message))
    lines = [finding_line(finding, style, len(homes) - 1) for finding, homes in raised]
    yield PageBlock("list", "New or worse", lines, is_alarming=True)
    values = _alike(bumped, lambda one: filter(_is_figure, one.values), lambda move: (_own_name(move), *move[1:3]))
    yield PageBlock("moves", "Values", [_placed(move_line(move, "none"), homes, style) for move, homes in values])
    slack = _alike(bumped, _slack_lines, tuple)
    yield PageBlock("moves", "Slack", [_placed(line, homes, style) for line, homes in slack])
    if stale := [one for one in bumped for _ in one.stale]:
        said = f"{counted(len(stale), 'reading')} taken under the old images, in "
        yield PageBlock("words", "Gone stale", [[said, *_where(stale, style)]])
    mended = _alike(bumped, lambda one: one.mended, lambda finding: (finding.rule, finding.message))
    yield PageBlock("list", "Mended", [brief_line(finding) for finding, _ in mended if finding.guard is None])
    owed = [
        [*([Code(first.guard)] if homes[1:] else owed_line(first)), " in ", *_where(homes, style)]
        for first, homes in _alike(bumped, lambda one: one.owed, lambda owed: owed.guard)
    ]
    yield PageBlock("checklist", "Owed after boot", owed)
    if owed:
        yield PageBlock("words", "", [["To settle: after the deploy, ", Code("pinledger check"), " names each step."]])
    blockers = _alike(bumped, lambda one: one.rollback.blockers if one.rollback else (), lambda found: found.message)
    lines = [brief_line(finding) for finding, _ in blockers]
    yield PageBlock("list", "With the old images back, today's checks would fail", lines, is_alarming=True)


def _alike(
    deployments: Iterable[DeploymentDiff], items: Callable[[DeploymentDiff], Iterable[T]], key: Callable[[T], Hashable]
) -> list[tuple[T, list[DeploymentDiff]]]:
    """Return the first item of each key, with the deployment of every item that has that key."""
    groups = defaultdict(list)
    for deployment in deployments:
        for item in items(deployment):
            groups[key(item)].append((item, deployment))
    return [(group[0][0], [deployment for _, deployment in group]) for group in groups.values()]


def _where(homes: Sequence[DeploymentDiff], style: Style) -> Line:
    return some(list(dict.fromkeys(title(one, style) for one in homes)))


def _placed(row: Line, homes: Sequence[DeploymentDiff], style: Style) -> Line:
    where = f"and {len(homes) - 1:,} more" if homes[1:] else f"of {title(homes[0], style)}"
    return [Code(f"{row[0]} {where}"), *row[1:]]


def _own_name(move: Move) -> str:
    return move.name.rpartition(".")[2]


def _is_figure(move: Move) -> bool:
    """Return False for a value that only waits for the next boot, which the stale readings account for."""
    return move.after != "unknown"


def _slack_lines(one: DeploymentDiff) -> list[Line]:
    moved = (guard for guard in one.guards if guard.has_moved and not (guard.after and guard.after.verdict == "owed"))
    return [slack_line(guard, "no such guard") for guard in moved]
