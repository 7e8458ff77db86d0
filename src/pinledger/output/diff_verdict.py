"""Words the opening of the reviewer's page: its verdict, and the one thing to look at."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.check.report import blocking
from pinledger.history.changes import Diff
from pinledger.output.diff_blocks import finding_line, move_line, title, weakening_line
from pinledger.output.diff_images import image_move
from pinledger.output.pieces import Code, Line
from pinledger.output.style import Style, counted

LOOK_AT = "Look at:"


def verdict(diff: Diff) -> tuple[str, str]:
    """Return the verdict in a few words, and what it rests on. It judges only what the change brings."""
    errors, raised = blocking(diff.all_raised), diff.all_raised
    weakenings = sum(len(one.weakenings) for one in diff.deployments)
    owed = sum(len(one.owed) for one in diff.deployments)
    brought = [(len(errors), "error"), (len(raised) - len(errors), "warning")]
    brings = f"it brings {' and '.join(counted(count, noun) for count, noun in brought if count)}"
    reasons = [
        ("incomplete", diff.findings, "some of the change could not be compared"),
        ("blocked", errors, brings),
        ("needs a look", weakenings, f"it makes {counted(weakenings, 'change')} to the checks themselves"),
        ("needs a look", raised and not errors, brings),
        ("needs new pins", diff.has_outdated_pins and not errors, "`pinledger update` has yet to be run"),
        ("no new fault", diff.old_errors, f"it leaves {counted(diff.old_errors, 'error')} from before"),
        ("no new fault", diff.doubts, "what a new image changes is not known"),
        ("no new fault", owed, f"{counted(owed, 'guard')} can only be confirmed after the deploy"),
    ]
    found = [(word, reason) for word, applies, reason in reasons if applies]
    return found[0][0] if found else "no new fault", "; ".join(reason for _, reason in found)


def look_at(diff: Diff, style: Style) -> Line:
    """Return the one thing that most deserves a reviewer's attention, or nothing if there is none."""
    return next(_by_urgency(diff, style), [])


def _by_urgency(diff: Diff, style: Style) -> Iterator[Line]:
    yield from (finding_line(finding, style) for finding in (*diff.findings, *blocking(diff.all_raised)))
    for one in diff.deployments:
        yield from ([*weakening_line(change), " in ", Code(title(one, style))] for change in one.weakenings)
    yield from (finding_line(finding, style) for finding in diff.all_raised)
    tighter = [(guard, one) for one in diff.deployments for guard in one.guards if guard.share_left < 1]
    for guard, one in sorted(tighter, key=lambda pair: pair[0].share_left):
        if guard.before and guard.after:
            moved = f" has less room: it {guard.after.summary} (before: {guard.before.summary})"
            yield [Code(guard.id), " in ", Code(title(one, style)), moved]
    yield from (["the release notes of ", *image_move(move)] for one in diff.deployments for move in one.images)
    for one in diff.deployments:
        if one.status != "changed":
            yield [Code(title(one, style)), f" is {one.status}"]
        for name, old, new in (move_line(move, "not set") for move in (*one.knobs, *one.values)):
            yield [name, " of ", Code(title(one, style)), f" goes from {old} to {new}"]
        yield [Code(title(one, style))]
