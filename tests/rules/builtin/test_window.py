import pytest
from check_samples import DENSE, deployment, fixes, found, llama, notes, service, sglang, vllm

ABOVE, LIKELY_ABOVE = ["error window-above-model"], ["warning window-above-model"]
BATCH = ["error batch-too-small"]
YARN = (
    """--hf-overrides '{"rope_scaling":{"rope_type":"yarn","factor":4.0,"original_max_position_embeddings":32768}}'"""
)
SGLANG_YARN = YARN.replace("--hf-overrides", "--json-model-override-args")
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
        (sglang(f"--context-length 131072 {SGLANG_YARN}", "0.4.9"), []),
        (sglang(f"--context-length 131073 {SGLANG_YARN}", "0.4.9"), LIKELY_ABOVE),
        (sglang(f"--context-length 131072 {SGLANG_YARN}"), ABOVE),
        (sglang("""--context-length 65536 --json-model-override-args '{"max_position_embeddings":65536}'"""), []),
        (llama("-c 65536 -np 1"), LIKELY_ABOVE),
        (llama("-c 65536 -np 2"), []),
        (llama("-c 65536 -np 2 --kv-unified"), []),
        (llama("-c 65536 -np 1 --rope-scaling yarn --rope-scale 2"), []),
        (service("ollama/ollama", "serve", env={"OLLAMA_CONTEXT_LENGTH": "65536"}), LIKELY_ABOVE),
        (llama("-c 65536"), LIKELY_ABOVE),
        (
            service("ollama/ollama", "serve", env={"OLLAMA_CONTEXT_LENGTH": "65536", "OLLAMA_NUM_PARALLEL": "2"}),
            LIKELY_ABOVE,
        ),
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
        (vllm("--max-num-seqs 64 --max-num-batched-tokens 128", "0.9.2"), []),
        (vllm("--max-num-seqs ${SEQS}"), []),
        (vllm("--max-model-len ${LENGTH} --max-num-batched-tokens 4096", "0.6.6"), []),
        (vllm("${MORE} --max-model-len 8192 --max-num-batched-tokens 4096", "0.6.6"), []),
        (vllm("${MORE} --enable-chunked-prefill --max-num-seqs 32768"), []),
    ],
)
def test_token_budget(repo, server, expected):
    assert found(repo, deployment(server)) == expected


@pytest.mark.parametrize(
    ("sizes", "seqs", "count"), [([69.9], 2049, 1), ([69.9], 2048, 0), ([70], 4096, 0), ([24, 80], 4096, 0)]
)
def test_cards_below_70_gib_have_a_small_default_budget(repo, sizes, seqs, count):
    host = {"gpus": {f"card{index}": {"memory": f"{size} GiB", "runs": ["llm"]} for index, size in enumerate(sizes)}}
    assert found(repo, deployment(vllm(f"--max-num-seqs {seqs}"), host=host)) == ["warning batch-too-small"] * count


def test_a_fix_breaks_no_declared_guard(repo):
    server = vllm(f"{WHOLE} --max-model-len 8192 --max-num-batched-tokens 4096")
    assert fixes(repo, deployment(server)) == {"max_model_len": "4096", "max_num_batched_tokens": "8192"}
    guarded = deployment(server, guards={"client": "llm.window >= 6000"})
    assert fixes(repo, guarded) == {"max_num_batched_tokens": "8192"}


def test_a_missing_model_is_one_note_and_only_in_a_ledger(repo):
    server = vllm(f"{WHOLE} --max-num-batched-tokens 4096 --cpu-offload-gb 4")
    assert notes(repo, deployment(server)) == []
    (note,) = notes(repo, deployment(server, facts={}))
    assert (note["rule"], "the model's own" in note["message"]) == ("check-skipped", True)


@pytest.mark.parametrize(
    ("server", "model", "said"),
    [
        (vllm("--max-model-len 64K --hf-overrides ${OVERRIDES}"), DENSE, ["cannot be read"]),
        (vllm("--max-model-len 64K"), {"model_type": "llama"}, ["does not decide its limit"]),
        (vllm("--max-num-seqs ${SEQS} --max-num-batched-tokens 256"), None, ["max_num_seqs is unresolved"]),
        (vllm("--max-num-seqs ${SEQS} --max-num-batched-tokens 256 --no-such-flag"), None, []),
        (vllm(f"{WHOLE} --max-num-batched-tokens 4096"), {"model_type": "llama"}, []),
        (vllm(f"{WHOLE} --max-num-batched-tokens 4096 --max-model-len auto"), None, []),
    ],
)
def test_a_check_that_lacks_an_input_says_so_unless_there_is_an_error_to_mend_first(repo, server, model, said):
    messages = [note["message"] for note in notes(repo, deployment(server, model, facts={}))]
    assert len(messages) == len(said) and all(map(str.__contains__, messages, said))


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (llama("-c 131072 -np 2 --kv-unified"), "even with all slots in use"),
        (llama("-c 131072 -np 2"), "so the rest cannot be used"),
        (llama("-c 131072 -np 1 --kv-unified"), "so the rest cannot be used"),
        (vllm(f"--max-model-len 128K {YARN}", "0.30.0"), "remedy: from vLLM 0.30"),
        (vllm(f"--max-model-len 129K {YARN}", "0.29.0"), "remedy: lower the window"),
        (vllm("--max-model-len 128K", "0.30.0"), "remedy: lower the window"),
    ],
)
def test_a_window_above_the_model_says_what_follows(repo, server, said):
    assert said in repo.write(deployment(server, DENSE)).run("check").out


def test_fixes_are_looked_for_on_the_first_50_failures(repo):
    server = vllm("--max-num-seqs 512 --max-num-batched-tokens 256")
    findings = repo.write(deployment({f"s{index}": server for index in range(51)})).findings()
    assert [bool(finding["fixes"]) for finding in findings] == [True] * 50 + [False]
