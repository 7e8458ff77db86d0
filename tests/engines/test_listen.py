import pytest
from engine_samples import UNKNOWN, VLLM, server

LLAMA, OLLAMA = "ghcr.io/ggml-org/llama.cpp", "ollama/ollama:0.12.0"


@pytest.mark.parametrize(
    ("command", "image", "env", "host", "port"),
    [
        ("m", VLLM, {}, "0.0.0.0", "8000"),
        ("m --host 127.0.0.1 --port=9000", VLLM, {"VLLM_PORT": "1"}, "127.0.0.1", "9000"),
        ("m --port $PORT", VLLM, {}, "0.0.0.0", UNKNOWN),
        ("m --port 1 $ARGS", VLLM, {}, UNKNOWN, "1"),
        ("--model m", "example.org/vllm:1", {}, UNKNOWN, UNKNOWN),
        ("sglang serve m", None, {}, "127.0.0.1", "30000"),
        ("ds4-server", None, {}, "127.0.0.1", "8000"),
        ("-m m", f"{LLAMA}:server-cuda", {}, "0.0.0.0", "8080"),
        ("-m m --port 2", f"{LLAMA}:server", {"LLAMA_ARG_HOST": "::", "LLAMA_ARG_PORT": "1"}, "::", "2"),
        ("--server -m m", f"{LLAMA}:full-b6441", {}, "127.0.0.1", "8080"),
        ("llama-server -m m", None, {}, "127.0.0.1", UNKNOWN),
        ("", OLLAMA, {}, "0.0.0.0", "11434"),
        ("ollama serve", None, {}, "127.0.0.1", "11434"),
        ("", OLLAMA, {"OLLAMA_HOST": "10.0.0.1"}, "10.0.0.1", "11434"),
        ("", OLLAMA, {"OLLAMA_HOST": '":8080"'}, "0.0.0.0", "8080"),
        ("", OLLAMA, {"OLLAMA_HOST": "http://0.0.0.0"}, "0.0.0.0", "80"),
        ("", OLLAMA, {"OLLAMA_HOST": "https://[::1]:1/path"}, "::1", "1"),
        ("", OLLAMA, {"OLLAMA_HOST": "::1"}, "::1", "11434"),
    ],
)
def test_the_address_that_a_server_binds(command, image, env, host, port):
    address = server(command, image, env).launch.listen
    assert [UNKNOWN if part.unknown else part.value for part in (address.host, address.port)] == [host, port]
