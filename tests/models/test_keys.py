import pytest

from pinledger.models.keys import HubKey, OllamaKey, remote_key

SHA = "a" * 40


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("hf://org/model@main", "hf://org/model"),
        ("https://huggingface.co/org/model", "hf://org/model"),
        ("https://huggingface.co/org/m-GGUF/resolve/main/Q4/m%2B.gguf?download=true", "hf://org/m-GGUF/Q4/m+.gguf"),
        ("https://hf.co/org/model/resolve/refs%2Fpr%2F1/m.gguf", "hf://org/model@refs%2Fpr%2F1/m.gguf"),
        ("https://me:hunter2@files.example/m.gguf?signature=abc", "https://files.example/m.gguf"),
        (f"/cache/hub/models--org--a--b/snapshots/{SHA}/", f"hf://org/a--b@{SHA}"),
        ("ollama://registry.ollama.ai/library/qwen3", "ollama://qwen3:latest"),
        ("ollama://hf.co/org/m-GGUF:Q8_0", "ollama://hf.co/org/m-GGUF:Q8_0"),
        ("/models/m.gguf", None),
        ("hf://../etc", None),
    ],
)
def test_one_model_has_one_key(address, key):
    assert remote_key(address) == key


@pytest.mark.parametrize(
    "key", [HubKey("gpt2"), HubKey("o/m", "refs/pr/1", "Q4_K_M", companion="mmproj"), HubKey("o/m", path="a/b.gguf")]
)
def test_a_hub_key_reads_back(key):
    assert HubKey.parse(str(key)) == key


@pytest.mark.parametrize("name", ["qwen3:8b", "me/qwen3:8b", "host:5000/library/qwen3:8b", "http://host/me/qwen3:8b"])
def test_an_ollama_key_reads_back(name):
    assert str(OllamaKey.parse(name)) == f"ollama://{name}"
