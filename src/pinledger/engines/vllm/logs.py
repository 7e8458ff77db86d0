"""vLLM's start-up lines, from V0 to the merged pool line, and its /metrics text."""

import re
from collections.abc import Mapping
from fractions import Fraction

from pinledger.core.quantities import Quantity
from pinledger.logs.arguments import ArgumentList
from pinledger.logs.capture import Capture, Line
from pinledger.logs.line_class import LineClass, boot_errors
from pinledger.logs.log_format import LogFormat

_WINDOW = {"window": "tokens"}
_POOL = {"kv_pool": "tokens"}
_VERSION = {"version": "text"}
_FORMAT = {"cache_format": "text"}
_RELEASE = r"v?(?P<version>[0-9][\w.+]{0,60}\w)"
_UTILIZATION = r"(?P<knob_gpu_memory_utilization>[01]\.[0-9]{1,9})"
_METRICS = "metrics"
_CACHE = r"vllm:cache_config_info\{.*?\b"
_RANK = re.compile(r"(?:_DP|EngineCore_)([0-9]{1,5})|\((ApiServer_[0-9]{1,5}) ")
_MINOR_VERSION = re.compile(r"(?:^|:v)0\.([0-9]{1,3})\.[0-9]+(?![0-9]|\.dev|rc)")
_POOL_FOLLOWS_CONCURRENCY_SINCE = 21
_ROUNDING = Fraction(1, 100)
_LARGEST_BLOCK = 4096

_V0_ENGINE = LineClass("v0", r"Initializing (?:an|a V0) LLM engine", stage="setup")
_BOOT_LINES = [
    LineClass("pool", r"GPU(?: \+ host)? KV cache size: (?P<kv_pool>[0-9,]+) tokens", _POOL),
    LineClass("pool", r" KV cache size: (?P<kv_pool>[0-9,]+) tokens(?=, Maximum concurrency)", _POOL),
    LineClass(
        "concurrency",
        r"Maximum concurrency for (?P<window>[0-9,]+) tokens(?: per request)?: (?P<concurrency>[0-9]+\.[0-9]+)x",
        _WINDOW,
    ),
    LineClass("blocks", r"\b(?:GPU|cuda|rocm|hpu|xpu|tpu|npu|cpu) blocks: [0-9]"),
    *boot_errors(
        "refusal",
        r"To serve at least one request with the models?'s max seq len \((?P<window>[0-9]+)\)"
        r"(?:.{0,200}?available KV cache memory \([^)]{1,30}\))?(?:.{0,80}?maximum model length is [0-9]+)?",
        r"Free memory on device.{0,80} on startup is less than (?:desired GPU memory utilization|the engine's budget)",
        # Under VLLM_ALLOW_LONG_MAX_MODEL_LEN, a warning starts with the same words.
        r"User-specified max_model_len \([0-9]+\) is greater than the derived max_model_len"
        r"(?!.{0,300}(?:json\)\. VLLM_ALLOW|Make sure the value))",
        r"max_num_batched_tokens \([0-9]+\) (?:is smaller than|must be greater than)[\w ]+\([0-9]+\)",
        r"attention heads \([0-9]+\) must be divisible by tensor parallel size \([0-9]+\)",
        r"World size \([0-9]+\) is larger than the number of available GPUs \([0-9]+\)",
    ),
    *boot_errors(
        "failure",
        r"The model's max seq len \((?P<window>[0-9]+)\) is larger than the maximum number of tokens"
        r"(?: that can be stored in KV cache \([0-9]+\))?",
        r"No available memory for the cache blocks",
        r"max_num_seqs \([0-9]+\) exceeds available Mamba cache blocks \([0-9]+\)",
        r"CUDA out of memory occurred when warming up \w+",
        r"(?:EngineCore|Engine process|WorkerProc) failed to start",
        r"Engine core initialization failed",
        r"Error executing method '?(?:initialize_cache|init_device|load_model|determine_\w+)",
    ),
    LineClass(
        "auto-fit",
        r"Auto-fit max_model_len: (?:reduced from [0-9]+ to |full model context length |.{1,40}? max_model_len=)"
        r"(?P<window>[0-9]+)",
        _WINDOW,
        stage="setup",
    ),
    LineClass(
        "engine",
        rf"Initializing (?:an|a V[01]) LLM engine(?: \((?:{_RELEASE}|\w+)\))? with config"
        r"(?:.*?\bmax_seq_len=(?P<window>[0-9]+))?(?:.*?\btensor_parallel_size=(?P<knob_tensor_parallel_size>[0-9]+))?",
        _VERSION | _WINDOW,
        choose="first",
        stage="start",
    ),
    _V0_ENGINE,
    # A draft model's length is printed second.
    LineClass("length", r"Using max model len (?P<window>[0-9]+)", _WINDOW, choose="first", stage="setup"),
    LineClass("version", rf"vLLM (?:API )?server version {_RELEASE}", _VERSION, stage="start"),
    LineClass("banner", f"\u2588 +version {_RELEASE}", _VERSION, stage="start"),
    LineClass(
        "arguments",
        r"args: (?:(?<=non-default args: )\{|Namespace\((?=.*gpu_memory_utilization))(?=(?P<arguments>.*))"
        r"(?:.*?\bmax_model_len(?:': |=)(?P<window>[0-9]+))?",
        _WINDOW,
        stage="start",
    ),
    LineClass(
        "format", r"Using (?:DeepSeek's |standard )?(?P<cache_format>\w+) KV cache format", _FORMAT, stage="setup"
    ),
    LineClass("format", r"Using (?P<cache_format>\w+) data type to store kv cache", _FORMAT, stage="setup"),
    LineClass(
        "utilization", rf"total_gpu_memory.{{0,300}}?gpu_memory_utilization(?: \(|=){_UTILIZATION}", stage="setup"
    ),
    LineClass("cache-memory", r"Available KV cache memory: -?[0-9]", stage="setup"),
    LineClass("weights", r"(?:Model loading|Loading model weights) took [0-9]", stage="setup"),
    # It starts like a refusal above, and a healthy boot prints it.
    LineClass("utilization", rf"Desired GPU memory utilization is \({_UTILIZATION}", stage="setup"),
]
_METRIC_LINES = [
    LineClass("pool", _CACHE + r'kv_cache_size_tokens="(?P<kv_pool>[0-9]+)"', {"kv_pool": "tokens"}, report=_METRICS),
    LineClass("concurrency", _CACHE + r'kv_cache_max_concurrency="(?P<concurrency>[0-9.]+)"', report=_METRICS),
    LineClass("blocks", _CACHE + r'num_gpu_blocks="[0-9]', report=_METRICS),
    LineClass(
        "settings", _CACHE + r'gpu_memory_utilization="(?P<knob_gpu_memory_utilization>[0-9.]+)"', report=_METRICS
    ),
    LineClass(
        "preemptions",
        r"vllm:num_preemptions_total(?P<series>\{.*\})? +(?P<preemptions>[0-9][0-9.eE+]*)",
        choose="total",
        report=_METRICS,
    ),
]


