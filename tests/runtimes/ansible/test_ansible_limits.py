import pytest

from pinledger.runtimes.ansible import plays, reader

TASKS, DEFAULTS = "roles/llm/tasks/main.yml", "roles/llm/defaults/main.yml"
SERVER = "- docker_container: {name: llm, image: 'vllm/vllm-openai:v0.22.0', command: 'org/m {{ v0 }}'}\n"
FLEET = "".join(f"h{n} own={n}\n" for n in range(1999))


def chain(definition, length):
    return "".join(f"v{n}: {definition.replace('@', f'v{n + 1}')}\n" for n in range(length)) + f"v{length}: xx\n"


# fmt: off
PAST_A_LIMIT = {
    "doubling text": lambda: {DEFAULTS: chain("'{{ @ }}{{ @ }}'", 40)},
    "doubling lists": lambda: {DEFAULTS: chain("['{{ @ }}', '{{ @ }}']", 40)},
    "long chain of variables": lambda: {DEFAULTS: chain("'{{ @ }}'", 2_000)},
    "long loop": lambda: {TASKS: SERVER + "  loop: '{{ range(50000) | list }}'"},
    "range of hosts": lambda: {"inventory": "h[0:999999999][0:999999999]"},
    "repeated range of hosts": lambda: {"inventory": "h[1:1999]\n" * 5_000},
    "includes that double": lambda: {TASKS: SERVER + "- include_tasks: 0.yml"} | {f"roles/llm/tasks/{n}.yml": f"- include_tasks: {n + 1}.yml\n" * 2 for n in range(30)},
    "deep includes": lambda: {TASKS: SERVER + "- include_tasks: 0.yml"} | {f"roles/llm/tasks/{n}.yml": f"- include_tasks: {n + 1}.yml\n" for n in range(40)},
    "imports that double": lambda: {f"{n}.yml": f"- import_playbook: {n + 1}.yml\n" * 2 for n in range(30)},
    "hosts times loops": lambda: {"inventory": FLEET, TASKS: SERVER + "- template: {src: a, dest: '/{{ item }}'}\n  loop: '{{ range(3000) | list }}'"},
    "hosts times servers": lambda: {"inventory": FLEET, TASKS: SERVER * 20},
    "template that includes itself": lambda: {TASKS: SERVER + "- template: {src: a.j2, dest: /a.service}", "roles/llm/templates/a.j2": "ExecStart=vllm serve {% include 'a.j2' %}"},
}
# fmt: on


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_is_an_error(repo, monkeypatch, case):
    for module, budget in ((reader, "PROJECT_STEPS"), (reader, "FILE_STEPS"), (reader, "STEPS"), (plays, "STEPS")):
        monkeypatch.setattr(module, budget, getattr(module, budget) // 10)  # to reach each sooner
    assert "input-over-limit" in repo.write({TASKS: SERVER} | PAST_A_LIMIT[case]()).rules()


@pytest.mark.parametrize(
    "files",
    [
        {TASKS: SERVER + "- include_tasks: main.yml"},
        {"roles/llm/meta/main.yml": "dependencies: [llm, llm]"},
        {"site.yml": "- import_playbook: site.yml\n- {hosts: all, roles: [llm]}\n- hosts: a"},
        {"inventory": "[a]\nh\n[a:children]\nb\n[b:children]\na"},
    ],
    ids=["tasks", "roles", "playbooks", "groups"],
)
def test_cycle_is_read_to_its_end(repo, files):
    assert [server["name"] for server in repo.write({TASKS: SERVER} | files).json("scan")["servers"]] == ["llm"]


def test_large_fleet_is_read_by_the_hosts_that_differ(repo):
    tasks = SERVER + "  when: inventory_hostname != 'h1'\n" + "- copy: {content: a, dest: '/{{ v0 }}'}\n" * 200
    repo.write({TASKS: tasks, "inventory": "h[1:1999]", DEFAULTS: "v0: -O2", "host_vars/h77.yml": "v0: -O3"})
    assert [server["name"] for server in repo.json("scan")["servers"]] == ["llm@h2", "llm@h77"]
