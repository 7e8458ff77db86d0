"""What vLLM requires of particular KV and encoder-cache connectors."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, read
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.vllm.constraints.model_kinds import is_encoder, is_multimodal, is_text_only, keys

_POST_INIT, _POOL = "config/vllm.py __post_init__", "config/kv_transfer.py hisparse_host_pool_gib"
_CONNECTOR, _POOL_SIZE = "kv_transfer_config.kv_connector", "kv_transfer_config.kv_connector_extra_config.host_pool_gib"
_NIXL, _HISPARSE = f"{_CONNECTOR}=NixlConnector|NixlPullConnector", f"{_CONNECTOR}=HiSparseConnector"
_SPARSE = f"attention_config.hisparse_config? {_HISPARSE}"


def _is_kept(s: Facts) -> bool:
    """Return whether the connector that is named is used. Offloading puts its own in its place."""
    return not holds(s, "kv_offloading_size?")


def _splits_context_unlike_nixl(s: Facts) -> bool:
    size = count(s, "decode_context_parallel_size", 1)
    if size == 1 or holds(s, "prefill_context_parallel_size>1") or not _is_kept(s):
        return False
    return size != count(s, "tensor_parallel_size", 1) or s.model.has_plain_attention


def _repeats_hisparse(s: Facts) -> bool:
    children = read(s, "kv_transfer_config.kv_connector_extra_config.connectors")
    names = [each.get("kv_connector") for each in children if isinstance(each, dict)] if type(children) is list else []
    return _is_kept(s) and names.count("HiSparseConnector") > 1


def _lacks_an_indexer(s: Facts) -> bool:
    return is_text_only(s) and not {"index_topk", "indexer_budget"} & keys(s).keys() and not s.model.is_mla


CONSTRAINTS = (
    refuses(
        _NIXL,
        "NIXL with decode context parallelism, except over all tensor-parallel ranks of a model with latent attention",
        "remove --decode-context-parallel-size",
        _POST_INIT,
        since=(0, 29),
        when=_splits_context_unlike_nixl,
    ),
    needs(
        f"{_CONNECTOR}=ExampleHiddenStatesConnector",
        "!enable_chunked_prefill",
        "config/vllm.py _post_init_kv_transfer_config",
        since=(0, 22),
        before=(0, 24),
        when=lambda s: s.model_config is None or not is_encoder(s),
    ),
    excludes(_SPARSE, "pipeline_parallel_size>1 decode_context_parallel_size>1", _POST_INIT, since=(0, 30)),
    excludes(_SPARSE, "disable_hybrid_kv_cache_manager", _POST_INIT, since=(0, 30)),
    excludes(_SPARSE, "!scheduler_reserve_full_isl", _POST_INIT, since=(0, 31)),
    excludes(
        _SPARSE,
        "compilation_config.cudagraph_mode=FULL",
        _POST_INIT,
        since=(0, 32),
        when=lambda s: not holds(s, "enforce_eager"),
    ),
    refuses(
        _SPARSE,
        "HiSparse for a model without sparse attention",
        "remove it",
        _POST_INIT,
        since=(0, 30),
        when=_lacks_an_indexer,
    ),
    needs("attention_config.hisparse_config?", f"{_HISPARSE}|MultiConnector", _POST_INIT, since=(0, 34)),
    needs(_HISPARSE, f"{_POOL_SIZE}?", _POOL, since=(0, 30), when=_is_kept),
    bounded(_POOL_SIZE, "above 0", _POOL, since=(0, 30), when=lambda s: holds(s, _HISPARSE) and _is_kept(s)),
    refuses(
        f"{_CONNECTOR}=MultiConnector",
        "more than one HiSparseConnector",
        "keep one",
        _POOL,
        since=(0, 30),
        rule=VALUE_REFUSED,
        when=_repeats_hisparse,
    ),
    needs(
        "speculative_config.prefill_context_kv_only",
        f"kv_transfer_config.kv_role=kv_producer|kv_both {_CONNECTOR}=MultiConnector kv_offloading_size?",
        _POST_INIT,
    ),
    refuses(
        "ec_transfer_config.ec_role=ec_producer",
        "to produce encoder caches with a text model",
        "serve a multimodal model, or remove --ec-transfer-config",
        "config/vllm.py _resolve_mm_encoder_only",
        since=(0, 29),
        when=lambda s: holds(s, "ec_transfer_config.ec_connector") and is_text_only(s),
    ),
    needs(
        "mm_processor_device=cuda mm_processor_kwargs.device=cuda|cuda:0",
        "ec_transfer_config.ec_role=ec_producer",
        "config/multimodal.py validate_mm_processor_device",
        since=(0, 28),
        when=lambda s: is_multimodal(s) and not holds(s, "mm_processor_kwargs.device=cpu"),
    ),
)
