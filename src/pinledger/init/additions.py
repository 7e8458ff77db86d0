"""Works out the lines that a ledger which is there already lacks: new servers, and guards that hold today."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.core.findings import InputError
from pinledger.init.guards import guards_for
from pinledger.init.hosts import FoundHost
from pinledger.init.ledgers import Draft, guard_lines
from pinledger.init.survey import FoundServer
from pinledger.ledger.loader import load_ledger
from pinledger.repo.workspace import Workspace


def lines_to_add(workspace: Workspace, path: str, servers: Sequence[FoundServer]) -> str:
    """Return the lines that name `servers` in the ledger at `path`, and the guards that it could have and has not.

    A ledger that cannot be read gets none, as `check` says what is wrong with it.
    """
    try:
        ledger = load_ledger(workspace, path)
    except InputError:
        return ""
    lines: list[str] = []
    if servers:
        draft = Draft(path, FoundHost("", list(servers)), [], [], {}, taken=[*ledger.sources, *ledger.values])
        lines += draft.sources()
        if any(card.runs for card in ledger.host.cards):
            lines.append("# List each under the `runs:` of its card.")
        if ledger.spec.scenarios:
            lines.append("# List each under `scenarios:`, with those that it runs beside.")
    formulas = {str(guard.that) for guard in ledger.guards.values()}
    guards = {id: that for id, that in guards_for(ledger).items() if id not in ledger.guards and that not in formulas}
    return "".join(f"{line}\n" for line in [*lines, *guard_lines(guards)])
