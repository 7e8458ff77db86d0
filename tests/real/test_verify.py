"""Runs `verify` against the real llama-server and Ollama on loopback. No real runtime is on its PATH."""

import json
import shutil

import pytest
from live_samples import stand_in_machine, verified
from ollama_oracle import free_port, ollama, request, serving, write_model

pytestmark = pytest.mark.real

LLAMA_SERVER = shutil.which("llama-server")
KEY = "opensesame123"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.gguf"
    write_model(path, "llama", {"block_count": 1, "context_length": 16384})
    return path


@pytest.fixture(autouse=True)
def machine(tmp_path, model):
    with stand_in_machine(tmp_path / "machine") as machine:
        yield machine


def llama_server(repo, port, flags):
    command = [LLAMA_SERVER, "--port", str(port), *flags.split()]
    return serving(command, {"HOME": str(repo.root.parent)}, port, "/health", repo.root.parent / "llama.log")


def write_script(repo, port, flags):
    repo.write({"serve.sh": f"#!/bin/sh\nexec llama-server --port {port} {flags}\n"})


@pytest.mark.parametrize(
    "flags",
    ["", "-c 8192", "-c 10000 -np 3", "-c 1000 -np 1", "-c 8192 -np 2 -kvu", "-c 32768 -np 1", "-c 0 -np 2 --alias a,b", f"-c 512 --api-key {KEY}", "-c 512 --api-prefix /llm"],
)  # fmt: skip
def test_llama_server_matches_the_script_that_started_it(repo, model, flags):
    port, flags = free_port(), f"-m {model} -t 1 {flags}"
    write_script(repo, port, flags)
    health = "/llm/health" if "prefix" in flags else "/health"
    with serving([LLAMA_SERVER, "--port", str(port), *flags.split()], {}, port, health, repo.root.parent / "log"):
        assert verified(repo) == (0, [])
        assert repo.run("lock").code == 0
        assert verified(repo) == (0, [])


def test_each_difference_of_llama_server_is_found(repo, model):
    port, flags = free_port(), f"-m {model} -c 8192 -np 2 -ctk q8_0 --alias chat"
    changes = {
        ("8192", "16384"): "window is 4,096, and in the repository it is 8,192",
        ("-np 2", "-np 4"): "slots is 2, and in the repository it is 4",
        ("m.gguf", "other.gguf"): f"model is {model}",
        ("chat", "code"): "served name is chat",
        ("q8_0", "f16"): "cache_type_k is q8_0",
    }
    with llama_server(repo, port, flags):
        for (old, new), said in changes.items():
            write_script(repo, port, flags.replace(old, new))
            code, messages = verified(repo)
            assert (code, any(said in message for message in messages)) == (1, True), messages


def test_llama_servers_answers_settle_a_guard(repo, model):
    port, guard = free_port(), {"that": "llm.observed.slots * llm.observed.window >= 8192", "settle": "after-boot"}
    service = {"image": "ghcr.io/ggml-org/llama.cpp:server", "command": f"-m {model} -c 8192 -np 2"}
    ledger = {"version": 1, "sources": {"llm": {"file": "compose.yaml", "server": "llm"}}, "guards": {"room": guard}}
    repo.write({"compose.yaml": json.dumps({"services": {"llm": service}}), "ledger.yaml": json.dumps(ledger)})
    with llama_server(repo, port, service["command"]):
        assert verified(repo, "llm", "--url", f"http://127.0.0.1:{port}", "--record") == (0, [])
    assert repo.ledger()["guards"]["room"]["verdict"] == "holds"


def test_a_routers_presets_are_compared_and_none_is_loaded(repo, model):
    port, flags = free_port(), f"--models-preset {repo.root}/models.ini -t 1"
    presets = (
        f"[*]\njinja = true\n[one]\nmodel = {model}\nctx-size = 2048\nmmap = false\n[two]\nm = {model}\nc = 1024\n"
    )
    repo.write({"models.ini": presets})
    write_script(repo, port, flags)
    with llama_server(repo, port, flags):
        assert verified(repo) == (0, [])
        repo.edit("models.ini", "1024", "4096")
        assert verified(repo) == (1, ["two's ctx_size is 1,024, and in the repository it is 4,096"])
        assert {one["status"]["value"] for one in json.loads(request(port, "/v1/models")[1])["data"]} == {"unloaded"}


def test_ollama(repo, model, machine, monkeypatch):
    port, home = free_port(), repo.root.parent / "home"
    url = f"http://127.0.0.1:{port}"

    def deploy(window, pulled="Tiny"):
        script = f"#!/bin/sh\nexport OLLAMA_HOST=127.0.0.1:{port} OLLAMA_CONTEXT_LENGTH={window} OLLAMA_NO_CLOUD=1\n"
        repo.write({"serve.sh": f"{script}ollama serve &\nollama pull {pulled}\n"})

    with ollama(home, {"OLLAMA_CONTEXT_LENGTH": "3000"}, port) as running:
        running.create("tiny", model)
        deploy(3000)
        assert verified(repo) == (0, [])
        assert json.loads(request(port, "/api/ps")[1])["models"] == []
        deploy(6000)
        assert verified(repo) == (1, ["serve's context_length is 3,000, and in the repository it is 6,000"])

        running.load("tiny")
        deploy(3000)
        assert verified(repo) == (0, [])
        deploy(3000, "tiny:8b")
        assert "model is not pulled" in verified(repo)[1][0]

        running.load("tiny", num_ctx=32768)  # which the model's own length caps
        deploy(3000)
        code, (message,) = verified(repo)
        assert (code, "window is 16,384 for tiny:latest" in message) == (0, True)

        service = {"image": "ollama/ollama", "environment": {"OLLAMA_CONTEXT_LENGTH": 32768}}
        repo.write(
            {"serve.sh": "#!/bin/sh\nollama pull tiny\n", "compose.yaml": json.dumps({"services": {"llm": service}})}
        )
        monkeypatch.setenv("OLLAMA_MODELS", str(home / ".ollama/models"))
        assert repo.run("lock").code == 0
        assert verified(repo, "--url", url) == (0, [])
        repo.edit("compose.yaml", "32768", "8192")
        assert verified(repo, "--url", url)[0] == 1
