"""A file of variables that Ansible cannot read must not leave a server with its defaults and no word."""

import pytest

PROJECT = {
    "site.yml": "- {hosts: gpu, roles: [llm]}",
    "roles/llm/defaults/main.yml": "length: 8192",
    "roles/llm/tasks/main.yml": "- {name: llm, command: 'vllm serve org/m --max-model-len {{ length }}'}",
    "ledger.yaml": "version: 1\nsources: {llm: {file: roles/llm/tasks/main.yml, server: llm}}\nguards: {wide: llm.window > 4096}",
}


def said(repo):
    return {(one["rule"], one["path"], one["line"]) for one in repo.findings()}


@pytest.mark.parametrize(
    ("path", "text", "rule", "line"),
    [
        ("inventory.ini", "[gpu]\nbox length=1024 note=two words\n", "syntax", 2),
        ("hosts", "[gpu]\n<<<<<<< HEAD\nbox length=1024\n=======\nbox\n>>>>>>> other\n", "merge-conflict", 2),
        ("inventory.yml", "gpu:\n  hosts:\n    box:\n\tlength: 1024\n", "syntax", 4),
        ("group_vars/gpu.yml", "length = 1024\n", "syntax", 1),
        ("group_vars/gpu.yml", "---\n- length: 1024\n", "syntax", 2),
    ],
)
def test_it_is_reported_and_what_it_may_set_is_unknown(repo, path, text, rule, line):
    assert (rule, path, line) in said(repo.write(PROJECT | {path: text}))
    assert repo.ledger()["guards"]["wide"]["verdict"] == "unproven"


@pytest.mark.parametrize("ours", ["", "---\n- {hosts: gpu, roles: [llm]}\n"])
def test_a_playbook_may_begin_with_an_unfinished_merge(repo, ours):
    playbook = f"<<<<<<< HEAD\n{ours}=======\n- hosts: all\n  roles: [llm]\n>>>>>>> other\n"
    assert ("merge-conflict", "site.yml", 1) in said(repo.write(PROJECT | {"site.yml": playbook}))


@pytest.mark.parametrize(
    "files",
    [
        {"hosts": "127.0.0.1 localhost\n"},
        {"inventory.ini": "[gpu]\n%{ for ip in ips }\n${ip}\n%{ endfor }\n"},
        {"inventory.example.ini": "[gpu]\nbox ansible_host=<your address>\n"},
        {"group_vars/gpu.yml": "---\n# nothing yet\n"},
        {"group_vars/gpu.yml": "[]\n"},
    ],
)
def test_other_files_are_passed_over(repo, files):
    assert said(repo.write(PROJECT | files)) == set()


@pytest.mark.parametrize("host", ["box length=1024\t# the small one", "box note='rack #2' length=1024 # small"])
def test_a_comment_after_a_host_ends_its_line(repo, host):
    repo.write(PROJECT | {"inventory.ini": f"[gpu]\n{host}\n"})
    assert said(repo) == {("wide", "inventory.ini", 2)}
