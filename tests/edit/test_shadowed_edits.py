import pytest

COMPOSE = """\
services:
  chat:
    image: vllm/vllm-openai:${TAG:-v0.21.0}
    environment: {DRAFTS: "${DRAFTS:-5}"}
    command: m --max-num-seqs ${SEQS:-6} --max-model-len 4096
"""
VARIABLES = "SEQS=4\nDRAFTS=3\nTAG=v0.22.0\n"


@pytest.mark.parametrize(
    ("setting", "old", "new"),
    [
        *((f"{name}=8", "=4", "=8") for name in ("SEQS", "max_num_seqs", "chat.slots", "compose.yaml:max_num_seqs")),
        ("env.DRAFTS=2", "=3", "=2"),
        ("TAG=v0.20.0", "22", "20"),
    ],
)
def test_a_ledger_s_reading_of_a_server_replaces_that_of_its_file(repo, setting, old, new):
    sources = "{llm: {file: compose.yaml, server: chat, env_files: [prod.env]}, env: prod.env}"
    repo.write({"compose.yaml": COMPOSE, "prod.env": VARIABLES, "ledger.yaml": f"version: 1\nsources: {sources}"})
    assert repo.run("set", setting).code == 0
    assert (repo.read("prod.env"), repo.read("compose.yaml")) == (VARIABLES.replace(old, new), COMPOSE)


def test_a_flag_that_an_override_drops_is_not_set(repo):
    ledger = "version: 1\nsources: {llm: {file: compose.yaml, server: chat, overrides: [prod.yaml]}}"
    base = COMPOSE.replace("--max-model-len 4096", "--port 8001")
    repo.write({"compose.yaml": base, "prod.yaml": "services: {chat: {command: m}}", "ledger.yaml": ledger})
    assert "port has no effect with the files that ledger.yaml gives llm" in repo.run("set", "port=9000").out
    assert repo.read("compose.yaml") == base


@pytest.mark.parametrize(("other", "is_refused"), [("-m b.gguf -c 2048", True), ("-m b.gguf", False)])
def test_a_variable_is_not_set_if_a_flag_overrides_it_wherever_it_is_read(repo, other, is_refused):
    service = "  {}: {{image: 'ghcr.io/ggml-org/llama.cpp:server', env_file: llm.env, command: {}}}\n"
    services = service.format("a", "-m a.gguf -c 2048") + service.format("b", other)
    repo.write({"compose.yaml": f"services:\n{services}", "llm.env": "LLAMA_ARG_CTX_SIZE=4096"})
    said = repo.run("set", "LLAMA_ARG_CTX_SIZE=8192").out
    assert ("would change nothing" in said, "4096" in repo.read("llm.env")) == (is_refused, is_refused)
