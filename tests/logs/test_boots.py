"""Every line here is composed, in its engine's format."""

import json

import pytest

from pinledger.logs import stream


def pool(tokens, window=8192, prefix=""):
    ratio = f"{tokens / window:.2f}"
    return [
        f"{prefix}GPU KV cache size: {tokens:,} tokens",
        f"{prefix}Maximum concurrency for {window:,} tokens per request: {ratio}x",
    ]


def at(time, process="EngineCore pid=7"):
    return f"({process}) INFO 03-04 {time} [core.py:1] "


def sglang(tokens, rank, time="10:00:00"):
    return f"[2026-03-04 {time} {rank}] max_total_num_tokens={tokens}, max_running_requests=48, context_len=4096"


START = "Initializing a V1 LLM engine (v0.11.0) with config: model='m', max_seq_len=8192, tensor_parallel_size=2"
TOO_SMALL = "ValueError: To serve at least one request with the model's max seq len (8192), (3.0 GiB KV cache is needed"
ABOVE_VLLM = "User-specified max_model_len (9) is greater than the derived max_model_len"
ABOVE_SGLANG = "User-specified context_length (9) is greater than the derived context_length"
GPU_PROBE = 'msg="starting runner" cmd="/bin/ollama runner --ollama-engine --port 4001"'


def ollama_load(tokens):
    return [
        'msg="starting runner" cmd="/bin/ollama runner --ollama-engine --model /m --port 4002"',
        f'msg=load request="{{Operation:commit LoraPath:[] Parallel:1 BatchSize:512 KvSize:{tokens} KvCacheType:}}"',
    ]


def boots(repo, log):
    data = log if isinstance(log, bytes) else "\n".join(log).encode()
    return repo.write({"a.log": data}).json("read", "a.log", "--as", "log")["boots"]


