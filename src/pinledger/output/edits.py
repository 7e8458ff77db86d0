"""Renders what `set` did, or why it did nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pinledger.check.report import ServerKey
from pinledger.core.quoting import shell_word
from pinledger.core.secrets import MASK, mask_value
from pinledger.edit.plan import Edit
from pinledger.output.excerpts import excerpt
from pinledger.output.json import place
from pinledger.output.style import Style, counted, printable

Edits = Sequence[tuple[Edit, Sequence[ServerKey]]]
"""The edits, each with the servers that it moves."""

_MOST_SERVERS = 8


def edits_text(edits: Edits, style: Style) -> list[str]:
    lines = []
    for edit, servers in edits:
        old, new = (text or '""' for text in _values(edit))
        move = f"is {new} already" if edit.span.text == edit.value else f"{old} -> {style.paint(new, 'strong')}"
        lines.append(f"{style.place(edit.span)}: {printable(edit.request.name)} {move}")
        if len(servers) > 1:
            is_one_file = len({path for path, _ in servers}) == 1
            names = [name if is_one_file else f"{name} ({style.path(path)})" for path, name in servers[:_MOST_SERVERS]]
            more = ", ..." if len(servers) > _MOST_SERVERS else ""
            lines.append(printable(f"  this moves {len(servers)} servers: {', '.join(names)}{more}"))
    return lines


def edits_data(edits: Edits, style: Style) -> list[dict[str, Any]]:
    return [
        {
            "knob": edit.request.name,
            **dict(zip(("before", "after"), _values(edit), strict=True)),
            **place(edit.span, style),
            "servers": [{"path": style.path(path), "name": name} for path, name in servers],
        }
        for edit, servers in edits
    ]


def refusal_text(followers: Sequence[str], are_all_old: bool) -> str:
    options = " or ".join(f"`--follow {shell_word(knob)}`" for knob in followers)
    advice = f"; to let another knob make up for it, add {options}" if followers else ""
    advice += "; no error is new or worse, so `--partial` would write it" if are_all_old else ""
    return printable(f"nothing was written, since the result would block{advice}")


def remaining_text(errors: int, has_pins: bool) -> str:
    """Return what `set --partial` has left to be done."""
    pins = ", and the pins and checked prose stay as they are until then" if has_pins else ""
    return f"{counted(errors, 'error')} left to mend{pins}"


def _values(edit: Edit) -> tuple[str, str]:
    if excerpt(edit.span).marked == MASK:
        return MASK, MASK
    name = edit.request.name
    return printable(mask_value(name, edit.span.text)), printable(mask_value(name, edit.value))
