"""Finds the line of a template that each rendered line came from, by the text that stands between its actions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pinledger.core.source import File, Span
from pinledger.core.text import Text

_ACTION = re.compile(r"\{\{-?\s*/\*.*?(?:\*/\s*-?\}\}|\Z)|\{\{.*?(?:\}\}|\Z)", re.DOTALL)
_MASKED = re.compile("\0+")
_PRINTS_A_VALUE = re.compile(r"\{\{-?\s*(?!if\b|else\b|with\b|range\b|\$\w+\s*:?=)[^\s-](?<![/])")
_WANTS_A_VALUE = re.compile(r"""(?:\A- |[=:]|--[\w-]+ |\bserve |: )["']?\Z""")
_LINE = re.compile(r"[^\S\r\n]*+([^\r\n]+)")
_KEY_LENGTH, _LONGEST_LINE, _MOST_COMPARISONS = 4, 2_000, 500_000


class _Line(NamedTuple):
    """A line of a template, as its literal texts, between each two of which are actions."""

    parts: list[Span]
    literals: list[str]

    def starts_in(self, rendered: str) -> list[int] | None:
        """Return where each literal text is in a rendered line, or None if this line cannot give it."""
        first, *rest = self.literals
        if not rendered.startswith(first) or not (rendered.endswith(rest[-1]) if rest else rendered == first):
            return None
        starts, position = [0], len(first)
        for number, literal in enumerate(rest, 1):
            start = len(rendered) - len(literal) if number == len(rest) else rendered.find(literal, position)
            if start < position:
                return None
            starts.append(start)
            position = start + len(literal)
        return starts


class TemplateLines:
    """The lines of a chart's templates. `named` returns the value that an action names, if it has a given text."""

    def __init__(self, files: Iterable[File], named: Callable[[str, str], Text | None]) -> None:
        self._named = named
        self._comparisons = 0
        self._by_start: dict[str, list[_Line]] = defaultdict(list)
        self.blanks: list[tuple[int, Span]] = []
        """Where in the output an action printed nothing although a value belongs there, with that action."""
        for file in files:
            masked = _ACTION.sub(lambda action: "\0" * len(action[0]), file.text)
            for line in _LINE.finditer(masked):
                start, end = line.start(1), line.start(1) + len(line[1].rstrip())
                edges = [start, *(at for run in _MASKED.finditer(masked, start, end) for at in run.span()), end]
                parts = [Span(file, *pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
                if any(part.text.strip() for part in parts):
                    self._by_start[parts[0].text[:_KEY_LENGTH]].append(_Line(parts, [part.text for part in parts]))

    def located(self, output: Span, template: Span) -> Text:
        """Return a part of the output, with each piece placed in the template that starts at `template` or a helper."""
        texts, position, cursor, whole = [], output.start, template, output.file.text
        for line in _LINE.finditer(whole, output.start, output.end):
            rendered = line[1].rstrip()
            if found := self._nearest(rendered, cursor) or self._nearest(line[1], cursor):
                texts.append(Text.placed(whole[position : line.start(1)], cursor))
                rendered = rendered if found[0].starts_in(rendered) else line[1]
                texts += self._pieces(rendered, line.start(1), *found)
                position = line.start(1) + len(rendered)
                if (last := found[0].parts[-1]).file is template.file:
                    cursor = Span(last.file, last.end, last.end)
            else:
                texts.append(Text.placed(whole[position : line.end()], cursor))
                position = line.end()
        return Text.join([*texts, Text.placed(whole[position : output.end], cursor)])

    def _nearest(self, rendered: str, cursor: Span) -> tuple[_Line, list[int]] | None:
        """Return the line that spells most of `rendered`, and of several such, the next after `cursor`."""
        if len(rendered) > _LONGEST_LINE or self._comparisons > _MOST_COMPARISONS:
            return None
        keys = {rendered[:length] for length in range(_KEY_LENGTH + 1)}
        lines = [line for key in sorted(keys) for line in self._by_start.get(key, ())]
        self._comparisons += len(lines)

        def distance(found: tuple[_Line, list[int]]) -> tuple[int, bool, bool, int]:
            first, spelt = found[0].parts[0], sum(map(len, found[0].literals))
            return -spelt, first.file is not cursor.file, first.start < cursor.start, first.start

        fitting = ((line, starts) for line in lines if (starts := line.starts_in(rendered)))
        return min(fitting, key=distance, default=None)

    def _pieces(self, rendered: str, offset: int, line: _Line, starts: list[int]) -> Iterator[Text]:
        yield Text.at(line.parts[0])
        for number, part in enumerate(line.parts[1:], 1):
            before = line.parts[number - 1]
            start, action = starts[number - 1] + len(before.text), Span(part.file, before.end, part.start)
            printed = rendered[start : starts[number]]
            value = printed.strip("\"'")
            if not value and _PRINTS_A_VALUE.match(action.text) and _WANTS_A_VALUE.search(rendered[:start]):
                self.blanks.append((offset + start + len(printed) // 2, action))
            opening, _, closing = printed.partition(value) if value else (printed, "", "")
            yield from (Text.placed(opening, action), self._printed_by(action, value), Text.placed(closing, action))
            yield Text.at(part)

    def _printed_by(self, action: Span, value: str) -> Text:
        """Return `value` at the place that an action took it from: the values, or a default that it spells."""
        if value and (named := self._named(action.text, value)):
            return named
        if value and (spelt := re.search(rf"""(?<=[\s"(]){re.escape(value)}(?=[\s")}}])""", action.text)):
            return Text.at(Span(action.file, action.start + spelt.start(), action.start + spelt.end()), "default")
        # A piece as long as its place would be cut character by character, so a computed value is given no width.
        place = Span(action.file, action.start, action.start) if len(value) == len(action.text) else action
        return Text.placed(value, place)
