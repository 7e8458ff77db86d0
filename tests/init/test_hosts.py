"""Which servers share a ledger, and the guards that it starts with."""

import json

import pytest
import yaml
from floor_samples import lock
from model_samples import checkpoint, write_files


def compose(*names, flags="--max-model-len 8192", **more):
    spec = {"image": "vllm/vllm-openai:v0.22.0", "ipc": "host", "gpus": "all", "command": f"org/m {flags}", **more}
    return json.dumps({"services": dict.fromkeys(names, spec)}, indent=1)


def pod(name, **selector):
    container = {"name": "s", "image": "vllm/vllm-openai:v0.22.0", "args": ["org/m", "--max-model-len=8192"]}
    spec = {"nodeSelector": selector, "containers": [container | {"resources": {"limits": {"nvidia.com/gpu": 1}}}]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def litellm(*limits):
    parameters = {"model": "openai/org/m", "api_base": "http://localhost:8000/v1"}
    rows = [
        {"model_name": f"m{n}", "litellm_params": parameters, "model_info": {"max_input_tokens": n}} for n in limits
    ]
    return json.dumps({"model_list": rows}, indent=1)


def ledgers(repo, files, *arguments):
    """Each ledger that `init` writes, once `check` has passed."""
    written = repo.write(files).json("init", *arguments)["written"]
    result = repo.run("check")
    assert result.code == 0, result.out
    return {path: yaml.safe_load(repo.read(path)) for path in written if path.endswith("ledger.yaml")}


def errors(repo):
    return sorted(finding["rule"] for finding in repo.findings() if finding["severity"] == "error")


def test_folders_of_services_are_one_host_and_folders_of_hosts_are_not(repo):
    files = {f"hosts/{host}/{name}/compose.yaml": compose(name) for host in ("a", "b") for name in ("chat", "code")}
    found = {path: list(ledger["sources"]) for path, ledger in ledgers(repo, files).items()}
    assert found == {"hosts/a/ledger.yaml": ["chat", "code"], "hosts/b/ledger.yaml": ["chat", "code"]}


def test_pods_are_sorted_by_their_selectors(repo):
    files = {"a.yaml": pod("a", node="big"), "b.yaml": pod("b", node="small"), "c.yaml": pod("c", node="big")}
    found = {path: list(ledger["sources"]) for path, ledger in ledgers(repo, files).items()}
    assert found == {"ledgers/big.ledger.yaml": ["a", "c"], "ledgers/small.ledger.yaml": ["b"]}


def test_each_host_of_an_inventory_has_its_ledger(repo):
    task = {
        "docker_container": {"name": "llm", "image": "vllm/vllm-openai:v0.22.0", "command": "m --max-model-len {{ n }}"}
    }
    files = {
        "inventory.yml": json.dumps({"all": {"hosts": {"one": {"n": 4096}, "two": {"n": 8192}}}}),
        "site.yml": yaml.safe_dump([{"hosts": "all", "tasks": [task]}]),
    }
    found = {path: ledger["sources"]["llm"]["server"] for path, ledger in ledgers(repo, files).items()}
    assert found == {"ledgers/one.ledger.yaml": "llm@one", "ledgers/two.ledger.yaml": "llm@two"}


def test_many_servers_are_gathered_without_the_archived_ones(repo):
    files = {f"models/m{n}/compose.yaml": compose(f"m{n}") for n in range(30)} | lock()
    (ledger,) = ledgers(repo, files | {"models/m1/old/compose.yaml": compose("old")}, "--gpu", "RTX 4090").values()
    assert ledger["sources"] == {"servers": {"file": "*/compose.yaml", "server": "*", "on_host": True}}
    assert len(ledger["guards"]) == 8
    assert len(repo.read("models/ledger.pins.yaml").splitlines()) < 60
    assert errors(repo.write({"models/new/compose.yaml": compose("new", flags="")})) == ["cannot-fit"]


def test_a_pattern_is_split_rather_than_match_an_example(repo):
    files = {f"{folder}/{n}.yaml": compose(f"{folder}{n}") for folder in ("a", "b", "examples") for n in range(5)}
    (ledger,) = ledgers(repo, files).values()
    assert [source["file"] for source in ledger["sources"].values()] == ["a/*.yaml", "b/*.yaml"]


@pytest.mark.parametrize(
    "files",
    [
        {"compose.example.yaml": compose("llm")},
        {"examples/compose.yaml": compose("llm")},
        {".env.example": "MAX_SEQS=4\n"},
        {"run.sh": 'exec llama-server --port 8080 "$@"\n'},
        {"run.sh": 'vllm serve "$1" --max-model-len "$2"\n'},
    ],
)
def test_nothing_is_written_for_examples_and_bare_wrappers(repo, files):
    said = repo.write(files).json("init")
    assert (said["written"], [entry["path"] for entry in said["left_out"]]) == ([], list(files))


def test_another_applications_env_file_is_left_out(repo):
    (ledger,) = ledgers(repo, {"compose.yaml": compose("llm"), "wiki/wiki.env": "PORT=80\n"}).values()
    assert list(ledger["sources"]) == ["llm"]


def test_a_window_below_a_client_is_stopped_where_it_only_warned(repo):
    repo.write({"compose.yaml": compose("llm", ports=["8000:8000"]), "litellm.yaml": litellm(6000, 8000)})
    assert errors(repo.edit("compose.yaml", "8192", "4096")) == []
    (ledger,) = ledgers(repo.edit("compose.yaml", "4096", "8192"), {}).values()
    assert ledger["guards"] == {"llm-covers-clients": "llm.largest_client <= llm.window"}
    assert errors(repo.edit("compose.yaml", "8192", "7000")) == ["llm-covers-clients"]


def test_a_client_that_is_too_large_today_gets_no_guard(repo):
    files = {"compose.yaml": compose("llm", ports=["8000:8000"]), "litellm.yaml": litellm(6000, 8000, 9000)}
    (ledger,) = ledgers(repo, files).values()
    assert ledger["guards"] == {"llm-covers-clients": 'llm.clients["LiteLLM/m8000"].input <= llm.window'}


def test_a_window_past_the_card_is_stopped(repo):
    (ledger,) = ledgers(repo, {"compose.yaml": compose("llm"), **lock()}, "--gpu", "RTX 4090").values()
    assert ledger["guards"] == {"llm-fits-card": "llm.memory.gpu <= llm.gpu_fraction * host.gpus.card0.memory"}
    assert errors(repo.edit("compose.yaml", "8192", "131072")) == ["llm-fits-card"]
    assert "weights and cache need at least" in repo.run("check").out


@pytest.mark.parametrize("limit", ["10 GiB", "100 * host.gpus.card0.memory and llm.window <= 8192"])
def test_an_overflow_is_said_beside_a_guard_that_fails_for_another_reason(repo, limit):
    ledgers(repo, {"compose.yaml": compose("llm"), **lock()}, "--gpu", "RTX 4090")
    repo.edit("ledger.yaml", "llm.gpu_fraction * host.gpus.card0.memory", limit)
    assert errors(repo.edit("compose.yaml", "8192", "131072")) == ["cannot-fit", "llm-fits-card"]


def test_the_servers_of_one_compose_file_share_the_card(repo):
    ledgers(repo, {"compose.yaml": compose("a", "b", flags="--gpu-memory-utilization 0.4")}, "--gpu", "RTX 4090")
    assert errors(repo.edit("compose.yaml", "0.4", "0.6")) == ["card-over-committed"]


@pytest.mark.parametrize("arguments", [[], ["--lock"]])
def test_models_are_locked_only_on_request(repo, arguments):
    write_files(repo.root / "m", checkpoint())
    repo.write({"run.sh": "vllm serve ./m --max-model-len 1024\n"})
    said = repo.run("init", "--gpu", "RTX 4090", *arguments).out
    assert (repo.root / "models.lock.yaml").exists() == bool(arguments) == ("run-fits-card" in repo.read("ledger.yaml"))
    assert ("Run `pinledger lock`" in said) != bool(arguments)
    assert repo.run("check").code == 0


def test_locking_for_one_folder_brings_no_error_to_another(repo):
    write_files(repo.root / "m", checkpoint())
    files = {"a/run.sh": "vllm serve ../m --max-model-len 1024\n", "b/run.sh": "vllm serve /models/absent\n"}
    assert list(ledgers(repo, files, "a", "--lock")) == ["a/ledger.yaml"]


def test_ansible_names_the_hosts_though_the_playbook_has_a_space_in_its_name(repo):
    container = "{name: llm, image: 'vllm/vllm-openai:v0.22.0', command: 'org/m --max-model-len {{ ctx }}'}"
    play = f"- hosts: all\n  tasks:\n    - docker_container: {container}\n"
    files = {"my site.yml": play, "inventory.ini": "a ctx=4096\nb ctx=8192\n"}
    assert sorted(ledgers(repo, files)) == ["ledgers/a.ledger.yaml", "ledgers/b.ledger.yaml"]
