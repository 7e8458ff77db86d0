"""The settings that a log lists. vLLM's and SGLang's are Python reprs, which no literal parser can read."""

from __future__ import annotations

import re

COMPARED = {
    "vllm": (
        *("model", "max_model_len", "max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization"),
        *("kv_cache_dtype", "kv_cache_memory_bytes", "num_gpu_blocks_override", "block_size", "dtype", "quantization"),
        *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "decode_context_parallel_size"),
        *("swap_space", "cpu_offload_gb", "kv_offloading_size", "enforce_eager", "enable_expert_parallel"),
        "enable_prefix_caching",
    ),
    "sglang": (
        *("model_path", "context_length", "mem_fraction_static", "max_total_tokens", "max_running_requests"),
        *("tp_size", "pp_size", "dp_size", "hicache_size"),
    ),
    "ollama": ("context_length", "num_parallel", "kv_cache_type", "gpu_overhead"),
}
"""By engine: the knobs that bear on memory, and that it prints as they were given."""
LISTED_WHENEVER_SET = ("max_model_len", "max_num_seqs", "max_num_batched_tokens", "kv_cache_memory_bytes")
"""vLLM lists only what differs from its defaults, and these have none until it starts."""
_REWRITTEN_UNDER = {"mem_fraction_static": ("attention_backend", "aiter"), "dp_size": ("enable_dp_attention", "True")}
"""SGLang may change each of these before it lists it, where that other argument has that value."""

_PART = re.compile(
    r"""(?:'(\w+)': |\b(\w+)=|\bOLLAMA_(\w+):)(?:'([^']*)'|([\w.+-]+)(?![(\w]))?|'[^']*'|"[^"]*"|([(\[{])|([)\]}])"""
)


def listed_arguments(text: str) -> tuple[dict[str, str], bool]:
    """The plain values in `text` that are as they were given, and whether the list is whole."""
    found, is_whole = _plain_values(text)
    rewritten = {name for name, (other, value) in _REWRITTEN_UNDER.items() if found.get(other) == value}
    return {name: value for name, value in found.items() if name not in rewritten}, is_whole


def _plain_values(text: str) -> tuple[dict[str, str], bool]:
    """`text` follows an opening bracket."""
    found: dict[str, str] = {}
    depth = 0
    for quoted_key, key, variable, quoted, bare, opens, closes in _PART.findall(text):
        depth += bool(opens) - bool(closes)
        if depth < 0:
            return found, "..." not in text
        if depth == 0 and (quoted or bare) and bare != "None":
            found[quoted_key or key or variable.lower()] = quoted or bare
    return found, False
