import pytest
from check_samples import DENSE, deployment, fixes, found, llama, notes, service, sglang, vllm

ABOVE, LIKELY_ABOVE = ["error window-above-model"], ["warning window-above-model"]
BATCH = ["error batch-too-small"]
YARN = (
    """--hf-overrides '{"rope_scaling":{"rope_type":"yarn","factor":4.0,"original_max_position_embeddings":32768}}'"""
)
WHOLE = "--no-enable-chunked-prefill"


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (vllm("--max-model-len 32K"), []),
        (vllm("--max-model-len 33k"), ABOVE),
        (vllm("--max-model-len 33k", env={"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1"}), LIKELY_ABOVE),
        (vllm("--max-model-len 33k", env={"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "0"}), ABOVE),
        (vllm("--max-model-len auto"), []),
        (vllm(f"--max-model-len 128K {YARN}", "0.29.0"), []),
        (vllm(f"--max-model-len 129K {YARN}", "0.29.0"), ABOVE),
        (vllm(f"--max-model-len 128K {YARN}", "0.30.0"), ABOVE),
        (vllm(f"--max-model-len 128K {YARN}", None), LIKELY_ABOVE),
        (vllm(f"--max-model-len 128K {YARN}", "0.99.0"), []),
        (vllm("--max-model-len 128K --hf-overrides.max_position_embeddings 131072", "0.30.0"), []),
        (sglang("--context-length 32768"), []),
        (sglang("--context-length 32769"), ABOVE),
        (sglang("--context-length 32769", "0.4.8"), LIKELY_ABOVE),
        (sglang("""--context-length 65536 --json-model-override-args '{"max_position_embeddings":65536}'"""), []),
        (llama("-c 65536 -np 1"), LIKELY_ABOVE),
        (llama("-c 65536 -np 2"), []),
        (llama("-c 65536 -np 2 --kv-unified"), []),
        (llama("-c 65536 -np 1 --rope-scaling yarn --rope-scale 2"), []),
        (service("ollama/ollama", "serve", env={"OLLAMA_CONTEXT_LENGTH": "65536"}), LIKELY_ABOVE),
    ],
)
def test_window_against_the_model(repo, server, expected):
    assert found(repo, deployment(server, DENSE)) == expected


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (vllm("--max-model-len 8192 --max-num-batched-tokens 4096"), []),
        (vllm(f"{WHOLE} --max-model-len 8192 --max-num-batched-tokens 4096"), BATCH),
        (vllm(f"{WHOLE} --max-model-len 8192 --max-num-batched-tokens 8192"), []),
        (vllm(f"{WHOLE} --max-model-len 8192"), []),
        (vllm(f"{WHOLE} --max-model-len 8192 --max-num-batched-tokens 4096", "0.10.2"), []),
        (vllm("--max-model-len 8192 --max-num-batched-tokens 4096", "0.6.6"), BATCH),
        (vllm("--max-model-len 8192 --max-num-batched-tokens 4096 --enable-chunked-prefill", "0.6.6"), []),
        (vllm("--max-model-len 65536 --max-num-batched-tokens 4096", "0.6.6"), []),
        (vllm("--max-num-seqs 512 --max-num-batched-tokens 256"), BATCH),
        (vllm("--max-num-batched-tokens 128"), []),
        (vllm("--max-num-batched-tokens 128", "0.9.2"), BATCH),
        (vllm("--max-num-seqs 4096"), []),
        (vllm("--max-num-seqs 16384"), []),
        (vllm("--max-num-seqs 16385"), ["warning batch-too-small"]),
        (vllm("--max-num-seqs 32768 --performance-mode throughput"), []),
        (vllm("--max-num-seqs 32769 --performance-mode throughput"), ["warning batch-too-small"]),
        (vllm(f"{WHOLE} --max-num-seqs 32768"), []),
        (vllm("--max-num-seqs 256 --max-num-batched-tokens 256"), []),
        (vllm("--max-num-batched-tokens 256", "0.9.2"), []),
        (vllm("--max-num-batched-tokens 128", "0.10.2"), []),
        (vllm("--max-model-len 32768 --max-num-batched-tokens 4096", "0.6.6"), BATCH),
        (vllm("--max-model-len 32769 --max-num-batched-tokens 4096", "0.6.6"), []),
        (vllm("--max-num-seqs 32768"), ["warning batch-too-small"]),
    ],
)
def test_token_budget(repo, server, expected):
    assert found(repo, deployment(server)) == expected


def test_a_small_card_has_a_small_default_budget(repo):
    host = {"gpus": {"card": {"memory": "24 GiB", "runs": ["llm"]}}}
    assert found(repo, deployment(vllm("--max-num-seqs 4096"), host=host)) == ["warning batch-too-small"]


def test_a_fix_breaks_no_declared_guard(repo):
    server = vllm(f"{WHOLE} --max-model-len 8192 --max-num-batched-tokens 4096")
    assert fixes(repo, deployment(server)) == {"max_model_len": "4096", "max_num_batched_tokens": "8192"}
    guarded = deployment(server, guards={"client": "llm.window >= 6000"})
    assert fixes(repo, guarded) == {"max_num_batched_tokens": "8192"}


def test_a_missing_model_is_one_note_and_only_in_a_ledger(repo):
    server = vllm(f"{WHOLE} --max-num-batched-tokens 4096 --cpu-offload-gb 4")
    assert notes(repo, deployment(server)) == []
    (note,) = notes(repo, deployment(server, facts={}))
    assert note["rule"] == "check-skipped"
