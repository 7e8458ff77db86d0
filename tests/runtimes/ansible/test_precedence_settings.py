"""What changes which variables a host has, beyond the files that define them."""

import pytest

PROJECT = {
    "inventory": "[gpu]\nbox",
    "site.yml": "- {hosts: gpu, roles: [llm]}",
    "roles/llm/defaults/main.yml": "llm: {length: 1000, batch: {slots: 2}}",
    "roles/llm/tasks/main.yml": """
        - command: vllm serve org/m --max-model-len {{ llm.length }} --max-num-seqs {{ llm.batch.slots | default(9) }}
    """,
}


def numbers(repo):
    (server,) = repo.json("scan")["servers"]
    return [word if word.isdigit() else None for word in server["argv"][4::2]]


@pytest.mark.parametrize(("behaviour", "slots"), [("merge", "2"), ("replace", "9")])
def test_mappings_are_merged_where_the_configuration_says_so(repo, behaviour, slots):
    files = {
        "ansible.cfg": f"[defaults]\nhash_behaviour = {behaviour}",
        "group_vars/gpu.yml": "llm: {length: 2000, batch: {tokens: 512}}",
    }
    assert numbers(repo.write(PROJECT | files)) == ["2000", slots]


@pytest.mark.parametrize(
    ("task", "length"),
    [("{key: 'os_{{ ansible_distribution }}'}", None), ("key=os_Ubuntu", None), ("{key: 'rack_{{ a }}'}", "1000")],
)
def test_the_variables_of_a_group_that_a_task_makes_are_unknown(repo, task, length):
    files = {
        "site.yml": f"- hosts: all\n  tasks:\n    - group_by: {task}\n{PROJECT['site.yml']}",
        "group_vars/os_Ubuntu.yml": "llm: {length: 2000}",
    }
    assert numbers(repo.write(PROJECT | files))[0] == length
