"""The settings that SGLang refuses, or that start and then hurt."""

from __future__ import annotations

from pinledger.engines.constraints import ABOVE_POOL, NOT_DIVISIBLE, Constraint, Versions, divides, known
from pinledger.engines.sglang.ranks import attention_groups

CONSTRAINTS = (
    Constraint(
        knobs=("chunked_prefill_size",),
        when=lambda s: (
            s.has("page_size") and s.number("chunked_prefill_size") > 0 and s.value("disaggregation_mode") != "decode"
        ),
        requires=lambda s: divides(s["page_size"], s["chunked_prefill_size"]),
        message="the prefill chunk is no multiple of the page size, so SGLang does not start",
        fix="change one of them",
        upstream="sglang/srt/arg_groups/validation_hook.py check_server_args",
    ),
    Constraint(
        knobs=("node_rank",),
        requires=lambda s: s["node_rank"] < s["nnodes"],
        message="node_rank counts from 0, so with {right} nodes there is no node {left}",
        fix="change one of them",
        upstream="sglang/srt/entrypoints/engine.py",
        effect="harmful",
    ),
    Constraint(
        knobs=("disable_radix_cache",),
        requires=lambda s: not (s.is_on("disable_radix_cache") and s.is_on("enable_hierarchical_cache")),
        message="SGLang refuses the hierarchical cache without the radix cache",
        fix="remove one of the two",
        upstream="sglang/srt/arg_groups/kv_cache_hook.py handle_cache_compatibility",
        versions=Versions(since=(0, 5)),
    ),
    Constraint(
        knobs=("disable_radix_cache",),
        requires=lambda s: not (s.is_on("disable_radix_cache") and s.is_on("enable_hierarchical_cache")),
        message="the hierarchical cache does not work without the radix cache",
        fix="remove one of the two",
        upstream="sglang/srt/managers/scheduler.py",
        versions=Versions(before=(0, 5)),
        effect="harmful",
    ),
    Constraint(
        knobs=("hicache_ratio",),
        when=lambda s: s.is_on("enable_hierarchical_cache") and s.number("hicache_size") == 0,
        requires=lambda s: s["hicache_ratio"] >= 1,
        message="this SGLang refuses a host pool that is smaller than the device pool",
        fix="raise --hicache-ratio",
        upstream="sglang/srt/mem_cache/memory_pool_host.py HostKVCache",
        versions=Versions(before=(0, 5, 6)),
    ),
    Constraint(
        knobs=("attn_dp_size", "enable_dp_attention"),
        requires=lambda s: divides(known(attention_groups(s.settings)), s["tp_size"]),
        message="with DP attention, the data parallel size must divide the tensor parallel size",
        fix=NOT_DIVISIBLE.remedy,
        upstream="sglang/srt/arg_groups/parallel_hook.py handle_data_parallelism",
        rule=NOT_DIVISIBLE,
    ),
    Constraint(
        knobs=("nnodes",),
        when=lambda s: s.is_several("nnodes"),
        requires=lambda s: divides(s["nnodes"], s["tp_size"] * s["pp_size"]),
        message="the ranks cannot be shared evenly among the nodes",
        fix=NOT_DIVISIBLE.remedy,
        upstream="sglang/srt/arg_groups/validation_hook.py check_server_args",
        rule=NOT_DIVISIBLE,
    ),
    Constraint(
        knobs=("max_total_tokens",),
        when=lambda s: s.has("context_length"),
        requires=lambda s: s["context_length"] <= s["max_total_tokens"],
        message="--max-total-tokens is {by} below the window, so SGLang refuses a request that long",
        fix="raise it, or lower the window",
        upstream="sglang/srt/managers/tp_worker.py",
        effect="harmful",
        rule=ABOVE_POOL,
        group="pool",
    ),
)
