"""SGLang's start-up lines. Of the classes that give a reading, the best is first."""

from pinledger.engines.logs.line_class import LineClass, boot_errors

_FORMAT = {"cache_format": "text"}

LINES = [
    LineClass(
        "pool",
        r"\bmax_total_num_tokens=(?P<kv_pool>[0-9]+)(?=,|\s*$)"
        r"(?:.*?\bmax_running_requests=(?P<slots>[0-9]+))?(?:.*?\bcontext_len=(?P<window>[0-9]+))?",
        {"kv_pool": "tokens", "window": "tokens"},
    ),
    # Such a model goes on to allocate two caches, of which the sliding one is not the pool.
    LineClass("full layers", r"\bfull_layer_tokens=(?P<kv_pool>[0-9]+)", {"kv_pool": "tokens"}),
    LineClass(
        "allocation",
        r"(?<!SWA )(?<![Dd]raft )KV Cache is allocated\. (?:dtype: (?:torch\.)?(?P<cache_format>\w+), )?"
        r"#tokens: (?P<kv_pool>[0-9]+)",
        {"kv_pool": "tokens"} | _FORMAT,
    ),
    LineClass("format", r"Using KV cache dtype: (?:torch\.)?(?P<cache_format>\w+)", _FORMAT, stage="setup"),
    LineClass("weights", r"Load weight end\.", stage="setup"),
    LineClass(
        "arguments",
        r"server_args=ServerArgs\((?=(?P<arguments>.*))(?:.*?\bcontext_length=(?P<window>[0-9]+))?",
        {"window": "tokens"},
        stage="start",
    ),
    *boot_errors(
        "refusal",
        r"Not enough memory\. Please try to increase --mem-fraction-static",
        r"Loaded weights leave no GPU memory for the KV cache",
        r"(?<!Warning: )User-specified context_length \([0-9]+\) is greater than the derived context_length"
        r"(?=.*To allow overriding)",
    ),
    *boot_errors(
        "failure",
        r"Not enough host memory available\. Requesting [0-9.]+ GB but only have -?[0-9.]+ GB free",
        r"Capture cuda graph failed",
    ),
]
