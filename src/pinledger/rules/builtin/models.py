"""Checks that the lock, once there is one, knows every model that a server loads."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.core.findings import Finding, Rule
from pinledger.ledger.servers import ServerEntry
from pinledger.models.lock_file import LOCK_PATH, UnreadModel
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.kubernetes.rendering import as_in_this_run

MODEL_UNLOCKED = Rule(
    "model-unlocked",
    "error",
    "The repository has a models.lock.yaml, and a server loads a model that `lock` has never tried to read.",
    f"run `pinledger lock`, and commit {LOCK_PATH}",
)
MODEL_UNREAD = Rule(
    "model-unread",
    "note",
    "`lock` could not read a model's config or headers, so the checks that need them are not run.",
    "run `pinledger lock` where the model can be read; it says what each one needs",
)


def check_models(checks: Checklist, entry: ServerEntry) -> None:
    for fault in entry.models.faults:
        checks.report(fault, entry)
    for model, locked in entry.models.entries:
        if model.is_optional:
            continue
        if model.key is None:
            checks.report(MODEL_UNREAD.at(model.span, f"the {model.role} is unchecked: {model.unknown}"), entry)
        elif locked is None:
            remedy = f"run `{as_in_this_run('pinledger lock')}`, and commit {LOCK_PATH}"
            checks.report(MODEL_UNLOCKED.at(model.span, f"{model.name} is not in {LOCK_PATH}", remedy), entry)
        elif isinstance(locked, UnreadModel):
            note = MODEL_UNREAD.at(locked.span, f"{model.name} is unchecked: {locked.reason}")
            checks.report(note, entry)


def with_one_unread_note(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with the notes on all unread models folded into the first."""
    notes = {repr(finding.span): finding for finding in findings if finding.rule == MODEL_UNREAD.id}
    others = [finding for finding in findings if finding.rule != MODEL_UNREAD.id]
    if len(notes) < 2:
        return [*others, *notes.values()]
    message = f"{len(notes)} models are unchecked, as they could not be locked; `pinledger lock` says why"
    return [*others, replace(next(iter(notes.values())), message=message)]
