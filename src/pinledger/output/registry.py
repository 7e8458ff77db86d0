"""Lists the formats in which a report can be printed. A new format is one module and one row."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.check.report import Report
from pinledger.output.style import Style


def renderer(name: str) -> Callable[[Report, Style], str]:
    """Return the renderer for one of the names that `commands/parser.py` offers. Only that one is imported."""
    match name:
        case "text":
            from pinledger.output.text import render
        case "json":
            from pinledger.output.json import render
        case "github":
            from pinledger.output.github import render
        case "sarif":
            from pinledger.output.sarif import render
        case "junit":
            from pinledger.output.junit import render
        case "markdown":
            from pinledger.output.markdown import render
        case "html":
            from pinledger.output.html.check import render
        case _:
            raise KeyError(name)
    return render