def _ranks_in(prefix: str) -> list[str]:
    found = _RANK.search(prefix)
    return [found[2] or f"DP{found[1]}"] if found else []


def _pool_against_concurrency(capture: Capture, under: Mapping[str, str]) -> str:
    """Return how the pool contradicts concurrency x window, or "".

    From 0.21 the pool is that product. Before, a hybrid model printed less, and a request took whole blocks.
    """
    figures = {name: figure.value for name, figure in capture.figures().items()}
    pool, concurrency, window = (figures.get(name) for name in ("kv_pool", "concurrency", "window"))
    if not (isinstance(pool, Quantity) and isinstance(concurrency, Quantity) and isinstance(window, Quantity)):
        return ""
    minor = _MINOR_VERSION.search(str(figures.get("version") or under.get("image", "")))
    is_merged = any(
        {"kv_pool", "concurrency"} <= _readings_on(hit.line, capture) for hit in capture.first_hits.values()
    )
    if is_merged or (minor and int(minor[1]) >= _POOL_FOLLOWS_CONCURRENCY_SINCE):
        product, leeway = concurrency.low * window.low, _ROUNDING * window.low + 1
        agrees = product - leeway <= pool.low <= product + leeway
    else:
        is_sharded = any("context_parallel" in name for name in under)
        agrees = is_sharded or pool.low <= (concurrency.low + _ROUNDING) * (window.low + _LARGEST_BLOCK)
    return "" if agrees else f"its lines disagree, since a pool of {pool} is not {concurrency} x {window}"


def _readings_on(line: Line, capture: Capture) -> set[str]:
    return {reading for hit in capture.first_hits.values() if hit.line == line for reading in hit.values}


LOGS = LogFormat(
    [*_BOOT_LINES, *_METRIC_LINES],
    ArgumentList(
        (
            *("model", "max_model_len", "max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization"),
            *("kv_cache_dtype", "kv_cache_memory_bytes", "num_gpu_blocks_override", "block_size", "dtype"),
            *("quantization", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
            *("decode_context_parallel_size", "swap_space", "cpu_offload_gb", "kv_offloading_size", "enforce_eager"),
            *("enable_expert_parallel", "enable_prefix_caching"),
        ),
        window="max_model_len",
        model="model",
        changes_mark="non-default",
        defaults={
            **dict.fromkeys(("max_model_len", "max_num_seqs", "max_num_batched_tokens", "kv_cache_memory_bytes")),
            **dict.fromkeys(("num_gpu_blocks_override", "quantization", "kv_offloading_size", "kv_transfer_config")),
            **dict.fromkeys(("speculative_config", "enable_prefix_caching")),
            **dict.fromkeys(("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"), "1"),
            **dict.fromkeys(("enforce_eager", "enable_expert_parallel", "enable_lora"), "False"),
            "dtype": "auto",
            "kv_cache_dtype": "auto",
            "cpu_offload_gb": "0",
            "decode_context_parallel_size": "1",
        },
    ),
    self_check=_pool_against_concurrency,
    ranks_in=_ranks_in,
    process=r"\(EngineCore\w{0,10} pid=([0-9]{1,10})",
    request=r"Received request |Generated response |Request \S{1,80} details|\bprompt(?:: |=)['\"]",
    pool_remedy="observe a boot log that holds the pool line (vLLM's is `GPU KV cache size`), or vLLM's /metrics",
    without_pool={_V0_ENGINE: "vLLM's V0 engine prints no pool: guard `observed.concurrency` instead, or move to V1"},
)
