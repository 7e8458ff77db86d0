"""Slow imports stay off the commands that do not need them."""

import subprocess
import sys

import pytest

PROGRAM = (
    "import atexit, sys; from pinledger.commands.main import main;"
    "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
)
SERVER = {"compose.yaml": "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m\n"}
LEDGER = {"ledger.yaml": "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\n"}
SLOW = {"yaml", "pydantic", "jsonschema", "ruamel.yaml", "rich", "pytest", "pinledger.rules.catalogue"}


@pytest.mark.parametrize(
    ("command", "files", "needed"),
    [
        ("--help", SERVER, set()),
        ("scan", SERVER | LEDGER, {"yaml"}),
        ("check", SERVER, {"yaml"}),
        ("check", SERVER | LEDGER, {"yaml", "pydantic"}),
    ],
)
def test_command_imports_only_what_it_needs(repo, command, files, needed):
    done = subprocess.run([sys.executable, "-c", PROGRAM, command], cwd=repo.write(files).root, capture_output=True)
    assert SLOW.intersection(done.stderr.decode().split()) == needed
