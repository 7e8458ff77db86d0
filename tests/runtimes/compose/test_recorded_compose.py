"""recorded.json holds what `docker-compose config` 5.5.1 made of each project; null is a refusal."""

import json
from pathlib import Path

import pytest

from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.compose import read_project
from pinledger.runtimes.compose.resolved import resolve_services

CASES = json.loads(Path(__file__).with_name("recorded.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_resolves_as_compose_did(case, tmp_path):
    files = {path: text.encode() for path, text in case["files"].items()}
    workspace = Workspace(Overlay(WorkTree(str(tmp_path)), files))
    arguments = case["args"]
    if "--env-file" in arguments:
        [launch] = read_project(workspace, ["compose.yaml"], arguments[1::2]).launches
        assert [word.value for word in launch.argv] == case["services"]["llm"]["command"]
        return
    services, findings = resolve_services(workspace, arguments[1] if arguments else "")
    assert services == (case["services"] or {})
    assert case["services"] or "error" in {finding.severity for finding in findings}
