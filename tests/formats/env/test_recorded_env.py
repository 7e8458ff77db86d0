"""recorded.json: what Compose 5.5.1, bash 5.2, systemd 252 and Kustomize 5.8 made of each file; null is a refusal."""

import base64
import json
from pathlib import Path

import pytest

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.env import DIALECTS, read_env

CASES = json.loads(Path(__file__).with_name("recorded.json").read_text())
ONLY_BASH_CAN_SAY = {"dollar-double": "A", "command-substitution": "THREADS"}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reads_as_the_real_program_did(case, dialect):
    file = File.decode("a.env", base64.b64decode(case["base64"]) if "base64" in case else case["text"].encode())
    caller = {name: Text.placed(value, file.start) for name, value in case.get("process_env", {}).items()}
    env = read_env(file, dialect, caller)
    wanted = case["results"][dialect]
    assert env.refused == (wanted is None)
    if wanted is None:
        assert "error" in {finding.severity for finding in env.findings}
        return
    values = {**caller, **env.values} if dialect == "bash" else env.values
    values.pop("HOME", None)
    if dialect == "bash" and (name := ONLY_BASH_CAN_SAY.get(case["id"])) and values[name].unknown:
        assert env.findings_for([name])
        values[name] = Text.placed(wanted[name], file.start)
    assert {name: text.value.replace("\udce9", "\\xe9") for name, text in values.items()} == wanted
