import os
import subprocess
import sys

import pytest
import yaml
from ansible_samples import PLACES, contested

from pinledger.discovery import unread_in_ansible

VLLM = "vllm/vllm-openai:v0.22.0"
DEFAULTS, TASKS = "roles/llm/defaults/main.yml", "roles/llm/tasks/main.yml"
UNIT = "roles/llm/templates/llm.service.j2"
WRITE_UNIT = "- template: {src: llm.service.j2, dest: /etc/systemd/system/llm.service}\n"
SERVE = "/usr/bin/llama-server -m /m.gguf -c {{ ctx }}"
SITE = {"site.yml": "- hosts: gpu\n  roles: [llm]\n", "inventory.ini": "[gpu]\na\nb\nc\n"}
VAULT = "$ANSIBLE_VAULT;1.1;AES256\n3031\n"


def unit(command=SERVE, defaults="ctx: 8192\n", tasks=WRITE_UNIT):
    return {DEFAULTS: defaults, TASKS: tasks, UNIT: f"[Service]\nExecStart={command}\n"}


def written(destination, content, more=""):
    """A role that writes one template."""
    task = f"- template: {{src: t.j2, dest: '{destination}'}}\n{more}"
    return {DEFAULTS: "ctx: 8192\n", TASKS: task, "roles/llm/templates/t.j2": content}


def task(text):
    return {DEFAULTS: "ctx: 8192\n", TASKS: text}


def windows(repo):
    return {server["name"]: server["knobs"]["window"]["value"] for server in repo.json("scan")["servers"]}


def only(repo):
    (server,) = repo.json("scan")["servers"]
    return server


