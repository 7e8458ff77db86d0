"""Every rule has a stable id, a remedy, and a doc entry whose example shows it."""

import re
from pathlib import Path

import pytest

from pinledger.check.catalogue import all_rules

PAGES = sorted((Path(__file__).parents[2] / "docs/rules").glob("*.md"))
ENTRY = re.compile(r"^## `([^`\n]+)`\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
ENTRIES = [(id, body, page) for page in PAGES for id, body in ENTRY.findall(page.read_text(encoding="utf-8"))]
RULES = all_rules()


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_has_one_entry_whose_example_reports_it(rule):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z]+)*", rule.id)
    assert rule.summary.endswith(".") and rule.remedy
    (body,) = [body for id, body, _ in ENTRIES if id == rule.id]
    assert re.search(rf"```console\n.*^(error|warning|note)\[{rule.id}\]", body, re.MULTILINE | re.DOTALL)


def test_no_entry_outlives_its_rule():
    assert {id for id, _, _ in ENTRIES} <= set(RULES)


def test_the_index_lists_every_rule(file_regression):
    index = PAGES[0].with_name("README.md")
    lines = [
        index.read_text(encoding="utf-8").partition("\n| Rule |")[0],
        "| Rule | Severity | Meaning |",
        "|---|---|---|",
    ]
    lines += [f"| [`{id}`]({page.name}#{id}) | {RULES[id].severity} | {RULES[id].summary} |" for id, _, page in ENTRIES]
    file_regression.check("\n".join(lines) + "\n", fullpath=index, extension=".md", encoding="utf-8")
