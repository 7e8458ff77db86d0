"""What each engine tells over HTTP, asked with --url."""

import pytest
from live_samples import compose, verified, vllm

LLAMA, SGLANG, OLLAMA = "ghcr.io/ggml-org/llama.cpp:server", "lmsysorg/sglang:v0.5.13", "ollama/ollama:0.24.0"


def asked(repo, machine, answers, command, image="vllm/vllm-openai:v0.22.0", more=""):
    repo.write({"compose.yaml": compose(machine.closed_port(), command, image, more)})
    return verified(repo, "--url", machine.serve(answers).url)


def assert_says(result, said):
    code, messages = result
    assert (code, len(messages)) == ((1, 1) if said else (0, 0)), messages
    assert not said or said in messages[0]


@pytest.mark.parametrize(
    ("command", "running", "said"),
    [
        ("org/model --max-model-len 32K", {}, ""),
        ("org/model", {}, ""),
        ("org/model --max-model-len 65536", {}, "window is 32,768, and in the repository it is 65,536"),
        (
            "org/other --served-model-name chat",
            {"names": ["chat"]},
            "model is org/model, and in the repository it is org/other",
        ),
        ("org/other", {}, "model is org/model"),
        ("org/model --served-model-name chat code", {"names": ["chat", "code", "an-adapter"]}, ""),
        ("org/model --served-model-name chat", {"names": ["code"]}, "served name is code"),
        ("org/model", {"names": ["chat"]}, "served name is chat"),
        ("org/model --served-model-name chat", {"model": "chat"}, ""),
        ("org/model", {"model": "/hf/hub/models--org--model/snapshots/1f"}, ""),
        ("/models/m/", {"model": "/models/m"}, ""),
        ("/models/a/m", {"model": "/models/b/m"}, "model is /models/b/m"),
        ("org/model", {"version": "0.21.0"}, "version is 0.21.0"),
        ("org/model", {"version": "0.22.0+cu129"}, ""),
        ("org/model --gpu-memory-utilization 0.80", {"share": "0.8"}, ""),
        ("org/model", {"share": "0.8"}, "gpu_memory_utilization is 0.8"),
        ("org/model --kv-cache-dtype fp8", {}, "kv_cache_dtype is auto"),
    ],
)
def test_vllm(repo, machine, command, running, said):
    assert_says(asked(repo, machine, vllm(**running), command), said)


def test_an_optional_path_that_is_missing_is_said(repo, machine):
    repo.write({"compose.yaml": compose(machine.closed_port())})
    result = repo.run("verify", "llm", "--url", machine.serve(vllm() | {"/metrics": None}).url + "/v1/")
    assert result.code == 0
    assert "not asked: /metrics, which it does not serve" in result.out


@pytest.mark.parametrize("path", ["/get_server_info", "/server_info"])
@pytest.mark.parametrize(
    ("flags", "running", "said"),
    [
        ("--context-length 8192 --max-running-requests 8 --mem-fraction-static 0.8", {}, ""),
        ("", {}, ""),
        ("--context-length 4096", {}, "window is 8,192"),
        ("--max-running-requests 16", {}, "slots is 8"),
        ("--tp 2", {}, "tp_size is 1"),
        ("--mem-fraction-static 0.9", {}, "mem_fraction_static is 0.8"),
        ("--mem-fraction-static 0.9", {"attention_backend": "aiter", "mem_fraction_static": 0.765}, ""),
        ("", {"model_path": "org/other"}, "model is org/other"),
    ],
)
def test_sglang(repo, machine, path, flags, running, said):
    info = {"model_path": "org/model", "max_running_requests": 8, "mem_fraction_static": 0.8, "tp_size": 1}
    answers = {path: info | {"version": "0.5.13"} | running, "/v1/models": vllm(window=8192)["/v1/models"]}
    assert_says(asked(repo, machine, answers, f"sglang serve --model-path org/model {flags}", SGLANG), said)


def llama(window=4096, slots=4, path="/m.gguf", build="b9222-1234567", trained=16384):
    props = {"default_generation_settings": {"n_ctx": window}, "total_slots": slots, "model_path": path}
    return {
        "/props": props | {"build_info": build},
        "/v1/models": {"data": [{"id": "m", "meta": {"n_ctx_train": trained}}]},
    }


