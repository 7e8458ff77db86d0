"""Draws command lines for vLLM 0.22.0: settings as people write them, any flag of the table, and slips of the pen."""

import json
from pathlib import Path

from refusals.harness import Line, Oracle, ask_script, one_service
from refusals.vllm_models import MODELS

from pinledger.engines.allowed import value_table
from pinledger.engines.vllm.arguments import GRAMMAR

VERSION = (0, 22, 0)
# Each row is some flags, with alternatives between bars. Right and wrong values are mixed.
SETTINGS = """
-tp 1|2|2|3|4|4|8
-tp 1|2|4 -pp 2
-tp 2|4|8 -dcp 2|4
-tp 1|2 -dp 2|4 --data-parallel-size-local 1|2|4
-dp 1|2|4 --data-parallel-rank 0|1|4
-dp 2|4 --data-parallel-size-local 1|2 --data-parallel-start-rank 0|2|4
-tp 1|2|8 --nnodes 2|3 --node-rank 0|1|2
-tp 1|2|4 --enable-expert-parallel
-tp 1|2 --enable-expert-parallel|--enforce-eager --enable-eplb
-dp 2 --enable-expert-parallel --enable-dbo --all2all-backend deepep_low_latency|naive
-tp 2 --distributed-executor-backend mp|multiprocessing|uni
--max-model-len 512|4096|8192|32k|32K|65536|131072|1m|auto
--max-model-len 4096|8192 --max-num-batched-tokens 2048|8192 --no-enable-chunked-prefill
--max-num-seqs 1|16|256|4096 --max-num-batched-tokens 128|2048|16384
--max-num-seqs 4|64|512
--gpu-memory-utilization 0.5|0.9|0.95|1|90
--dtype auto|half|float16|bfloat16|float32|bf16
--kv-cache-dtype auto|fp8|fp8_e4m3|fp8_e5m2|nvfp4|int8
--quantization fp8|awq|awq_marlin|gptq|gptq_marlin|modelopt|compressed-tensors|moe_wna16|mxfp4|int4|AWQ|fbgemm_fp8
--enable-auto-tool-choice --tool-call-parser hermes|llama3_json|qwen3_coder|openai|qwen3|llama3|glm-4.5
--enable-auto-tool-choice|--enable-log-outputs|--enable-prefix-caching|--no-enable-prefix-caching|--enforce-eager
--reasoning-parser qwen3|deepseek_r1|deepseek-r1|openai_gptoss|gpt_oss
--enable-lora --max-lora-rank 16|48|64 --max-loras 1|4 --max-cpu-loras 2|8
--enable-prefix-caching|--no-enable-chunked-prefill --mamba-cache-mode align|all|none
--enable-prefix-caching --no-enable-chunked-prefill
--runner pooling|generate|auto --convert auto|embed|classify|none
--attention-backend FLASH_ATTN|flashinfer|TRITON_ATTN|XFORMERS|FLASH_ATTENTION
--load-format auto|safetensors|fastsafetensors|safetensor
--kv-offloading-size 8 --kv-offloading-backend native|cpu
--limit-mm-per-prompt {"image":2}|{"image":0,"video":0}|image=2
--async-scheduling|--no-async-scheduling|--trust-remote-code|--disable-log-requests
""".strip().splitlines()
OBJECTS = {
    "--speculative-config": [
        {"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_max": 4, "prompt_lookup_min": 2},
        {"method": "mtp", "num_speculative_tokens": 2},
        {"method": "qwen3_next_mtp", "num_speculative_tokens": 1},
    ],
    "--compilation-config": [{"cudagraph_mode": "FULL_DECODE_ONLY"}, {"mode": 3, "cudagraph_capture_sizes": [1, 2, 8]}],
    "--kv-transfer-config": [{"kv_connector": "OffloadingConnector", "kv_role": "kv_both"}],
    "--structured-outputs-config": [{"backend": "xgrammar", "disable_any_whitespace": True}],
    "--eplb-config": [{"num_redundant_experts": 8}, {"window_size": 100}],
    "--profiler-config": [{"profiler": "torch", "torch_profiler_dir": "/profiles"}],
    "--pooler-config": [{"pooling_type": "MEAN"}],
}
# What vLLM makes of these depends on files, hosts or packages that the oracle does not have, or it does not serve.
UNASKED = (
    *("model", "tokenizer", "config", "hf_config_path", "config_format", "chat_template", "spec_model", "model_impl"),
    *("otlp_traces_endpoint", "mm_encoder_fp8_scale_path", "mm_encoder_fp8_scale_save_path", "generation_config"),
    *("distributed_executor_backend", "data_parallel_backend", "headless", "grpc", "api_server_count", "port"),
)
UNASKED_KEYS = ("model", "inductor_passes", "kv_connector", "kv_connector_module_path", "ec_connector")
UNASKED_CHOICES = ("suffix", "lmcache", "tensorizer")
# 0.22.0 lets these pass its checks when they are negative, and the oracle cannot see what it then makes of them.
NEVER_NEGATIVE = ("nnodes", "_parallel_size", "_parallel_size_local", "kv_offloading_size")
NUMBERS = {"int": (-1, 0, 1, 1, 2, 2, 4, 8, 16, 64, 1024), "float": (-1, 0, 0.1, 0.5, 0.9, 1, 4)}
ANYTHING = (True, False, 0, 3, 0.5, "auto", [1, 2], {}, None)
FLAGS = [flag for name, flag in GRAMMAR.history.at(VERSION).items() if name[0] == "-" and flag.knob not in UNASKED]


