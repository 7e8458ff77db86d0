"""Selects from attribute sets and joins them, where either may be only partly known."""

from __future__ import annotations

from functools import partial

from pinledger.core.limits import Work
from pinledger.core.source import Span
from pinledger.formats.nix.values import Attributes, Definition, Definitions, Lazy, Opaque, Value, flattened


def selected(value: Value, name: str, span: Span) -> Value:
    """Return `value.name`."""
    if isinstance(value, Attributes) and name in value.entries:
        return value.entries[name].get()
    return Opaque(span, f"{value.name}.{name}" if isinstance(value, Opaque) else "")


def combined(parts: list[Lazy]) -> Value:
    """Return what several bindings of one name make together, as `a.b = 1; a.c = 2;` does."""
    values = [part.get() for part in parts]
    sets = [value for value in values if isinstance(value, Attributes)]
    if len(sets) < len(values):
        return Opaque(parts[0].span)
    by_name: dict[str, list[Lazy]] = {}
    for name, entry in (item for each in sets for item in each.entries.items()):
        by_name.setdefault(name, []).append(entry)
    return Attributes(
        {
            name: each[0] if len(each) == 1 else Lazy(partial(combined, each), each[0].span)
            for name, each in by_name.items()
        },
        {name: span for each in reversed(sets) for name, span in each.key_spans.items()},
        sets[0].span,
        next((each.rest for each in sets if each.rest), None),
    )


def updated(left: Value, right: Value, span: Span, work: Work) -> Value:
    """Return `left // right`. What an unknown or conditional set may replace counts only under a condition."""
    by_name: dict[str, list[tuple[Lazy, frozenset[str]]]] = {}
    result = Attributes({}, {}, span)
    hidden: list[Lazy] = []
    for value, conditions, *_ in (each for side in (left, right) for each in flattened(Definition(side), work)):
        rest = value.rest if isinstance(value, Attributes) else Opaque(value.span)
        entries = value.entries if isinstance(value, Attributes) else {}
        doubted = by_name if rest else {name: by_name[name] for name in entries if name in by_name}
        doubt = f"not replaced at {value.span.start}"
        work.spend(len(entries) + sum(map(len, doubted.values())), span)
        by_name |= {name: [(each, old | {doubt}) for each, old in found] for name, found in doubted.items()}
        for name, entry in entries.items():
            by_name[name] = [*(by_name.get(name, []) if conditions else []), (entry, conditions)]
        if isinstance(value, Attributes):
            result.key_spans |= value.key_spans
        hidden += [] if rest is None else [Lazy.of(rest if isinstance(value, Attributes) else value)]
    result.entries = {name: Lazy(partial(_one_of, found), found[-1][0].span) for name, found in by_name.items()}
    result.rest = Opaque(hidden[-1].span, arguments=tuple(hidden)) if hidden else None
    return result


def _one_of(found: list[tuple[Lazy, frozenset[str]]]) -> Value:
    if len(found) == 1 and not found[0][1]:
        return found[0][0].get()
    return Definitions([Definition(entry.get(), conditions) for entry, conditions in found], found[-1][0].span)
