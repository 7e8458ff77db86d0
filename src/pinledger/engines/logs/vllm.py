"""vLLM's start-up lines, from V0 to the merged pool line. Of the classes that give a reading, the best is first."""

from pinledger.engines.logs.line_class import LineClass, boot_errors

_WINDOW = {"window": "tokens"}
_POOL = {"kv_pool": "tokens"}
_VERSION = {"version": "text"}
_FORMAT = {"cache_format": "text"}
_RELEASE = r"v?(?P<version>[0-9][\w.+]{0,60}\w)"
_UTILIZATION = r"(?P<knob_gpu_memory_utilization>[01]\.[0-9]{1,9})"

LINES = [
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