COMPOSE = f"services:\n  llm:\n    image: {VLLM}\n    command: org/m --max-model-len @\n"
POD = f"{{apiVersion: v1, kind: Pod, metadata: {{name: llm}}, spec: {{containers: [{{name: llm, image: '{VLLM}', args: [org/m, --max-model-len, '{{{{ ctx | string }}}}']}}]}}}}"
SCRIPT = "- template: {src: t.j2, dest: /opt/llm/run.sh}\n"
# fmt: off
WAYS = {
    "unit": unit(),
    "unit with CRLF and a byte-order mark": {path: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for path, text in unit().items()},
    "program in a variable": unit("{{ program }} {{ flags | join(' ') }}", "ctx: 8192\nprogram: /bin/llama-server\nflags: [-m, /m.gguf, -c, '{{ ctx }}']"),
    "included template": unit("{% include 'part.j2' %}") | {"roles/llm/templates/part.j2": SERVE},
    "drop-in": written("/etc/systemd/system/ollama.service.d/a.conf", '[Service]\nEnvironment="OLLAMA_CONTEXT_LENGTH={{ ctx }}"\n'),
    "quadlet": written("{{ ansible_env.HOME }}/.config/containers/systemd/llm.container", f"[Container]\nImage={VLLM}\nExec=org/m --max-model-len {{{{ ctx }}}}\n"),
    "Compose": written("/opt/llm/compose.yaml", COMPOSE.replace("@", "{{ ctx }}")),
    "Compose with a rendered .env": written("/opt/llm/.env", "CTX={{ ctx }}\n", "- copy: {src: stack/, dest: /opt/llm}\n") | {"roles/llm/files/stack/compose.yaml": COMPOSE.replace("@", "${CTX:-1024}")},
    "Compose with the task's files": written("/opt/llm/a.yml", COMPOSE.replace("@", "1024"), "- copy: {dest: /opt/llm/b.yml, content: 'services: {llm: {command: org/m --max-model-len {{ ctx }} }}'}\n- docker_compose_v2: {project_src: /opt/llm, files: [a.yml, b.yml]}"),
    "Compose with the task's environment": written("/opt/llm/compose.yaml", COMPOSE.replace("@", "${CTX:-1024}"), "- docker_compose_v2: {project_src: /opt/llm}\n  environment: {CTX: '{{ ctx }}'}"),
    "Compose definition": task(f"- community.docker.docker_compose_v2:\n    definition: {{services: {{llm: {{image: '{VLLM}', command: [org/m, --max-model-len, '{{{{ ctx | string }}}}']}}}}}}"),
    "Compose definition from a template": task("""- docker_compose_v2: {definition: "{{ lookup('template', 't.j2') | from_yaml }}"}""") | {"roles/llm/templates/t.j2": COMPOSE.replace("@", "{{ ctx }}")},
    "env file": unit("/usr/bin/llama-server -m /m.gguf -c $CTX\nEnvironmentFile=/etc/default/llm", tasks=WRITE_UNIT + "- copy: {dest: /etc/default/llm, content: 'CTX={{ ctx }}'}"),
    "script": written("/usr/local/bin/llm", f"#!/bin/sh\nexec {SERVE}\n"),
    "script behind a unit": unit("/opt/llm/run.sh", tasks=WRITE_UNIT + SCRIPT) | {"roles/llm/templates/t.j2": f"#!/bin/sh\nexec {SERVE}\n"},
    "config file": unit("/usr/bin/vllm serve org/m --config /etc/llm.yaml", tasks=WRITE_UNIT + "- copy: {dest: /etc/llm.yaml, content: 'max-model-len: {{ ctx }}'}"),
    "llama-swap": written("/etc/llama-swap/config.yaml", f"models:\n  llm:\n    cmd: {SERVE} --port ${{PORT}}\n"),
    "inline unit": task(f"- ansible.builtin.copy:\n    dest: /etc/systemd/system/llm.service\n    content: |\n      [Service]\n      ExecStart={SERVE}\n"),
    "lineinfile": task("- lineinfile:\n    path: /etc/systemd/system/ollama.service\n    line: Environment=OLLAMA_CONTEXT_LENGTH={{ ctx }}\n"),
    "ini_file": task("- ini_file: {path: /etc/systemd/system/ollama.service.d/a.conf, section: Service, option: Environment, value: 'OLLAMA_CONTEXT_LENGTH={{ ctx }}'}"),
    "docker_container": task(f"- docker_container: {{name: llm, image: '{VLLM}', command: 'org/m --max-model-len {{{{ ctx }}}}'}}"),
    "podman_container": task(f"- containers.podman.podman_container: {{name: llm, state: quadlet, image: '{VLLM}', command: [org/m, --max-model-len, '{{{{ ctx }}}}']}}"),
    "shell": task(f"- shell: nohup {SERVE} > log &"),
    "command": task(f"- command: docker run -d {VLLM} org/m --max-model-len {{{{ ctx }}}} chdir=/opt"),
    "command with argv": task("- command: {argv: [/usr/bin/llama-server, -m, /m.gguf, -c, '{{ ctx }}']}"),
    "k8s definition": task(f"- kubernetes.core.k8s:\n    definition: {POD}"),
    "k8s template": task("- k8s: {template: t.j2}") | {"roles/llm/templates/t.j2": POD},
}
# fmt: on


@pytest.mark.parametrize("way", WAYS)
def test_server_is_read_and_set_edits_its_variable(repo, way):
    window = only(repo.write(WAYS[way]))["knobs"]["window"]
    assert (window["value"], window["path"], window["line"]) == (8192, DEFAULTS, 1)
    assert "server-unread" not in repo.rules() and repo.run("check").code == 0
    before = repo.read(DEFAULTS)
    assert repo.run("set", "ctx=4096").code == 0
    assert repo.read(DEFAULTS) == before.replace("8192", "4096")


@pytest.mark.parametrize("count", range(1, len(PLACES) + 1), ids=PLACES)
def test_variables_win_in_ansibles_order(repo, count):
    assert windows(repo.write(contested(count))) == {"llm": 1024 * count}


