import pytest


def windows(repo, files):
    return {server["path"]: server["knobs"]["window"]["value"] for server in repo.write(files).json("scan")["servers"]}


def test_a_unit_that_only_runs_a_script_is_a_server(repo):
    files = {
        "llm.service": "[Service]\nEnvironment=N=4096\nExecStart=/opt/llm/start.sh\n",
        "start.sh": "exec vllm serve m --max-model-len ${N:-1024}\n",
    }
    assert windows(repo, files) == {"llm.service": 4096}


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [("llm", "build: .", {"compose.yaml": 4096}), ("llm", "tty: true", {}), ("bench", "build: .", {})],
)
def test_a_service_that_is_built_shows_its_engine_by_its_flags(repo, name, source, expected):
    compose = f"services:\n  {name}:\n    {source}\n    command: --model m --max-model-len 4096 --max-num-seqs 2\n"
    assert windows(repo, {"compose.yaml": compose}) == expected
