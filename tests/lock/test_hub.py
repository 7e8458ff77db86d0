import pytest
from huggingface_hub import constants
from model_samples import COMMIT, GGUF_BYTES, LAYER_BYTES, checkpoint, gguf, mock_host, write_cached

from pinledger.lock.errors import ModelError
from pinledger.lock.hub import read_hub_model
from pinledger.models.keys import HubKey

MODEL, NEWER = HubKey("org/model"), "b" * 40


def test_the_hub_and_its_cache_give_the_same_entry(host, cache, monkeypatch):
    host.add_repo("org/model", checkpoint())
    write_cached(cache, "org/model", checkpoint())
    online = read_hub_model(MODEL)
    assert (online.revision, online.weight_bytes) == (COMMIT, LAYER_BYTES) and host.sent < LAYER_BYTES / 10
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    host.requests.clear()
    assert read_hub_model(MODEL) == online and not host.requests


def test_the_hub_is_preferred_to_a_stale_cache_which_serves_when_it_fails(host, cache):
    write_cached(cache, "org/model", checkpoint())
    assert read_hub_model(MODEL).revision == COMMIT
    with pytest.raises(ModelError, match="no such model"):
        read_hub_model(MODEL, locked_revision=NEWER)
    host.add_repo("org/model", checkpoint(), commit=NEWER)
    assert read_hub_model(MODEL).revision == NEWER


def test_a_revision_is_followed(host, cache):
    host.add_repo("org/model", checkpoint(hidden_size=1), "v1")
    write_cached(cache, "org/model", checkpoint(hidden_size=2), "refs/pr/2", NEWER)
    sizes = [
        read_hub_model(HubKey("org/model", revision)).config["hidden_size"] for revision in ("v1", "refs/pr/2", NEWER)
    ]
    assert sizes == [1, 2, 2]


def test_a_gguf_repository_gives_the_file_that_was_picked(host):
    host.add_repo("org/model", {"m-Q8_0.gguf": gguf(), "m-F16.gguf": b""})
    record = read_hub_model(HubKey("org/model", quant="latest"))
    assert (record.file, record.weight_bytes) == ("m-Q8_0.gguf", GGUF_BYTES)
    assert read_hub_model(HubKey("org/model", quant="latest", companion="mmproj")).absent


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(host, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_sample")
    with mock_host() as storage:
        host.add_repo("org/model", checkpoint() | {"model.safetensors": (302, {"Location": f"{storage.url}/blob"})})
        storage.pages["/blob"] = checkpoint()["model.safetensors"]
        assert read_hub_model(MODEL).weight_bytes == LAYER_BYTES
    sent = [
        {value for _, headers in each.requests for name, value in headers.items() if name.lower() == "authorization"}
        for each in (host, storage)
    ]
    assert sent == [{"Bearer hf_sample"}, set()]


@pytest.mark.parametrize(
    ("path", "page", "said"),
    [
        ("/api/models/org/model", (401, {"X-Error-Code": "RepoNotFound"}), "no such model, or it is private"),
        ("/api/models/org/model", (404, {"X-Error-Code": "RevisionNotFound"}), "no revision main"),
        ("/api/models/org/model", (503, {}), "HTTP 503"),
        ("/api/models/org/model", b"<html>Sign in</html>", "does not answer as a Hugging Face Hub"),
        (f"/org/model/resolve/{COMMIT}/config.json", (401, {"X-Error-Code": "GatedRepo"}), "gated"),
    ],
)
def test_a_refusal_is_a_clear_error(host, path, page, said):
    host.add_repo("org/model", checkpoint())
    host.pages[path] = page
    with pytest.raises(ModelError, match=said):
        read_hub_model(MODEL)


def test_no_network_is_a_clear_error(host, monkeypatch):
    with mock_host() as closed:
        monkeypatch.setattr(constants, "ENDPOINT", closed.url)
    with pytest.raises(ModelError, match="cannot be reached"):
        read_hub_model(MODEL)


@pytest.mark.real
@pytest.mark.parametrize(
    ("repo", "weights"),
    [("HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008 * 2), ("openai-community/gpt2", 137_022_720 * 4)],
)
def test_the_real_hub_gives_the_published_parameter_counts(repo, weights, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    record = read_hub_model(HubKey(repo))
    assert (record.weight_bytes, len(record.revision)) == (weights, 40)
