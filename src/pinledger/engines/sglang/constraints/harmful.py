"""The settings with which SGLang starts, and then does not do what they seem to ask."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.engines.conditions import (
    Condition,
    Rows,
    above,
    family,
    on,
    one_of,
    refused,
)
from pinledger.engines.constraints import ABOVE_POOL, Constraint
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_ONLY,
    HICACHE,
    enforced_in,
)


def _harmful(this: Condition, message: str, fix: str, before: tuple[int, ...] | None = None) -> Rows:
    return [replace(row, effect="harmful") for row in refused(this, message, fix, before=before)]


ROWS = [
    *enforced_in(
        "entrypoints/engine.py _launch_subprocesses",
        Constraint(
            knobs=("node_rank",),
            requires=lambda s: s["node_rank"] < s["nnodes"],
            message="node_rank counts from 0, so with {right} nodes there is no node {left}",
            fix="change one of them",
            upstream="",
            effect="harmful",
        ),
    ),
    *enforced_in(
        "managers/tp_worker.py get_worker_info",
        Constraint(
            knobs=("max_total_tokens",),
            when=lambda s: s.has("context_length"),
            requires=lambda s: s["context_length"] <= s["max_total_tokens"],
            message="--max-total-tokens is {by} below the window, so SGLang refuses a request that long",
            fix="raise it, or lower the window",
            upstream="",
            effect="harmful",
            rule=ABOVE_POOL,
            group="pool",
        ),
    ),
    *enforced_in(
        "configs/model_config.py _get_and_verify_dtype",
        _harmful(
            one_of("dtype", "half", "float16") & family("Gemma2", "Gemma3"),
            "Gemma's activations overflow float16, which gives empty or garbled answers",
            "use bfloat16, or float32 on a card without it",
        ),
    ),
    *enforced_in(
        "managers/scheduler.py",
        _harmful(
            on("disable_radix_cache") & HICACHE,
            "the hierarchical cache does not work without the radix cache",
            "remove one of the two",
            before=(0, 5, 1),
        ),
    ),
    *enforced_in(
        "arg_groups/hicache_hook.py handle_hicache",
        _harmful(
            (above("hicache_size", 0) | on("hicache_storage_backend")).unless(
                HICACHE | DECODE_ONLY | on("enable_unified_cache_external_linker")
            ),
            "the hierarchical cache is configured but not switched on, so nothing is cached outside the GPU",
            "add --enable-hierarchical-cache",
        ),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py handle_speculative_decoding",
        _harmful(
            (on("speculative_draft_model_path") | above("speculative_num_steps", 0)).unless(
                on("speculative_algorithm")
            ),
            "speculative decoding is configured but has no algorithm, so it stays off",
            "add --speculative-algorithm",
        ),
    ),
    *enforced_in(
        "server_args.py _handle_data_parallelism",
        _harmful(
            on("enable_dp_attention").unless(
                above("dp_size", 1) | above("attn_dp_size", 1) | ATTENTION_CP | on("enable_prefill_cp")
            )
            & above("tp_size", 1),
            "SGLang switches DP attention off when the data parallel size is 1",
            "set --dp-size, or remove --enable-dp-attention",
            before=(1, 0),
        ),
    ),
]
