"""What vLLM requires of features that few models have: Engram and ReplaySSM."""

from __future__ import annotations

from pinledger.engines.conditions import count, holds
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.vllm.constraints.model_kinds import MICROBATCHING, architecture, is_generative, is_hybrid
from pinledger.engines.vllm.constraints.speculation import draft_tokens, speculates

_MEMORY, _PARALLEL = "config/engram.py _validate_shared_memory", "config/engram.py verify_parallel_config"
_REPLAY = "config/vllm.py validate_mamba_cached_kernel"
_SHARED, _PEERS = "engram_config.dp_shared_memory", "engram_config.peer_group_size"
_STORE, _HUGE_PAGES = "engram_config.peer_group_store?", "engram_config.peer_group_thp_dir?"
_FLASHINFER, _ROUNDING = "mamba_backend=flashinfer", "enable_mamba_cache_stochastic_rounding"


def _recovers(s: Facts) -> bool:
    """Return whether ReplaySSM becomes RecoverSSM, as it does when a Kimi model speculates."""
    return speculates(s) and architecture(s).startswith("Kimi")


def _replays(s: Facts) -> bool:
    return not _recovers(s)


CONSTRAINTS = (
    refuses(
        "engram_config?",
        "--engram-config for a model without Engram layers",
        "remove the flag",
        "config/engram.py verify_model_config",
        since=(0, 30),
        when=lambda s: is_generative(s) and not {"engram_layer_ids", "ple_layer_ids"} & s.model.text.keys(),
    ),
    needs(_SHARED, "data_parallel_size>1", _PARALLEL),
    excludes(f"{_SHARED} engram_config.disk_offload", "enable_elastic_ep", _PARALLEL),
    excludes(
        "engram_config.embedding_across_dp",
        "enable_elastic_ep",
        _PARALLEL,
        when=lambda s: holds(s, "data_parallel_size>1"),
    ),
    excludes(f"{_SHARED} engram_config.use_thp", "!engram_config.cpu_offload", _MEMORY),
    excludes(_SHARED, "engram_config.use_thp", _MEMORY),
    needs(_PEERS, _STORE, _MEMORY),
    needs(f"{_STORE} {_HUGE_PAGES}", _PEERS, _MEMORY),
    needs(_HUGE_PAGES, "engram_config.peer_group_transport=rdma", _MEMORY),
    excludes(_HUGE_PAGES, "!engram_config.cpu_offload", _MEMORY),
    excludes(_PEERS, f"{_SHARED} engram_config.use_thp", _MEMORY),
    excludes(_PEERS, "tensor_parallel_size>1 pipeline_parallel_size>1 enable_elastic_ep", _PARALLEL),
    refuses(
        _PEERS,
        "an Engram peer group that is smaller than --data-parallel-size",
        "raise peer_group_size",
        _PARALLEL,
        when=lambda s: count(s, _PEERS) < count(s, "data_parallel_size", 1),
    ),
    refuses(
        "use_replayssm",
        "--use-replayssm for a model without recurrent layers",
        "remove the flag",
        _REPLAY,
        when=lambda s: is_generative(s) and not is_hybrid(s),
    ),
    excludes("use_replayssm", "mamba_backend=cpu", _REPLAY),
    excludes("use_replayssm", "kv_transfer_config.kv_connector", _REPLAY, when=_replays),
    excludes("use_replayssm", f"{_ROUNDING} {_FLASHINFER} pipeline_parallel_size>1", _REPLAY, when=_recovers),
    bounded(
        "replayssm_buffer_len",
        "at most 16",
        _REPLAY,
        since=(0, 32),
        when=lambda s: holds(s, "use_replayssm") and holds(s, _FLASHINFER),
    ),
    refuses(
        "use_replayssm",
        "a ReplaySSM buffer that is shorter than the speculative tokens and one more",
        "raise --replayssm-buffer-len",
        _REPLAY,
        when=lambda s: count(s, "replayssm_buffer_len", 16) <= draft_tokens(s) and _replays(s),
    ),
    excludes(
        "use_replayssm",
        f"{MICROBATCHING} pipeline_parallel_size>1",
        _REPLAY,
        since=(0, 35),
        when=lambda s: (holds(s, _FLASHINFER) or speculates(s)) and _replays(s),
    ),
    excludes(
        "use_replayssm", _ROUNDING, _REPLAY, since=(0, 35), when=lambda s: speculates(s) and not holds(s, _FLASHINFER)
    ),
    excludes(
        "use_replayssm",
        "dtype=half|float16|float|float32",
        _REPLAY,
        since=(0, 35),
        when=lambda s: holds(s, _FLASHINFER) and holds(s, "enable_prefix_caching"),
    ),
)
