"""`pinledger init` writes a starting ledger, schema, nox session and CI job."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from pinledger.commands.context import Answer, Context
from pinledger.init.origin import InstallSource, own_origin
from pinledger.init.plan import InitPlan, plan_for
from pinledger.output.style import Style, counted, printable, safe
from pinledger.repo.writes import write_all

_MOST_LISTED = 12
_MOST_LEFT_OUT = 3


def run(context: Context) -> Answer:
    origin, style = own_origin(), context.style
    plan = plan_for(context.tree, context.path(context.arguments.path), origin.requirement)
    write_all(context.tree, plan.writes)
    return context.answer(
        [],
        "\n\n".join(filter(None, _paragraphs(plan, origin, style))),
        written=[style.path(path) for path in plan.writes],
        kept=[style.path(path) for path in plan.kept],
        to_add=[{"path": style.path(path), "text": text} for path, text in plan.additions.items()],
        left_out=[{"path": style.path(path), "reason": safe(why)} for path, why in plan.left_out.items()],
    )


def _paragraphs(plan: InitPlan, origin: InstallSource, style: Style) -> Iterator[str]:
    def some(prefix: str, paths: list[str], most: int) -> list[str]:
        lines = [f"{prefix} {printable(style.path(path))}" for path in paths[:most]]
        return [*lines, f"{prefix} {counted(len(paths) - most, 'more file')}"] if len(paths) > most else lines

    # The jobs come first, so that they are never among those cut.
    written = sorted(plan.writes, key=lambda path: (path not in plan.jobs, path))
    yield "\n".join([*some("wrote", written, _MOST_LISTED), *some("kept", plan.kept, _MOST_LISTED)])
    for why in dict.fromkeys(plan.left_out.values()):
        paths = [path for path, reason in plan.left_out.items() if reason == why]
        yield "\n".join([f"In no ledger ({safe(why)}):", *some(" ", paths, _MOST_LEFT_OUT)])
    for path, text in plan.additions.items():
        yield f"{printable(style.path(path))} is there already. Add this to it:\n\n{indent(text, '    ').rstrip()}"
    if plan.jobs and origin.caveat:
        when = style.paint("Before CI can run", "warning")
        yield f'{when}, put a URL under each "Where pinledger is installed from":\n{origin.caveat}.'
    if plan.errors:
        errors = counted(len(plan.errors), "error")
        yield f"`pinledger check` finds {errors}. Mend or waive each, then run `pinledger update`."
    elif plan.writes:
        yield "Next: run `pinledger check`, commit these files, and put your host's figures in the ledger."
    else:
        yield "Nothing was written."
