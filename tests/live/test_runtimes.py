"""Containers, pods, units and scripts against the repository."""

import contextlib
import subprocess
import sys

import pytest
from live_samples import compose, container, verified, vllm


@pytest.fixture
def server(machine):
    return machine.serve(vllm())


def test_a_matching_container_passes_and_is_only_read(repo, machine, server):
    repo.write({"compose.yaml": compose(server.port)})
    machine.docker(
        container(server.port, "--max_model_len=32K --model org/model", "docker.io/vllm/vllm-openai:v0.22.0")
    )
    (row,) = repo.json("verify")["servers"]
    assert (row["status"], row["path"], verified(repo)) == ("matches", "compose.yaml", (0, []))
    assert {"model", "window", "image", "max_model_len"} <= {one["subject"] for one in row["compared"] if one["agrees"]}
    verbs = ("context inspect", "ps ", "container inspect", "image inspect", "logs ")
    assert all(call.startswith(verbs) for call in machine.calls("docker"))


@pytest.mark.parametrize(
    ("more", "running", "said", "line"),
    [
        ("", {"image": "vllm/vllm-openai:v0.21.0"}, "image is vllm/vllm-openai:v0.21.0", 3),
        ("", {"command": "org/model"}, "max_model_len is not set, and in the repository it is 32,768", 4),
        ("", {"command": "org/model --max-model-len 32768 --enforce-eager"}, "enforce_eager is true", 2),
        ("", {"command": "org/model --max-model-len 32768 --own-flag hunter2"}, "own_flag is set", 2),
        ("", {"status": "exited"}, "is not running: container repo-llm-1 is exited", 2),
        ("    mem_limit: 8g\n", {"memory": 4 * 2**30}, "memory limit is 4,096 MiB", 6),
        ("    environment: [NCCL_DEBUG=INFO]\n", {"env": ["NCCL_DEBUG=hunter2"]}, "NCCL_DEBUG is another value", 2),
    ],
)
def test_a_difference_points_at_its_line(repo, machine, server, more, running, said, line):
    repo.write({"compose.yaml": compose(server.port, more=more)})
    machine.docker(container(server.port, **running))
    (finding,) = repo.json("verify")["findings"]
    assert (finding["rule"], finding["line"], said in finding["message"]) == ("live-differs", line, True), finding
    result = repo.run("verify")
    assert (result.code, "hunter2" in result.out) == (1, False)


def test_a_default_that_is_spelt_out_and_the_images_own_variables_are_no_difference(repo, machine, server):
    repo.write({"compose.yaml": compose(server.port)})
    variables = ["VLLM_API_KEY=x", "VLLM_USAGE_SOURCE=image"]
    command = "org/model --max-model-len 32768 --tensor-parallel-size 1"
    machine.docker(container(server.port, command, env=variables), image={"Config": {"Env": variables[1:]}})
    assert verified(repo) == (0, [])


@pytest.mark.parametrize(
    ("digests", "code"), [(["vllm/vllm-openai@sha256:aa"], 0), (["vllm/vllm-openai@sha256:bb"], 1)]
)
def test_a_digest_decides(repo, machine, server, digests, code):
    repo.write({"compose.yaml": compose(server.port, image="vllm/vllm-openai:v0.22.0@sha256:aa")})
    machine.docker(container(server.port), image={"RepoDigests": digests})
    assert verified(repo)[0] == code


@pytest.mark.parametrize(("seqs", "code"), [(8, 0), (4, 1)])
def test_a_command_is_read_through_its_shell(repo, machine, server, seqs, code):
    script = "exec vllm serve org/model --max-num-seqs $SEQS"
    more = "    entrypoint: [sh, -c]\n    environment: {SEQS: 8}\n"
    repo.write({"compose.yaml": compose(server.port, f"['{script.replace('$', '$$')}']", more=more)})
    machine.docker(container(server.port, [script], entrypoint=["sh", "-c"], env=[f"SEQS={seqs}"]))
    result, messages = verified(repo)
    assert (result, any("max_num_seqs is 4" in message for message in messages)) == (code, bool(code)), messages


