"""The shell steps of the jobs that `init` writes, and of the action, under bash and against a stand-in forge."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from forge_stand_in import TOKEN, forge_stand_in

pytestmark = pytest.mark.real

JOBS = {
    "github": ".github/workflows/pinledger.yml",
    "forgejo": ".forgejo/workflows/pinledger.yml",
    "gitlab": ".gitlab-ci.yml",
}
SERVER = """
    services:
      llm:
        image: vllm/vllm-openai:v0.22.0
        command: m --max-model-len 8192
        ports: ["8000:8000"]
      old:
        image: vllm/vllm-openai:v0.22.0
        command: m --gpu-memory-utilization 90
"""
CLIENT = """
    model_list:
      - model_name: chat
        litellm_params: {model: openai/m, api_base: "http://localhost:8000/v1"}
        model_info: {max_input_tokens: 8000}
"""


def bash(repo, script, variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("CI_", "GITHUB_"))}
    variables = inherited | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | variables
    done = subprocess.run(["bash", "-ec", script], cwd=repo.root, env=variables, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def run_job(repo, forge, base, is_fork=False, is_push=False):
    """Run every step but the install, with the variables that the forge's expressions would give."""
    job = yaml.safe_load(repo.read(JOBS[forge.kind]))
    variables = {} if is_push else dict(forge.variables)
    if forge.kind == "gitlab":
        variables["CI_COMMIT_BEFORE_SHA" if is_push else "CI_MERGE_REQUEST_DIFF_BASE_SHA"] = base
        variables |= {"CI_PROJECT_ID": "5", "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "6" if is_fork else "5"}
        return bash(repo, "\n".join(job["pinledger"]["script"][1:]), variables | {"PINLEDGER_TOKEN": TOKEN})
    *_, review, check = job["jobs"]["pinledger"]["steps"]
    variables |= {"BASE": base, "GITHUB_STEP_SUMMARY": str(repo.root / "pinledger.md")}
    if not is_push:
        bash(repo, review["run"], variables | {"PINLEDGER_TOKEN": "" if is_fork else TOKEN})
    return bash(repo, check["run"], variables)


@pytest.fixture(params=JOBS)
def forge(request, repo):
    """A repository with an old error, in which `init` has just been run and committed."""
    marker = {f".{request.param}/README.md": "", ".gitignore": "pinledger.md\npinledger.xml\n"}
    with forge_stand_in(request.param) as forge:
        forge.kind, forge.before = (
            request.param,
            repo.write({"compose.yaml": SERVER, "litellm.yaml": CLIENT, **marker}).commit(),
        )
        repo.run("init")
        forge.adopted = repo.commit()
        yield forge


def test_only_what_is_new_fails_and_one_comment_follows_the_branch(repo, forge):
    code, said = run_job(repo, forge, forge.before)
    assert code == 0, said
    repo.edit("compose.yaml", "8192", "4096").commit()
    code, said = run_job(repo, forge, forge.adopted)
    assert (code, "llm-covers-clients" in said) == (1, True), said
    (comment,) = forge.comments
    assert "4,096" in comment["body"]
    assert "4,096" in repo.read("pinledger.md")


def test_a_fork_is_judged_and_gets_the_page_without_a_request(repo, forge):
    repo.edit("compose.yaml", "8192", "4096").commit()
    assert run_job(repo, forge, forge.adopted, is_fork=True)[0] == 1
    assert "4,096" in repo.read("pinledger.md")
    assert forge.requests == []


def test_a_push_is_held_to_the_commit_before_it_if_there_is_one(repo, forge):
    assert run_job(repo, forge, forge.before, is_push=True)[0] == 0
    code, said = run_job(repo, forge, "0" * 40, is_push=True)
    assert (code, "value-refused" in said, forge.requests) == (1, True, [])


def test_with_no_url_the_job_says_so_and_installs_nothing(repo, forge):
    (line,) = [line for line in repo.read(JOBS[forge.kind]).splitlines() if "pip install" in line]
    code, said = bash(repo, "echo installed" + line.partition("pip install")[2], {"PINLEDGER_URL": ""})
    assert (code != 0, "set it" in said, "installed" in said) == (True, True, False)


@pytest.mark.parametrize("token", [TOKEN, ""])
def test_the_action_comments_only_with_a_token(repo, token):
    action = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
    (review,) = [step["run"] for step in action["runs"]["steps"] if step["id"] == "review"]
    repo.write({"a b/compose.yaml": SERVER}).commit()
    repo.edit("a b/compose.yaml", "8192", "4096")
    given = {"PINLEDGER": "pinledger", "PATHS": "a b\n", "BASE": "HEAD", "GITHUB_STEP_SUMMARY": "summary.md"}
    with forge_stand_in("github") as forge:
        assert bash(repo, review, forge.variables | given | {"PINLEDGER_TOKEN": token})[0] == 0
    assert "4,096" in repo.read("summary.md")
    assert len(forge.comments) == bool(token)
