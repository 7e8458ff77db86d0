"""The settings with which SGLang starts, and then does not do what they seem to ask."""

from __future__ import annotations

from pinledger.engines.conditions import family, term
from pinledger.engines.constraints import ABOVE_POOL, Constraint
from pinledger.engines.rows import fails
from pinledger.engines.sglang.constraints.features import DECODE_ONLY, HICACHE, V1

CONSTRAINTS = (
    Constraint(
        knobs=("node_rank",),
        when=lambda s: not s.has("elastic_ep_join_mode"),
        requires=lambda s: s["node_rank"] < s["nnodes"],
        message="node_rank counts from 0, so with {right} nodes there is no node {left}",
        fix="change one of them",
        upstream="entrypoints/engine.py _launch_subprocesses",
        effect="harmful",
    ),
    Constraint(
        knobs=("max_total_tokens",),
        when=lambda s: s.has("context_length"),
        requires=lambda s: s["context_length"] <= s["max_total_tokens"],
        message="--max-total-tokens is {by} below the window, so SGLang refuses a request that long",
        fix="raise it, or lower the window",
        upstream="managers/tp_worker.py get_worker_info",
        effect="harmful",
        rule=ABOVE_POOL,
        group="pool",
    ),
    fails(
        "dtype=half|float16" & family("Gemma2", "Gemma3"),
        "Gemma's activations overflow float16, which gives empty or garbled answers",
        "use bfloat16, or float32 on a card without it",
        "configs/model_config.py _get_and_verify_dtype",
        effect="harmful",
    ),
    fails(
        "disable_radix_cache" & HICACHE,
        "the hierarchical cache does not work without the radix cache",
        "remove one of the two",
        "managers/scheduler.py",
        before=(0, 5, 1),
        effect="harmful",
    ),
    fails(
        term("hicache_size>0 hicache_storage_backend").unless(
            HICACHE | DECODE_ONLY | "enable_unified_cache_external_linker"
        ),
        "the hierarchical cache is configured but not switched on, so nothing is cached outside the GPU",
        "add --enable-hierarchical-cache",
        "arg_groups/hicache_hook.py handle_hicache",
        effect="harmful",
    ),
    fails(
        term("speculative_draft_model_path speculative_num_steps>0").unless("speculative_algorithm"),
        "speculative decoding is configured but has no algorithm, so it stays off",
        "add --speculative-algorithm",
        "arg_groups/speculative_hook.py handle_speculative_decoding",
        effect="harmful",
    ),
    fails(
        term("enable_dp_attention&tp_size>1").unless("dp_size>1 attn_dp_size>1 attn_cp_size>1 enable_prefill_cp"),
        "SGLang switches DP attention off when the data parallel size is 1",
        "set --dp-size, or remove --enable-dp-attention",
        "server_args.py _handle_data_parallelism",
        before=V1,
        effect="harmful",
    ),
)
