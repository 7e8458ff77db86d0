"""vLLM's start-up lines, from V0 to the merged pool line. Of the classes that give a reading, the best is first."""

from pinledger.engines.logs.line_class import LineClass

_WINDOW = {"window": "tokens"}
_POOL = {"kv_pool": "tokens"}
_VERSION = {"version": "text"}
_FORMAT = {"cache_format": "text"}
_RELEASE = r"v?(?P<version>[0-9][\w.+]{0,60}\w)"
_UTILIZATION = r"(?P<knob_gpu_memory_utilization>[01]\.[0-9]{1,9})"


def _failure(name: str, pattern: str) -> LineClass:
    return LineClass(name, f"(?P<boot_error>{pattern})", choose="first", stage="failure")


def _refusal(name: str, pattern: str, has_window: bool = False) -> LineClass:
    return LineClass(name, f"(?P<boot_error>{pattern})", _WINDOW if has_window else {}, None, "first", "refusal")


LINES = [
    LineClass("pool", r"GPU(?: \+ host)? KV cache size: (?P<kv_pool>[0-9,]+) tokens", _POOL),
    LineClass("pool", r" KV cache size: (?P<kv_pool>[0-9,]+) tokens(?=, Maximum concurrency)", _POOL),
    LineClass(
        "concurrency",
        r"Maximum concurrency for (?P<window>[0-9,]+) tokens(?: per request)?: (?P<concurrency>[0-9]+\.[0-9]+)x",
        _WINDOW,
    ),
    LineClass("blocks", r"\b(?:GPU|cuda|rocm|hpu|xpu|tpu|npu|cpu) blocks: [0-9]"),
    _refusal(
        "window-too-large",
        r"To serve at least one request with the models?'s max seq len \((?P<window>[0-9]+)\)"
        r"(?:.{0,200}?available KV cache memory \([^)]{1,30}\))?(?:.{0,80}?maximum model length is [0-9]+)?",
        has_window=True,
    ),
    LineClass(
        "window-too-large",
        r"(?P<boot_error>The model's max seq len \((?P<window>[0-9]+)\) is larger than the maximum number of tokens"
        r"(?: that can be stored in KV cache \([0-9]+\))?)",
        _WINDOW,
        choose="first",
        stage="failure",
    ),
    _failure("no-memory", r"No available memory for the cache blocks"),
    _refusal("card-in-use", r"Free memory on device.{0,80} on startup is less than desired GPU memory utilization"),
    _refusal("above-model", r"User-specified max_model_len \([0-9]+\) is greater than the derived max_model_len"),
    _refusal("batch", r"max_num_batched_tokens \([0-9]+\) (?:is smaller than|must be greater than)[\w ]+\([0-9]+\)"),
    _refusal("heads", r"attention heads \([0-9]+\) must be divisible by tensor parallel size \([0-9]+\)"),
    _refusal("gpus", r"World size \([0-9]+\) is larger than the number of available GPUs \([0-9]+\)"),
    _failure("mamba", r"max_num_seqs \([0-9]+\) exceeds available Mamba cache blocks \([0-9]+\)"),
    _failure("warm-up", r"CUDA out of memory occurred when warming up \w+"),
    _failure("engine-failed", r"(?:EngineCore|Engine process|WorkerProc) failed to start"),
    _failure("engine-failed", r"Engine core initialization failed"),
    _failure("engine-failed", r"Error executing method '?(?:initialize_cache|init_device|load_model|determine_\w+)"),
    LineClass(
        "auto-fit",
        r"Auto-fit max_model_len: (?:reduced from [0-9]+ to |full model context length |using max_model_len=)"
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
    # It starts like the refusal above, and a healthy boot prints it.
    LineClass("utilization", rf"Desired GPU memory utilization is \({_UTILIZATION}", stage="setup"),
]
