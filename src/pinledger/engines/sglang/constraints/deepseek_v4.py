"""What SGLang requires of DeepSeek V4 and V4.1, and of the latter's Engram tables."""

from __future__ import annotations

import re

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import Condition, count, entries, term, text
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_CP,
    DECODE_ONLY,
    DISAGGREGATED,
    DP_ATTENTION,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    RAGGED_VERIFY,
    SPECULATION,
    TREE_DRAFT,
    V1,
    algorithm,
    algorithm_other_than,
    attention_ranks,
    for_phase,
    graph,
    ranks,
)
from pinledger.engines.sglang.constraints.model_kinds import V4, V41, size
from pinledger.engines.sglang.constraints.platforms import CUDA, GFX950, NOT_CUDA, NPU, OTHER_DEVICE, ROCM, SM100

_DEFAULTS = "arg_groups/deepseek_v4_hook.py apply_deepseek_v4_defaults"
_CP = "arg_groups/deepseek_v4_hook.py validate_deepseek_v4_cp"
_FEATURES = "arg_groups/deepseek_v4_hook.py validate_deepseek_v41_features"
_ENGRAM = "arg_groups/deepseek_v4_hook.py _resolve_engram_config"
_JSON = "arg_groups/engram_config.py"

_TRTLLM = "dsv4_attn_backend=trtllm" & V4
_V4_CP, _OLD_CP = PREFILL_CP & V4, "enable_dsa_prefill_context_parallel" & V4
_ENCODER_REPLAY = term("enable_encoder_swa_bounded_replay")
_DECODER_REPLAY = "enable_decoder_swa_bounded_replay" & V41
_PREFILL_GRAPH = graph("prefill", "full|breakable")
_ODD_GROUPS = DP_ATTENTION & Condition("several ranks in a group", lambda s: attention_ranks(s) > 1)
_SPLIT_DRAFT = SPECULATION & DISAGGREGATED & V41

_PER_NODE, _SHARDS = term("engram_config.replication=per_node"), term("engram_config.replication=group_shards")
_ON_HOST, _POOL = term("engram_config.placement=cpu"), term("engram_config.pool?")
_PEER_READ, _UVA = term("engram_config.lookup=peer_read"), term("engram_config.host_uva")
_SCATTERED = term("engram_config.lookup=reduce_scatter|all_to_all")
_OWN_POOL = term("engram_config.pool.world_size !engram_config.pool.contribute")
_SMALL_GROUP = Condition("a group_size below --tp-size", lambda s: count(s, "engram_config.group_size") < ranks(s))
_SPLIT_COLUMNS = Condition(
    "a --tp-size that does not divide its columns",
    lambda s: size(s, "engram_n_heads") * (size(s, "engram_max_ngram_size") - 1) % ranks(s) != 0,
)
_NOT_TCP = Condition(
    "a store_url that is not tcp://HOST:PORT",
    lambda s: not re.match(r"tcp://.+:[0-9]+|$", text(s, "engram_config.pool.store_url"), re.IGNORECASE),
)
_KEYS: dict[str, dict[str, type]] = {
    "engram_config": dict.fromkeys(("placement", "replication", "lookup", "group_store"), str)
    | {"group_size": int, "pool": dict, "host_uva": bool},
    "engram_config.pool": {
        "store_url": str,
        "world_size": int,
        "contribute": bool,
        "timeout_seconds": int,
        "executor": str,
    },
}
_UNKNOWN_VALUE = term(
    "engram_config.placement!=gpu|cpu engram_config.replication!=none|per_node|group_shards "
    "engram_config.lookup!=auto|all_reduce|reduce_scatter|all_to_all|peer_read|collective "
    "engram_config.pool.executor!=mte|aicpu engram_config.pool.world_size<0 engram_config.pool.timeout_seconds<1"
)


def _has_stray_key(s: Facts) -> bool:
    return any(
        type(value) is not kinds.get(name) for path, kinds in _KEYS.items() for name, value in entries(s, path).items()
    )


