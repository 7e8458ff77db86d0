"""What vLLM requires of features that few models have: HiSparse, Engram and ReplaySSM."""

from pinledger.engines.vllm.constraints.terms import excludes, needs

_POST_INIT = "config/vllm.py __post_init__"
_HISPARSE, _SHARED = "attention_config.hisparse_config?", "engram_config.dp_shared_memory"

CONSTRAINTS = (
    excludes(_HISPARSE, "pipeline_parallel_size>1 decode_context_parallel_size>1", _POST_INIT),
    excludes(_HISPARSE, "disable_hybrid_kv_cache_manager", _POST_INIT),
    excludes(_HISPARSE, "!scheduler_reserve_full_isl", _POST_INIT, since=(0, 31)),
    needs(_SHARED, "data_parallel_size>1", "config/engram.py verify_parallel_config"),
    excludes(f"{_SHARED} engram_config.disk_offload", "enable_elastic_ep", "config/engram.py verify_parallel_config"),
    excludes(_SHARED, "!engram_config.cpu_offload engram_config.use_thp", "config/engram.py _validate_shared_memory"),
    excludes("use_replayssm", "mamba_backend=cpu", "config/vllm.py validate_mamba_cached_kernel"),
)
