"""What a KV pool must never be worked out from. Each has been tried, and has given a wrong figure."""

from __future__ import annotations

import re

WRONG_POOLS = {
    "interpolation": (
        r"interpol|extrapol|between|scale|estimat",
        "interpolation is not a source of the KV pool, which does not move in step with any knob",
    ),
    "concurrency": (
        r"concurren",
        "the concurrency line is not a source of the KV pool: it is a rounded ratio, for one window",
    ),
    "format": (r"format|dtype", "the format line is not a source of the KV pool: it names a layout, and no size"),
    "blocks": (
        r"block",
        "blocks x block size is not a source of the KV pool: it is far off for hybrid, MLA and data-parallel servers",
    ),
    "utilization": (
        r"utili[sz]|fraction|memory|vram",
        "utilization x memory is not a source of the KV pool: weights, activations and graphs come out of it first",
    ),
}
"""By the name of the line class, where there is one: what such a name looks like, and why it is refused."""
POOL_REMEDY = "observe a boot log that holds the pool line (vLLM's is `GPU KV cache size`), or vLLM's /metrics"


def why_not_a_pool(name: str) -> str | None:
    """The refusal for a name, such as `num_gpu_blocks`, that stands for a wrong source of a KV pool."""
    return next((why for pattern, why in WRONG_POOLS.values() if re.search(pattern, name, re.IGNORECASE)), None)
