"""Draws a guard, with its budget as stacked bars against the limit. Letters tie each segment to its term."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from string import ascii_uppercase

from pinledger.check.report import GuardReport
from pinledger.formulas.explanation import Budget, Term
from pinledger.output.bars import size
from pinledger.output.html.markup import Html, source, tag
from pinledger.output.style import Style, safe

FLOORS = "The least GPU memory"
"""The heading over servers' floors."""
_TINTS = 6
_MOST_INPUTS = 8
_MARKS = {"holds": "\u2713", "fails": "\u2717", "unproven": "?", "owed": "\u2026", "waived": "~"}


def guard_html(id: str, states: dict[str, GuardReport], style: Style) -> Html:
    """Return a guard with one bar for each of `states`, which are by caption and oldest first, on one scale."""
    budgets = {caption: guard.budget for caption, guard in states.items() if guard.budget}
    *_, latest = states.values()
    heading = tag("h4", tag("code", id), " ", _badge(latest))
    if not budgets:
        return tag("div.guard.bare", heading)
    names = dict.fromkeys(name for budget in reversed(budgets.values()) for name in _by_name(budget))
    keys = {name: index for index, name in enumerate(names)}
    scale = max(max(sum(map(size, b.terms)), size(b.limit, at_most=False)) for b in budgets.values()) or Fraction(1)
    bars = [_bar(caption, states[caption], budget, keys, Fraction(scale)) for caption, budget in budgets.items()]
    return tag("div.guard", heading, bars, _legend(budgets, keys, style))


def _badge(guard: GuardReport) -> Html:
    return tag(f"span.badge.{guard.verdict}", f"{_MARKS[guard.verdict]} {safe(guard.summary)}")


def _by_name(budget: Budget) -> dict[tuple[str, int], Term]:
    """Return a budget's terms by name and occurrence, since a sum may hold one name twice."""
    terms: dict[tuple[str, int], Term] = {}
    for term in budget.terms:
        terms[term.name, sum(name == term.name for name, _ in terms)] = term
    return terms


def _key(element: str, index: int, **attributes: str) -> Html:
    letter = ascii_uppercase[index] if index < len(ascii_uppercase) else str(index + 1)
    return tag(f"{element}.tint-{index % _TINTS}", tag("b", letter), **attributes)


def _bar(caption: str, guard: GuardReport, budget: Budget, keys: dict[tuple[str, int], int], scale: Fraction) -> Html:
    def percent(amount: Fraction) -> str:
        return f"{float(amount / scale):.3%}"

    limit, total = size(budget.limit, at_most=False), sum(map(size, budget.terms), Fraction(0))
    segments = [
        _key("span.segment", keys[name], style=f"width:{percent(size(term))}", title=safe(f"{term.name}: {term.text}"))
        for name, term in _by_name(budget).items()
        if size(term)
    ]
    overrun = tag("span.overrun", style=f"left:{percent(limit)};width:{percent(total - limit)}")
    marks = [tag("span.room", style=f"width:{percent(limit)}"), overrun if total > limit else "", *segments]
    said = f"{budget.total.text} against a limit of {budget.limit.text}"
    return tag(
        "figure",
        tag(
            "figcaption",
            [tag("b", caption), " "] if caption else "",
            said,
            [": ", safe(guard.summary)] if caption else "",
        ),
        tag("div.bar", marks, tag("span.limit", style=f"left:{percent(limit)}"), role="img", aria_label=said),
    )


def _legend(budgets: dict[str, Budget], keys: dict[tuple[str, int], int], style: Style) -> Html:
    columns = [_by_name(budget) for budget in budgets.values()]
    rows = [_row(_key("span.key", i), [terms.get(name) for terms in columns], style) for name, i in keys.items()]
    if len(keys) > 1:
        rows.append(_row(tag("span.key", "="), [budget.total for budget in budgets.values()], style))
    rows.append(_row(tag("span.key.of-limit", title="the limit"), [budget.limit for budget in budgets.values()], style))
    captions = tag("div.row.captions", tag("span"), tag("span"), [tag("span.figure", caption) for caption in budgets])
    return tag(f"div.legend.of-{len(budgets)}", captions if any(budgets) else "", rows)


def _row(key: Html, states: list[Term | None], style: Style) -> Html:
    """Return a row of the legend, which opens to show where the latest of `states` comes from."""
    term = next(filter(None, reversed(states)))
    texts = [state.text if state else "none" for state in states]
    figures = [tag("span.figure.moved" if text != texts[0] else "span.figure", text) for text in texts]
    span = next((leaf.span for leaf in _inputs(term) if leaf.span), term.span)
    name = tag("span", tag("code", safe(term.name)), " ", tag("span.place", style.place(span)) if span else "")
    return tag("details", tag("summary.row", key, name, figures), tag("div.origin", _origin(term, style)))


def _inputs(term: Term) -> list[Term]:
    """Return the inputs under a term. Knobs come first, since they are what a reader can change."""
    leaves: dict[str, Term] = {}
    pending = list(term.children)
    for part in pending:
        pending += part.children
        if part.kind != "value":
            leaves.setdefault(part.name, part)
    return sorted(leaves.values(), key=lambda leaf: leaf.kind != "knob")


def _origin(term: Term, style: Style) -> Iterator[Html]:
    if term.formula:
        yield tag("p", tag("code", f"= {safe(term.formula)}"))
    inputs = _inputs(term)
    for part in inputs[:_MOST_INPUTS] or [term]:
        said = f"{part.name} is {part.text}" if inputs else f"a {part.kind}"
        said += f" ({part.note})" if part.note else ""
        yield source(part.span, style, said) if part.span else tag("p", safe(said))
    if len(inputs) > _MOST_INPUTS:
        yield tag("p", f"and {len(inputs) - _MOST_INPUTS} more, which ", tag("code", "pinledger explain"), " shows")
