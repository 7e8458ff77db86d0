"""The manual's recipes for a runtime, a file format and a rule module."""

import re
from pathlib import Path
from typing import get_args

import pytest

from pinledger.commands.parser import READ_KINDS
from pinledger.formats.ini import read_ini
from pinledger.formats.registry import FORMATS, FileFormat
from pinledger.ledger.spec import Format
from pinledger.runtimes.registry import READERS, RuntimeReader

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "extending.md").read_text("utf-8")


@pytest.fixture
def procfile():
    module = {}
    exec(re.search(r"## Add a runtime.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], module)
    READERS.append(RuntimeReader(module["may_hold"], module["read"]))
    yield
    READERS.pop()


def test_a_new_runtime_gets_the_checks_and_set(repo, procfile):
    repo.write({"Procfile": "web: exec vllm serve org/m --gpu-memory-utilization 90\n"})
    assert repo.rules() == ["value-refused"]
    assert repo.run("set", "gpu_memory_utilization=0.9").code == 0
    assert repo.read("Procfile") == "web: exec vllm serve org/m --gpu-memory-utilization 0.9\n"


def test_a_new_format_works_as_a_source(repo, monkeypatch):
    monkeypatch.setitem(FORMATS, "properties", FileFormat(re.compile(r"\.properties$"), read_ini))
    ledger = "version: 1\nsources: {app: app.properties}\nguards: {few: app.workers <= 2}"
    assert repo.write({"app.properties": "workers=3", "ledger.yaml": ledger}).rules() == ["few"]


def test_every_format_can_be_named():
    assert set(FORMATS) <= set(get_args(Format)) <= set(READ_KINDS)


def test_the_manuals_rule_module_passes_the_manuals_test(repo, monkeypatch):
    page = (DOCS / "writing-a-rule-module.md").read_text("utf-8")
    module, use, test = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    ledger = "version: 1\nsources: {svc: service.env}\n" + use
    repo.write({"rules/draft_model.py": module, "service.env": "MAX_SEQS=12", "ledger.yaml": ledger})
    (finding,) = repo.findings()
    assert finding["message"] == "draft buffers take 1 GiB more than their budget"
    assert finding["fixes"] == [{"knob": "MAX_SEQS", "value": "10"}]
    monkeypatch.chdir(repo.root)
    names = {}
    exec(test, names)
    names["test_ten_slots_are_the_most"]()
