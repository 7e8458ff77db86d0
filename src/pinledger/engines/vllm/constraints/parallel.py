"""What vLLM requires of its tensor, pipeline, context and expert parallelism."""

from __future__ import annotations

import re

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, read, variable
from pinledger.engines.constraints import NOT_DIVISIBLE, Constraint, Facts, Versions, divides, known
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.vllm.constraints.model_kinds import (
    MICROBATCHING,
    caches_prefixes,
    is_encoder,
    is_generative,
    is_hybrid,
)
from pinledger.formulas.tree import Formula, Named, floor, maximum

_VALIDATE, _POST_INIT = "config/parallel.py _validate_parallel_config", "config/parallel.py __post_init__"
_CPU_SET = re.compile(r"[0-9]+(?:-[0-9]+)?(?:,[0-9]+(?:-[0-9]+)?)*")
_DEEP_EP = "all2all_backend=deepep_low_latency|deepep_high_throughput"


def _splits_decode_context(s: Facts) -> bool:
    return s.is_several("decode_context_parallel_size") and not s.is_several("prefill_context_parallel_size")


def _kv_head_copies(s: Facts) -> Formula:
    return Named("copies of each KV head", maximum(floor(s["tensor_parallel_size"] / known(s.model.kv_heads)), 1))


def _has_one_expert_rank(s: Facts) -> bool:
    sizes = (f"{kind}_parallel_size>1" for kind in ("tensor", "data", "prefill_context"))
    return not holds(s, *sizes) and "VLLM_DP_SIZE" not in s.settings.launch.env


def _names_no_backend_variable(s: Facts) -> bool:
    return not variable(s, "VLLM_ALL2ALL_BACKEND")


def _crosses_prefill_context(s: Facts) -> bool:
    prefill, tensor = count(s, "prefill_context_parallel_size", 1), count(s, "tensor_parallel_size", 1)
    return prefill > 1 and count(s, "decode_context_parallel_size") not in (prefill, prefill * tensor)


def _interleaves_across_blocks(s: Facts) -> bool:
    # A hybrid model's block is enlarged, and a connector may set the size itself.
    is_kept = is_generative(s) and not is_hybrid(s) and not holds(s, "kv_transfer_config")
    older = count(s, "dcp_kv_cache_interleave_size", 1)
    size = older if older > 1 else count(s, "cp_kv_cache_interleave_size")
    return is_kept and count(s, "block_size") % max(size, 1) > 0


