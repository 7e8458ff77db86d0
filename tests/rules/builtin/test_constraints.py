import pytest
from check_samples import DENSE, deployment, fixes, found, llama, service, sglang, vllm

REFUSED = ["error flags-conflict"]
OLD_LLAMA = "ghcr.io/ggml-org/llama.cpp:server-b5590"


@pytest.mark.parametrize(
    ("server", "model", "expected"),
    [
        (vllm("--long-prefill-token-threshold 40000", "0.27.0"), DENSE, REFUSED),
        (vllm("--long-prefill-token-threshold 40000"), DENSE, []),
        (vllm("--long-prefill-token-threshold 4000"), DENSE, []),
        (vllm("--max-num-seqs 4 --max-num-active-seqs 8", "0.31.0"), None, REFUSED),
        (vllm("-dp 2 -dpl 4"), None, REFUSED),
        (vllm("-dp 4 -dpl 2"), None, []),
        (vllm("--enable-expert-parallel"), DENSE, REFUSED),
        (vllm("--enable-expert-parallel"), DENSE | {"num_local_experts": 8}, []),
        (sglang("--page-size 64 --chunked-prefill-size 1000"), None, REFUSED),
        (sglang("--page-size 64 --chunked-prefill-size -1"), None, []),
        (sglang("--enable-hierarchical-cache --disable-radix-cache"), None, REFUSED),
        (sglang("--enable-hierarchical-cache --hicache-ratio 0.5"), None, REFUSED),
        (sglang("--enable-hierarchical-cache --hicache-ratio 0.5", "1.0.1"), None, []),
        (sglang("--tp-size 2 --nnodes 2 --node-rank 2"), None, ["warning flags-conflict"]),
        (llama("-fa off -ctv q8_0"), None, REFUSED),
        (llama("-ctv q8_0", env={"LLAMA_ARG_FLASH_ATTN": "0"}), None, REFUSED),
        (llama("-fa off -ctk q8_0"), None, []),
        (llama("-ctk q8_0 -ctv q8_0"), None, []),
        (service(OLD_LLAMA, "-m /m.gguf -ctv q8_0"), None, REFUSED),
        (service(OLD_LLAMA, "-m /m.gguf -ctv q8_0 -fa"), None, []),
        (llama("-ctk q4_0"), DENSE | {"head_dim": 80}, REFUSED),
        (llama("-ctk q4_0"), DENSE, []),
        (llama("-ctk q8_0"), DENSE | {"kv_lora_rank": 512}, ["warning flags-conflict"]),
        (llama("-np 300"), None, REFUSED),
        (llama("-np 256"), None, []),
        (vllm("--enable-expert-parallel"), None, []),
        (llama("-np 257"), None, REFUSED),
        (llama("-fa off -sm tensor"), None, REFUSED),
        (llama("-fa on -sm tensor"), None, []),
        (llama("-fa off -sm layer"), None, []),
        (llama("-ctk q8_0 -ctv q8_0"), DENSE | {"kv_lora_rank": 512}, []),
        (llama("-ctk f16"), DENSE | {"head_dim": 80}, []),
        (vllm("-dp 2 -dpl 2"), None, []),
        (vllm(), DENSE, []),
        (sglang("--page-size 64 --chunked-prefill-size 1024"), None, []),
        (sglang("--page-size 64 --chunked-prefill-size 1000 --disaggregation-mode decode"), None, []),
        (sglang("--tp-size 2 --nnodes 2 --node-rank 1"), None, []),
        (sglang("--disable-radix-cache"), None, []),
        (sglang("--enable-hierarchical-cache --disable-radix-cache", "0.4.9"), None, ["warning flags-conflict"]),
        (sglang("--enable-hierarchical-cache --hicache-ratio 1"), None, []),
        (sglang("--enable-hierarchical-cache --hicache-ratio 0.5 --hicache-size 8"), None, []),
        (sglang("--enable-hierarchical-cache --hicache-ratio 0.5", "0.5.6"), None, []),
        (sglang("--page-size 64 --chunked-prefill-size 1"), None, REFUSED),
        (sglang("--page-size 64 --chunked-prefill-size ${CHUNK}"), None, []),
        (llama("-np ${SLOTS}"), None, []),
        (llama("-ctk ${K} -ctv q8_0"), DENSE | {"kv_lora_rank": 512}, []),
        (llama("-ctk q8_0 -ctv ${V}"), DENSE | {"kv_lora_rank": 512}, []),
    ],
)
def test_flags_together(repo, server, model, expected):
    assert found(repo, deployment(server, model)) == expected


def test_a_conflict_between_parallel_sizes_is_fixed_by_either(repo):
    assert fixes(repo, deployment(vllm("-dp 2 -dpl 4"))) == {"data_parallel_size_local": "2", "data_parallel_size": "4"}


@pytest.mark.parametrize(
    ("server", "count"), [(llama("-fa off -ctv q8_0"), 1), (service(OLD_LLAMA, "-m /m.gguf -ctv q8_0"), 0)]
)
def test_a_conflict_points_at_the_other_flag_only_if_it_was_typed(repo, server, count):
    assert repo.write(deployment(server)).run("check").out.count("with this") == count
