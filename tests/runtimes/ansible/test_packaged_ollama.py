import pytest

TASKS = "roles/llm/tasks/main.yml"
DROP_IN = '- copy: {dest: /etc/systemd/system/ollama.service.d/a.conf, content: "[Service]\\nEnvironment=A=1"}\n'


def servers(repo, tasks):
    repo.write({TASKS: tasks, "roles/llm/defaults/main.yml": "unit: ollama\n"})
    return [(one["engine"], one["line"]) for one in repo.json("scan")["servers"]]


@pytest.mark.parametrize(
    "task",
    [
        "- ansible.builtin.systemd: {name: ollama.service, state: started}\n",
        "- service: name=ollama enabled=yes\n",
        "- community.general.homebrew_services: {name: '{{ unit }}'}\n",
    ],
)
def test_a_task_that_starts_the_packaged_service_is_one_server(repo, task):
    assert servers(repo, task + "- service: {name: ollama, state: restarted}\n") == [("ollama", 1)]
    assert repo.rules() == []


@pytest.mark.parametrize(
    "task",
    [
        "- systemd: {name: ollama, state: stopped}\n",
        "- systemd: {name: ollama, enabled: false}\n",
        "- systemd: {name: ollama-exporter, state: started}\n",
        "- systemd: {name: '{{ ansible_hostname }}', state: started}\n",
    ],
)
def test_other_service_tasks_start_no_server(repo, task):
    assert servers(repo, task) == []


def test_a_drop_in_gives_the_server_in_place_of_the_task(repo):
    assert servers(repo, DROP_IN + "- systemd: {name: ollama, state: started}\n") == [("ollama", 1)]


def test_the_installer_is_reported_unless_a_server_is_read(repo):
    install = "- shell: curl -fsSL https://ollama.com/install.sh | sh\n"
    assert repo.write({TASKS: install}).rules() == ["nothing-to-check", "server-unread"]
    assert repo.write({TASKS: install + DROP_IN}).rules() == []
