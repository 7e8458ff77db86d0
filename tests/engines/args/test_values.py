"""Which values stop a server: only the last of a repeated flag, unless the engine's parser refuses an earlier one."""

import pytest
from check_samples import deployment, found, llama, service, sglang, vllm

REFUSED, DOUBTED, REPEATED = ["error value-refused"], ["warning value-refused"], ["warning setting-ignored"]
EXTRA = "--hicache-storage-backend-extra-config"


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (vllm("--gpu-memory-utilization 90 --gpu-memory-utilization 0.9"), REPEATED),
        (vllm("--gpu-memory-utilization 0.9 --gpu-memory-utilization 90"), REFUSED),
        (vllm("--gpu-memory-utilization x --gpu-memory-utilization 0.9"), REFUSED),
        (vllm("-tp 0 --tensor-parallel-size 1"), REPEATED),
        (vllm("--dtype no --dtype auto"), REFUSED),
        (vllm("-cc { -cc {}"), REFUSED),
        (sglang("--tp-size 0 --tp-size 1"), REPEATED),
        (sglang("--tp-size x --tp-size 1"), REFUSED),
        (sglang(f"{EXTRA} {{ {EXTRA} {{}}"), REPEATED),
        (llama("-c 32k -c 4096"), REPEATED),
        (llama("-c 4096", env={"LLAMA_ARG_CTX_SIZE": "32k"}), []),
        (llama("-c x -c 4096"), REFUSED),
        (llama("--webui-config { --webui-config {}"), REPEATED),
        (service("org/ds4", "ds4-server --ctx 0 --ctx 4096"), REFUSED),
    ],
)
def test_a_value_that_a_later_one_replaces(repo, server, expected):
    assert found(repo, deployment(server)) == expected


@pytest.mark.parametrize(("flags", "expected"), [("", REFUSED), ("--gpu-memory-utilization 0.9", [])])
def test_a_flag_replaces_a_value_in_the_config_file(repo, flags, expected):
    script = f"#!/bin/sh\nvllm serve org/m --config serve.yaml {flags}\n"
    assert found(repo, {"serve.sh": script, "serve.yaml": "gpu-memory-utilization: 90\n"}) == expected


@pytest.mark.parametrize(
    ("flags", "version", "expected"),
    [
        ("--nnodes 0", "0.22.0", DOUBTED),
        ("--nnodes 0", "0.23.0", REFUSED),
        ("--block-size 0", "0.17.0", REFUSED),
        ("--block-size 0", "0.22.0", DOUBTED),
        ("--block-size 0", None, REFUSED),
        ("--cpu-offload-gb -1", "0.11.0", DOUBTED),
        ("--cpu-offload-gb -1", "0.11.1", REFUSED),
        ("--kv-offloading-size -1", None, DOUBTED),
        ("--mm-processor-cache-gb -1", "0.22.0", []),
        ("-dcp -1", "0.22.0", REFUSED),
    ],
)
def test_a_size_out_of_range_is_an_error_only_where_vllm_is_sure_to_fail(repo, flags, version, expected):
    assert found(repo, deployment(vllm(flags, version))) == expected
