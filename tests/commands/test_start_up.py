"""Slow imports stay off the commands that do not need them."""

import pkgutil
import subprocess
import sys

import pytest

from pinledger.rules import modules
from pinledger.rules.loader import SHIPPED, shipped_module

PROGRAM = (
    "import atexit, sys; from pinledger.commands.main import main;"
    "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
)
SERVER = {"compose.yaml": "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m\n"}
LEDGER = {"ledger.yaml": "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\n"}
WITH_MODULE = {"ledger.yaml": LEDGER["ledger.yaml"] + "rules: [pinned_memory]\n"}
LIBRARIES = {"yaml", "pydantic", "jsonschema", "ruamel.yaml", "rich", "pytest", "html", "xml"}
SUBSYSTEMS = {
    "discovery.models",
    "engines.llama_cpp.constraints",
    "engines.sglang.constraints",
    "engines.mlx.arguments",
    "engines.tei.arguments",
    "formats.nix",
    "formats.shell.interpreter",
    "logs.reports",
    "rules.catalogue",
    *(f"rules.modules.{name}" for name in SHIPPED),
}
SLOW = LIBRARIES | {f"pinledger.{name}" for name in SUBSYSTEMS}


@pytest.mark.parametrize(
    ("command", "files", "needed"),
    [
        ("--help", SERVER, set()),
        ("scan", SERVER | LEDGER, {"yaml"}),
        ("check", SERVER, {"yaml"}),
        ("check", SERVER | LEDGER, {"yaml", "pydantic"}),
        ("check", SERVER | WITH_MODULE, {"yaml", "pydantic", "pinledger.rules.modules.pinned_memory"}),
    ],
)
def test_command_imports_only_what_it_needs(repo, command, files, needed):
    done = subprocess.run([sys.executable, "-c", PROGRAM, command], cwd=repo.write(files).root, capture_output=True)
    assert SLOW.intersection(done.stderr.decode().split()) == needed


def test_every_shipped_module_can_be_imported_on_demand():
    present = [module.name for module in pkgutil.iter_modules(modules.__path__)]
    assert list(SHIPPED) == present
    assert [shipped_module(name).__name__ for name in present] == [f"{modules.__name__}.{name}" for name in present]