def test_what_a_mounted_script_exports_is_no_difference(repo, machine, server):
    more = "    entrypoint: [/start.sh]\n    volumes: ['./start.sh:/start.sh']\n"
    script = "#!/bin/sh\nexport NCCL_DEBUG=INFO\nexec vllm serve org/model\n"
    repo.write({"compose.yaml": compose(server.port, "[]", more=more), "start.sh": script})
    machine.docker(container(server.port, [], entrypoint=["/start.sh"]))
    assert verified(repo) == (0, [])


def test_the_log_tells_what_a_mounted_config_held_at_the_start(repo, machine, server):
    more = "    volumes: ['./vllm.yaml:/c.yaml']\n"
    repo.write(
        {
            "compose.yaml": compose(server.port, "org/model --config /c.yaml", more=more),
            "vllm.yaml": "max-num-seqs: 8\n",
        }
    )
    log = "INFO non-default args: {'model': 'org/model', 'max_num_seqs': 4}"
    machine.docker(container(server.port, "org/model --config /c.yaml"), log=log)
    (finding,) = repo.json("verify")["findings"]
    assert (finding["rule"], finding["path"]) == ("live-differs", "vllm.yaml")


def test_each_hosts_folder_gets_only_its_own_container(repo, machine, server):
    repo.write({"a/compose.yaml": compose(server.port, "org/other"), "b/compose.yaml": compose(server.port)})
    machine.docker(container(server.port, project="b", file="/srv/deploy/b/compose.yaml"))
    assert [row["status"] for row in repo.json("verify")["servers"]] == ["unreached", "matches"]
    assert verified(repo, "b") == (0, [])
    assert repo.run("verify", cwd="b").code == 0


def test_a_script_is_not_blamed_for_the_container_on_its_port(repo, machine, server):
    repo.write({"compose.yaml": compose(server.port), "try.sh": f"#!/bin/sh\nvllm serve org/x --port {server.port}\n"})
    machine.docker(container(server.port))
    code, (message,) = verified(repo)
    assert (code, message) == (2, "try is not verified: what runs in its place is more like llm of compose.yaml")


def test_two_servers_in_one_container_are_each_compared_with_their_own_command(repo, machine, server):
    second = machine.serve(vllm("org/b"))
    script = "vllm serve org/model --port 8000 & vllm serve org/b --port 8001"
    text = compose(server.port, f"['{script}']", more="    entrypoint: [sh, -c]\n")
    repo.write({"compose.yaml": text.replace(":8000']", f":8000', '{second.port}:8001']")})
    running = container(server.port, [script], entrypoint=["sh", "-c"])
    running["NetworkSettings"]["Ports"]["8001/tcp"] = [{"HostIp": "", "HostPort": str(second.port)}]
    machine.docker(running, log="INFO non-default args: {'model': 'org/b'}")
    assert [row["status"] for row in repo.json("verify")["servers"]] == ["matches", "matches"]


def test_globbed_servers_are_verified(repo, machine, server):
    ledger = "version: 1\nsources:\n  all: {file: '*/compose.yaml', server: '*'}\n"
    repo.write({"ledger.yaml": ledger, "b/compose.yaml": compose(server.port, "org/model --max-model-len 8192")})
    machine.docker(container(server.port))
    for arguments in ([], ["all"], ["llm"], ["--ledger", "."]):
        code, (message,) = verified(repo, *arguments)
        assert (code, "window is 32,768" in message) == (1, True)


def test_an_alternative_is_idle_only_while_another_runs(repo, machine, server):
    run = "docker run --name {0} -p {1}:8000 vllm/vllm-openai:v0.22.0 org/{0}"
    cases = "".join(f"{name}) {run.format(name, server.port)};;\n" for name in ("model", "other"))
    repo.write({"run.sh": f'#!/bin/sh\ncase "$1" in\n{cases}esac\n'})
    machine.docker()
    assert [row["status"] for row in repo.json("verify")["servers"]] == ["unreached", "unreached"]
    machine.docker(container(server.port, "org/model", service="", name="model"))
    assert [row["status"] for row in repo.json("verify")["servers"]] == ["matches", "idle"]


