import pytest
from huggingface_hub import constants, get_session
from model_samples import mock_host


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, request):
    """An empty Hugging Face cache and Ollama store, with no token and no network."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    if not request.node.get_closest_marker("real"):
        hooks = get_session().event_hooks
        monkeypatch.setitem(hooks, "request", [stay_on_loopback, *hooks["request"]])
    return tmp_path / "cache"


def stay_on_loopback(request):
    assert request.url.host == "127.0.0.1"


@pytest.fixture
def host(cache, monkeypatch):
    """A server on loopback, which is also the Hub."""
    with mock_host() as host:
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "ENDPOINT", host.url)
        yield host
