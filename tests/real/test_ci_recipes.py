"""The hook under pre-commit, the action's script under bash, and every workflow under actionlint."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.real

PROJECT = Path(__file__).parents[2]
PACKAGE = ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")
SOUND, BROKEN = (f"vllm serve m --max-model-len {window}\n" for window in ("8192", "many"))
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())


def run(folder, *command, **variables):
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def lint(repo, workflow):
    """actionlint holds a workflow to a local action's inputs and outputs, so the action is made one."""
    workflow = workflow.replace("OWNER/pinledger@REVISION", "./")
    repo.write({"action.yml": (PROJECT / "action.yml").read_bytes(), ".github/workflows/x.yml": workflow.encode()})
    repo.write({".github/actionlint.yaml": "self-hosted-runner: {labels: [docker]}\n"}).commit()
    assert run(repo.root, "actionlint", ".github/workflows/x.yml") == (0, "")


def test_the_hook_passes_a_sound_repository_and_stops_a_broken_one(repo, tmp_path):
    hook = type(repo)(tmp_path / "hook").write({name: (PROJECT / name).read_bytes() for name in PACKAGE})
    shutil.copytree(PROJECT / "src", hook.root / "src", ignore=shutil.ignore_patterns("__pycache__"))
    revision = hook.commit()

    def pre_commit(*arguments):
        return run(repo.root, sys.executable, "-m", "pre_commit", *arguments, PRE_COMMIT_HOME=str(tmp_path / "cache"))

    repo.write({"run.sh": SOUND}).commit()
    code, said = pre_commit("try-repo", str(hook.root), "pinledger")
    assert code == 0, said
    assert "Passed" in said

    config = {"repos": [{"repo": str(hook.root), "rev": revision, "hooks": [{"id": "pinledger"}]}]}
    repo.write({"run.sh": BROKEN, ".pre-commit-config.yaml": yaml.safe_dump(config)}).git("add", "-A")
    code, said = pre_commit("run")
    assert code == 1
    assert "run.sh:1" in said


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, 1),
        ({"PATHS": "a b\n-$(c)\n"}, 0),
        ({"PATHS": "a b\nbroken"}, 1),
        ({"BASE": "HEAD"}, 0),
        ({"PATHS": "envs"}, 0),
        ({"PATHS": "envs", "SETTLED": "true"}, 1),
        ({"SETTLED": "yes"}, 2),
    ],
)
def test_the_action_passes_its_inputs_on(repo, inputs, expected):
    repo.copy_env("archon").write({"a b/run.sh": SOUND, "-$(c)/run.sh": SOUND, "broken/run.sh": BROKEN}).commit()
    defaults = {name.upper(): spec["default"] for name, spec in ACTION["inputs"].items()}
    command, script = str(Path(sys.executable).with_name("pinledger")), ACTION["runs"]["steps"][-1]["run"]
    code, said = run(repo.root, "bash", "-eo", "pipefail", "-c", script, PINLEDGER=command, **(defaults | inputs))
    assert (code, "::error" in said) == (expected, expected != 0), said


def test_the_action_pastes_nothing_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


def test_our_own_workflow(repo):
    lint(repo, (PROJECT / ".github/workflows/ci.yml").read_text())


@pytest.mark.parametrize("forge", [".github", ".forgejo"])
def test_the_workflows_that_init_writes(repo, forge):
    repo.write({"run.sh": SOUND, f"{forge}/README.md": ""}).run("init")
    lint(repo, repo.read(f"{forge}/workflows/pinledger.yml"))


def test_the_workflows_in_the_manual(repo):
    pages = [page.read_text(encoding="utf-8") for page in (PROJECT / "README.md", *PROJECT.glob("docs/**/*.md"))]
    blocks = [block for page in pages for block in re.findall(r"(?ms)^```yaml[^\n]*\n(.*?)^```", page)]
    workflows = [block for block in blocks if "\njobs:" in block]
    assert workflows
    for workflow in workflows:
        lint(repo, workflow)