CONSTRAINTS = (
    excludes("kv_cache_dtype!=auto|fp8_e4m3|bfloat16", V4.unless(NPU), "arg_groups/overrides.py", since=(0, 5, 12)),
    excludes("kv_cache_dtype=bfloat16 speculative_algorithm=NEXTN", V4, _DEFAULTS, since=(0, 5, 12), before=(0, 5, 14)),
    excludes(
        algorithm_other_than("EAGLE", "DSPARK") | (algorithm("EAGLE") & TREE_DRAFT), V4, _DEFAULTS, since=(0, 5, 12)
    ),
    needs(algorithm("EAGLE") & V4, "speculative_eagle_topk?", _DEFAULTS, since=(0, 5, 12)),
    needs("dsv4_attn_backend=flashmla_mega" & V4, V41 & SM100, _DEFAULTS),
    needs(_TRTLLM, SM100, _DEFAULTS),
    excludes(_TRTLLM, "kv_cache_dtype=bfloat16 enable_hisparse attn_cp_size>1 dcp_size>1 enable_prefill_cp", _DEFAULTS),
    excludes(_TRTLLM, DISAGGREGATED | "chunked_prefill_size<1", _DEFAULTS, since=(0, 5, 23)),
    excludes(_V4_CP.unless(OTHER_DEVICE), "cp_strategy=zigzag dp_size>1" | DP_ATTENTION, _CP, since=V1),
    excludes((_V4_CP | _OLD_CP).unless(OTHER_DEVICE), "tp_size>8", _CP, since=(0, 5, 13)),
    excludes(_OLD_CP, "dsa_prefill_cp_mode=in-seq-split dp_size>1", _CP, since=(0, 5, 13), before=(0, 5, 14)),
    excludes(_V4_CP, "moe_a2a_backend!=none|deepep|megamoe|mori|ascend_ops", _CP, since=(0, 5, 17)),
    excludes(
        _V4_CP & ROCM,
        V41 | for_phase("prefill", "!=dsv4").unless("attention_backend") | "nnodes>1 enable_two_batch_overlap",
        _CP,
        since=V1,
    ),
    needs(_ENCODER_REPLAY, V41, _FEATURES, since=()),
    excludes(
        _ENCODER_REPLAY,
        graph("prefill", "full") | DECODE_ONLY | "attn_cp_size>1 enable_unified_memory",
        _FEATURES,
        since=V1,
    ),
    excludes(_ENCODER_REPLAY, "enable_lora enable_session_radix_cache dsv4_attn_backend=trtllm", _FEATURES, since=V1),
    excludes(
        _ENCODER_REPLAY,
        "enable_mixed_chunk chunked_prefill_size<129 enable_prefill_weight_versions",
        _FEATURES,
        since=V1,
    ),
    excludes(_ENCODER_REPLAY & ROCM, _PREFILL_GRAPH | DP_ATTENTION | PREFILL_ONLY | ~GFX950, _FEATURES, since=V1),
    excludes(_TRTLLM & V41, graph("prefill", "full"), _FEATURES, since=V1),
    excludes(
        algorithm("EAGLE") | "enable_hisparse enable_two_batch_overlap pp_size>1", V41, _FEATURES, since=(0, 5, 21)
    ),
    excludes(_SPLIT_DRAFT, RAGGED_VERIFY | DECODE_CP | "disaggregation_transfer_backend=fake", _FEATURES, since=V1),
    excludes(_SPLIT_DRAFT, (PREFILL_CP & DECODE_ONLY) | ATTENTION_CP.unless(PREFILL_CP), _FEATURES, since=V1),
    excludes(
        _DECODER_REPLAY, graph("prefill", "full") | (PREFILL_CP & _PREFILL_GRAPH) | _ODD_GROUPS, _FEATURES, since=V1
    ),
    excludes(_DECODER_REPLAY, DP_ATTENTION & "moe_a2a_backend!=none|megamoe", _FEATURES, since=V1),
    needs("engram_config?" & V4, V41, _ENGRAM),
    excludes(
        _UVA & V41, "load_format=remote_instance remote_instance_weight_loader_start_seed_via_transfer_engine", _ENGRAM
    ),
    excludes(_POOL | (_PER_NODE & "nnodes>1"), V41 & (CUDA | ROCM), _ENGRAM),
    excludes(_PEER_READ | _SHARDS | _SCATTERED, V41 & NOT_CUDA, _ENGRAM),
    needs(_SCATTERED & V41, DP_ATTENTION, _ENGRAM),
    excludes("engram_config.lookup=all_to_all" & V41, _SPLIT_COLUMNS, _ENGRAM),
    excludes(_SHARDS & V41, _SMALL_GROUP | PIPELINE | _POOL | _SCATTERED | "engram_config.lookup=all_reduce", _ENGRAM),
    refuses(
        "engram_config?" & V41,
        "an unknown key in --engram-config, or a value of the wrong type",
        "check it against `sglang serve --help`",
        _JSON,
        rule=VALUE_REFUSED,
        when=_has_stray_key,
    ),
    excludes(_UNKNOWN_VALUE | (_POOL & _NOT_TCP), V41, _JSON, rule=VALUE_REFUSED),
    needs(_OWN_POOL & V41, "engram_config.pool.store_url", _JSON),
    needs((_UVA | _POOL | _PER_NODE) & V41, _ON_HOST, _JSON),
    excludes(_UVA & V41, _PER_NODE | _SHARDS | _POOL, _JSON),
    excludes(_PER_NODE & V41, _OWN_POOL, _JSON),
    needs(_SHARDS & V41, "engram_config.group_size>0&engram_config.group_store", _JSON),
    needs("engram_config.group_size engram_config.group_store" & V41, _SHARDS, _JSON),
    excludes(_PEER_READ.unless(_SHARDS) & V41, _ON_HOST, _JSON),
)
