import pytest
from check_samples import DENSE, LMCACHE, deployment, llama, service, sglang, value, vllm

GIB = 2**30
HYBRID = {
    "model_type": "qwen3_5_text",
    "layer_types": ["linear_attention"] * 48 + ["full_attention"] * 16,
    "linear_num_key_heads": 16,
    "linear_key_head_dim": 128,
    "linear_num_value_heads": 48,
    "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
}
SLIDING = {
    "layer_types": ["sliding_attention"] * 50,
    "sliding_window": 1024,
    "num_key_value_heads": 16,
    "head_dim": 256,
}


def connector(name, settings):
    return f"""--kv-transfer-config '{{"kv_connector":"{name}","kv_connector_extra_config":{{{settings}}}}}'"""


@pytest.mark.parametrize(
    ("server", "size"),
    [
        (vllm(), 0),
        (vllm("-tp 2", "0.6.6"), 8 * GIB),
        (vllm("-tp 2 --swap-space 8", "0.9.2"), 0),
        (vllm("-tp 2 --swap-space 8", "0.9.2", env={"VLLM_USE_V1": "0"}), 16 * GIB),
        (vllm("-tp 2 -pp 2 --cpu-offload-gb 10"), 40 * GIB),
        (vllm("-tp 4 --nnodes 2 --cpu-offload-gb 10"), 20 * GIB),
        (vllm("-tp 4 --distributed-executor-backend ray --cpu-offload-gb 10"), None),
        (vllm("-tp 4 --distributed-executor-backend ray --cpu-offload-gb 10", gpus=[0, 1]), 20 * GIB),
        (vllm("-tp 4 --kv-offloading-size 10"), 10 * GIB),
        (vllm("-tp 2 -dp 2 --kv-offloading-size 10"), 20 * GIB),
        (vllm("-tp 2 --kv-offloading-size 10 --kv-offloading-backend lmcache"), 10 * GIB),
        (vllm("--kv-offloading-size 10 --kv-offloading-backend lmcache", "0.23.0"), 0),
        (vllm("-tp 2 " + connector("OffloadingConnector", '"cpu_bytes_to_use": 5000000000')), 5 * 10**9),
        (vllm(f"-tp 2 {LMCACHE}"), 10 * GIB),
        (vllm(f"-tp 2 {LMCACHE}", env={"LMCACHE_MAX_LOCAL_CPU_SIZE": "2.5"}), 5 * GIB),
        (vllm(LMCACHE, env={"LMCACHE_MAX_LOCAL_CPU_SIZE": "20GB"}), None),
        (vllm(LMCACHE, env={"LMCACHE_CONFIG_FILE": "/elsewhere.yaml"}), None),
        (vllm(connector("LMCacheConnectorV1", '"lmcache.max_local_cpu_size": 7')), 7 * GIB),
        (vllm(connector("LMCacheMPConnector", "")), 0),
        (vllm(env={"LMCACHE_MAX_LOCAL_CPU_SIZE": "20"}), 0),
        (sglang("--tp 2 --enable-hierarchical-cache --hicache-size 10"), 20 * 10**9),
        (sglang("--tp 2 --hicache-size 10"), 0),
        (sglang("--enable-hierarchical-cache"), None),
        (sglang("--tp 2 --enable-lmcache"), 10 * GIB),
        (llama(), 8 * GIB),
        (llama(env={"LLAMA_ARG_CACHE_RAM": "1024"}), GIB),
        (llama("--cache-ram -1"), None),
        (service("ollama/ollama", "serve"), None),
    ],
)
def test_total(repo, server, size):
    assert value(repo, "llm.host_memory", server) == size


@pytest.mark.parametrize(
    ("model", "size"),
    [(None, None), (DENSE, 0), ({"text_config": HYBRID}, 8 * 156_893_184), (SLIDING, 8 * 800 * 2**20)],
)
def test_checkpoints(repo, model, size):
    server = llama("-np 2 --ctx-checkpoints 4") | {"image": "ghcr.io/ggml-org/llama.cpp:server-b9842"}
    assert value(repo, "llm.host_memory.checkpoints", server, model) == size


@pytest.mark.parametrize(
    ("tag", "flags", "cells"),
    [
        ("server-b9222", "", 4608),
        ("server-b9222", "-c 32768 -np 2", 1536),
        ("server-b9222", "-c 32768 -np 2 -kvu -ub 100", 2304),
        ("server-b9222", "-c 2048", 2048),
        ("server-b9842", "-c 32768", 1024),
        ("server", "-c 32768", 1024),
    ],
)
def test_an_older_build_saves_the_whole_sliding_cache_in_a_checkpoint(repo, tag, flags, cells):
    server = llama(flags) | {"image": f"ghcr.io/ggml-org/llama.cpp:{tag}"}
    size = value(repo, "llm.host_memory.checkpoints / llm.host_memory.checkpoint_count", server, SLIDING)
    assert size == cells * 800 * 2**10


@pytest.mark.parametrize(
    ("name", "server", "expected"),
    [
        ("pinned", llama(), 0),
        ("pinned", vllm("--cpu-offload-gb 1 --kv-offloading-size 2"), 3 * GIB),
        ("swap", vllm(), 0),
        ("checkpoint_count", llama("-np 2"), 64),
    ],
)
def test_parts(repo, name, server, expected):
    assert value(repo, f"llm.host_memory.{name}", server) == expected


@pytest.mark.parametrize(("variables", "size"), [({}, 60), ({"LMCACHE_MAX_LOCAL_CPU_SIZE": "1"}, 2)])
def test_lmcaches_config_file(repo, variables, size):
    repo.write({"lmcache.yaml": "chunk_size: 256\nmax_local_cpu_size: 30\n"})
    env = {"LMCACHE_CONFIG_FILE": "/etc/lmcache.yaml", **variables}
    server = vllm(f"-tp 2 {LMCACHE}", env=env, volumes=["./lmcache.yaml:/etc/lmcache.yaml"])
    assert value(repo, "llm.host_memory.lmcache", server) == size * GIB


def test_it_is_pinned_with_its_terms(repo):
    repo.write(deployment(vllm("-tp 2 --cpu-offload-gb 10"), facts={})).run("update")
    pins = repo.read("ledger.pins.yaml")
    assert "llm.host_memory: 20 GiB" in pins
    assert "llm.host_memory.cpu_offload: 20 GiB" in pins
