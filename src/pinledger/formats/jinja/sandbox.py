"""Renders one template in Jinja's sandbox, within a budget of steps, and keeps the place of all that it prints."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined
from jinja2.runtime import Context

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.source import Span
from pinledger.core.text import Cutter, Text
from pinledger.formats.document import SYNTAX
from pinledger.formats.jinja.branches import Undecidable
from pinledger.formats.jinja.compiler import LexerOptions, compiled
from pinledger.formats.jinja.operations import Operations
from pinledger.formats.jinja.values import JinjaUnknown, String, located, string_of
from pinledger.formats.shell.values import Masked

Place = tuple[str, int, int]
"""A template's name, and two offsets in it."""
LEXER_OPTIONS = (
    "trim_blocks",
    "lstrip_blocks",
    *(f"{kind}_{side}_string" for kind in ("block", "variable", "comment") for side in ("start", "end")),
)
TEMPLATE_CHARACTERS = 2**17
_RENDER_STEPS = 10
_HEADER = re.compile(r"#jinja2:(.*)\n")
_LINE_END = re.compile(r"\r\n?")


class _Printed(String):
    """What one `{{ }}` prints. A value that is only that keeps its type."""

    value: Any


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars or key in self.parent:
            return super().resolve_or_missing(key)
        assert isinstance(self.environment, Sandbox)
        return self.environment.variable(key)


class Sandbox(Operations):
    """Renders a template with the values that `variable` gives. `include` returns the text of another template."""

    context_class = _Context

    def __init__(
        self,
        variable: Callable[[str], Any],
        include: Callable[[str], Text],
        work: limits.Work,
        source: Text,
        options: dict[str, Any] | None = None,
    ) -> None:
        """`options` are those of a template file. A string in a playbook has None."""
        super().__init__(work, source.span)
        self.variable, self.include, self.source, self.options = variable, include, source, options
        self.sources: dict[str, Cutter] = {}
        self.concat = self._concatenated  # type: ignore[method-assign]

    def render(self) -> Any:
        """Return the result: a string, or for a lone expression its value.

        Raises InputError for bad syntax and past a limit, and Undecidable where the template fails.
        """
        try:
            template = self._template("", self.source)
            chunks = list(template.root_render_func(template.new_context()))
            is_lone = len(chunks) == 1 and isinstance(chunks[0], _Printed) and self.options is None
            value = chunks[0].value if is_lone else self._concatenated(chunks)  # type: ignore[attr-defined]
        except (InputError, Undecidable):
            raise
        except RecursionError:
            raise limits.OVER_LIMIT.error(self.place, "this template nests or calls itself too deeply") from None
        except Exception as error:  # a template can make Python raise anything
            raise Undecidable(f"its template fails on line {self.place.line}") from error
        if isinstance(value, str) and self.source.value.endswith("\n") and not value.endswith("\n"):
            return self._concatenated([value, string_of(self.source[-1:])])
        return value

    def get_template(self, name: Any, *_: Any, **__: Any) -> Template:
        if not isinstance(name, str):
            raise Undecidable("it includes a template whose name is not known here")
        return self._template(name, self.include(name))

    def get_or_select_template(self, template_name_or_list: Any, *_: Any, **__: Any) -> Template:
        return self.get_template(template_name_or_list)

    def _template(self, name: str, source: Text) -> Template:
        if len(source.value) > TEMPLATE_CHARACTERS:
            raise limits.OVER_LIMIT.error(source.span, f"a template has more than {TEMPLATE_CHARACTERS:,} characters")
        self.work.spend(_RENDER_STEPS + len(source.value) // 32, self.place)
        if "\r" in source.value:
            source = Masked(source).replaced(_LINE_END, lambda _, typed: Text.placed("\n", typed[-1:].span))
        options = {"trim_blocks": True, **(self.options or {})}
        if header := _HEADER.match(source.value):
            pairs = (pair.partition(":") for pair in header[1].split(","))
            options |= {key.strip(): ast.literal_eval(value.strip()) for key, _, value in pairs}
            source = source[header.end() :]
        self.sources[name] = Cutter(source)
        lexing: LexerOptions = tuple((key, options[key]) for key in LEXER_OPTIONS if key in options)
        try:
            code = compiled(str.__str__(source.value), str.__str__(name), lexing, self.options is None)
        except TemplateSyntaxError as error:
            start = sum(len(line) + 1 for line in source.value.split("\n")[: error.lineno - 1])
            line = source[start : start + len(source.value[start:].partition("\n")[0])]
            raise SYNTAX.error(line.strip().span, f"not a valid Jinja template: {error.message}") from None
        return Template.from_code(self, code, self.globals)

    def _typed(self, place: Place) -> Text:
        return self.sources[place[0]].cut(*place[1:])

    def move_to(self, place: Place) -> Span:
        self.place = self._typed(place).span
        return self.place

    def typed_text(self, _: Context, __: None, place: Place) -> Any:
        return self.weighed(_, string_of(self._typed(place)))

    def literal(self, _: Context, value: Any, place: Place) -> Any:
        if value is None or isinstance(value, bool):
            return value
        typed = self._typed(place)
        if not isinstance(value, str):
            return located(value, number_text(value, typed))
        return located(value, typed[1:-1] if typed.value[1:-1] == value else Text.placed(value, typed.span))

    def printed(self, _: Context, value: Any, place: Place) -> _Printed:
        self.move_to(place)
        value = "" if isinstance(value, Undefined) else value  # from `a if b`, with no `else`
        text = self.as_text(value)
        printed = _Printed(text.value)
        printed.text, printed.value = text, located(value, text)
        return printed

    def joined(self, _: Context, parts: list[Any], place: Place) -> Any:
        self.move_to(place)
        return self._concatenated("" if isinstance(part, Undefined) else part for part in parts)

    def _concatenated(self, parts: Iterable[Any]) -> Any:
        return self.weighed(None, string_of(Text.join([Text.placed("", self.place), *map(self.as_text, parts)])))

    def filtered(self, context: Context, value: Any, name: str, place: Place, /, *more: Any, **named: Any) -> Any:
        self.move_to(place)
        return self.call_filter(name, value, more, named, context)

    def tested(self, _: Context, value: Any, name: str, place: Place, /, *more: Any, **named: Any) -> Any:
        self.move_to(place)
        return self.call_test(name, value, more, named)

    def looped(self, _: Context, items: Any, width: int, size: int) -> Iterator[Any]:
        """Yield the items of a loop of `size` nodes. An unknown list is taken once as empty, and once with an item."""
        if isinstance(items, JinjaUnknown):
            member = partial(items.after, "item")
            items = [tuple(map(member, range(width))) if width else member()] if items.after("any") else []
        for item in items:
            self.work.spend(1 + size // 8, self.place)
            yield item


def number_text(value: float, typed: Text) -> Text:
    """Return a number as Python prints it. A share such as `0.90` stays as typed, so that `set` can edit it."""
    shown = str(value)
    is_as_typed = typed.value == shown or (0 < value < 1 and typed.value.rstrip("0") == shown)
    return typed if is_as_typed else Text.placed(shown, typed.span)
