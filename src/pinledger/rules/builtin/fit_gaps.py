"""Says once which floors were not held against a card, and why."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pinledger.core.findings import Finding, Rule
from pinledger.engines.devices import asks_for_gpu
from pinledger.engines.engine import Unsupported
from pinledger.ledger.server_cards import ServerCards
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.kubernetes.rendering import as_in_this_run

FIT_UNCHECKED = Rule(
    "fit-unchecked",
    "note",
    "A server's weights or cache were not held against its card, since one of them is not known.",
    "write a guard on a measured figure, if it matters",
)
_NO_CARD = "GPU memory is not checked, as no card is known; name it under a ledger's `host.gpus`"


def note_gap(checks: Checklist, entry: ServerEntry, cards: ServerCards | None) -> None:
    """Say what keeps a server's floor from being checked. A model that `lock` could not read has its own note."""
    server, memory, has_lock = entry.server, entry.memory, entry.models.has_lock
    if isinstance(server.engine.floor, Unsupported) or not server.launch.active or not (cards or asks_for_gpu(server)):
        return
    if cards is None:
        is_locked = has_lock and memory.floor is not None
        message = _NO_CARD if is_locked else ""
    elif not has_lock:
        what = "the weights are not counted" if memory.size("gpu") else "GPU memory is not checked"
        message = f"{what}, as the models are not locked; run `{as_in_this_run('pinledger lock')}`"
    elif memory.floor is None:
        message = f"GPU memory is not checked, as {memory.gap('gpu')}" if entry.models.locked("model") else ""
    elif gap := memory.gap("gpu_weights"):
        message = f"the weights are not counted, as {gap}"
    else:
        message = f"only the weights are counted, as {gap}" if (gap := memory.gap("gpu_cache")) else ""
    if message:
        checks.report(FIT_UNCHECKED.at(entry.span, message), entry)


def with_left_out_servers(findings: Sequence[Finding], ledgers: Mapping[str, str]) -> list[Finding]:
    """Return `findings` with a warning on each server that lacks a card only because its file's ledger leaves it out.

    `ledgers` gives, by file, a ledger that holds another server of that file against a card.
    """

    def weighed(finding: Finding) -> Finding:
        is_lone = finding.message == _NO_CARD and finding.ledger is None
        if not (is_lone and finding.span and finding.span.path in ledgers):
            return finding
        message = f"{finding.server} is not held against the card, as {ledgers[finding.span.path]} does not name it"
        remedy = f"add it to that ledger's `sources:`; `{as_in_this_run('pinledger init')}` prints the lines"
        return replace(finding, severity="warning", message=message, remedy=remedy)

    return list(map(weighed, findings))


def with_one_note_a_gap(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with the notes on servers whose fit is unchecked for one reason folded into the first."""
    by_reason: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.rule == FIT_UNCHECKED.id:
            by_reason.setdefault(finding.message, []).append(finding)
    folded = [
        first if not rest else replace(first, message=f"for {len(rest) + 1} servers, {message}")
        for message, (first, *rest) in by_reason.items()
    ]
    return [*(finding for finding in findings if finding.rule != FIT_UNCHECKED.id), *folded]
