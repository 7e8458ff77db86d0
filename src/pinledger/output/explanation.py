"""Renders the result of `explain` as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

from pinledger.core.findings import Rule
from pinledger.core.secrets import mask
from pinledger.edit.explanation import Explanation
from pinledger.formulas.explanation import Term
from pinledger.output.bars import bar_lines
from pinledger.output.json import number, place
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import fix_text


def explanation_text(explanation: Explanation, style: Style) -> str:
    root, blocks = explanation.tree, []
    if explanation.guard is not None:
        (line,) = explanation.guards
        heading = _wrapped(f"{line.id}: {line.summary}", "", "    ", style)
        blocks.append([*(style.paint(part, "strong") for part in heading), *_wrapped(root.name, "  ", "      ", style)])
        blocks.append(bar_lines(line.budget, style) if line.budget else [])
        blocks.append([f"  {safe(detail)}" for detail in explanation.details])
        blocks.append([row for child in root.children for row in _tree_lines(child, "", "", style)])
    else:
        blocks.append(list(_tree_lines(root, "", "", style)))
        blocks.append(_table("moves", explanation.moves, style))
        blocks.append(_table("guarded by", {line.id: line.summary for line in explanation.guards}, style))
        blocks += [bar_lines(line.budget, style) for line in explanation.guards if line.budget]
        blocks.append(bar_lines(explanation.floor, style) if explanation.floor else [])
        if not explanation.guards:
            blocks.append(["no guard rests on it"])
        elif explanation.fixes is not None:
            fixes = [f"fix: {safe(fix_text(fix))}" for fix in explanation.fixes]
            blocks.append(fixes or ["no setting was found at which it mends this alone"])
        elif explanation.stops is not None:
            ends = {
                stop.upwards: f"to {stop.setting}, then {stop.guard} blocks"
                if stop.guard
                else f"an unknown way: the search gave up, with no limit found as far as {stop.setting}"
                for stop in explanation.stops
            }
            reach = {
                word: ends.get(upwards, "with no guard in its way") for word, upwards in (("down", False), ("up", True))
            }
            blocks.append(_table("alone, it can go", reach, style))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrapped(text: str, first: str, rest: str, style: Style) -> list[str]:
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.wrap(safe(text), style.width, initial_indent=first, subsequent_indent=rest, **options)


def _table(title: str, rows: dict[str, str], style: Style) -> list[str]:
    width = min(max(map(len, rows), default=0), style.width // 2)
    lines = [
        line
        for name, text in rows.items()
        for line in _wrapped(text, f"  {printable(name):{width}}  ", "      ", style)
    ]
    return [style.paint(title, "strong"), *lines] if rows else []


def _tree_lines(term: Term, lead: str, below: str, style: Style) -> Iterator[str]:
    head = f"{lead}{printable(term.name)} = {printable(term.text)}"
    where = style.place(term.span) if term.span else ""
    inner = below + ("|  " if term.children else "   ")
    if len(head) + len(where) + 2 <= style.width:
        yield f"{head}  {style.paint(where, 'faint')}".rstrip()
    else:
        yield from _wrapped(head[len(lead) :], lead, f"{inner}  ", style)
        yield from [inner + style.paint(where, "faint")] if where else []
    is_alias = len(term.children) == 1 and term.formula == term.children[0].name
    for remark in ("" if is_alias or not term.children else term.formula, term.note):
        yield from _wrapped(remark, inner, f"{inner}  ", style)
    for index, child in enumerate(term.children, 1):
        is_last = index == len(term.children)
        yield from _tree_lines(
            child, below + ("`- " if is_last else "|- "), below + ("   " if is_last else "|  "), style
        )


def rule_text(rule: Rule, style: Style) -> str:
    lines = [style.paint(f"{rule.id} ({rule.severity})", "strong"), *_wrapped(rule.summary, "  ", "  ", style)]
    return "\n".join([*lines, *_wrapped(f"remedy: {rule.remedy}", "  ", "    ", style)])


def explanation_data(explanation: Explanation, style: Style) -> dict[str, Any]:
    reach = {
        "up" if stop.upwards else "down": {"text": stop.setting, "guard": stop.guard}
        for stop in explanation.stops or ()
        if stop.guard
    }
    unknown = ["up" if stop.upwards else "down" for stop in explanation.stops or () if not stop.guard]
    return {
        "tree": _term_data(explanation.tree, style),
        "guards": {line.id: {"text": mask(line.summary)} for line in explanation.guards},
        "moves": explanation.moves,
        "reach": reach,
        **({"reach_unknown": unknown} if unknown else {}),
        "fixes": [{"knob": fix.knob, "value": fix.value} for fix in explanation.fixes or ()],
    }


def _term_data(term: Term, style: Style) -> dict[str, Any]:
    return {
        "name": mask(term.name),
        "kind": term.kind,
        "text": term.text,
        "low": number(term.quantity.low) if term.quantity else None,
        "high": number(term.quantity.high) if term.quantity else None,
        "formula": mask(term.formula) or None,
        **place(term.span, style),
        "children": [_term_data(child, style) for child in term.children],
    }