def test_hosts_with_different_values_are_different_servers(repo):
    assert windows(repo.write(unit() | SITE)) == {"llm": 8192}
    assert windows(repo.write({"host_vars/b.yml": "ctx: 2048"})) == {"llm@a": 8192, "llm@b": 2048}
    assert repo.run("set", "llm@b.window=1024").code == 0
    assert (repo.read("host_vars/b.yml"), repo.read(DEFAULTS)) == ("ctx: 1024", "ctx: 8192\n")


def test_set_edits_a_share_and_an_images_tag(repo):
    container = (
        "{name: llm, image: 'vllm/vllm-openai:{{ tag }}', command: 'org/m --gpu-memory-utilization {{ share }}'}"
    )
    repo.write({TASKS: f"- docker_container: {container}", DEFAULTS: "tag: v0.22.0\nshare: 0.90\n"})
    assert repo.run("set", "tag=v0.21.0", "share=0.85").code == 0
    assert repo.read(DEFAULTS) == "tag: v0.21.0\nshare: 0.85\n"


def test_each_inventory_is_read_by_itself(repo):
    hosts = "all: {children: {gpu: {hosts: {'g[1:2]': {ctx: @}}}, web: {hosts: {w: {ctx: 1}}}}}"
    repo.write(unit() | {"site.yml": "- hosts: all:!web\n  roles: [llm]"})
    repo.write({f"inventories/{name}/hosts.yml": hosts.replace("@", n) for name, n in (("a", "512"), ("b", "256"))})
    assert windows(repo) == {"llm@a-g1": 512, "llm@b-g1": 256}


def test_group_variables_count_without_an_inventory(repo):
    repo.write(
        unit() | {"site.yml": SITE["site.yml"], "group_vars/gpu.yml": "ctx: 512", "group_vars/web.yml": "ctx: 1"}
    )
    assert windows(repo) == {"llm": 512}


def test_servers_of_different_hosts_do_not_share_a_card(repo):
    service = f"  @:\n    image: {VLLM}\n    command: org/m --gpu-memory-utilization {{{{ share }}}}\n    environment: [CUDA_VISIBLE_DEVICES=0]\n"
    files = written("/opt/compose.yaml", "services:\n" + service.replace("@", "one")) | SITE
    repo.write(files | {DEFAULTS: "share: 0.6", "host_vars/b.yml": "share: 0.45"})
    assert repo.rules() == []
    repo.write({"roles/llm/templates/t.j2": "services:\n" + service.replace("@", "one") + service.replace("@", "two")})
    assert [(f["severity"], f["path"]) for f in repo.findings()] == [("error", DEFAULTS)]


def test_loop_gives_a_server_for_each_item_whose_condition_holds(repo):
    defaults = "models: [{name: a, ctx: 512, use: yes}, {name: b, ctx: 256, use: no}]"
    tasks = WRITE_UNIT.replace("/etc/systemd/system/llm.service", "'/etc/{{ item.name }}.service'")
    repo.write(unit(SERVE.replace("ctx", "item.ctx"), defaults, tasks + "  loop: '{{ models }}'\n  when: item.use"))
    assert [(s["name"], s["active"], s["argv"][-1]) for s in repo.json("scan")["servers"]] == [("a", True, "512"), ("b", False, "256")]  # fmt: skip


def test_role_that_is_included_in_a_loop(repo):
    play = "- hosts: all\n  tasks:\n    - include_role: {name: llm}\n      vars: {ctx: '{{ item.value }}'}\n      with_dict: {a: 512, b: 256}"
    assert sorted(windows(repo.write(unit() | {"site.yml": play})).values()) == [256, 512]


def test_fact_that_a_loop_builds_up(repo):
    build = "- set_fact: {flags: '{{ flags | default([]) + item }}'}\n  loop: [[-m, /m.gguf], [-c, 512]]\n"
    assert windows(repo.write(unit("llama-server {{ flags | join(' ') }}", tasks=build + WRITE_UNIT))) == {"llm": 512}