LINES = {
    "GPU + host KV cache size: 9,000 tokens, Maximum concurrency for 900 tokens per request: 10.00x": {
        "kv_pool": 9000,
        "window": 900,
        "concurrency": 10,
    },
    "CPU KV cache size: 900 tokens, Maximum concurrency for 900 tokens per request: 1.00x": {"kv_pool": 900},
    "Maximum concurrency for 262,144 tokens: 9.81x": {"kv_pool": None, "concurrency": 9.81},
    "# cuda blocks: 12, # CPU blocks: 3": {"kv_pool": None},
    "Auto-fit max_model_len: reduced from 9000 to 700 to fit in available GPU memory": {"window": 700},
    "Auto-fit max_model_len: full model context length 9000 fits in available GPU memory": {"window": 9000},
    "Auto-fit max_model_len: using max_model_len=800, the largest that fits": {"window": 800},
    "Using max model len 4096\nUsing max model len 2048": {"window": 4096},
    "Using max model len 4096\nAuto-fit max_model_len: reduced from 4096 to 700 to fit": {"window": 700},
    "non-default args: {'model': 'm', 'max_model_len': 512}": {"window": 512},
    "vLLM API server version 0.6.4.post1": {"version": "0.6.4.post1"},
    "  \u2584\u2584 \u2584\u2588 \u2588     \u2588  version 0.16.0": {"version": "0.16.0"},
    "vLLM server version 0.22.0, serving model m": {"version": "0.22.0"},
    "Using fp8 data type to store kv cache.\nUsing DeepSeek's fp8_ds_mla KV cache format.": {
        "cache_format": "fp8_ds_mla"
    },
    "Using standard fp8 KV cache format.\nUsing HND KV cache layout.": {"cache_format": "fp8"},
    "Free memory on device (9.0/24.0 GiB) on startup. Desired GPU memory utilization is (0.3, 7 GiB).": {
        "boot_error": None
    },
    "Free memory on device cuda:0 (9.0/24.0 GiB) on startup is less than desired GPU memory utilization (0.9": {
        "boot_error": "Free memory on device cuda:0 (9.0/24.0 GiB) on startup is less than desired GPU memory "
        "utilization"
    },
    "Auto-fit max_model_len: attention-free model, using derived max_model_len=600": {"window": 600},
    "Free memory on device cuda:0 (9/24 GiB) on startup is less than the engine's budget after": {
        "boot_error": "Free memory on device cuda:0 (9/24 GiB) on startup is less than the engine's budget"
    },
    f"ValueError: {ABOVE_VLLM} (x=8 in model's config.json). To allow overriding, set VLLM_ALLOW_LONG_MAX_MODEL_LEN": {
        "boot_error": ABOVE_VLLM
    },
    f"Using max model len 9\n{ABOVE_VLLM} (x=8 in model's config.json). VLLM_ALLOW_LONG_MAX_MODEL_LEN must be": {
        "boot_error": None
    },
    f"Using max model len 9\n{ABOVE_VLLM} (x=8 in model's config.json). Risky. Make sure the value is": {
        "boot_error": None
    },
    f"ValueError: Warning: {ABOVE_SGLANG} (8). Risky. To allow overriding": {"boot_error": ABOVE_SGLANG},
    f"Load weight end.\nWarning: {ABOVE_SGLANG} (8). Risky.": {"boot_error": None},
    "server_args={'model_path': 'm', 'context_length': 640, 'tp_size': 1}": {"window": 640},
    "Post-capture KV sizing: KV cache allocated. dtype: torch.bfloat16, #tokens: 88, KV size: 1 GB\n"
    "Post-capture KV sizing: draft KV cache allocated. dtype: torch.float8_e5m2, #tokens: 44, KV size: 1 GB": {
        "kv_pool": 88,
        "cache_format": "bfloat16",
    },
    "RuntimeError: Capture prefill CUDA graph failed: no room": {"boot_error": "Capture prefill CUDA graph failed"},
    "Not enough host memory for V4 state pool a. Requesting 9.00 GB but only have 2.00 GB free.": {
        "boot_error": "Not enough host memory for V4 state pool a. Requesting 9.00 GB but only have 2.00 GB free"
    },
    'level=INFO msg="Load failed" model=/m error="no room"': {"boot_error": 'Load failed" model=/m error="no room"'},
    sglang(5000, "DP1 TP3"): {"kv_pool": 5000, "window": 4096, "slots": 48},
    "KV Cache is allocated. dtype: torch.float8_e4m3fn, #tokens: 77, KV size: 1 GB": {
        "kv_pool": 77,
        "cache_format": "float8_e4m3fn",
    },
    "Use sliding window memory pool. full_layer_tokens=90, swa_layer_tokens=70\nKV Cache is allocated. #tokens: 70,": {
        "kv_pool": 90
    },
    "srv load_model: initializing, n_slots = 2, n_ctx_slot = 512, kv_unified = 'false'": {
        "kv_pool": None,
        "window": 512,
        "slots": 2,
    },
    'INFO [ init] new slot | tid="1" timestamp=1 id_slot=0 n_ctx_slot=256': {"window": 256},
    "llama_context: n_ctx = 4096\nsrv load_model: loading draft model 'd'\nllama_context: n_ctx = 512": {
        "kv_pool": 4096
    },
    "llama_kv_cache: size = 8,00 MiB ( 4096 cells, 2 layers, 4/1 seqs), K (q8_0): 4,00 MiB\n"
    "llama_kv_cache: size = 1,00 MiB (  512 cells, 9 layers, 4/1 seqs), K (q8_0): 0,50 MiB": {
        "kv_pool": 4096,
        "cache_format": "q8_0",
    },
    "llama_kv_cache: size = 8.00 MiB ( 1024 cells, 2 layers, 4/4 seqs), K (f16): 4.00 MiB": {"kv_pool": None},
    "E llama_init_from_model: failed to initialize the context: it is normal during fitting\nnew slot, n_ctx = 9": {
        "boot_error": None
    },
    'msg=load request="{Operation:commit LoraPath:[] Parallel:2 BatchSize:512 KvSize:8192 KvCacheType:}"': {
        "kv_pool": 8192,
        "slots": 2,
    },
}
DECOYS = [
    "GPU KV cache size: 16.36 GiB",
    "Avg prompt throughput: 0.0 tokens/s, GPU KV cache usage: 3.0%",
    "Received request chatcmpl-1: prompt: 'what is GPU KV cache size: 9,999 tokens?', params: SamplingParams()",
    'logger.info("GPU KV cache size: %s tokens", num_tokens_str)',
    "max_total_tokens=900 is larger than the profiled value 800.",
    "KV Cache VA upper bound. #tokens: 900, KV size: 9 GB",
    "Allocating main hierarchical KV host pool: 900 tokens, 9.0 GB host memory.",
    "print_info: n_ctx_train = 900",
    "llama_memory_recurrent: size = 1.00 MiB ( 4 cells, 4 layers, 4 seqs)",
]
SEVERAL = {
    "workers": ([*pool(9000), *pool(8500), *pool(9100)], [8500]),
    "workers at one time": ([*pool(9000, prefix=at("10:00:00")), *pool(9100, prefix=at("10:00:01"))], [9000]),
    "engines": (
        [
            at("10:00:00", "EngineCore_DP0 pid=7") + START,
            *pool(9000, prefix=at("10:00:09", "EngineCore_DP0 pid=7")),
            at("10:00:10", "EngineCore_DP1 pid=8") + START,
            *pool(9100, prefix=at("10:00:50", "EngineCore_DP1 pid=8")),
        ],
        [9000],
    ),
    "a worker's late line": ([*pool(9000), "(RayWorkerWrapper pid=3) Available KV cache memory: 2.0 GiB"], [9000]),
    "started again": ([START, *pool(9000), *pool(8500), START, *pool(9100)], [8500, 9100]),
    "started and cut short": ([START, *pool(9000), START], [9000, None]),
    "later": ([*pool(9000, prefix=at("10:00:00")), *pool(9100, prefix=at("10:05:00"))], [9000, 9100]),
    "another process": (
        [*pool(9000, prefix="(EngineCore pid=7) "), *pool(9100, prefix="(EngineCore pid=9) ")],
        [9000, 9100],
    ),
    "another window": ([*pool(9000), *pool(9100, 4096)], [9000, 9100]),
    "profiled again": ([*pool(9000), "Available KV cache memory: 2.0 GiB", *pool(9100)], [9000, 9100]),
    "refused after a good boot": ([*pool(9000), TOO_SMALL, TOO_SMALL, "EngineCore failed to start."], [9000, None]),
    "no memory after a good boot": (
        [*pool(9000), "Available KV cache memory: -1.0 GiB", "No available memory for the cache blocks."],
        [9000, None],
    ),
    "good after a refusal": ([TOO_SMALL, *pool(9000)], [None, 9000]),
    "ranks": ([sglang(900, "TP1"), sglang(800, "TP0", "10:00:07"), sglang(950, "TP2", "10:00:30")], [800]),
    "ranks twice": (
        [sglang(800, "TP1"), sglang(800, "TP0"), sglang(900, "TP0", "10:09:00"), sglang(900, "TP1", "10:09:00")],
        [800, 900],
    ),
    "a draft model's cache": (
        [
            "server_args=ServerArgs(model_path='m')",
            *("Load weight end.", "KV Cache is allocated. #tokens: 800, KV size: 9 GB") * 2,
            sglang(800, "TP0"),
        ],
        [800],
    ),
    "runners that only look for GPUs": ([GPU_PROBE, GPU_PROBE, *ollama_load(4096), GPU_PROBE], [4096]),
    "two loads": ([*ollama_load(4096), *ollama_load(8192)], [4096, 8192]),
    "two contexts": (
        [f"llama_context: {line}" for line in ("n_ctx = 800", "n_ctx_seq = 400", "n_ctx = 600", "n_ctx_seq = 300")],
        [800, 600],
    ),
    "two services": (
        [pool(9000, prefix="a-1  | ")[0], *pool(700, 512, "b-1  | "), pool(9000, prefix="a-1  | ")[1]],
        [9000, 700],
    ),
}
WRAPPINGS = {
    "colour": lambda line: "\x1b[1;36m(EngineCore pid=7)\x1b[0;0m " + line.replace(": ", ": \x1b[1m") + "\x1b[0m",
    "spelt colour": lambda line: f"#033[36m(EngineCore pid=7)#033[0m {line}",
    "docker json": lambda line: json.dumps({"log": f"\x1b[32mINFO\x1b[0m {line}\n", "stream": "stdout"}),
    "journald json": lambda line: json.dumps({"_PID": "7", "MESSAGE": line}),
    "progress bar": lambda line: f"Loading: 10%\rLoading: 100%\r{line}",
    "crlf": lambda line: f"{line}\r",
    "box": lambda line: f"\u2502 2026-03-04T10:00:00.1Z stdout F {line}   \u2502",
}