CONSTRAINTS = (
    Constraint(
        knobs=("enable_expert_parallel",),
        when=lambda s: s.is_on("enable_expert_parallel"),
        requires=lambda s: not s.model.is_dense,
        message="vLLM refuses expert parallelism for a model without experts",
        fix="remove the flag",
        upstream="config/model.py _verify_with_expert_parallelism",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=_splits_decode_context,
        requires=lambda s: divides(s["decode_context_parallel_size"], s["tensor_parallel_size"]),
        message="the decode context parallel size does not divide the tensor parallel size",
        fix=NOT_DIVISIBLE.remedy,
        upstream="config/parallel.py _validate_parallel_config",
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=lambda s: _splits_decode_context(s) and not s.model.is_mla and s.model.heads is not None,
        requires=lambda s: s["decode_context_parallel_size"] <= _kv_head_copies(s),
        message="decode context parallelism of {left} needs as many copies of each KV head, and there are {right}",
        fix="lower it",
        upstream="config/model.py verify_with_parallel_config",
        versions=Versions(since=(0, 11, 1)),
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    Constraint(
        knobs=("decode_context_parallel_size",),
        when=lambda s: _splits_decode_context(s) and not s.model.is_mla and s.model.heads is not None,
        requires=lambda s: divides(
            s["decode_context_parallel_size"], floor(known(s.model.heads) / known(s.model.kv_heads))
        ),
        message="the decode context parallel size does not divide the query heads of each KV head",
        fix=NOT_DIVISIBLE.remedy,
        upstream="config/model.py verify_with_parallel_config",
        versions=Versions(since=(0, 11, 1)),
        rule=NOT_DIVISIBLE,
        group="decode context",
    ),
    refuses(
        "pipeline_parallel_size>1",
        "pipeline parallelism for an encoder",
        "remove the flag",
        "config/model.py verify_with_parallel_config",
        when=is_encoder,
    ),
    excludes(
        "pipeline_parallel_size>1",
        "distributed_executor_backend=uni",
        "engine/arg_utils.py _check_feature_supported",
        since=(0, 11, 1),
    ),
    excludes("nnodes>1", "distributed_executor_backend=ray", _POST_INIT),
    needs(
        "ray_workers_use_nsight",
        "distributed_executor_backend data_parallel_backend=ray",
        "config/parallel.py _verify_args",
        since=(0, 13),
    ),
    excludes("ray_workers_use_nsight", "distributed_executor_backend=mp|uni", "config/parallel.py _verify_args"),
    needs("dcp_comm_backend=a2a", "decode_context_parallel_size>1", _VALIDATE, before=(0, 29)),
    needs("enable_eplb", "enable_expert_parallel", _VALIDATE, since=(0, 10)),
    refuses(
        "enable_eplb",
        "--enable-eplb with only one rank for the experts",
        "raise --tensor-parallel-size or --data-parallel-size, or remove the flag",
        _VALIDATE,
        since=(0, 10),
        when=_has_one_expert_rank,
    ),
    needs("eplb_config.num_redundant_experts", "enable_eplb", _VALIDATE),
    excludes(
        "eplb_config.use_async",
        "eplb_config.communicator=torch_nccl|pynccl",
        "config/parallel.py _validate_eplb_config",
        since=(0, 24),
        before=(0, 35),
    ),
    needs("enable_elastic_ep", "enable_eplb", _POST_INIT),
    excludes("enable_elastic_ep", "pipeline_parallel_size>1", _POST_INIT),
    excludes("enable_elastic_ep", "data_parallel_external_lb data_parallel_rank?", _POST_INIT, before=(0, 33)),
    excludes(
        "enable_elastic_ep",
        "data_parallel_hybrid_lb",
        _POST_INIT,
        when=lambda s: 1 < count(s, "data_parallel_size_local") < count(s, "data_parallel_size"),
    ),
    refuses(
        "decode_context_parallel_size>1",
        "a context interleave size that does not divide --block-size",
        "use a size that divides it",
        "config/vllm.py validate_block_size",
        since=(0, 22),
        rule=NOT_DIVISIBLE,
        when=_interleaves_across_blocks,
    ),
    excludes(
        "enable_hc_sp",
        "pipeline_parallel_size>1",
        "config/model.py verify_with_parallel_config",
        when=lambda s: holds(s, "tensor_parallel_size>1"),
    ),
    needs(MICROBATCHING, _DEEP_EP, "config/vllm.py __post_init__", before=(0, 24), when=_names_no_backend_variable),
    needs(MICROBATCHING, f"{_DEEP_EP}|nixl_ep", "config/vllm.py __post_init__", since=(0, 24), before=(0, 33)),
    excludes(
        "all2all_backend=moonep", "enable_eplb expert_placement_strategy=round_robin", "config/vllm.py __post_init__"
    ),
    needs("enable_batch_sharded_sampling", "tensor_parallel_size>1", "config/vllm.py _validate_batch_sharded_sampling"),
    excludes(
        "enable_batch_sharded_sampling",
        "max_logprobs=-1 return_sampling_mask",
        "config/vllm.py _validate_batch_sharded_sampling",
    ),
    excludes("enable_return_routed_experts", "pipeline_parallel_size>1", "config/vllm.py __post_init__", since=(0, 22)),
    excludes(
        "enable_return_routed_experts",
        "decode_context_parallel_size>1 prefill_context_parallel_size>1",
        "config/vllm.py __post_init__",
        since=(0, 28),
    ),
    excludes(
        "enable_return_routed_experts",
        "kv_transfer_config.kv_connector",
        "config/vllm.py __post_init__",
        since=(0, 22),
        before=(0, 31),
    ),
    refuses(
        "enable_return_routed_experts",
        "to return routed experts for a model without experts",
        "remove the flag",
        "config/vllm.py _verify_aux_output_compatibility",
        since=(0, 31),
        when=lambda s: s.model.is_dense,
    ),
    needs(
        "enable_return_routed_experts",
        "enable_prefix_caching",
        "config/vllm.py _verify_aux_output_compatibility",
        since=(0, 31),
        when=lambda s: caches_prefixes(s) is False,
    ),
    needs("numa_bind_nodes numa_bind_cpus", "numa_bind", _VALIDATE, before=(0, 34)),
    excludes("numa_bind_nodes numa_bind_cpus", "!numa_bind", _VALIDATE, since=(0, 34)),
    refuses(
        "numa_bind_cpus?",
        "--numa-bind-cpus {value}, which is no list of CPUs",
        "write one such as 0-3,8 for each GPU",
        "config/parallel.py _validate_numa_bind_cpus",
        rule=VALUE_REFUSED,
        when=lambda s: (
            not all(map(_CPU_SET.fullmatch, str(read(s, "numa_bind_cpus")).split(" ")))
            and read(s, "numa_bind_cpus") != "None"
        ),
    ),
    refuses(
        "device_ids",
        "--device-ids {value}, which names a GPU twice",
        "name each once",
        "engine/arg_utils.py _resolve_device_ids",
        rule=VALUE_REFUSED,
        when=lambda s: len(ids := str(read(s, "device_ids")).split(",")) > len(set(ids)),
    ),
    refuses(
        "decode_context_parallel_size>1",
        "a decode context parallel size that spans neither the prefill context ranks nor all ranks",
        "make it 1, the prefill context size, or that times the tensor parallel size",
        _VALIDATE,
        since=(0, 26),
        rule=NOT_DIVISIBLE,
        when=_crosses_prefill_context,
    ),
)
