"""vLLM's /metrics text."""

from pinledger.engines.logs.line_class import LineClass

METRICS = "metrics"
_CACHE = r"vllm:cache_config_info\{.*?\b"

LINES = [
    LineClass("pool", _CACHE + r'kv_cache_size_tokens="(?P<kv_pool>[0-9]+)"', {"kv_pool": "tokens"}, report=METRICS),
    LineClass("concurrency", _CACHE + r'kv_cache_max_concurrency="(?P<concurrency>[0-9.]+)"', report=METRICS),
    LineClass("blocks", _CACHE + r'num_gpu_blocks="[0-9]', report=METRICS),
    LineClass(
        "settings", _CACHE + r'gpu_memory_utilization="(?P<knob_gpu_memory_utilization>[0-9.]+)"', report=METRICS
    ),
    LineClass(
        "preemptions",
        r"vllm:num_preemptions_total(?P<series>\{.*\})? +(?P<preemptions>[0-9][0-9.eE+]*)",
        choose="total",
        report=METRICS,
    ),
]
