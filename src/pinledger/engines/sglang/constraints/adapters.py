"""What SGLang requires of LoRA."""

from __future__ import annotations

from pinledger.core.quantities import Number
from pinledger.engines.allowed import value_table
from pinledger.engines.args.allowed_values import is_choice
from pinledger.engines.conditions import (
    Condition,
    above,
    below,
    conflict,
    needs,
    number,
    on,
    one_of,
    other_than,
    refused,
    text,
)
from pinledger.engines.constraints import Facts, known
from pinledger.engines.sglang.arguments import GRAMMAR
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    DP_ATTENTION,
    LORA,
    TWO_BATCH_OVERLAP,
    algorithm,
    enforced_in,
)

_LORA_RUNNER = one_of("moe_runner_backend", "lora_cutedsl", "lora_triton", "lora_marlin")
_ALL_AND_MORE = Condition(
    "`all` beside other --lora-target-modules",
    ("lora_target_modules",),
    lambda s: set(text(s, "lora_target_modules").split()) > {"all"},
)
_ODD_CHUNK = Condition(
    "a --max-lora-chunk-size other than 16, 32, 64 or 128",
    ("max_lora_chunk_size",),
    lambda s: number(s, "max_lora_chunk_size", 16) not in (16, 32, 64, 128),
)


def _names_unknown_module(s: Facts) -> bool:
    releases = known(value_table(GRAMMAR)).at("lora_target_modules", s.settings.version)
    words = text(s, "lora_target_modules").split()
    return any(not any(is_choice(allowed, word) for allowed in releases) for word in words)


def _in_batch(s: Facts) -> Number:
    return number(s, "max_device_loras", number(s, "max_loras_per_batch", 8))


def _loaded(s: Facts) -> Number:
    return known(number(s, "max_host_loras", number(s, "max_loaded_loras", 0)) or None)


def _paths(s: Facts) -> int:
    paths = text(s, "lora_paths")
    return paths.count('"lora_name"') if "{" in paths else len(paths.split())


_LIMITED = (on("max_loaded_loras") | on("max_host_loras")).named("--max-loaded-loras")

ROWS = [
    *enforced_in(
        "arg_groups/fields/lora.py",
        refused(
            Condition("", ("lora_target_modules",), _names_unknown_module),
            "--lora-target-modules {value} names a module that is not one of SGLang's choices",
            "name modules such as q_proj, with spaces between them, or use all",
            since=(),
        ),
    ),
    *enforced_in(
        "arg_groups/lora_hook.py check_lora_server_args",
        needs(
            on("enable_lora"), on("lora_paths") | (on("max_lora_rank") & on("lora_target_modules")), since=(0, 4, 10)
        ),
        conflict(LORA, _ALL_AND_MORE, _ODD_CHUNK, below("lora_drain_wait_threshold", 0)),
        refused(
            _LIMITED & LORA & Condition("", (), lambda s: _loaded(s) < _in_batch(s)),
            "SGLang refuses to keep fewer adapters loaded than one batch may use, which is 8 unless it is set",
            "raise the limit on loaded adapters, or lower the one for a batch",
        ),
        refused(
            _LIMITED & LORA & Condition("", (), lambda s: _loaded(s) < _paths(s)),
            "SGLang refuses more --lora-paths than it may keep loaded",
            "raise the limit on loaded adapters",
        ),
        needs(
            on("enable_lora_overlap_loading") & LORA,
            _LIMITED & Condition("at most twice a batch's adapters", (), lambda s: _loaded(s) <= 2 * _in_batch(s)),
        ),
        conflict(one_of("lora_backend", "triton_v2") & LORA, DP_ATTENTION, TWO_BATCH_OVERLAP),
    ),
    *enforced_in(
        "arg_groups/lora_hook.py check_lora_speculative_compatibility",
        conflict(LORA, algorithm("STANDALONE", "FROZEN_KV_MTP"), since=(0, 5, 6)),
        conflict(LORA, algorithm("EAGLE", "EAGLE3", "DFLASH"), since=(0, 5, 6), before=(0, 5, 19)),
    ),
    *enforced_in(
        "arg_groups/lora_hook.py check_lora_moe_runner_args",
        conflict(_LORA_RUNNER, other_than("lora_backend", "triton_v2"), above("ep_num_redundant_experts", 0)),
        needs(_LORA_RUNNER, LORA),
        conflict(_LORA_RUNNER, ALL_TO_ALL, on("enable_eplb"), DP_ATTENTION, TWO_BATCH_OVERLAP),
    ),
]
