"""Every rule has a stable id, a remedy, and a doc entry whose example shows it."""

import ast
import re
from pathlib import Path

import pytest

from pinledger.rules.catalogue import RULES, RULES_BY_PAGE

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs/rules").glob("*.md"))
ENTRY = re.compile(r"^## `([^`\n]+)`\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
ENTRIES = [(id, body, page) for page in PAGES for id, body in ENTRY.findall(page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_has_one_entry_whose_example_reports_it(rule):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z]+)*", rule.id)
    assert rule.summary.endswith(".") and rule.remedy
    (body,) = [body for id, body, _ in ENTRIES if id == rule.id]
    assert re.search(rf"```console\n.*^(error|warning|note)\[{rule.id}\]", body, re.MULTILINE | re.DOTALL)


def test_every_rule_in_the_source_is_in_the_catalogue_once():
    declared = [
        node.args[0].value
        for path in (ROOT / "src/pinledger").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Rule"
    ]
    assert sorted(declared) == sorted(RULES)


def test_the_catalogue_lists_each_rule_under_the_page_that_describes_it():
    listed = [(page, rule.id) for page, rules in RULES_BY_PAGE.items() for rule in rules]
    assert sorted(listed) == sorted((page.name, id) for id, _, page in ENTRIES)


def test_the_index_lists_every_rule(file_regression):
    index = PAGES[0].with_name("README.md")
    lines = [
        index.read_text(encoding="utf-8").partition("\n| Rule |")[0],
        "| Rule | Severity | Meaning |",
        "|---|---|---|",
    ]
    lines += [f"| [`{id}`]({page.name}#{id}) | {RULES[id].severity} | {RULES[id].summary} |" for id, _, page in ENTRIES]
    file_regression.check("\n".join(lines) + "\n", fullpath=index, extension=".md", encoding="utf-8")
