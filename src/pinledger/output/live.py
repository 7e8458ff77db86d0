"""Shows what `verify` compared: one row for each server and for the host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from pinledger.core.findings import Finding
from pinledger.core.secrets import mask
from pinledger.live.outcomes import LiveOutcome
from pinledger.output.json import place
from pinledger.output.style import Style, counted, safe
from pinledger.rules.live import UNREACHED

_COLOURS = {"matches": "good", "differs": "error", "unreached": "error", "idle": "faint"}
_PLURALS = {"matches": "match", "differs": "differ"}
_MOST_SUBJECTS = 6


def folded(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings, with one for all the servers that were not reached for one reason. The rows name them."""
    alike: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        is_foldable = finding.rule == UNREACHED.id and finding.server is not None
        alike.setdefault(finding.message.partition(": ")[2] if is_foldable else index, []).append(finding)
    return [
        replace(first, message=f"{len(rest) + 1:,} servers are not verified. For each, {reason}") if rest else first
        for reason, (first, *rest) in alike.items()
    ]


def live_text(servers: Sequence[LiveOutcome], hosts: Sequence[LiveOutcome], style: Style) -> str:
    """Return the rows, and a last line that counts the servers."""
    width = max((len(outcome.name) for outcome in (*servers, *hosts)), default=0)
    rows = [row for outcome in (*servers, *hosts) for row in _rows(outcome, width, style)]
    counts = Counter[str](outcome.status for outcome in servers)
    parts = [f"{n:,} {word if n == 1 else _PLURALS.get(word, word)}" for word in _COLOURS if (n := counts[word])]
    return "\n".join([*rows, *([f"{counted(len(servers), 'server')}: {', '.join(parts)}"] if servers else [])])


def _rows(outcome: LiveOutcome, width: int, style: Style) -> Iterator[str]:
    told = [one for _, one in outcome.comparisons]
    other = dict.fromkeys(one.subject for one in told if one.agrees is False)
    same = dict.fromkeys(one.subject for one in told if one.agrees and one.subject not in other)
    unsettled = (one.subject for one in told if one.agrees is None and one.subject not in (*same, *other))
    parts = {"different": other, "same": same, "not settled by the repository": dict.fromkeys(unsettled)}
    summary = [outcome.idle, *(f"{title}: {_few(subjects)}" for title, subjects in parts.items() if subjects)]
    status = style.paint(outcome.status.ljust(9), _COLOURS[outcome.status])
    where = f"  {style.place(outcome.span)}" if outcome.span else ""
    yield f"{status}  {safe(outcome.name.ljust(width))}{where}".rstrip()
    for line in filter(None, [*summary, *(f"not asked: {what}" for what in dict.fromkeys(outcome.unasked))]):
        yield safe(f"{'':11}{line}")


def _few(subjects: Iterable[str]) -> str:
    listed = list(subjects)
    more = len(listed) - _MOST_SUBJECTS
    return ", ".join(listed[:_MOST_SUBJECTS]) + (f" and {more} more" if more > 0 else "")


def live_data(outcome: LiveOutcome, style: Style, hidden: Callable[[str], bool]) -> dict[str, Any]:
    """Return an outcome for JSON. `hidden` tells whether git ignores a path, whose values are then left out."""
    compared = []
    for witness, one in outcome.comparisons:
        is_hidden = one.span is not None and hidden(one.span.path)
        values = (
            {"running": None, "declared": None} if is_hidden else {"running": one.running, "declared": one.declared}
        )
        compared.append({"subject": one.subject, **values, "agrees": one.agrees, "from": mask(witness)})
    data = {"name": outcome.name, **place(outcome.span, style), "status": outcome.status}
    return data | {"compared": compared, "not_asked": list(dict.fromkeys(outcome.unasked))}