@pytest.mark.parametrize("text", LINES)
def test_lines_give_their_readings(repo, text):
    (boot,) = boots(repo, [text])
    assert {name: boot.get(name) for name in LINES[text]} == LINES[text]


@pytest.mark.parametrize("decoy", DECOYS)
def test_a_decoy_gives_nothing(repo, decoy):
    assert boots(repo, [decoy]) == []


@pytest.mark.parametrize("name", SEVERAL)
def test_boots_are_told_from_ranks(repo, name):
    lines, pools = SEVERAL[name]
    assert [boot["kv_pool"] for boot in boots(repo, lines)] == pools


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_wrapped_line_reads_like_a_bare_one(repo, name):
    assert boots(repo, map(WRAPPINGS[name], pool(16384))) == [{"kv_pool": 16384, "window": 8192, "concurrency": 2}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_any_encoding_is_read(repo, encoding):
    assert boots(repo, "\r\n".join(pool(16384, prefix="d\xe9c ")).encode(encoding))[0]["kv_pool"] == 16384


@pytest.mark.parametrize("filler", ["x", "\n"])
def test_a_line_is_found_across_any_chunk_boundary(repo, monkeypatch, filler):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 997)
    monkeypatch.setattr(stream, "LINE_CHARACTERS", 300)
    for length in range(1600, 2100, 23):
        log = f"{filler * length} {sglang(123456, 'TP0')} {filler * 2000}"
        assert [(boot["kv_pool"], boot["window"]) for boot in boots(repo, [log])] == [(123456, 4096)]


@pytest.mark.parametrize("spacing", [{"separators": (",", ":")}, {}, {"indent": 1}])
def test_journald_writes_a_coloured_line_as_a_list_of_bytes(repo, spacing):
    records = [
        json.dumps({"MESSAGE": list(line.encode())}, **spacing) for line in pool(9000, prefix="\x1b[36mé\x1b[0m ")
    ]
    assert [boot["kv_pool"] for boot in boots(repo, records)] == [9000]


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16"), ("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
def test_a_log_in_two_encodings_is_refused(repo, encodings):
    log = b"".join(("\n".join(pool(9000)) + "\n").encode(encoding) for encoding in encodings)
    result = repo.run("read", "-", "--as", "log", stdin=log)
    assert (result.code, "partly UTF-8 and partly UTF-16" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("said", "has_failed"),
    [
        ("than is currently available, evicting a model to make space", False),
        ("(9 GiB) than is available (4 GiB)", True),
    ],
)
def test_ollama_evicting_a_model_is_no_failure(repo, said, has_failed):
    last = boots(repo, [f'msg="model requires more system memory {said}"'])
    assert any("boot_error" in boot for boot in last) == has_failed
