"""What vLLM requires of its caches, its offloading and its KV connectors."""

from __future__ import annotations

from fractions import Fraction

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.builder import SETTING_IGNORED
from pinledger.engines.conditions import count, holds, read, variable
from pinledger.engines.constraints import ABOVE_POOL, ABOVE_RAM, SOME_VERSIONS, Constraint, Facts, known
from pinledger.engines.floors import GIB, FloorContext
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.vllm.constraints.model_kinds import GATED_DELTA_NETS, caches_prefixes, is_hybrid
from pinledger.formulas.tree import Formula, Named

_CONNECTORS = "kv_transfer_config.kv_connector kv_offloading_size"
_MAMBA = "config/mamba.py"


def _cache_of_one_request(s: Facts) -> Formula:
    from pinledger.engines.vllm.floor import rank_cache  # needed only for a known model

    context = FloorContext(settings=s.settings, prefix=s.model.prefix, model=None, config=s.model)
    return Named("one request", rank_cache(context), None, GIB)


def _expands_segments(s: Facts) -> bool:
    is_expanding = "expandable_segments:True" in variable(s, "PYTORCH_CUDA_ALLOC_CONF")
    return is_expanding and not holds(s, "enable_cumem_allocator", "enable_sleep_mode")


def _aligns_states(s: Facts) -> bool:
    is_aligned = s.model.type in GATED_DELTA_NETS or (is_hybrid(s) and holds(s, "mamba_cache_mode=align"))
    return is_aligned and caches_prefixes(s) is True


def _has_own_mamba_block(s: Facts) -> bool:
    return caches_prefixes(s) is False and s.number("mamba_block_size") != s.number("window")


def _offloads_in_vain(s: Facts) -> bool:
    is_simple = holds(s, "kv_transfer_config.kv_connector=SimpleCPUOffloadConnector") or (
        holds(s, "kv_offloading_size") and variable(s, "VLLM_USE_SIMPLE_KV_OFFLOAD") == "1"
    )
    return is_simple and caches_prefixes(s) is False


def _offloads_unaligned_states(s: Facts) -> bool:
    is_native = holds(s, "kv_transfer_config.kv_connector=OffloadingConnector") or (
        holds(s, "kv_offloading_size") and not holds(s, "kv_offloading_backend=lmcache")
    )
    return is_native and is_hybrid(s) and caches_prefixes(s) is False


def _differs_from_the_model(s: Facts) -> bool:
    named = {"half": "float16", "float": "float32"}.get(dtype := str(read(s, "dtype")), dtype)
    return named in ("float16", "bfloat16", "float32") and named != read(s, "kv_cache_dtype")


