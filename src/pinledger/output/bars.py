"""Draws a budget as a stacked bar for the terminal. Each term is a letter, so that it reads without colour."""

from __future__ import annotations

from fractions import Fraction
from string import ascii_uppercase

from pinledger.formulas.explanation import Budget, Term
from pinledger.output.style import Style, printable

_INDENT = "  "
_WIDEST = 100
_TINTS = ("term-1", "term-2", "term-3", "term-4")


def size(term: Term, *, at_most: bool = True) -> Fraction:
    """Return the end of a range that decides the verdict: the top for a term, and the bottom for a limit."""
    if term.quantity is None:
        return Fraction(0)
    return max(Fraction(term.quantity.high if at_most else term.quantity.low), Fraction(0))


def bar_lines(budget: Budget, style: Style) -> list[str]:
    width = min(style.width, _WIDEST)
    terms = budget.terms if len(budget.terms) <= len(ascii_uppercase) else [budget.total]
    limit, sizes = size(budget.limit, at_most=False), [size(term) for term in terms]
    if max(limit, sum(sizes)) == 0:
        return []
    cells, mark = _cells(sizes, limit, max(width - len(_INDENT) - 3, len(terms) + 2))
    painted = ["." if i is None else style.paint(ascii_uppercase[i], _TINTS[i % len(_TINTS)]) for i in cells]
    painted.insert(mark, style.paint("|", "strong"))
    caption = printable(_fit(f"limit {budget.limit.text}", width // 2))
    column = len(_INDENT) + 1 + mark
    pointer = f"{caption} ^".rjust(column + 1) if column > len(caption) + 2 else f"{' ' * column}^ {caption}"

    rows = [(ascii_uppercase[index], term, sizes[index]) for index, term in enumerate(terms)]
    rows += [("=", budget.total, sum(sizes, Fraction(0)))] if len(terms) > 1 else []
    rows.append(("|", budget.limit, limit))
    figure_width = max(len(term.text) for _, term, _ in rows)
    name_width = min(max(len(term.name) for _, term, _ in rows), max(width - figure_width - 16, 12))
    legend = [
        f"{_INDENT}{key} {_fit(printable(term.name), name_width):{name_width}}  {printable(term.text):>{figure_width}}"
        + (f"  {float(min(share / limit, Fraction(99))):6.1%}" if limit else "")
        for key, term, share in rows
    ]
    return [f"{_INDENT}[{''.join(painted)}]", pointer, *legend]


def _cells(sizes: list[Fraction], limit: Fraction, count: int) -> tuple[list[int | None], int]:
    """Return each cell's term, and the number of cells before the limit. Nothing is rounded away to no cell."""
    total = sum(sizes, Fraction(0))
    whole = max(total, limit)
    used = count if total >= limit else min(round(total / whole * count), count - 1)
    widths = [max(1, round(part / whole * count)) if part else 0 for part in sizes]
    while total and (excess := sum(widths) - max(used, sum(map(bool, widths)))):
        widths[widths.index(max(widths))] -= 1 if excess > 0 else -1
    cells: list[int | None] = [index for index, width in enumerate(widths) for _ in range(width)]
    cells += [None] * (count - len(cells))
    return cells, count if limit >= total else min(round(limit / whole * count), count - 1)


def _fit(text: str, width: int) -> str:
    """Shorten `text` from the left, since the end of a dotted name says the most."""
    return text if len(text) <= width else "..." + text[len(text) - width + 3 :]
