"""What SGLang requires of LoRA."""

from __future__ import annotations

from pinledger.engines.allowed import value_table
from pinledger.engines.args.allowed_values import is_choice
from pinledger.engines.conditions import Condition, count, term, text
from pinledger.engines.constraints import Facts, known
from pinledger.engines.rows import excludes, fails, needs, refuses
from pinledger.engines.sglang.arguments import GRAMMAR
from pinledger.engines.sglang.constraints.features import (
    ADAPTIVE,
    ALL_TO_ALL,
    DP_ATTENTION,
    LORA,
    MOVED_EXPERTS,
    RAGGED_VERIFY,
    SPECULATION,
    V1,
    algorithm,
    algorithm_other_than,
    runner,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import stored_as
from pinledger.engines.sglang.constraints.platforms import ROCM

_LORA = "arg_groups/lora_hook.py check_lora_server_args"
_DRAFTS = "arg_groups/lora_hook.py check_lora_speculative_compatibility"
_RUNNERS = "arg_groups/lora_hook.py check_lora_moe_runner_args"


def _names_unknown_module(s: Facts) -> bool:
    releases = known(value_table(GRAMMAR)).at("lora_target_modules", s.settings.version)
    words = text(s, "lora_target_modules").split()
    return any(not any(is_choice(allowed, word) for allowed in releases) for word in words)


def _in_batch(s: Facts) -> int:
    return count(s, "max_device_loras", count(s, "max_loras_per_batch", 8))


def _loaded(s: Facts) -> int:
    return known(count(s, "max_host_loras", count(s, "max_loaded_loras", 0)) or None)


def _paths(s: Facts) -> int:
    paths = text(s, "lora_paths")
    return paths.count('"lora_name"') if "{" in paths else len(paths.split())


def _lacks_a_key(s: Facts) -> bool:
    paths = text(s, "lora_paths")
    return paths.startswith("{") and not ('"lora_name"' in paths and '"lora_path"' in paths)


_LIMITED = term("max_loaded_loras? max_host_loras?").named("--max-loaded-loras")
_ALL_AND_MORE = Condition(
    "`all` beside other --lora-target-modules", lambda s: set(text(s, "lora_target_modules").split()) > {"all"}
)
_LORA_RUNNER = term("moe_runner_backend=lora_cutedsl|lora_triton|lora_marlin")
_NOT_WITH_V2 = DP_ATTENTION | "enable_two_batch_overlap" | switch("SGLANG_EXPERIMENTAL_LORA_OPTI") | ROCM
_OTHER_WEIGHTS = stored_as("an AWQ, GPTQ or MXFP4 checkpoint", "awq", "gptq", "mxfp4")
_OTHER_WEIGHTS |= "quantization!=unquant|fp8|mxfp8|modelopt|modelopt_fp4|modelopt_mixed|w8a8_fp8|compressed-tensors"
_NOT_WITH_DRAFTS = ADAPTIVE | (algorithm("DSPARK") & RAGGED_VERIFY) | switch("SGLANG_ENABLE_OVERLAP_PLAN_STREAM")
_NOT_WITH_DRAFTS |= runner("experimental_sgl_trtllm") | "speculative_moe_runner_backend=experimental_sgl_trtllm"

CONSTRAINTS = (
    fails(
        "lora_target_modules",
        "--lora-target-modules {value} names a module that is not one of SGLang's choices",
        "name modules such as q_proj, with spaces between them, or use all",
        "arg_groups/fields/lora.py",
        since=(),
        when=_names_unknown_module,
    ),
    refuses(
        "lora_paths",
        "an adapter in JSON without lora_name and lora_path",
        "give both",
        _LORA,
        since=(0, 5, 1),
        when=_lacks_a_key,
    ),
    needs("enable_lora", "lora_paths max_lora_rank?&lora_target_modules", _LORA, since=(0, 4, 10)),
    excludes(LORA, _ALL_AND_MORE | "max_lora_chunk_size!=16|32|64|128 lora_drain_wait_threshold<0", _LORA),
    refuses(
        _LIMITED & LORA,
        "to keep fewer adapters loaded than one batch may use, which is 8 unless it is set",
        "raise the limit on loaded adapters, or lower the one for a batch",
        _LORA,
        when=lambda s: _loaded(s) < _in_batch(s),
    ),
    refuses(
        _LIMITED & LORA,
        "more --lora-paths than it may keep loaded",
        "raise the limit on loaded adapters",
        _LORA,
        when=lambda s: _loaded(s) < _paths(s),
    ),
    needs(
        "enable_lora_overlap_loading" & LORA,
        _LIMITED & Condition("at most twice a batch's adapters", lambda s: _loaded(s) <= 2 * _in_batch(s)),
        _LORA,
    ),
    excludes("lora_backend=triton_v2" & LORA, _NOT_WITH_V2, _LORA),
    excludes(LORA, algorithm("STANDALONE", "FROZEN_KV_MTP"), _DRAFTS, since=(0, 5, 6)),
    excludes(LORA, algorithm("EAGLE", "EAGLE3", "DFLASH"), _DRAFTS, since=(0, 5, 6), before=(0, 5, 19)),
    excludes(LORA & algorithm_other_than("NGRAM"), _NOT_WITH_DRAFTS, _DRAFTS, since=(0, 5, 19)),
    excludes("speculative_moe_runner_backend=lora_cutedsl|lora_triton|lora_marlin", SPECULATION, _RUNNERS),
    needs(_LORA_RUNNER, LORA, _RUNNERS),
    excludes(_LORA_RUNNER, ALL_TO_ALL | MOVED_EXPERTS | "lora_backend!=triton_v2 elastic_ep_join_mode", _RUNNERS),
    excludes(_LORA_RUNNER, _NOT_WITH_V2, _RUNNERS),
    needs(_LORA_RUNNER, "lora_backend", _RUNNERS, since=V1),
    excludes(_LORA_RUNNER, _OTHER_WEIGHTS, _RUNNERS, since=V1),
)
