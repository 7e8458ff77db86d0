import json

import pytest
from model_samples import GGUF_BYTES, gguf, write_files

from pinledger.lock.errors import ModelError
from pinledger.lock.ollama import read_ollama_model
from pinledger.models.keys import OllamaKey

BLOBS = {"model": gguf(), "params": b'{"num_ctx": 4096, "stop": ["x"]}'}
DIGESTS = {kind: f"sha256:{str(n) * 64}" for n, kind in enumerate(BLOBS)}
MANIFEST = json.dumps(
    {
        "layers": [
            {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": digest} for kind, digest in DIGESTS.items()
        ]
    }
).encode()


def test_the_store_and_the_registry_give_the_same_entry(tmp_path, host):
    blobs = {f"blobs/{DIGESTS[kind].replace(':', '-')}": data for kind, data in BLOBS.items()}
    write_files(tmp_path / "ollama", {"manifests/registry.ollama.ai/library/tiny/1b": MANIFEST} | blobs)
    host.pages = {"/v2/me/tiny/manifests/latest": MANIFEST} | {
        f"/v2/me/tiny/blobs/{DIGESTS[kind]}": data for kind, data in BLOBS.items()
    }
    remote = OllamaKey.parse(f"{host.url}/me/tiny")
    record = read_ollama_model(remote, False)
    assert (record.weight_bytes, record.revision, record.config["ollama.num_ctx"]) == (
        GGUF_BYTES,
        DIGESTS["model"],
        4096,
    )
    assert read_ollama_model(OllamaKey.parse("tiny:1b"), False) == record
    assert read_ollama_model(remote, True).absent


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ((404, {}), "HTTP 404"),
        (b'{"layers": null}', "no GGUF weights"),
        (MANIFEST.replace(b"sha256:0", b"../../.."), "no GGUF weights"),
    ],
)
def test_a_bad_manifest_is_a_clear_error(host, page, said):
    host.pages["/v2/me/tiny/manifests/latest"] = page
    with pytest.raises(ModelError, match=said):
        read_ollama_model(OllamaKey.parse(f"{host.url}/me/tiny"), False)


def test_offline_mode_keeps_it_from_the_registry(host, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        read_ollama_model(OllamaKey.parse(f"{host.url}/me/tiny"), False)
    assert not host.requests
