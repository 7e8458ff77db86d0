"""SGLang's start-up lines."""

import re

from pinledger.logs.arguments import ArgumentList
from pinledger.logs.line_class import LineClass, boot_errors
from pinledger.logs.log_format import LogFormat

_WINDOW = {"window": "tokens"}
_POOL = {"kv_pool": "tokens"}
_FORMAT = {"cache_format": "text"}

_LINES = [
    LineClass(
        "pool",
        r"\bmax_total_num_tokens=(?P<kv_pool>[0-9]+)(?=,|\s*$)"
        r"(?:.*?\bmax_running_requests=(?P<slots>[0-9]+))?(?:.*?\bcontext_len=(?P<window>[0-9]+))?",
        _POOL | _WINDOW,
    ),
    # Such a model goes on to allocate two caches, of which the sliding one is not the pool.
    LineClass("full layers", r"\bfull_layer_tokens=(?P<kv_pool>[0-9]+)", _POOL, stage="setup"),
    LineClass(
        "allocation after capture",
        r"KV sizing: KV cache allocated\. dtype: (?:torch\.)?(?P<cache_format>\w+), #tokens: (?P<kv_pool>[0-9]+)",
        _POOL | _FORMAT,
        stage="setup",
    ),
    # A draft model loads its weights and allocates a cache too, within the same boot.
    LineClass(
        "allocation",
        r"(?<!SWA )(?<![Dd]raft )KV Cache is allocated\. (?:dtype: (?:torch\.)?(?P<cache_format>\w+), )?"
        r"#tokens: (?P<kv_pool>[0-9]+)",
        _POOL | _FORMAT,
        stage="setup",
    ),
    LineClass("format", r"Using KV cache dtype: (?:torch\.)?(?P<cache_format>\w+)", _FORMAT, stage="setup"),
    LineClass("weights", r"Load weight end\.", stage="setup"),
    LineClass(
        "arguments",
        r"server_args=(?:ServerArgs\(|\{)(?=(?P<arguments>.*))(?:.*?\bcontext_length(?:': |=)(?P<window>[0-9]+))?",
        _WINDOW,
        stage="start",
    ),
    LineClass("pool", r'"max_total_num_tokens": ?(?P<kv_pool>[0-9]+)', _POOL, report="api"),
    *boot_errors(
        "refusal",
        r"Not enough memory\. Please try to increase --mem-fraction-static",
        r"Loaded weights leave no GPU memory for the KV cache",
        # Where it is allowed, a warning starts with the same words.
        r"User-specified context_length \([0-9]+\) is greater than the derived context_length(?=.*To allow overriding)",
    ),
    *boot_errors(
        "failure",
        r"Not enough host memory [^.]{1,80}\. Requesting [0-9.]+ GB but only have -?[0-9.]+ GB free",
        r"Capture [\w -]{1,40} graph failed",
    ),
]

LOGS = LogFormat(
    _LINES,
    ArgumentList(
        (
            *("model_path", "context_length", "mem_fraction_static", "max_total_tokens", "max_running_requests"),
            *("tp_size", "pp_size", "dp_size", "hicache_size"),
        ),
        window="context_length",
        model="model_path",
        rewritten_under={
            "mem_fraction_static": ("attention_backend", "aiter"),
            "dp_size": ("enable_dp_attention", "True"),
        },
    ),
    ranks_in=re.compile(r" ((?:DP|PP|TP)[0-9]{1,5})(?=[ \]])").findall,
    request=r"(?:Receive|Finish): obj=",
    pool_remedy="observe a boot log that holds SGLang's `max_total_num_tokens` line",
)
