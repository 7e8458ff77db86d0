"""Compares Ollama's floor with the cache that the real Ollama allocates, for small models."""

import json

import pytest
from ollama_oracle import ollama, request, write_model

pytestmark = pytest.mark.real

QUANTIZED = {"FLASH_ATTENTION": "1", "KV_CACHE_TYPE": "q8_0"}
UNREAD_TENSORS = {"gemma2": ["attn_qkv", r"\.bias"], "gpt-oss": ["attn_qkv"]}
"""Optional tensors that llama-server's loader asks for, and Ollama refuses."""
SETTINGS = [
    {"CONTEXT_LENGTH": "8192"},
    {"CONTEXT_LENGTH": "4096", "NUM_PARALLEL": "3"},
    {"CONTEXT_LENGTH": "65536"},
    {"CONTEXT_LENGTH": "8192", "KV_CACHE_TYPE": "q4_0"},
    {"CONTEXT_LENGTH": "8192", "KV_CACHE_TYPE": "q4_0", "FLASH_ATTENTION": "0"},
    {"CONTEXT_LENGTH": "8192", "NUM_PARALLEL": "2", **QUANTIZED},
]


def compare(repo, monkeypatch, architecture, settings, parameters=""):
    """Return our cache and Ollama's, in MiB."""
    folder, variables = repo.root.parent, {f"OLLAMA_{name}": value for name, value in settings.items()}
    write_model(folder / "m.gguf", architecture, without=UNREAD_TENSORS.get(architecture, ()))
    with ollama(folder / "home", variables) as running:
        running.create("m", folder / "m.gguf", parameters)
        running.load("m")
        version = json.loads(request(running.port, "/api/version")[1])["version"]
    service = {"image": f"ollama/ollama:{version}", "environment": variables}
    ledger = {"version": 1, "sources": {"llm": {"file": "compose.yaml", "server": "llm"}}}
    repo.write(
        {
            "compose.yaml": json.dumps({"services": {"llm": service}}, indent=1),
            "pull.sh": "#!/bin/sh\nollama pull m\n",
            "ledger.yaml": json.dumps(ledger | {"values": {"cache": "llm.memory.cache"}}),
        }
    )
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / "home/.ollama/models"))
    assert repo.run("lock").code == 0
    return repo.ledger()["values"]["cache"]["low"] / 2**20, running.cache_in_mib()


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings.values()))
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "qwen3moe"])
def test_a_dense_cache_is_what_ollama_allocates(repo, monkeypatch, architecture, settings):
    ours, real = compare(repo, monkeypatch, architecture, settings)
    assert ours == pytest.approx(real, abs=0.05)


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings.values()))
@pytest.mark.parametrize("architecture", ["gemma2", "gpt-oss", "qwen35"])
def test_a_sliding_or_recurrent_cache_is_at_most_what_ollama_allocates(repo, monkeypatch, architecture, settings):
    ours, real = compare(repo, monkeypatch, architecture, settings)
    assert 0 < ours <= real


def test_a_models_own_context_wins(repo, monkeypatch):
    ours, real = compare(repo, monkeypatch, "llama", SETTINGS[0], "PARAMETER num_ctx 2048")
    assert ours == real == 12
