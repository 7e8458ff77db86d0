"""Renders what `init` wrote, and what is left for the user to do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from pinledger.check.report import blocking
from pinledger.init.plan import InitPlan, NewLedger
from pinledger.lock.run import LockRun
from pinledger.models.lock_file import LOCK_PATH
from pinledger.output.style import Style, counted, printable, safe

_MOST_LISTED = 12
_MOST_LEFT_OUT = 3


def init_text(plan: InitPlan, locked: LockRun | None, has_url: bool, style: Style) -> str:
    """Return the files written, those left out and the next steps. `locked` is the run of `lock`, if there was one."""
    remarks = {ledger.path: _summary(ledger) for ledger in plan.ledgers}
    if locked is not None:
        read = sum(not outcome.record.unread for outcome in locked.outcomes)
        remarks[LOCK_PATH] = f"{read:,} of {counted(len(locked.outcomes), 'model')} read"

    def some(prefix: str, paths: Sequence[str], most: int) -> list[str]:
        lines = [
            f"{prefix} {printable(style.path(path))}" + (f": {printable(remarks[path])}" if path in remarks else "")
            for path in paths[:most]
        ]
        return [*lines, f"{prefix} {counted(len(paths) - most, 'more file')}"] if len(paths) > most else lines

    # The jobs and ledgers come first, so that they are never among those cut.
    written = sorted(_written(plan, locked), key=lambda path: (path not in plan.jobs, path not in remarks, path))
    paragraphs = ["\n".join([*some("wrote", written, _MOST_LISTED), *some("kept", plan.kept, _MOST_LISTED)])]
    for why in dict.fromkeys(plan.left_out.values()):
        paths = [path for path, reason in plan.left_out.items() if reason == why]
        paragraphs.append("\n".join([f"In no ledger ({safe(why)}):", *some(" ", paths, _MOST_LEFT_OUT)]))
    for path, text in plan.additions.items():
        advice = "Add this to it" if path in plan.jobs else "Merge this into its sections"
        paragraphs.append(f"{printable(style.path(path))} is there already. {advice}:\n\n{indent(text, '    ')}")
    is_to_do = written or plan.additions
    steps = [f"  {number}. {step}" for number, step in enumerate(_steps(plan, locked, has_url, style), 1)]
    paragraphs.append("\n".join([style.paint("Next:", "strong"), *steps]) if is_to_do else "Nothing was written.")
    return "\n\n".join(paragraph.rstrip() for paragraph in paragraphs if paragraph)


def _written(plan: InitPlan, locked: LockRun | None) -> list[str]:
    return [*plan.writes, *([LOCK_PATH] if locked is not None and locked.is_written else [])]


def _summary(ledger: NewLedger) -> str:
    parts = [counted(ledger.servers, "server")] if ledger.servers else []
    parts += [counted(len(ledger.guards), "guard")] if ledger.guards else []
    if ledger.cards:
        origin = f"{'a guess from' if ledger.cards[0].is_guess else 'from'} {ledger.cards[0].origin}"
        parts.append(f"{' and '.join(map(str, ledger.cards))} ({origin})")
    return ", ".join([*parts, *(["no card"] if ledger.lacks_card else [])]) or "env files"


def _steps(plan: InitPlan, locked: LockRun | None, has_url: bool, style: Style) -> Iterator[str]:
    if plan.jobs and not has_url:
        files = " and ".join(printable(style.path(path)) for path in plan.jobs)
        yield f"Put pinledger's URL in {files}, as this copy has none that CI could install from."
    if any(cards.is_guess for ledger in plan.ledgers for cards in ledger.cards):
        yield "Confirm each guessed card by deleting its `guess:`. Until then, a model that does not fit only warns."
    if any(ledger.lacks_card for ledger in plan.ledgers):
        yield "Name the card under `host:` in each ledger that has none."
    if locked is not None and blocking(locked.findings):
        yield "Run `pinledger lock` to see why some models could not be read."
    elif any(ledger.servers for ledger in plan.ledgers) and locked is None and not plan.tree.is_file(LOCK_PATH):
        yield "Run `pinledger lock` to guard GPU memory. It reads each model's headers, over the network if need be."
    if plan.has_unrendered_chart and any("--render" in finding.remedy for finding in plan.report.findings):
        yield "Run `pinledger init --render` to take in the servers of Helm charts."
    if errors := blocking(plan.report.findings):
        count = counted(len(errors), "error")
        yield f"`pinledger check` finds {count}. CI fails only on new ones. A ledger gets its pins once it has none."
    yield "Run `pinledger update` if you changed anything, and commit these files."


def init_data(plan: InitPlan, locked: LockRun | None, style: Style) -> dict[str, Any]:
    """Return the same as `init --format json` prints it."""
    return {
        "written": [style.path(path) for path in _written(plan, locked)],
        "kept": [style.path(path) for path in plan.kept],
        "to_add": [{"path": style.path(path), "text": text} for path, text in plan.additions.items()],
        "left_out": [{"path": style.path(path), "reason": safe(why)} for path, why in plan.left_out.items()],
    }
