"""Templates and the order of variables, against ansible-core. It only renders templates, on this machine."""

import json
import os
import subprocess
import sys

import pytest
from ansible_samples import PLACES, RENDERED, TAGGED, VARIABLES, contested, rendered, tagged

pytestmark = pytest.mark.real


def play(repo, *arguments):
    environment = os.environ | {"ANSIBLE_HOME": str(repo.root.parent / "home"), "LC_ALL": "C.UTF-8"}
    environment["ANSIBLE_REMOTE_TMP"] = str(repo.root.parent / "remote")
    command = ["ansible-playbook", "-c", "local", "-e", f"ansible_python_interpreter={sys.executable}", *arguments]
    done = subprocess.run(command, cwd=repo.root, env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_templates_render_as_in_ansible(repo, tmp_path):
    tasks = [{"template": {"src": f"{n}.j2", "dest": f"{tmp_path}/{n}"}} for n in range(len(RENDERED))]
    playbook = [{"hosts": "localhost", "gather_facts": False, "vars_files": ["vars.yml"], "tasks": tasks}]
    repo.write({f"{n}.j2": template.encode() for n, template in enumerate(RENDERED)})
    play(repo.write({"vars.yml": VARIABLES, "site.yml": json.dumps(playbook)}), "site.yml")
    real = {template: (tmp_path / str(n)).read_text() for n, template in enumerate(RENDERED)}
    assert {template: rendered(template).value for template in RENDERED} == real


@pytest.mark.parametrize(("keywords", "runs"), TAGGED.items())
def test_the_same_tags_keep_a_task_from_running_as_in_ansible(repo, tmp_path, keywords, runs):
    play(repo.write(tagged(keywords, tmp_path)), "site.yml")
    assert (tmp_path / "llm.service").exists() is runs


@pytest.mark.parametrize("count", range(1, len(PLACES) + 1), ids=PLACES)
def test_the_same_variable_wins_as_in_ansible(repo, tmp_path, count):
    play(repo.write(contested(count, tmp_path)), "-i", "inventory/hosts", "site.yml")
    (server,) = repo.json("scan")["servers"]
    assert f"ExecStart={' '.join(server['argv'])}" in (tmp_path / "llm.service").read_text().splitlines()
