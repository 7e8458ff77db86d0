import json

import pytest
from check_samples import deployment, vllm
from floor_samples import lock

from tests.rules.builtin.test_fit import pod

TERRAFORM = 'resource "docker_container" "llm" {\n  image = "vllm/vllm-openai:v0.22.0"\n}\n'
SERVICE = "services:\n  llm: {image: 'vllm/vllm-openai:v0.22.0', command: org/model}\n"
WEBUI = "  ui: {image: ghcr.io/open-webui/open-webui, environment: {OPENAI_API_BASE_URL: 'http://llm:8000/v1'}}\n"


def coverage(repo):
    return json.loads(repo.run("check", "--format", "json").out)["coverage"]


def test_the_last_line_counts_servers_and_what_is_known_of_them(repo):
    repo.write({"compose.yaml": SERVICE + WEBUI, "cloud/main.tf": TERRAFORM})
    assert repo.run("check").out.splitlines()[-1] == (
        "coverage: 1 of 2 servers read; model known for 0, card for 0, clients for 1; to raise it, run `pinledger lock`"
    )
    counts = {"read": 1, "unread": 1, "with_model": 0, "with_card": 0, "with_clients": 1}
    assert coverage(repo) == counts | {"command": "pinledger lock"}


@pytest.mark.parametrize(
    ("files", "models", "cards", "command"),
    [
        (pod(cards=()) | pod(cards=(), name="twin"), 0, 0, "pinledger lock"),
        (pod(), 0, 1, "pinledger lock"),
        (pod(cards=()) | lock(), 1, 0, "pinledger init"),
        (pod() | lock(), 1, 1, None),
        (deployment(vllm(gpus=["0"]), guards={}) | lock(), 1, 0, "pinledger observe host"),
        (deployment(vllm()) | lock(), 1, 0, None),
        (deployment(vllm(gpus=["0"]), host={"gpus": {"card": {"memory": "24 GiB"}}}) | lock(), 1, 1, None),
    ],
)
def test_the_command_is_one_that_would_add_what_is_missing(repo, files, models, cards, command):
    found = coverage(repo.write(files))
    assert (found["with_model"], found["with_card"], found["command"]) == (models, cards, command)


def test_a_chart_that_is_not_rendered_asks_for_rendering(repo):
    template = "kind: Pod\nspec:\n  containers:\n    - image: vllm/vllm-openai:{{ .Values.tag }}\n"
    repo.write({"Chart.yaml": "apiVersion: v2\nname: llm\nversion: 0.1.0\n", "templates/pod.yaml": template})
    assert coverage(repo)["command"] == "pinledger check --render"


def test_folded_and_waived_servers_are_still_counted(repo):
    waiver = "# pinledger: waive server-unread because it is checked elsewhere\n  image"
    repo.write({f"cloud/{name}.tf": TERRAFORM for name in "abcde"} | {"f.tf": TERRAFORM.replace("image", waiver)})
    result = repo.run("check")
    assert result.out.count("warning[server-unread]") == 1
    assert result.out.endswith("\ncoverage: 0 of 6 servers read\n")


def test_a_repository_without_servers_has_no_line_and_is_told_how_to_name_one(repo):
    result = repo.write({"notes.txt": "hello"}).run("check")
    assert "coverage" not in result.out and "pinledger check -" in result.out
