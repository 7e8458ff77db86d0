"""What the kept answers of vLLM 0.22.0 cannot show: other releases, variables, later failures and doubts."""

import json

import pytest
from check_samples import deployment, found, service, vllm
from refusals.vllm_models import MODELS

CONFLICT, IGNORED = ["error flags-conflict"], ["warning setting-ignored"]
SPLIT = ["warning ranks-do-not-divide"]
NARROW = MODELS["moe-fp8"] | {"moe_intermediate_size": 768}
DENSE_FP8 = MODELS["dense"] | {"intermediate_size": 18944, "quantization_config": NARROW["quantization_config"]}
EXPANDING = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ROPE = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
YARN = f"--hf-overrides '{json.dumps({'rope_parameters': ROPE})}'"
SIMPLE = "--kv-transfer-config.kv_connector SimpleCPUOffloadConnector --kv-transfer-config.kv_role kv_both"
NGRAM = "-sc.method ngram -sc.num_speculative_tokens 3"


@pytest.mark.parametrize(
    ("flags", "refusing", "accepting"),
    [
        ("--max-num-partial-prefills 2", "0.11.1", "0.10.2"),
        (f"{NGRAM} --async-scheduling", "0.32.0", "0.33.0"),
        ("--dcp-comm-backend a2a", "0.28.0", "0.29.0"),
        ("--numa-bind-nodes 0", "0.33.0", "0.34.0"),
        ("--dtype half --kv-cache-dtype bfloat16", "0.33.0", "0.32.0"),
        ("--enable-return-routed-experts -tp 2 -dcp 2", "0.28.0", "0.27.0"),
        ("--enable-reasoning", "0.8.5", "0.9.0"),
    ],
)
def test_a_row_holds_only_in_its_releases(repo, flags, refusing, accepting):
    assert found(repo, deployment(vllm(flags, refusing))) == CONFLICT
    assert found(repo, deployment(vllm(flags, accepting))) == []


@pytest.mark.parametrize(
    ("flags", "mended"),
    [
        ("--enable-extensible-kv-cache --kv-cache-memory-bytes 8G", "--kv-cache-memory-bytes 8G"),
        ("--checkpoint-prepare-on-startup", "--checkpoint-prepare-on-startup --enable-sleep-mode"),
        ("--return-sampling-mask", "--return-sampling-mask --logprobs-mode processed_logprobs"),
        ("--enable-batch-sharded-sampling", "--enable-batch-sharded-sampling -tp 2"),
        ("--enable-per-request-metrics --disable-log-stats", "--enable-per-request-metrics"),
        ("--per-request-spec-decode-metrics summary", f"--per-request-spec-decode-metrics summary {NGRAM}"),
        ("--enable-lora --max-expert-lora-rank 32", "--enable-lora --max-expert-lora-rank 16"),
        ("-cc.custom_ops+ +rms_norm,-rms_norm", "-cc.custom_ops+ +rms_norm,-rotary_embedding"),
        ("--headless --api-server-count 1", "--headless"),
        ("--enable-fault-tolerance", "--enable-fault-tolerance -dp 2 --data-parallel-rank 0"),
    ],
)
def test_refusals_of_the_newest_release(repo, flags, mended):
    assert found(repo, deployment(vllm(flags, "0.35.0"))) == CONFLICT
    assert found(repo, deployment(vllm(mended, "0.35.0"))) == []


@pytest.mark.parametrize(
    ("server", "model", "expected"),
    [
        (vllm("-tp 4"), NARROW, SPLIT),
        (vllm("-tp 2"), NARROW, []),
        (vllm("-tp 2 -dp 2"), NARROW, SPLIT),
        (vllm("-tp 4 -ep"), NARROW, []),
        (vllm("-tp 4", "0.29.0"), NARROW, []),
        (vllm("-tp 8"), DENSE_FP8, SPLIT),
        (vllm("-tp 4"), DENSE_FP8, []),
        (vllm("--kv-offloading-size 8", env=EXPANDING), None, CONFLICT),
        (vllm("--kv-offloading-size 8 --enable-sleep-mode", env=EXPANDING), None, []),
        (vllm("--kv-offloading-size 8"), MODELS["hybrid"], ["warning flags-conflict"]),
        (vllm("--kv-offloading-size 8 --enable-prefix-caching"), MODELS["hybrid"], []),
        (vllm(f"{SIMPLE} --no-enable-prefix-caching"), None, IGNORED),
        (vllm(SIMPLE), None, []),
        (vllm(YARN, "0.30.0"), None, IGNORED),
        (vllm(YARN, "0.29.0"), MODELS["dense"], []),
        (vllm(f"{YARN} --max-model-len 32K"), MODELS["dense"], IGNORED),
        (vllm("--lora-modules a=/a"), None, ["warning flags-conflict"]),
        (vllm("-q int4"), None, ["warning value-refused"]),
        (vllm("-q awq"), None, []),
        (vllm("-q auto_round"), None, []),
        (vllm("--hf-overrides.rope_scaling.rope_type yarn"), MODELS["dense"], ["error value-refused"]),
        (vllm("--hf-overrides yarn"), None, ["error value-refused"]),
        (vllm("--limit-mm-per-prompt.image=-1"), MODELS["vision"], ["error value-refused"]),
        (vllm("--limit-mm-per-prompt.image=-1"), MODELS["dense"], []),
        (service("vllm/vllm-openai:v0.22.0", "/model -q modelopt"), MODELS["llama"], ["warning flags-conflict"]),
        (service("vllm/vllm-openai:v0.22.0", "org/m-NVFP4 -q modelopt"), MODELS["llama"], []),
    ],
)
def test_what_the_model_and_the_variables_decide(repo, server, model, expected):
    assert found(repo, deployment(server, model)) == expected


@pytest.mark.parametrize(
    "command",
    [
        'vllm serve org/m --enable-auto-tool-choice "$@"',
        "vllm serve org/m --enable-auto-tool-choice $EXTRA_ARGS",
        'vllm serve org/m --enable-auto-tool-choice --tool-call-parser "$PARSER"',
        'vllm serve org/m --speculative-config "$DRAFT"',
    ],
)
def test_a_setting_that_cannot_be_seen_is_not_called_missing(repo, command):
    assert found(repo, {"serve.sh": f"#!/bin/sh\nexec {command}\n"}) == []
    assert found(repo, {"serve.sh": "#!/bin/sh\nexec vllm serve org/m --enable-auto-tool-choice\n"}) == CONFLICT