def test_a_service_under_a_profile_may_be_off(repo, machine, server):
    spare = "  spare:\n    image: vllm/vllm-openai:v0.22.0\n    command: org/x\n    profiles: [spare]\n"
    repo.write({"compose.yaml": compose(server.port, more=spare)})
    machine.docker(container(server.port))
    assert ([row["status"] for row in repo.json("verify")["servers"]], verified(repo)[0]) == (["matches", "idle"], 0)
    assert verified(repo, "spare")[0] == 2


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        (None, "neither docker nor podman is on PATH"),
        ({}, "docker failed: it has no answer to that"),
        ({"ps": "id", "container inspect": "[1]"}, "is not the JSON"),
        ({"context": "ssh://me@elsewhere.invalid"}, "docker is set to use another machine"),
        ({"context": "", "ps": None}, "docker gave no answer in 2 s"),
    ],
)
def test_a_matching_engine_is_no_pass_without_its_runtime(repo, machine, server, answers, said):
    repo.write({"compose.yaml": compose(server.port)})
    if answers is not None:
        machine.program("docker", answers)
    code, (message,) = verified(repo, "--timeout", "2")
    assert (code, said in message, bool(server.seen)) == (2, True, True), message


def test_a_difference_is_exit_1_even_if_something_was_not_reached(repo, server):
    repo.write({"compose.yaml": compose(server.port, "org/other")})
    assert verified(repo)[0] == 1


def test_a_quadlet_is_found_by_its_name_in_podman(repo, machine, server):
    unit = f"[Container]\nImage=docker.io/vllm/vllm-openai:v0.22.0\nExec=org/model --max-num-seqs 8\nPublishPort={server.port}:8000\n"
    repo.write({"llm.container": unit})
    running = container(
        server.port, "org/model --max-num-seqs 4", service="", name="systemd-llm", entrypoint="vllm serve"
    )
    machine.docker(running, name="podman")
    assert verified(repo) == (1, ["llm's max_num_seqs is 4, and in the repository it is 8"])


DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: llm, namespace: ai}
spec:
  template:
    metadata: {labels: {app: llm}}
    spec:
      containers:
        - {name: vllm, image: "vllm/vllm-openai:v0.22.0", args: [org/model, --max-num-seqs=8]}