def test_container_has_its_limits_and_cards(repo):
    settings = (
        "memory: 1g, shm_size: 2g, ulimits: ['memlock:-1:-1'], ipc_mode: '{{ omit }}', device_requests: [{count: 1}]"
    )
    repo.write(task(f"- docker_container: {{name: llm, image: '{VLLM}', command: org/m -tp 2, {settings}}}"))
    ledger = "version: 1\nsources:\n  llm: {file: roles/llm/tasks/main.yml, server: llm}\nguards:\n  g: llm.container.shm_size > llm.container.memory_limit"
    assert repo.write({"ledger.yaml": ledger}).rules() == ["ranks-above-gpus"]


# fmt: off
UNKNOWN = {
    "vault value": unit(defaults="ctx: !vault |\n  " + VAULT.replace("\n", "\n  ")),
    "file of secrets": unit(SERVE.replace("ctx", "vault_ctx | default(1)")) | SITE | {"group_vars/all/vault.yml": VAULT},
    "encrypted group": unit() | SITE | {"group_vars/gpu.yml": VAULT},
    "file that is not committed": unit() | {"site.yml": "- hosts: all\n  vars_files: [local.yml]\n  roles: [llm]"},
    "prompt": unit() | {"site.yml": "- hosts: all\n  vars_prompt: [{name: ctx}]\n  roles: [llm]"},
    "lookup": unit(defaults="""ctx: "{{ lookup('pipe', 'touch ran') }}" """),
    "fact": unit(defaults="ctx: '{{ 512 if ansible_memtotal_mb < 9000 else 1024 }}'"),
    "undefined": unit(defaults=""),
    "circular": unit(defaults="ctx: '{{ other }}'\nother: '{{ ctx }}'"),
    "left empty for the user": unit(defaults="ctx: ''"),
    "result of a task": unit(tasks="- command: nproc\n  register: ctx\n" + WRITE_UNIT),
    "fact under a condition": unit(tasks="- set_fact: {ctx: 1}\n  when: ansible_os_family == 'Debian'\n" + WRITE_UNIT),
    "variables chosen by a fact": unit(tasks="- include_vars: '{{ ansible_os_family }}.yml'\n" + WRITE_UNIT) | {"roles/llm/vars/Debian.yml": "ctx: 1"},
    "flag under a condition": unit("/usr/bin/llama-server -m /m.gguf {% if ansible_gpu %}-c 512{% endif %}"),
    "flags of an unknown list": unit("/usr/bin/llama-server -m /m.gguf {% for flag in flags %}{{ flag }} {% endfor %}"),
    "variable under a condition": unit("llama-server -m /m.gguf\nEnvironment=LLAMA_ARG_CTX_SIZE=256\n{% if ansible_gpu %}\nEnvironment=LLAMA_ARG_CTX_SIZE=512\n{% endif %}"),
    "condition in a script": written("/opt/run.sh", "#!/bin/sh\nC=1\nif [ {{ ansible_gpu }} = a ]; then C=2; fi\nllama-server -m /m.gguf -c $C"),
    "in Compose": written("/opt/compose.yaml", COMPOSE.replace("@", "{{ a }}\n    shm_size: {{ b }}\n    ports: ['{{ c }}:8000']\n    restart: {{ d }}")),
}
# fmt: on


@pytest.mark.parametrize("case", UNKNOWN)
def test_what_is_not_known_is_unresolved_and_no_fault(repo, case):
    server = only(repo.write(UNKNOWN[case]))
    assert server["knobs"]["window"]["value"] is None
    assert repo.rules() == [] and not (repo.root / "ran").exists()


def test_flags_outside_an_unknown_condition_stay_known(repo):
    server = only(repo.write(unit(SERVE + "{% if ansible_gpu %} --mlock{% else %} --no-such-flag{% endif %}")))
    assert server["argv"][3:5] == ["-c", "8192"] and repo.run("check").code == 0