CONSTRAINTS = (
    Constraint(
        knobs=("kv_cache_memory_bytes",),
        when=lambda s: s.number("kv_cache_memory_bytes") > 0 and not s.has("num_gpu_blocks_override"),
        requires=lambda s: _cache_of_one_request(s) <= s["kv_cache_memory_bytes"],
        message="one request of the full window needs {left} of KV cache on each GPU, so vLLM does not start",
        fix=ABOVE_POOL.remedy,
        upstream="v1/core/kv_cache_planning.py _check_enough_kv_cache_memory",
        rule=ABOVE_POOL,
    ),
    # The V1 engine allocates no swap space, and still refuses too much of it, even by default.
    Constraint(
        knobs=(),
        requires=lambda s: s["swap_space"] * s["tensor_parallel_size"] <= Fraction(7, 10) * known(s.ram),
        message="swap space on all tensor-parallel ranks is {left}, and vLLM refuses more than 70% of RAM, {right}",
        fix="lower --swap-space",
        upstream="config/cache.py verify_with_parallel_config",
        versions=SOME_VERSIONS,
        rule=ABOVE_RAM,
    ),
    refuses(
        "kv_cache_dtype=nvfp4",
        "an NVFP4 cache for a model with latent attention",
        "use fp8 or auto",
        "config/vllm.py validate_nvfp4_kv_cache_with_mla",
        since=(0, 21),
        when=lambda s: s.model.is_mla and "VLLM_MLA_DISABLE" not in s.settings.launch.env,
    ),
    refuses(
        "kv_cache_dtype=float16|bfloat16",
        "--kv-cache-dtype {value} with another --dtype",
        "use auto",
        "config/vllm.py _reject_mismatched_float_kv_cache",
        since=(0, 33),
        when=_differs_from_the_model,
    ),
    excludes(
        "enable_extensible_kv_cache",
        "kv_cache_memory_bytes num_gpu_blocks_override enable_elastic_ep",
        "config/vllm.py _resolve_extensible_kv_cache",
    ),
    needs("kv_transfer_config.kv_connector", "kv_transfer_config.kv_role", "config/kv_transfer.py __post_init__"),
    needs("ec_transfer_config.ec_connector", "ec_transfer_config.ec_role", "config/ec_transfer.py __post_init__"),
    refuses(
        "kv_transfer_config?",
        "--kv-transfer-config with no kv_connector",
        "name one, or remove the flag",
        "distributed/kv_transfer/kv_connector/factory.py get_connector_class",
        since=(0, 22),
        before=(0, 23),
        when=lambda s: (
            not holds(
                s,
                "kv_transfer_config.kv_connector",
                "kv_offloading_size?",
                "disable_hybrid_kv_cache_manager",
                "!disable_hybrid_kv_cache_manager",
            )
        ),
    ),
    refuses(
        _CONNECTORS,
        "a KV connector with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        "unset the variable",
        "config/vllm.py _verify_kv_transfer_compat",
        since=(0, 21),
        when=_expands_segments,
    ),
    refuses(
        "mamba_block_size",
        "--mamba-block-size without prefix caching",
        "add --enable-prefix-caching, or remove it",
        "config/vllm.py validate_mamba_block_size",
        when=_has_own_mamba_block,
    ),
    refuses(
        "!enable_chunked_prefill",
        "prefix caching for this hybrid model without chunked prefill",
        "turn chunked prefill on, or prefix caching off",
        "model_executor/models/config.py MambaModelConfig",
        since=(0, 15),
        before=(0, 33),
        when=_aligns_states,
    ),
    refuses(
        "disable_chunked_mm_input",
        "prefix caching for this hybrid model with --disable-chunked-mm-input",
        "remove one of them",
        "config/vllm.py validate_block_size",
        since=(0, 15),
        when=_aligns_states,
    ),
    needs(
        "enable_mamba_cache_stochastic_rounding",
        "mamba_ssm_cache_dtype=float16",
        "config/vllm.py __post_init__",
        when=lambda s: holds(s, "mamba_ssm_cache_dtype=float32|bfloat16") or not is_hybrid(s),
    ),
    needs("mamba_ssu_algorithm", "mamba_backend=flashinfer", f"{_MAMBA} validate_ssu_algorithm"),
    refuses(
        "offload_backend=prefetch offload_group_size",
        "prefetching with --offload-num-in-group above --offload-group-size",
        "raise --offload-group-size",
        "config/offload.py validate_offload_config",
        when=lambda s: count(s, "offload_num_in_group", 1) > count(s, "offload_group_size", 0),
    ),
    excludes(
        "offload_backend=prefetch offload_group_size",
        "offload_prefetch_step=0",
        "config/offload.py validate_offload_config",
    ),
    Constraint(
        knobs=("kv_transfer_config", "kv_offloading_size"),
        requires=lambda s: not _offloads_in_vain(s),
        message="prefix caching is off, so vLLM turns this offloading off too",
        fix="add --enable-prefix-caching",
        upstream="distributed/kv_transfer/kv_connector/v1/simple_cpu_offload_connector.py __init__",
        effect="harmful",
        rule=SETTING_IGNORED,
    ),
    Constraint(
        knobs=("kv_transfer_config", "kv_offloading_size"),
        requires=lambda s: not _offloads_unaligned_states(s),
        message="offloading a hybrid model's cache needs prefix caching, which aligns its block sizes",
        fix="add --enable-prefix-caching",
        upstream="distributed/kv_transfer/kv_connector/v1/offloading/config.py",
        effect="likely-refused",
    ),
    refuses(
        "mamba_prefill_backend=cpu",
        "--mamba-prefill-backend {value}",
        "use triton or flashinfer",
        f"{_MAMBA} validate_prefill_backend",
        rule=VALUE_REFUSED,
    ),
    needs(
        "ec_manager_config.manager_config",
        "ec_manager_config.encoder_cache_manager_cls",
        "config/ec_manager_config.py __post_init__",
    ),
)
