"""Builds HTML in which every string is text, unless it was built here."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from importlib.resources import files

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.output.excerpts import excerpt
from pinledger.output.pieces import Code, Line, code_and_words
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import advice

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


class Html(str):
    """Markup, as against text."""


def tag(name: str, *children: str | Iterable[str], **attributes: str) -> Html:
    """Return an element. `name` may end in classes, as in `div.bar`, and `_` in an attribute stands for a dash."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes), **attributes}
    listed = "".join(f' {key.replace("_", "-")}="{_text(value)}"' for key, value in attributes.items() if value)
    parts = [part for child in children for part in ([child] if isinstance(child, str) else child)]
    content = "".join(part if isinstance(part, Html) else _text(part) for part in parts)
    return Html(f"<{name}{listed}>{content}</{name}>")


def _text(text: str) -> str:
    return escape(printable(text))


def page(title: str, summary: str, body: Iterable[Html]) -> str:
    css = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    parts = [tag("header", tag("h1", title), tag("p", summary)), *body]
    return "\n".join(
        [f"{_HEAD}{tag('title', title)}", f"<style>\n{css}</style>", "<main>", *parts, "</main>\n</html>\n"]
    )


def inline(line: Line) -> list[str]:
    return [tag("code", piece) if isinstance(piece, Code) else piece for piece in line]


def words(text: str) -> list[str]:
    return inline(code_and_words(text))


def source(span: Span, style: Style, label: str = "") -> Html:
    """Return a place, and its line with the span marked."""
    before, marked, after = excerpt(span)
    line = tag("code.line", before.lstrip(), tag("mark", marked) if marked else "", after.rstrip())
    is_whole_file = span.end == 0
    remark = tag("span.label", safe(label)) if label else ""
    return tag("div.source", tag("span.place", style.place(span)), "" if is_whole_file else line, remark)


def finding_html(finding: Finding, style: Style) -> Html:
    return tag(
        f"article.finding.{finding.severity}",
        tag("h3", tag(f"span.badge.{finding.severity}", finding.severity), " ", tag("code", finding.rule)),
        tag("p.message", words(safe(finding.message))),
        [source(span, style, text) for span, text in finding.labels],
        [tag("p.detail", words(safe(detail))) for detail in finding.details],
        [tag("p.advice", words(safe(line))) for line in advice(finding)],
    )
