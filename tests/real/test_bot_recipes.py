"""The recipes of docs/bots.md, against the bots' own schemas and actionlint."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.real

PAGE = (Path(__file__).parents[2] / "docs/bots.md").read_text()
RECIPES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```$', PAGE, re.MULTILINE | re.DOTALL))
SCHEMA = [sys.executable, "-m", "check_jsonschema", "--builtin-schema"]


@pytest.mark.parametrize(
    ("path", "command", "mistake"),
    [
        ("renovate.json", [*SCHEMA, "vendor.renovate"], ("true", '"yes"')),
        (".github/dependabot.yml", [*SCHEMA, "vendor.dependabot"], ("weekly", "often")),
        (".github/workflows/merge-engines.yml", ["actionlint"], ("head_ref", "head")),
    ],
)
def test_a_recipe_is_accepted_and_a_mistake_in_it_is_not(repo, path, command, mistake):
    def said():
        done = subprocess.run([*command, path], cwd=repo.root, capture_output=True, text=True, check=False)
        return done.returncode and done.stdout + done.stderr

    repo.write(RECIPES).commit()
    assert not said()
    repo.edit(path, *mistake)
    assert said()
