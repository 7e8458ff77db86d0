"""Applies `lineinfile`, `blockinfile` and `ini_file` to a unit or an env file."""

from __future__ import annotations

import re
from typing import Any

from pinledger.core.text import Cutter, Text
from pinledger.formats.jinja.branches import Undecidable
from pinledger.formats.jinja.filters import TESTS
from pinledger.formats.jinja.values import text_of
from pinledger.runtimes.ansible.tasks import Step

_SETTING = re.compile(r"\s*(?:\[\w+\]|[#;]|(?:export )?\w+ ?=)")


def edited(text: Text, step: Step) -> Text:
    """Return a file's text after a task's edit. Raises Undecidable for an edit that is not followed here."""
    place, module = step.task.span, step.task.module
    refusal = Undecidable(f"{module} changes it at {place.path}:{place.line}")
    if module == "replace" or step.argument("backrefs") or step.argument("state") not in (None, "present"):
        raise refusal
    newline = Text.placed("\n", place)
    cutter = Cutter(text)
    lines = [cutter.cut(*line.span()) for line in re.finditer(r".+", text.value)]
    if module == "ini_file":
        section, option = step.argument("section"), step.argument("option")
        if not isinstance(option, str) or not isinstance(section, str | None):
            raise refusal
        if step.argument("exclusive") is not False:
            lines = [line for line in lines if line.value.partition("=")[0].strip() != option]
        lines += [Text.placed(f"[{section}]", place)] if section else []
        values = step.argument("values") or [step.argument("value")]
        for value in values if isinstance(values, list) else [values]:
            lines.append(text_of(option, place) + Text.placed("=", place) + text_of(value, place))
    else:
        added = text_of(step.argument("line", "value", "block", "content"), place)
        if not _SETTING.match(added.value) and not added.pieces[0].unknown:
            raise refusal
        try:
            _insert(lines, added, step.argument("regexp", "regex"), step.argument("insertafter"))
        except (TypeError, ValueError, re.error):
            raise refusal from None
    return Text.join([text[:0], *(line + newline for line in lines)])


def _insert(lines: list[Text], added: Text, replaces: Any, after: Any) -> None:
    """Put `added` in place of the last line that matches `replaces`, or else after the last that matches `after`."""
    for pattern, offset in ((replaces, 0), (after, 1)):
        found = [at for at, line in enumerate(lines) if pattern and TESTS["search"](line.value, pattern)]
        if found:
            lines[found[-1] + offset : found[-1] + 1] = [added]
            return
    lines.append(added)