"""


def pod(name="llm-5d8f7b6c9d-x2x7q", seqs="8", state=None, **metadata):
    own = {"name": "vllm", "image": "vllm/vllm-openai:v0.22.0", "args": ["org/model", "--max-num-seqs=$(SEQS)"]}
    containers = [{"name": "proxy", "image": "envoy"}, own | {"env": [{"name": "SEQS", "value": seqs}]}]
    status = {"phase": "Running", "containerStatuses": [{"name": "vllm", "state": state or {"running": {}}}]}
    return {
        "metadata": {"name": name, "namespace": "ai", **metadata},
        "spec": {"containers": containers},
        "status": status,
    }


@pytest.mark.parametrize(
    ("pods", "code", "said"),
    [
        ([pod()], 0, ""),
        ([pod(), pod("llm-6d8f7b6c9d-bbbbb", "4")], 1, "max_num_seqs is 4"),
        (
            [pod(), pod("llm-6d8f7b6c9d-bbbbb", "4", deletionTimestamp="now"), pod("llm-canary-6d8f7b6c9d-bbbbb", "4")],
            0,
            "",
        ),
        ([pod(state={"waiting": {"reason": "CrashLoopBackOff"}})], 1, "is CrashLoopBackOff"),
        ([], 2, "the cluster has no pod of it"),
    ],
)
def test_pods(repo, machine, pods, code, said):
    repo.write({"llm.yaml": DEPLOYMENT})
    proxied = {f":8000/proxy{path}": answer for path, answer in vllm().items()}
    machine.program("kubectl", {"get pods --namespace=ai --selector=app=llm": {"items": pods}, "logs": "", **proxied})
    result, messages = verified(repo, "--context", "prod")
    assert (result, [said in message for message in messages]) == (code, [True] * bool(said)), messages
    assert all(call.startswith(("--context=prod get ", "--context=prod logs ")) for call in machine.calls("kubectl"))


def test_kubectl_is_not_run_unasked(repo, machine, server):
    repo.write({"llm.yaml": DEPLOYMENT})
    machine.program("kubectl", {})
    assert (verified(repo)[0], verified(repo, "--url", server.url)[0], machine.calls("kubectl")) == (2, 0, [])


@contextlib.contextmanager
def process(machine, words, env):
    """A process whose command line is that of `vllm serve`, and which only waits."""
    machine.file("vllm", "import sys\nprint(flush=True)\nsys.stdin.read()\n")
    argv = [sys.executable, str(machine.folder / "vllm"), "serve", *words.split()]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as running:
        running.stdout.readline()
        yield running


@pytest.mark.parametrize(
    ("flags", "value", "state", "said"),
    [
        ("--max-num-seqs 8", "1", "active", ""),
        ("--max-num-seqs 4", "1", "active", "max_num_seqs is 4"),
        ("--max-num-seqs 8", "0", "active", "CUDA_VISIBLE_DEVICES is another value"),
        ("--max-num-seqs 8", "1", "failed", "unit llm.service is failed"),
    ],
)
@pytest.mark.parametrize("manager", ["--system", "--user"])
def test_a_unit_is_compared_with_its_process(repo, machine, server, manager, flags, value, state, said):
    common = f"org/model --port {server.port}"
    unit = f"[Service]\nEnvironment=CUDA_VISIBLE_DEVICES=1\nExecStart=/opt/bin/vllm serve {common} --max-num-seqs 8\n"
    repo.write({"llm.service": unit})
    with process(machine, f"{common} {flags}", {"CUDA_VISIBLE_DEVICES": value}) as running:
        shown = f"MainPID={running.pid}\nId=llm.service\nLoadState=loaded\nActiveState={state}\nInvocationID=ab"
        machine.program("systemctl", {manager: shown, "show": "Id=llm.service\nLoadState=not-found"})
        machine.program("journalctl", {"_SYSTEMD_INVOCATION_ID=ab": ""})
        code, messages = verified(repo)
    assert (code, [said in message for message in messages]) == (int(bool(said)), [True] * bool(said)), messages


def test_a_script_whose_port_is_closed_is_no_pass(repo, machine):
    repo.write({"serve.sh": f"#!/bin/sh\nvllm serve org/model --port {machine.closed_port()}\n"})
    assert verified(repo) == (2, ["serve is not verified: nothing listens on its port"])


def test_servers_that_are_unreached_for_one_reason_share_a_finding(repo):
    repo.write({"a.yaml": DEPLOYMENT, "b.yaml": DEPLOYMENT})
    printed = repo.run("verify").out
    assert (printed.count("error["), "2 servers are not verified" in printed, len(verified(repo)[1])) == (1, True, 2)


@pytest.mark.parametrize(("seqs", "code"), [(8, 0), (4, 1)])
def test_a_container_that_llama_swap_starts_is_read_from_its_command(repo, machine, seqs, code):
    command = "docker run --rm -p {}:8000 vllm/vllm-openai:v0.22.0 org/model --max-num-seqs {}"
    proxy = machine.serve(
        {"/running": {"running": [{"model": "m", "state": "ready", "cmd": command.format(5800, seqs)}]}}
    )
    own = {"command": "-config /app/config.yaml -listen :8000", "image": "ghcr.io/mostlygeek/llama-swap:cuda"}
    repo.write({"compose.yaml": compose(proxy.port, **own, more="    volumes: ['./config.yaml:/app/config.yaml']\n")})
    repo.write({"config.yaml": f"models:\n  m:\n    cmd: {command.format('${PORT}', 8)}\n"})
    machine.docker(container(proxy.port, **own))
    result, messages = verified(repo)
    assert (result, ["max_num_seqs is 4" in message for message in messages]) == (code, [True] * code), messages


def test_wrong_names_and_empty_repositories_are_no_pass(repo, server):
    assert verified(repo) == (2, ["found no model server"])
    repo.write({"compose.yaml": compose(server.port), "b/compose.yaml": compose(server.port)})
    assert "did you mean llm?" in repo.run("verify", "lllm").out
    assert "--url is for one server, and there are 2" in verified(repo, "--url", server.url)[1][0]
    assert verified(repo, "compose.yaml", "--url", server.url) == (0, [])


def test_the_json_keeps_the_keys_of_release_0_2(repo, machine, server):
    repo.write({"compose.yaml": compose(server.port)})
    machine.docker(
        container(server.port, "--max_model_len=32K --model org/model", "docker.io/vllm/vllm-openai:v0.22.0")
    )
    answer = repo.json("verify")
    assert {"version", "findings", "servers", "hosts"} <= answer.keys()
    assert {"name", "path", "line", "status", "not_asked", "compared"} <= answer["servers"][0].keys()
    assert {"subject", "running", "declared", "agrees", "from"} <= answer["servers"][0]["compared"][0].keys()