def slip(random, word):
    """Return a word as it is, or now and then mistyped."""
    slips = (word.replace("_", "-"), word.upper(), word.lower(), word[:-1], word + "s")
    return random.choice(slips) if random.random() < 0.15 else word


def paths_of(knob):
    table = value_table(GRAMMAR)
    return table.paths(knob, table.history.around(VERSION)[0])


def any_value(random, allowed, kind):
    """Return a value that is mostly of the right type, whether or not it is within bounds."""
    if choices := [choice for choice in allowed.get("choice", ()) if choice not in UNASKED_CHOICES]:
        choice = random.choice(choices)
        return int(choice) if choice.isdigit() else slip(random, choice)
    if kind in NUMBERS and random.random() < 0.95:
        return random.choice(NUMBERS[kind])
    return random.random() < 0.5 if kind == "bool" else random.choice(ANYTHING)


def an_object(random, flag):
    """Return a JSON flag, whole or as dotted keys, with some key added, dropped or mistyped."""
    paths = paths_of(flag.knob)
    data = dict(random.choice(OBJECTS.get(flag.spelling, [{}])))
    keys = [key for path in paths if path.count(".") == 1 and (key := path.partition(".")[2]) not in UNASKED_KEYS]
    if keys and (not data or random.random() < 0.4):
        key = random.choice([key for key in keys if key[0] != "_"])
        allowed = paths[f"{flag.knob}.{key}"]
        data[slip(random, key)] = any_value(random, allowed, allowed["type"][0])
    elif data and random.random() < 0.3:
        del data[random.choice(list(data))]
    if not data or random.random() < 0.7:
        return [flag.spelling, json.dumps(data)]
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in data.items()}
    return [f"{flag.spelling}.{key}={text}" for key, text in texts.items()]


def any_flag(random):
    flag = random.choice(FLAGS)
    kind = flag.kind.rstrip("?")
    if flag.arity == "none":
        return [flag.spelling]
    if kind.startswith("json"):
        return an_object(random, flag)
    allowed = {"choice": flag.choices} if flag.choices else paths_of(flag.knob).get(flag.knob, {})
    if kind == "text" and "choice" not in allowed:
        return [flag.spelling, random.choice(("auto", "1", "name"))]
    value = str(any_value(random, allowed, "float" if kind == "float" else "int"))
    return [flag.spelling, value.lstrip("-") if flag.knob.endswith(NEVER_NEGATIVE) else value]


def a_setting(random):
    return [random.choice(word.split("|")) for word in random.choice(SETTINGS).split()]


def a_common_object(random):
    return an_object(random, GRAMMAR.history.at(VERSION)[random.choice(list(OBJECTS))])


def needs_more_gpus(words):
    """Return whether the line's parallel sizes may ask for more than the oracle's eight GPUs."""
    table, world = GRAMMAR.history.at(VERSION), 1
    for word, value in zip(words, [*words[1:], ""], strict=True):
        if word in table and table[word].knob.endswith("_parallel_size") and value.isdigit():
            world *= 1 if table[word].knob.startswith("decode") else max(int(value), 1)
    return world > 8


def draw(random):
    parts = random.choices((a_setting, any_flag, a_common_object), (4, 5, 1.5), k=random.randint(1, 3))
    words = [word for part in parts for word in part(random)]
    return draw(random) if needs_more_gpus(words) else Line(random.choice(list(MODELS)), tuple(words))


ORACLE = Oracle(
    name="vllm",
    variable="VLLM_PYTHON",
    draw=draw,
    ask=lambda python, lines: ask_script(python, Path(__file__).with_name("vllm_validation.py"), MODELS, lines),
    files=lambda line: one_service("vllm/vllm-openai:v0.22.0", ["org/model", *line.words], MODELS[line.model]),
    unseen=(
        "of KV cache on each GPU",
        "--kv-cache-memory-bytes is -",  # kv_cache_utils.py then finds no memory for the cache blocks
        "KV heads can be neither split nor copied",
        "interleave size that does not divide",
        "together with --data-parallel-start-rank",
        "--data-parallel-rank together with --data-parallel-hybrid-lb",
    ),
)
