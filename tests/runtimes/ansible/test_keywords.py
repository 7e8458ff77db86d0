import pytest
from ansible_samples import TAGGED, tagged

CONTAINER = "docker_container: {name: llm, image: 'vllm/vllm-openai:v0.22.0'}"
SMALL, LARGE = ({"command": f"org/m --max-model-len {window}"} for window in (1024, 4096))


def only(repo):
    (server,) = repo.json("scan")["servers"]
    return server


def window(repo):
    return only(repo)["knobs"]["window"]["value"]


@pytest.mark.parametrize(("keywords", "runs"), TAGGED.items())
def test_a_server_that_is_tagged_never_is_inactive(repo, keywords, runs):
    assert only(repo.write(tagged(keywords)))["active"] is runs


def test_an_imported_playbook_inherits_tags(repo):
    repo.write(tagged("tasks: [{@}]") | {"all.yml": "- import_playbook: site.yml\n  tags: [never, llm]"})
    assert only(repo)["active"] is False


def test_a_fault_of_a_task_that_is_tagged_never_only_warns(repo):
    repo.write(tagged("tasks: [{@, tags: never}]")).edit("site.yml", "512", "'lots'")
    assert [finding["severity"] for finding in repo.findings()] == ["warning"]


def test_what_a_task_sets_only_on_request_is_unknown(repo):
    repo.write(tagged("vars: {ctx: 512}, tasks: [{set_fact: {ctx: 1024}, tags: never}, {@}]"))
    assert window(repo.edit("site.yml", "{{ 512 }}", "{{ ctx }}")) is None


@pytest.mark.parametrize(
    ("defaults", "expected"),
    [
        ({"group/docker": SMALL}, 1024),
        ({"group/community.docker.docker": SMALL}, 1024),
        ([{"group/docker": LARGE}, {"group/docker": SMALL}], 1024),
        ({"docker_container": SMALL, "group/docker": LARGE}, 1024),
        ({"docker_container": "{{ small }}", "group/docker": LARGE}, 1024),
        ({"group/docker": SMALL, "group/k8s": LARGE, "group/aws": {"region": "x"}}, 1024),
        ({"group/docker": SMALL, "group/our.own.containers": LARGE}, None),
    ],
)
def test_module_defaults_hold_for_a_group_or_are_unknown(repo, defaults, expected):
    play = f"- hosts: all\n  vars: {{small: {SMALL}}}\n  module_defaults: {defaults}\n  tasks:\n    - {CONTAINER}\n"
    assert window(repo.write({"site.yml": play})) == expected


def test_a_server_whose_defaults_are_not_known_is_reported_as_unread(repo):
    defaults = {"docker_container": "{{ from_elsewhere }}", "group/docker": LARGE}
    repo.write({"site.yml": f"- hosts: all\n  module_defaults: {defaults}\n  tasks:\n    - {CONTAINER}\n"})
    assert "server-unread" in repo.rules()
