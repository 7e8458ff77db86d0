"""What `lock` did, as text and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pinledger.core.quantities import Quantity
from pinledger.formulas.values import show
from pinledger.lock.run import ModelOutcome
from pinledger.output.style import Style, counted, printable, safe


def lock_summary(outcomes: Sequence[ModelOutcome], written: Sequence[str]) -> str:
    """Return a line for each model that was read or removed, and then the totals. The others have findings."""
    shown = [outcome for outcome in outcomes if not outcome.record.absent]
    lines = [
        f"{each.status:<9}  {safe(each.key)}  {_details(each)}".rstrip() for each in shown if each.status != "unread"
    ]
    tally = ", ".join(f"{count} {status}" for status, count in Counter(each.status for each in shown).items())
    action = f"wrote {printable(written[0])}" if written else "the lock is up to date"
    if not shown:
        return f"no model to lock; {action}" if written else "no model to lock"
    return "\n".join([*lines, f"{counted(len(shown), 'model')} ({tally}); {action}"])


def _details(outcome: ModelOutcome) -> str:
    record = outcome.record
    if outcome.status == "removed" or record.weight_bytes is None:
        return ""
    file = "" if outcome.key.endswith(record.file) else record.file
    revision = record.revision.removeprefix("sha256:")[:9]
    return safe(
        ", ".join(filter(None, [show(Quantity.of(record.weight_bytes, "B")), file, revision and f"at {revision}"]))
    )


def lock_data(outcomes: Sequence[ModelOutcome], style: Style) -> list[dict[str, Any]]:
    return [
        {
            "model": outcome.key,
            "status": outcome.status,
            "revision": outcome.record.revision or None,
            "weight_bytes": outcome.record.weight_bytes,
            "servers": [{"path": style.path(path), "name": name} for path, name in outcome.servers],
        }
        for outcome in outcomes
    ]
