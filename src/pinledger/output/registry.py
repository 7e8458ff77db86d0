"""Lists the formats in which a report can be printed. A new format is one module and one row."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.check.report import Report
from pinledger.output import github, json, junit, markdown, sarif, text
from pinledger.output.html import check as html
from pinledger.output.style import Style

RENDERERS: dict[str, Callable[[Report, Style], str]] = {
    "text": text.render,
    "json": json.render,
    "github": github.render,
    "sarif": sarif.render,
    "junit": junit.render,
    "markdown": markdown.render,
    "html": html.render,
}
"""The renderers by the name that `--format` takes. `commands/parser.py` offers the same names."""