@pytest.mark.parametrize(
    ("command", "running", "said"),
    [
        ("-m /m.gguf -c 10000 -np 3", {"window": 3584, "slots": 3}, ""),
        ("-m /m.gguf -c 10000 -np 3", {"window": 3333, "slots": 3, "build": "b6000-1234567"}, ""),
        ("-m /m.gguf -c 4096", {"slots": 1, "build": "b6000-1234567"}, ""),
        ("-m /m.gguf -c 4096", {"slots": 1}, "slots is 1"),
        ("-m /m.gguf -c 32768", {"window": 16384}, ""),
        ("-m /m.gguf -c 8192", {"window": 16384}, "window is 16,384"),
        ("-hf org/m-GGUF:q4_k_m", {"path": "/c/org_m-GGUF_M-Q4_K_M.gguf"}, ""),
        ("-hf org/m-GGUF", {"path": "/c/models--org--m-GGUF/snapshots/1f/M-Q4_K_M.gguf"}, ""),
        ("-hf org/m-GGUF:Q8_0", {"path": "/c/org_m-GGUF_M-Q4_K_M.gguf"}, "model is /c/"),
        ("-mu https://example.invalid/m.gguf?download=1", {"path": "/c/m.gguf"}, ""),
    ],
)
def test_llama_server(repo, machine, command, running, said):
    assert_says(asked(repo, machine, llama(**running), command, LLAMA), said)


def ollama(stored=("qwen3:latest",), loaded="qwen3:latest", window=16384, family="qwen3"):
    models = [{"name": loaded, "size_vram": 1, "context_length": window, "details": {"family": family}}]
    tags = {"models": [{"name": name} for name in stored]}
    return {"/api/version": {"version": "0.24.0"}, "/api/tags": tags, "/api/ps": {"models": models if loaded else []}}


@pytest.mark.parametrize(
    ("pulled", "running", "code", "said"),
    [
        ("qwen3", {}, 0, ""),
        ("registry.ollama.ai/library/Qwen3:latest", {}, 0, ""),
        ("qwen3", {"loaded": ""}, 0, ""),
        ("qwen3:8b", {"loaded": ""}, 1, "model is not pulled, and in the repository it is qwen3:8b"),
        ("qwen3", {"window": 4096}, 1, "window is 4,096 for qwen3:latest"),
        ("qwen3", {"window": 32768}, 1, "window is 32,768"),
        ("qwen3", {"window": 8192}, 0, "window is 8,192"),
        ("qwen3", {"window": 2048, "family": "nomic-bert"}, 0, ""),
        ("qwen3", {"loaded": "other:1b"}, 0, "loaded model is other:1b"),
    ],
)
def test_ollama(repo, machine, pulled, running, code, said):
    repo.write({"pull.sh": f"#!/bin/sh\ndocker compose exec llm ollama pull {pulled}\n"})
    more = "    environment: {OLLAMA_CONTEXT_LENGTH: 16384}\n"
    result, messages = asked(repo, machine, ollama(**running), "serve", OLLAMA, more)
    assert (result, [said in message for message in messages]) == (code, [True] * bool(said)), messages


@pytest.mark.parametrize(("window", "said"), [(100000, ""), (32768, "window is 32,768")])
def test_ds4(repo, machine, window, said):
    answers = {"/v1/models": {"data": [{"id": "deepseek-v4-flash", "context_length": window}]}}
    assert_says(asked(repo, machine, answers, "ds4-server --ctx 100000", "own/ds4"), said)


@pytest.mark.parametrize(
    ("flags", "said"),
    [("", ""), ("--max-batch-tokens 4096", "max_batch_tokens is 16384"), ("--revision 1f", "revision is not set")],
)
def test_text_embeddings_inference(repo, machine, flags, said):
    info = {"model_id": "org/e", "model_sha": None, "version": "1.8.0", "max_concurrent_requests": 512}
    answers = {"/info": info | {"max_batch_tokens": 16384, "max_client_batch_size": 32}}
    image = "ghcr.io/huggingface/text-embeddings-inference:1.8.0"
    assert_says(asked(repo, machine, answers, f"--model-id org/e {flags}", image), said)


def test_mlx_tells_too_little_for_a_pass(repo, machine):
    answers = {"/v1/models": {"data": [{"id": "org/model"}]}}
    code, (message,) = asked(repo, machine, answers, "mlx_lm.server --model org/model", "own/mlx")
    assert (code, "nothing that it tells" in message) == (2, True)


SWAP = "models:\n  big:\n    cmd: llama-server --port ${PORT} -m /big.gguf -c 8192\n  small:\n    cmd: llama-server --port ${PORT} -m /small.gguf\n"


@pytest.mark.parametrize(("context", "said"), [(8192, ""), (4096, "big's ctx_size is 4,096")])
def test_llama_swap_is_asked_only_what_it_has_loaded(repo, machine, context, said):
    command = f"# it's big\nllama-server --port 5801 \\\n -m /big.gguf\n--ctx-size {context}\n"
    proxy = machine.serve({"/running": {"running": [{"model": "big", "state": "ready", "cmd": command}]}})
    repo.write({"llama-swap.yaml": SWAP})
    assert_says(verified(repo, "--url", proxy.url), said)
    assert {path for path, _ in proxy.seen} == {"/running"}
    assert verified(repo, "small", "--url", proxy.url) == (2, ["small is not verified: it is not loaded"])
