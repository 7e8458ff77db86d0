"""The recipes of docs/extending.md for a runtime and a file format."""

import re
from pathlib import Path
from typing import get_args

import pytest

from pinledger.commands.parser import READ_KINDS
from pinledger.formats.ini import read_ini
from pinledger.formats.registry import FORMATS, FileFormat
from pinledger.ledger.spec import Format
from pinledger.runtimes.registry import READERS, RuntimeReader

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")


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