def test_file_of_secrets_leaves_other_variables_known(repo):
    assert windows(repo.write(unit() | SITE | {"group_vars/all/vault.yml": VAULT})) == {"llm": 8192}


def test_finding_points_at_the_variable(repo):
    (finding,) = repo.write(unit(defaults="\nport: 1\nctx: lots")).findings()
    assert (finding["severity"], finding["path"], finding["line"]) == ("error", DEFAULTS, 2)


def test_line_that_a_block_tag_swallows_is_found(repo):
    command = "/usr/bin/vllm serve org/m --port 1 {% if true %}--enforce-eager {% endif %}\nRestart=always"
    (finding,) = repo.write(unit(command)).findings()
    assert (finding["rule"], finding["path"], finding["line"]) == ("argument-stray", UNIT, 3)


def test_fault_of_a_skipped_task_is_only_a_warning(repo):
    repo.write(unit(defaults="ctx: lots", tasks=WRITE_UNIT + "  when: false"))
    assert [finding["severity"] for finding in repo.findings()] == ["warning"]


@pytest.mark.parametrize(
    "definition",
    [
        f"k8s: {{definition: {POD.replace(' | string', '')}}}",
        f"docker_compose_v2: {{definition: {{services: {{llm: {{image: '{VLLM}', command: [m, --seed, '{{{{ ctx }}}}']}}}}}}}}",
    ],
)
@pytest.mark.parametrize(("value", "severity"), [("8192", "warning"), ("[1]", "error")])
def test_a_number_for_text_only_warns_since_older_releases_gave_text(repo, definition, value, severity):
    found = repo.write({DEFAULTS: f"ctx: {value}", TASKS: f"- {definition}"}).findings()
    assert [f["severity"] for f in found if f["rule"] in ("k8s-not-a-string", "compose-refused")] == [severity]


def test_only_the_roles_that_use_a_variable_are_searched_for_its_server(repo, monkeypatch):
    searched, has_server = [], unread_in_ansible._has_server
    monkeypatch.setattr(
        unread_in_ansible, "_has_server", lambda *given: searched.append(given[1]) or has_server(*given)
    )
    repo.write(unit("{{ command }}", defaults="{}") | SITE | {"roles/db/tasks/main.yml": "- debug: {msg: '{{ db }}'}"})
    assert repo.write({"group_vars/gpu.yml": f"command: vllm serve org/m\nimage: {VLLM}"}).rules() == ["server-unread"]
    repo.edit(UNIT, "[Service]", "# {{ image }}\n[Service]")
    assert repo.rules() == []
    assert searched
    assert all(path.startswith("roles/llm/") for path in searched)


def test_bad_template_is_an_error_on_its_line(repo):
    found = repo.write(unit(SERVE + "{% if %}")).findings()
    assert ("syntax", UNIT, 2) in [(f["rule"], f["path"], f["line"]) for f in found]


