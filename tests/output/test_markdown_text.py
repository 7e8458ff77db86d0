import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pinledger.output.markdown_text import markdown_block, markdown_code, markdown_text

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
markup = st.lists(st.sampled_from([*"`*_[]()<>|\\#!-+=~&.:$@ a1", "&amp;", "    "]), min_size=1, max_size=12).map(
    "".join
)


def shown(pattern, page):
    (inner,) = re.findall(pattern, render(page))
    assert "<" not in inner
    return html.unescape(inner).replace("\u2060", "")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(markup.filter(str.strip))
def test_a_renderer_shows_the_text_itself(text):
    assert shown(r"\A<p>(.*)</p>\n\Z", markdown_text(text)) == text.strip()
    assert shown("<td>(.*)</td>", f"|h|\n|-|\n| {markdown_text(text)} |") == text.strip()
    assert shown(r"\A<p>a <code>(.*)</code></p>\n\Z", f"a {markdown_code(text)}") == text
    assert shown("<td><code>(.*)</code></td>", f"|h|\n|-|\n| {markdown_code(text, in_table=True)} |") == text


@pytest.mark.parametrize("text", ["@team", "#12", "https://example.org", "www.example.org"])
def test_a_forge_finds_nothing_to_link(text):
    assert text not in html.unescape(markdown_text(f"see {text}"))


def test_names_and_figures_stay_readable():
    assert markdown_text("HOST_POOL_MIB is -1,160 (at least 2).\nMore") == "HOST_POOL_MIB is -1,160 (at least 2). More"


def test_a_block_cannot_be_closed_from_inside():
    assert render(markdown_block("```\n# a")) == "<pre><code>```\n# a\n</code></pre>\n"
