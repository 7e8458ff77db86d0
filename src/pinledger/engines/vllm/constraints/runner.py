"""What vLLM's model runners do not support, and what they require of microbatching."""

from __future__ import annotations

from pinledger.engines.conditions import count, holds, read
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.vllm.constraints.model_kinds import MICROBATCHING, is_generative, is_hybrid, is_multimodal

_V2, _V2_CHECK = "VLLM_USE_V2_MODEL_RUNNER=1", "config/vllm.py _validate_v2_model_runner"
_DBO, _VERIFY = "config/vllm.py _get_dbo_unsupported_features", "config/parallel.py _verify_args"
_ONE_RUNNER = (0, 34)
"""Earlier releases fall back on the first runner, unless the variable forbids it."""
_REACHES_V2 = {
    "logprobs_mode=raw_logits|processed_logits": (0, 26),
    "prefill_context_parallel_size>1": (0, 26),
    "enable_return_routed_experts ec_transfer_config?": (0, 28),
    "enable_prompt_embeds": (0, 29),
    "kv_sharing_fast_prefill enable_dbo": (0, 30),
    "logits_processors": (0, 31),
    "speculative_config.method=ngram|ngram_gpu": (0, 32),
    "speculative_config.method=suffix": _ONE_RUNNER,
}
"""The release from which the second runner may support each setting."""


def _may_generate(s: Facts) -> bool:
    return not holds(s, "runner=pooling") and (s.model_config is None or is_generative(s))


def _is_pure_tensor_parallel(s: Facts) -> bool:
    return holds(s, "tensor_parallel_size>1") and not holds(s, "data_parallel_size>1", "enable_expert_parallel")


def _overlaps_dispatch(s: Facts) -> bool:
    return not _is_pure_tensor_parallel(s) or holds(s, "dbo_schedule=dispatch-combine-overlap")


def _is_stock_cuda(s: Facts) -> bool:
    image = s.settings.launch.container.image
    return s.settings.is_official and image is not None and "vllm-openai:" in image.value


def _has_too_few_tokens_to_split(s: Facts) -> bool:
    thresholds = count(s, "dbo_decode_token_threshold", 32), count(s, "dbo_prefill_token_threshold", 512)
    return min(thresholds) < (2 if holds(s, "enable_dbo") else count(s, "ubatch_size"))


def _adapts_the_head(s: Facts) -> bool:
    modules = str(read(s, "lora_target_modules") or "lm_head").split()
    return any(module.rpartition(".")[2] == "lm_head" for module in modules)


CONSTRAINTS = (
    *(
        excludes(terms, _V2, _V2_CHECK, since=(0, 22), before=before, when=_may_generate)
        for terms, before in _REACHES_V2.items()
    ),
    refuses(
        _V2,
        "its second model runner for a hybrid model",
        "unset the variable",
        _V2_CHECK,
        since=(0, 22),
        before=(0, 23),
        when=lambda s: s.model.type == "nemotron_h",
    ),
    excludes(
        "mamba_cache_mode=align",
        _V2,
        "config/vllm.py validate_block_size",
        since=(0, 23),
        before=(0, 25),
        when=lambda s: is_hybrid(s) and holds(s, "enable_prefix_caching"),
    ),
    excludes(
        "enable_return_routed_experts",
        "runner=pooling",
        "config/vllm.py _verify_aux_output_compatibility",
        since=(0, 31),
    ),
    refuses(
        "return_sampling_mask",
        "--return-sampling-mask for a diffusion model",
        "remove the flag",
        "config/vllm.py _verify_sampling_replay_config",
        when=lambda s: s.model.number("canvas_length") is not None,
    ),
    excludes(
        "VLLM_RELOAD_MODE=direct",
        "cpu_offload_gb>0 offload_group_size>0 offload_backend=uva|prefetch quantization=torchao "
        "speculative_config.draft_lm_head_quantization weight_transfer_config.backend=sharded_rdt",
        "config/vllm.py _verify_direct_reload_compat",
        since=(0, 35),
    ),
    excludes(
        "pipeline_parallel_size>1",
        "distributed_executor_backend=external_launcher",
        "config/vllm.py _validate_model_runner",
        since=_ONE_RUNNER,
    ),
    excludes(
        MICROBATCHING, "enable_lora pipeline_parallel_size>1 prefill_context_parallel_size>1", _DBO, since=_ONE_RUNNER
    ),
    excludes(
        MICROBATCHING,
        "compilation_config.cudagraph_mode=PIECEWISE",
        _DBO,
        since=_ONE_RUNNER,
        effect="likely-refused",
        when=lambda s: not holds(s, "enforce_eager", "optimization_level=0", "compilation_config.mode?"),
    ),
    refuses(MICROBATCHING, "microbatching for a hybrid model", "remove it", _DBO, since=_ONE_RUNNER, when=is_hybrid),
    refuses(
        MICROBATCHING,
        "microbatching for a multimodal model",
        "remove it",
        _DBO,
        since=_ONE_RUNNER,
        when=lambda s: is_multimodal(s) and _overlaps_dispatch(s) and not holds(s, "language_model_only"),
    ),
    needs(
        MICROBATCHING,
        "all2all_backend=deepep_low_latency|deepep_high_throughput|nixl_ep|mooncake_ep",
        "config/vllm.py __post_init__",
        since=(0, 35),
        when=lambda s: _is_stock_cuda(s) and _overlaps_dispatch(s),
    ),
    refuses(
        MICROBATCHING,
        "a DBO token threshold below the number of microbatches",
        "raise --dbo-decode-token-threshold or --dbo-prefill-token-threshold",
        _VERIFY,
        since=(0, 30),
        when=_has_too_few_tokens_to_split,
    ),
    refuses(
        "dbo_schedule=all-reduce-overlap",
        "--dbo-schedule {value} unless tensor parallelism is used, with no data or expert parallelism",
        "remove the flag",
        _VERIFY,
        when=lambda s: not _is_pure_tensor_parallel(s),
    ),
    refuses(
        "enable_batch_sharded_sampling",
        "batch-sharded sampling with fewer sequences than tensor-parallel ranks",
        "raise --max-num-seqs, or remove the flag",
        "config/vllm.py _validate_batch_sharded_sampling",
        when=lambda s: count(s, "max_num_seqs") < count(s, "tensor_parallel_size", 1),
    ),
    refuses(
        "enable_batch_sharded_sampling",
        "batch-sharded sampling with LoRA on lm_head",
        "leave lm_head out of --lora-target-modules, or remove the flag",
        "config/vllm.py _validate_batch_sharded_sampling",
        since=(0, 35),
        when=lambda s: holds(s, "enable_lora") and _adapts_the_head(s),
    ),
)