@pytest.mark.parametrize(("path", "text"), [("group_vars/gpu.yml", "ctx: ["), ("site.yml", "- hosts: gpu\n  roles: [")])
def test_broken_file_that_a_server_depends_on_is_an_error(repo, path, text):
    assert [(f["rule"], f["path"]) for f in repo.write(unit() | SITE | {path: text}).findings()] == [("syntax", path)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"], ids=repr)
def test_inventory_as_people_save_it(repo, line_end):
    inventory = line_end.join(["# GPUs", "[gpu]", "a:22  # one", "", "[gpu:vars]", "ctx = 512 # checked", ""])
    assert windows(repo.write(unit() | SITE | {"inventory.ini": inventory.encode()})) == {"llm": 512}


def test_bad_template_of_another_program_is_passed_over(repo):
    other = {"roles/web/tasks/main.yml": WRITE_UNIT, "roles/web/templates/llm.service.j2": "{% if %}"}
    assert repo.write(unit() | other).rules() == []


# fmt: off
UNREAD = {
    "template that no task names": (UNIT, unit(tasks="- debug: {msg: hello}")),
    "too many conditions": (UNIT, unit(SERVE + "".join(f"{{% if ansible_{n} %}} -t {n}{{% endif %}}" for n in range(9)))),
    "edit that is not followed": (UNIT, unit(tasks=WRITE_UNIT + "- replace: {path: /etc/systemd/system/llm.service, regexp: a, replace: b}")),
    "module that is not read": (TASKS, task(f"- docker_container: {{name: web, image: nginx}}\n- docker_swarm_service:\n    image: {VLLM}")),
    "role from elsewhere": ("group_vars/all.yml", SITE | {"group_vars/all.yml": f"llm_image: {VLLM}"}),
    "env file of a packaged unit": ("roles/llm/templates/t.j2", written("/etc/default/llm", "LLAMA_ARG_CTX_SIZE={{ ctx }}\n")),
}
# fmt: on


@pytest.mark.parametrize("case", UNREAD)
def test_server_that_is_missed_is_reported(repo, case):
    path, files = UNREAD[case]
    assert [f["path"] for f in repo.write(files).findings() if f["rule"] == "server-unread"] == [path]


def test_variable_that_a_server_uses_is_no_second_server(repo):
    repo.write(task("- docker_container: {name: llm, image: '{{ llm_image }}', command: org/m --host 0.0.0.0}") | SITE)
    assert repo.write({DEFAULTS: f"llm_image: {VLLM}", "group_vars/gpu.yml": f"llm_image: {VLLM}"}).rules() == []


def test_naming_a_file_of_variables_checks_its_servers(repo):
    repo.write(unit() | SITE | {"group_vars/gpu.yml": "ctx: lots"})
    assert [finding["path"] for finding in repo.findings("group_vars/gpu.yml")] == ["group_vars/gpu.yml"]


def test_ledger_guards_a_server_and_diff_follows_its_variable(repo):
    ledger = f"version: 1\nsources:\n  llm: {{file: {UNIT}, server: llm}}\nguards:\n  small: llm.window <= 8192\n"
    repo.write(unit() | SITE | {"ledger.yaml": ledger})
    assert repo.run("update").code == 0 and repo.run("check").code == 0
    repo.commit()
    repo.write({"group_vars/gpu.yml": "ctx: 16384"})
    assert [finding["guard"] for finding in repo.findings("--base", "main")] == ["small"]
    assert "16,384" in repo.run("diff", "main").out


def test_diff_follows_a_variable_without_a_ledger(repo):
    repo.write(unit() | SITE).commit()
    repo.edit(DEFAULTS, "8192", "16384").commit()
    assert "16,384" in repo.run("diff", "HEAD~1").out


def test_repository_without_ansible_does_not_import_jinja(repo):
    repo.write({"templates/compose.yaml": COMPOSE.replace("@", "1"), "list.yml": "- a: 1", "a.yaml.j2": "{{ a }}"})
    code = "import sys; from pinledger.commands.main import main; main(['check', 'templates']); main(['check']); sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=repo.root, env=os.environ).returncode == 0


def test_module_defaults_give_the_arguments_that_a_task_leaves_out(repo):
    def defaults(window):
        arguments = {"image": VLLM, "command": f"org/m --max-model-len {window}"}
        return {"module_defaults": {"community.docker.docker_container": arguments}}

    tasks = [
        {"docker_container": {"name": "play"}},
        {"block": [{"docker_container": {"name": "block"}}], **defaults(2048)},
        {"docker_container": {"name": "own", "command": "org/m --max-model-len 4096"}},
    ]
    repo.write({"site.yml": yaml.safe_dump([{"hosts": "all", **defaults(1024), "tasks": tasks}], sort_keys=False)})
    assert windows(repo) == {"play": 1024, "block": 2048, "own": 4096}
