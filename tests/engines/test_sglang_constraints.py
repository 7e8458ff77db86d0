import pytest
from check_samples import DENSE, deployment, found, service, sglang

from pinledger.engines.sglang.constraints import CONSTRAINTS

REFUSED, HARMFUL, BAD_VALUE = ["error flags-conflict"], ["warning flags-conflict"], ["error value-refused"]
EAGLE = "--speculative-algorithm NEXTN --speculative-num-steps 3 --speculative-eagle-topk 1"
FP8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
FP8_EXPERTS = DENSE | FP8 | {"num_experts": 64, "moe_intermediate_size": 768}
GEMMA = DENSE | {"architectures": ["Gemma3ForCausalLM"]}


@pytest.mark.parametrize(
    ("words", "version", "model", "expected"),
    [
        ("--tool-call-parser qwen25", "0.5.13", None, []),
        ("--tool-call-parser qwen25", "1.0.1", None, BAD_VALUE),
        ("--reasoning-parser deepseek_r1", "0.5.13", None, BAD_VALUE),
        ("--speculative-algorithm ngram", "0.5.13", None, []),
        ("--tokenizer-worker-num 0", "0.5.13", None, BAD_VALUE),
        ("--lora-target-modules q_proj v_proj", "0.5.13", None, []),
        ("--lora-target-modules q_proj,v_proj", "0.5.13", None, REFUSED),
        ("--num-continuous-decode-steps 4", "1.0.1", None, []),
        ("--cuda-graph-bs 1 2 four", "0.5.13", None, BAD_VALUE),
        ("--served-model-name qwen3:8b", "0.5.5", None, []),
        ("--served-model-name qwen3:8b", "0.5.6", None, REFUSED),
        (f"--lora-paths a=/a {EAGLE}", "0.5.18", None, REFUSED),
        (f"--lora-paths a=/a {EAGLE}", "0.5.19", None, []),
        ("--enable-lora", "0.5.13", None, REFUSED),
        ("--enable-lora --max-lora-rank 16 --lora-target-modules all", "0.5.13", None, []),
        ("--tp-size 2 --enable-eplb", "0.5.13", None, REFUSED),
        ("--tp-size 2 --enable-eplb --moe-a2a-backend deepep", "0.5.13", None, []),
        ("--tp-size 8 --dp-size 2 --nnodes 2", "0.5.13", None, REFUSED),
        ("--tp-size 8 --dp-size 2 --nnodes 2 --enable-dp-attention", "0.5.13", None, []),
        ("--tp-size 8 --attn-dp-size 8 --chunked-prefill-size 256 --page-size 64", "1.0.1", None, REFUSED),
        ("--quantization awq", "0.5.13", DENSE | FP8, REFUSED),
        ("--quantization fp8", "0.5.13", DENSE | FP8, []),
        ("--tp-size 4", "0.5.13", FP8_EXPERTS, ["warning ranks-do-not-divide"]),
        ("--tp-size 4 --ep-size 2", "0.5.13", FP8_EXPERTS, []),
        ("--tp-size 2", "0.5.13", FP8_EXPERTS, []),
        ("--dtype half", "0.5.13", GEMMA, HARMFUL),
        ("--dtype bfloat16", "0.5.13", GEMMA, []),
        ("--hicache-storage-backend file", "0.5.13", None, HARMFUL),
        ("--speculative-draft-model-path org/draft", "0.5.13", None, HARMFUL),
        ("--tp-size 2 --enable-dp-attention", "0.5.13", None, HARMFUL),
    ],
)
def test_a_row_follows_the_version_the_model_and_what_sglang_overrides(repo, words, version, model, expected):
    assert found(repo, deployment(sglang(words, version), model)) == expected


def test_a_missing_flag_is_no_fault_while_unread_words_may_hold_it(repo):
    def findings(more):
        command = f"python3 -m sglang.launch_server --model-path m --export-metrics-to-file {more}"
        return found(repo, deployment(service("lmsysorg/sglang:v0.5.13", command), None))

    assert findings("") == REFUSED
    assert REFUSED[0] not in findings("${MORE}")


def test_every_row_names_its_upstream_place_and_a_fix():
    assert [row.message for row in CONSTRAINTS if not (".py" in row.upstream and row.fix)] == []
