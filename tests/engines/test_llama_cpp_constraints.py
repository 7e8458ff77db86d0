"""What the kept answers of b9222 cannot show: other builds, GPUs, and settings that start and then hurt."""

import json
import shlex

import pytest
from refusals.harness import one_service

CONFLICT, LIKELY = ["error flags-conflict"], ["warning flags-conflict"]
REFUSED = ["error value-refused"]
BATCH = ["warning batch-too-small"]
MLA = {"model_type": "deepseek_v3", "kv_lora_rank": 512}
BERT = {"model_type": "bert", "max_position_embeddings": 512}


def found(repo, tag, flags, config):
    files = one_service(f"ghcr.io/ggml-org/llama.cpp:{tag}", shlex.split(f"-m /m.gguf {flags}"), config)
    compose = json.loads(files["compose.yaml"])
    compose["services"]["llm"]["gpus"] = [{"capabilities": ["gpu"], "count": 2}]
    repo.write((files if config else {}) | {"compose.yaml": json.dumps(compose)})
    return [f"{finding['severity']} {finding['rule']}" for finding in repo.findings()]


@pytest.mark.parametrize(
    ("tag", "flags", "config", "expected"),
    [
        ("server-b6301", "-fa --jinja", None, []),
        ("server-b6320", "-fa --jinja", None, []),
        ("server-b6320", "-fa on", None, []),
        ("server-b6341", "-fa --jinja", None, ["error argument-malformed"]),
        ("server-b6341", "-fa on", None, []),
        ("server-b6301", "--log-colors --jinja", None, []),
        ("server-b6402", "--log-colors --jinja", None, ["error argument-malformed"]),
        ("server-b8224", "--rpc a:1", None, []),
        ("server-b9222", "--spec-type mtp", None, ["error value-refused"]),
        ("server-b9180", "--spec-type mtp", None, ["warning value-refused"]),
        ("server-b9222", "--repeat-last-n -1", None, []),
        ("server-b10361", "--repeat-last-n -1", None, ["error value-refused"]),
        ("server-b9222", "-ts 1,1, -Cr 8-511", None, []),
        ("server-b9222", "--chat-template '{% for m in messages %}{{ m.content }}'", None, REFUSED),
        ("server-b9222", "--chat-template '{% for m in messages %}{% if m %}a{% endfor %}'", None, REFUSED),
        ("server-b9222", "--chat-template '{{ messages[0].content '", None, REFUSED),
        ("server-b9222", "--chat-template '{% for m in messages %}{{ m.content }}{% endfor %}'", None, []),
        ("server-b9222", "--chat-template '{% generation %}a{% endgeneration %}'", None, []),
        ("server-b9222", "-ts " + ",".join("1" * 16), None, REFUSED),
        ("server-b9222", "-ts " + ",".join("1" * 15), None, []),
        ("server", "--presence-penalty nan", None, REFUSED),
        ("server", "--host ,", None, ["warning value-refused"]),
        ("server", "--mmproj-device CUDA0,CUDA1", None, REFUSED),
        ("server", "--spec-synth-len 2", None, CONFLICT),
        ("server", "--spec-type ngram-mod --spec-synth-len 2", None, []),
        ("server", "--spec-type ngram-mod --spec-synth-len 2x", None, REFUSED),
        ("server", "--spec-type ngram-mod --spec-synth-len 2 --spec-synth-rates 1", None, CONFLICT),
        ("server", "--spec-type draft-mtp --spec-draft-n-max 2 --spec-synth-len 3.5", None, REFUSED),
        ("server", "--spec-type draft-mtp --spec-draft-n-max 2 --spec-synth-rates 0.9,0.5", None, []),
        ("server", "--spec-type draft-mtp --spec-draft-n-max 2 --spec-synth-rates 0.5,0.9", None, REFUSED),
        ("server", "--spec-type draft-mtp --spec-draft-n-max 2 --spec-synth-rates 0.9,0.5,0.1", None, REFUSED),
        ("server-b6301", "-np 65", None, CONFLICT),
        ("server-b6673", "-np 65", None, []),
        ("server-b9222", "-ctk q8_0", MLA, []),
        ("server-b10361", "-ctk q8_0", MLA, CONFLICT),
        ("server", "-ctk q8_0", MLA, LIKELY),
        ("server", "-ctk f8_e4m3 -ctv f8_e4m3", MLA, CONFLICT),
        ("server-b5590", "--embeddings --reranking -c 512", None, CONFLICT),
        ("server-b9222", "--embeddings --reranking -c 512", None, []),
        ("server-b6673", "--chat-template qwen3", None, CONFLICT),
        ("server-b6673", "--chat-template llama3", None, []),
        ("server-b7324", "--chat-template qwen3", None, []),
        ("server-b9222", "--chat-template llama3", None, LIKELY),
        ("server-b9222", "--chat-template chatml", None, []),
        ("server", "--ignore-eos --grammar x", None, LIKELY),
        ("server-b10361", "--ignore-eos --grammar x", None, []),
        ("server", "--tools all", None, LIKELY),
        ("server", "--tools all --api-key k", None, []),
        ("server", "--tools all --host localhost", None, []),
        ("server-cuda-b9222", "-sm tensor -ctk q8_0 -ctv q8_0", None, CONFLICT),
        ("server-cuda-b9842", "-sm tensor -ctk q8_0 -ctv q8_0", None, []),
        ("server-cuda-b9842", "-sm tensor", MLA, CONFLICT),
        ("server-cuda", "-sm none -mg 2", None, CONFLICT),
        ("server-cuda", "-sm none -mg 1", None, []),
        ("server-cuda", "-dev CUDA0,CUDA1 -ot a=CUDA_Host", None, []),
        ("server-cuda", "-dev CUDA2", None, CONFLICT),
        ("server-cuda", "-ot exps=ROCm0", None, CONFLICT),
        ("server-vulkan", "-dev Vulkan2", None, []),
        ("server-cuda", "-fa on -ctk q8_0 -ctv q4_0", None, LIKELY),
        ("server-cuda", "-ctk q5_1 -ctv q5_1", None, LIKELY),
        ("server-cuda", "-ctk q8_0", None, []),
        ("server-vulkan", "-fa on -ctk q8_0 -ctv q4_0", None, []),
        ("server", "--embeddings -c 8192", None, BATCH),
        ("server", "--embeddings -c 8192 -ub 8192", None, BATCH),
        ("server", "--embeddings -c 8192 -np 4 -ub 2048", None, []),
        ("server", "--embeddings -c 8192 --pooling last", None, []),
        ("server", "--embeddings -c 8192 -hf Qwen/Qwen3-Embedding-0.6B-GGUF", None, []),
        ("server", "--embeddings", BERT, []),
        ("server", "--embeddings -ub 256", BERT, BATCH),
        ("server", "--cache-reuse 256 --mmproj /p.gguf", None, ["warning setting-ignored"]),
        ("server", "--cache-reuse 0 --mmproj /p.gguf", None, []),
    ],
)
def test_a_setting_on_a_build(repo, tag, flags, config, expected):
    assert found(repo, tag, flags, config) == expected
