import json
import re

import pytest
import yaml

COMPOSE = """
    services:
      llm:
        image: vllm/vllm-openai:v0.11.0
        command: --model m --max-model-len ${WINDOW:-8192}
"""
ENV = """
    MAX_SEQS=4
    HOST_POOL_MIB=49152
    GPU_MEMORY_UTILIZATION=1
    CUDA_VISIBLE_DEVICES=0
    EAGER=true
    MODEL=private-model
    API_KEY=123456789
    LATER=
"""
DEPLOYMENT = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: llm}
    spec:
      template:
        spec:
          containers:
            - {name: llm, image: "vllm/vllm-openai:v0.11.0", args: [--model, m]}
"""


def snapshot(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}


def started(repo, files, *arguments):
    """What `init` says, once its result has passed `check`."""
    said = repo.write(files).json("init", *arguments)
    result = repo.run("check")
    assert result.code == 0, result.out
    return said


def ledger(repo, path="ledger.yaml"):
    return yaml.safe_load(repo.read(path))


def test_it_writes_a_ledger_schema_pins_and_job(repo):
    said = started(repo, {"compose.yaml": COMPOSE, "service.env": ENV})
    assert sorted(said["written"]) == [
        ".github/workflows/pinledger.yml",
        "ledger.pins.yaml",
        "ledger.yaml",
        "schemas/service-env.schema.json",
    ]
    assert ledger(repo)["sources"]["llm"] == {"file": "compose.yaml", "server": "llm"}
    assert repo.edit("compose.yaml", "8192", "4096").run("check").code == 3


def test_nox_is_set_up_on_request(repo):
    assert "noxfile.py" in started(repo, {"compose.yaml": COMPOSE}, "--nox")["written"]
    compile(repo.read("noxfile.py"), "noxfile.py", "exec")


def test_a_second_run_changes_nothing(repo):
    started(repo, {"compose.yaml": COMPOSE, "service.env": ENV, "k8s/llm.yaml": DEPLOYMENT})
    before = snapshot(repo)
    result = repo.run("init")
    assert (result.code, snapshot(repo)) == (0, before)
    assert "Add this" not in result.out


def test_it_overwrites_nothing_and_prints_what_to_add(repo):
    repo.write({"compose.yaml": COMPOSE, "noxfile.py": "import nox\n", ".gitlab-ci.yml": "stages: [test]\n"})
    before = snapshot(repo)
    said = repo.run("init").out
    assert before.items() <= snapshot(repo).items()
    assert 'session.run("pytest", "--ledger", "--noconftest", *session.posargs)' in said
    assert "junit: pinledger.xml" in said
    assert not (repo.root / ".github").exists()


@pytest.mark.parametrize("folder", [".forgejo", ".gitea"])
def test_the_job_is_for_the_forge_in_use(repo, folder):
    said = started(repo, {"compose.yaml": COMPOSE, f"{folder}/workflows/build.yml": "on: push\n"})
    assert [path for path in said["written"] if "workflows" in path] == [f"{folder}/workflows/pinledger.yml"]


@pytest.mark.parametrize("files", [{"compose.yaml": COMPOSE}, {"service.env": ENV}, {"a.env": "PORT=1\n"}])
def test_the_examples_work_when_uncommented(repo, files):
    started(repo, files)
    repo.write({"ledger.yaml": re.sub(r"(?m)^# (?=\w+:$|  )", "", repo.read("ledger.yaml"))})
    assert [guard["verdict"] for guard in repo.ledger()["guards"].values()] == ["holds"]
    assert repo.rules() == []


def test_the_schema_has_types_and_units_and_no_value(repo):
    started(repo, {"service.env": ENV})
    assert json.loads(repo.read("schemas/service-env.schema.json"))["properties"] == {
        "MAX_SEQS": {"type": "integer"},
        "HOST_POOL_MIB": {"type": "integer", "minimum": 0, "x-unit": "MiB"},
        "GPU_MEMORY_UTILIZATION": {"type": "number"},
        "CUDA_VISIBLE_DEVICES": {},
        "EAGER": {"type": "boolean"},
        "MODEL": {"type": "string"},
        "API_KEY": {"type": "string"},
        "LATER": {},
    }
    written = b"".join(content for path, content in snapshot(repo).items() if path.name != "service.env")
    assert not re.search(b"123456789|private-model|49152", written)
    repo.edit("service.env", "=49152", "=48GiB").edit("service.env", "EAGER", "EAGRE")
    assert repo.rules() == ["not-a-number", "schema-violation"]


@pytest.mark.parametrize(
    ("loaders", "form"),
    [
        ({"a.service": "[Service]\nEnvironmentFile=-/etc/a/x.env\nExecStart=/bin/a\n"}, "env:systemd"),
        ({"a.container": "[Container]\nEnvironmentFile=x.env\nImage=a\n"}, "env:raw"),
        ({"compose.yaml": "services:\n  a:\n    image: a\n    env_file:\n      - ./x.env\n"}, "env:compose"),
        ({"compose.yaml": "services:\n  a: {image: a, env_file: [{path: x.env, format: raw}]}\n"}, "env:raw"),
        ({"up.sh": "docker compose \\\n  --env-file x.env up\n"}, "env:compose"),
        ({"up.sh": 'docker run --env-file="$HERE/x.env" a\n'}, "env:raw"),
        ({"up.sh": 'set -a; . "$(dirname "$0")/x.env"\n'}, "env:bash"),
        ({"kustomization.yaml": "configMapGenerator:\n  - name: a\n    envs: [x.env]\n"}, "env:kustomize"),
        ({"up.sh": "# source x.env\n"}, "env"),
        ({"other/up.sh": "source x.env\n", "other/x.env": "B=1\n"}, "env"),
        ({"up.sh": "source x.env\ndocker run --env-file x.env a\n"}, "env"),
    ],
)
def test_the_dialect_is_that_of_whatever_loads_the_file(repo, loaders, form):
    started(repo, {"x.env": "A=1\n", **loaders})
    assert [source["as"] for source in ledger(repo)["sources"].values() if source["file"] == "x.env"] == [form]


def test_keys_that_dialects_read_differently_do_not_block(repo):
    started(repo, {"x.env": 'A="1"\nexport B=2\nC=$HOME/x # note\nD-E=1\nF=3\n'})
    assert "not-a-number" in repo.edit("x.env", "F=3", "F=many").rules()


def test_alternatives_with_one_name_are_not_added_up(repo):
    started(repo, {"compose.small.yaml": COMPOSE, "compose.large.yaml": COMPOSE, "other/compose.yaml": COMPOSE})
    assert list(ledger(repo)["sources"]) == ["llm_large", "llm_small", "llm_other"]
    host = "host: {gpus: {card0: {memory: 24 GiB, runs: [llm_small, llm_large]}}}\n"
    assert repo.write({"ledger.yaml": repo.read("ledger.yaml") + host}).rules() == []


@pytest.mark.parametrize("name", ["host", "on", "8b", "qwen3.5-27b", "not"])
def test_any_name_gives_a_usable_source(repo, name):
    started(repo, {"my app #1/docker-compose.yml": COMPOSE.replace("llm:", f'"{name}":')})
    ((key, source),) = ledger(repo, "my app #1/ledger.yaml")["sources"].items()
    assert key.isidentifier()
    assert source["server"] == name


def test_unresolved_values_do_not_block(repo):
    started(repo, {"run.sh": '#!/bin/sh\nvllm serve m --max-model-len "$(cat /etc/window)"\n'})
    assert len(ledger(repo)["sources"]) == 1


def test_what_git_ignores_is_left_out(repo):
    files = {"a/compose.yaml": COMPOSE, "a/.env": "WINDOW=4096\n", "b/compose.yaml": COMPOSE, "b/.env": "TOKEN=x\n"}
    said = started(repo, {".gitignore": ".env\n", **files})
    assert [entry["path"] for entry in said["left_out"]] == ["a/compose.yaml"]
    assert list(ledger(repo, "b/ledger.yaml")["sources"]) == ["llm"]
    for folder in "ab":
        (repo.root / folder / ".env").unlink()
    assert repo.run("check").code == 0


def test_no_ledger_rests_on_a_schema_that_git_would_ignore(repo):
    said = started(repo, {".gitignore": "*.json\n", "a/service.env": ENV, "b/compose.yaml": COMPOSE})
    assert said["left_out"] == [
        {"path": "a/service.env", "reason": "git would ignore schemas/a-service-env.schema.json"}
    ]
    assert list(ledger(repo, "b/ledger.yaml")["sources"]) == ["llm"]


def test_a_ledger_is_not_put_where_it_would_be_deployed(repo):
    said = started(
        repo,
        {
            "clusters/a/llm.yaml": DEPLOYMENT,
            "clusters/b/llm.yaml": DEPLOYMENT,
            "clusters/b/kustomization.yaml": "resources: [llm.yaml]",
        },
    )
    assert [path for path in said["written"] if path.endswith("ledger.yaml")] == [
        "ledgers/a.ledger.yaml",
        "ledgers/b.ledger.yaml",
    ]


def test_tests_and_archives_get_a_ledger_only_when_named(repo):
    assert "tests/ledger.yaml" not in started(repo, {"tests/compose.yaml": COMPOSE, "compose.yaml": COMPOSE})["written"]
    assert started(repo, {}, "tests")["written"] == ["tests/ledger.yaml", "tests/ledger.pins.yaml"]


def test_a_ledger_with_errors_gets_no_pins(repo):
    result = repo.write({"compose.yaml": COMPOSE.replace("${WINDOW:-8192}", "many")}).run("init")
    assert "finds 1 error" in result.out
    assert (repo.root / "ledger.yaml").exists()
    assert not (repo.root / "ledger.pins.yaml").exists()


def test_with_nothing_to_check_nothing_is_written(repo):
    before = snapshot(repo.write({"README.md": "hello\n", "env.py": "A=1\n"}))
    assert (repo.run("init").code, snapshot(repo)) == (2, before)


def test_an_env_file_that_shares_its_servers_name_is_called_after_both(repo):
    unit = "[Service]\nEnvironmentFile=/etc/llm.env\nExecStart=/bin/llama-server -m m -c ${CTX}\n"
    repo.write({"llm.service": unit, "llm.env": "CTX=8192\n"}).run("init")
    assert "  llm_env: {file: llm.env" in repo.read("ledger.yaml")
