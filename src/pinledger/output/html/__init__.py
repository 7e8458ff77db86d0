"""One self-contained page, with no script and nothing fetched."""

from pinledger.output.html.check import render
from pinledger.output.html.diff import diff_html

__all__ = ["diff_html", "render"]
