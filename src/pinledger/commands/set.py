"""Runs `pinledger set`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from pinledger.check.report import blocking
from pinledger.check.update import pending_writes
from pinledger.commands.context import Answer, Context
from pinledger.edit.directory import KnobDirectory, Request
from pinledger.edit.plan import EditPlan
from pinledger.output.edits import edits_data, edits_text, refusal_text, remaining_text
from pinledger.output.progress import progress_bar
from pinledger.output.style import printable
from pinledger.repo.writes import write_all
from pinledger.rules.workflow import USAGE

# A selector such as [name="x"] has an equals sign of its own, and may have a bracket in its quotes.
_SETTING = re.compile(r"""((?:[^=\[]|\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\])+)=(.*)""", re.DOTALL)


def run(context: Context) -> Answer:
    arguments, style = context.arguments, context.style
    plan = planned(context, arguments.settings, arguments.follow, [] if arguments.ledger else [context.path(".")])
    workspace = plan.workspace
    report = plan.report(workspace)
    if blockers := blocking(report.findings):
        from pinledger.history.baseline import with_old_as_notes  # slow, and `check --set` has no use for it

        excused = with_old_as_notes(report, plan.report_before, {}, "before this edit")
        report, new = excused if arguments.partial else report, blocking(excused.findings)
        if new or not arguments.partial:
            followers = plan.possible_followers(new if arguments.partial else blockers)
            body = refusal_text([name for name in followers if name not in arguments.follow], are_all_old=not new)
            return context.answer_to_writing(report, body, edits=[], written=[])
    edits = [(edit, plan.servers_moved_by(edit)) for edit in plan.edits]
    paths = write_all(context.tree, {**plan.contents, **({} if blockers else pending_writes(report, workspace))})
    written = [style.path(path) for path in paths]
    moved = {name for edit in plan.edits for name in (edit.request.name, edit.follower)}
    lines = edits_text(edits, style)
    lines += [
        f"{printable(name)} need not move" for name in arguments.follow if request_for(context, name).name not in moved
    ]
    lines += [f"wrote {printable(path)}" for path in written]
    lines += [remaining_text(len(blockers), bool(report.ledgers))] if blockers else []
    return context.answer_to_writing(report, "\n".join(lines), edits=edits_data(edits, style), written=written)


def planned(context: Context, settings: Sequence[str], followers: Sequence[str], paths: Sequence[str]) -> EditPlan:
    """Return the edits for `settings` and `followers`.

    Names are looked for in the ledgers that --ledger names, or else under `paths`.
    """
    assigned = [_assignment(context, setting) for setting in settings]
    following = [request_for(context, name) for name in followers]
    chosen = context.ledgers() if context.arguments.ledger else paths
    with progress_bar("reading") as progress:
        directory = KnobDirectory(context.workspace, [*assigned, *following], chosen, context.style.path, progress)
    plan = EditPlan(directory)
    for request in assigned:
        plan.assign(request)
    plan.follow(following)
    return plan


def _assignment(context: Context, setting: str) -> Request:
    request = request_for(context, setting)
    match = _SETTING.fullmatch(request.name)
    if match is None:
        raise USAGE.error(None, f"{setting} is not a setting", "write it as KNOB=VALUE")
    return request._replace(name=match[1], value=match[2])


def request_for(context: Context, name: str) -> Request:
    """Return the request for `KNOB` or `FILE:KNOB`. The file's own name may hold any character, a colon included."""
    for colon in re.finditer(":", name):
        if os.path.isfile(file := name[: colon.start()]):
            return Request(name[colon.end() :], within=context.path(file))
    return Request(name)
