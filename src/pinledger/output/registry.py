"""Lists the formats in which a report can be printed. A new format is one module and one row."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.check.report import Report
from pinledger.output import github, json, markdown, sarif, text
from pinledger.output.style import Style


def _junit(report: Report, style: Style) -> str:
    from pinledger.output import junit  # the XML library is slow to import

    return junit.render(report, style)


def _html(report: Report, style: Style) -> str:
    from pinledger.output.html import check  # the HTML library is slow to import

    return check.render(report, style)


RENDERERS: dict[str, Callable[[Report, Style], str]] = {
    "text": text.render,
    "json": json.render,
    "github": github.render,
    "sarif": sarif.render,
    "junit": _junit,
    "markdown": markdown.render,
    "html": _html,
}
"""The renderers by the name that `--format` takes. `commands/parser.py` offers the same names."""
