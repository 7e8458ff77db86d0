"""Draws command lines for two releases of SGLang: settings as people write them, any flag of the table, and slips."""

from functools import partial
from pathlib import Path

from refusals.harness import Line, Oracle, ask_script, one_service
from refusals.vllm_models import MODELS
from refusals.vllm_oracle import NUMBERS, slip

from pinledger.engines.allowed import value_table
from pinledger.engines.flags import parse_version
from pinledger.engines.sglang.arguments import GRAMMAR

# Each row is some flags, with alternatives between bars. Right and wrong values are mixed.
SETTINGS = """
--tp-size 1|2|2|4|4|8
--tp-size 1|2|4 --pp-size 2
--tp-size 2|4|8 --dp-size 2|3|4|8 DP_ATTENTION
--tp-size 1|2 --dp-size 2|4
--tp-size 1|2|8 --nnodes 2|3 --node-rank 0|1 --dist-init-addr head:5000
--tp-size 2|4|8 --ep-size 2|4|8
--tp-size 4|8 --moe-a2a-backend deepep|none|mooncake --deepep-mode auto|normal|low_latency
--tp-size 2|4 --ep-size 1|2 --enable-eplb|--enable-two-batch-overlap|--enable-dp-lm-head
--tp-size 2|8 --moe-dense-tp-size 1|2|4
--context-length 4096|8192|32768|65536|131072|1000000
--mem-fraction-static 0.5|0.8|0.9 --max-running-requests 4|64
--chunked-prefill-size -1|2048|3000|8192 --page-size 1|16|64
--dtype auto|half|bfloat16|bf16
--kv-cache-dtype auto|fp8|fp8_e4m3|fp8_e5m2|bf16
--quantization fp8|awq|awq_marlin|gptq|gptq_marlin|modelopt_fp4|w8a8_int8|moe_wna16|mxfp4|int4|AWQ
--tool-call-parser hermes|qwen25|qwen|qwen3_coder|llama3|llama3_json|glm45|gpt-oss|openai
--reasoning-parser qwen3|deepseek-r1|deepseek_r1|gpt-oss|glm45
--attention-backend fa3|flashinfer|triton|trtllm_mha|torch_native|FLASH_ATTN
--moe-runner-backend auto|triton|deep_gemm|flashinfer_cutlass|flashinfer_trtllm|cutlass
--speculative-algorithm EAGLE|NEXTN|EAGLE3|MTP --speculative-num-steps 3 --speculative-eagle-topk 1|4 DRAFT_TOKENS
--speculative-algorithm EAGLE|EAGLE3|STANDALONE|DFLASH --speculative-draft-model-path org/draft
--speculative-algorithm NGRAM|NEXTN|DFLASH --speculative-num-draft-tokens|--speculative-num-steps 4
--enable-hierarchical-cache --hicache-size 0|32 --hicache-write-policy write_through|write_back
--enable-lora|--enable-metrics --max-lora-rank 16|64 --lora-target-modules all|q_proj
--enable-lora|--enable-metrics --max-loras-per-batch 2|8 --max-loaded-loras 4|16
--lora-paths a=/adapters/a
--disaggregation-mode prefill|decode --disaggregation-transfer-backend nixl|mooncake
--disable-radix-cache|--enable-torch-compile|--enable-mixed-chunk|--enable-deterministic-inference|--enable-lmcache
--trust-remote-code|--enable-metrics|--disable-overlap-schedule|--is-embedding|--enable-multimodal
--schedule-policy lpm|fcfs|dfs-weight --enable-priority-scheduling|--enable-cache-report
--served-model-name chat|org/chat|qwen3:8b
--load-format auto|safetensors|fastsafetensors|safetensor
--limit-mm-data-per-request {"image":2}|{"images":2}|image=2
""".strip().splitlines()
# What SGLang makes of these depends on files, devices or packages that the oracle does not have.
UNASKED = (
    *(
        "model_path",
        "config",
        "device",
        "ssl_keyfile",
        "ssl_certfile",
        "disaggregation_ib_device",
        "mooncake_ib_device",
    ),
    *("speculative_draft_model_path", "decrypted_config_file", "decrypted_draft_config_file", "model_config_parser"),
    *("cuda_graph_persistence", "model_impl", "port", "speculative_adaptive_config"),
)


# SGLang's validation lets these pass, and the oracle stops before the model is built and its memory is sized.
UNSEEN = (
    *("ranks do not divide the model's", "KV heads can be neither split nor copied", "--decoupled-spec-role other"),
    *(f"--{flag} is " for flag in ("context-length", "mem-fraction-static", "cpu-offload-gb", "max-total-tokens")),
    *(f"{flag} is {count}," for flag in ("-size", "--tp", "--nnodes", "--max-running-requests") for count in (0, -1)),
)


def a_setting(release, random):
    words = random.choice(SETTINGS).replace("DRAFT_TOKENS", "--speculative-num-draft-tokens 4|8")
    if "--enable-dp-attention" not in GRAMMAR.history.at(parse_version(release)) and "DP_ATTENTION" in words:
        words = words.replace("--dp-size", "--attn-dp-size").replace("DP_ATTENTION", "")
    return [random.choice(word.split("|")) for word in words.replace("DP_ATTENTION", "--enable-dp-attention").split()]


def any_flag(release, random):
    version, table = parse_version(release), value_table(GRAMMAR)
    flags = GRAMMAR.history.at(version).values()
    flag = random.choice([flag for flag in flags if flag.spelling[0] == "-" and flag.knob not in UNASKED])
    if flag.arity == "none":
        return [flag.spelling]
    if choices := flag.choices or table.at(flag.knob, version)[0].get("choice"):
        return [flag.spelling, slip(random, random.choice(choices))]
    if flag.kind.startswith("json"):
        return [flag.spelling, random.choice(("{}", '{"image": {}}', '{"size": 1}'))]
    if flag.kind == "text":
        return [flag.spelling, random.choice(("auto", "1", "name"))]
    return [flag.spelling, str(random.choice(NUMBERS["float" if flag.kind == "float" else "int"]))]


def draw(release, random):
    parts = random.choices((a_setting, any_flag), k=random.randint(1, 3))
    return Line(random.choice(list(MODELS)), tuple(word for part in parts for word in part(release, random)))


def files(release, line):
    command = ["python3", "-m", "sglang.launch_server", "--model-path", "org/model", *line.words]
    repository = one_service(f"lmsysorg/sglang:v{release}", command, MODELS[line.model])
    repository["ledger.yaml"] += "host:\n  gpus:\n    cards: {product: H100 80GB, count: 64, runs: [llm]}\n"
    return repository


def oracle(name, variable, release):
    script = Path(__file__).with_name("sglang_validation.py")
    return Oracle(
        name=name,
        variable=variable,
        draw=partial(draw, release),
        ask=lambda python, lines: ask_script(python, script, MODELS, lines, "H100"),
        files=partial(files, release),
        unseen=UNSEEN,
    )


ORACLES = (oracle("sglang", "SGLANG_PYTHON", "1.0.1"), oracle("sglang-0.5.13", "OLD_SGLANG_PYTHON", "0.5.13"))
