"""What SGLang requires when it splits one sequence between ranks: prefill context and LayerNorm parallelism."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, numbers, term, text
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import bounded, excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    ATTENTION_CP,
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    DP_ATTENTION,
    NOT_MOONCAKE,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    SPECULATION,
    STAGING_BUFFER,
    TREE_DRAFT,
    V1,
    algorithm,
    algorithm_other_than,
    backend,
    expert_ranks,
    for_phase,
    graph,
    ranks,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import GLM5, KIMI_K3, KIMI_K31, MUSE, QWEN4, key, size, with_key
from pinledger.engines.sglang.constraints.platforms import HOPPER, NPU, SM120
from pinledger.formats.document import entries_at, string_at

_CONTEXT = "arg_groups/parallel_hook.py handle_context_parallelism"
_SHARING = "arg_groups/cp_tp_group_sharing_hook.py resolve_cp_tp_group_sharing"
_LAYERNORM = "arg_groups/layernorm_sp_hook.py"

_SPLIT = PREFILL_CP & ATTENTION_CP
_KIMI = family("KimiLinear", "KimiK3For", "KimiK3Linear").named("Kimi's linear attention")
_ZIGZAG, _INTERLEAVED = _SPLIT & (_KIMI | QWEN4), _SPLIT & (GLM5 | KIMI_K31)
_SHARED = _ZIGZAG | _INTERLEAVED
_K3 = _SPLIT & family("KimiK3For", "KimiK3Linear")
_FEWER_CP_RANKS = Condition("a --tp-size other than --attn-cp-size", lambda s: count(s, "attn_cp_size") != ranks(s))
_SOME_EXPERT_RANKS = Condition(
    "an --ep-size other than 1 or --tp-size", lambda s: count(s, "ep_size", 1) not in (1, ranks(s))
)
_OWN_DRAFT = Condition(
    "a separate drafter", lambda s: text(s, "speculative_draft_model_path") not in ("", text(s, "model_path"))
)
_OTHER_LATENT = Condition(
    "a latent size other than 512 + 64", lambda s: (size(s, "kv_lora_rank"), size(s, "qk_rope_head_dim")) != (512, 64)
)

_SP, _SP_MEGAMOE = term("enable_layernorm_sp"), term("enable_megamoe_for_layernorm_sp")
_MUSE_SP = _SP & MUSE
_EQUAL_EXPERT_RANKS = Condition("an --ep-size equal to --tp-size", lambda s: expert_ranks(s) == ranks(s))
_OWN_ALGORITHM = (MUSE & algorithm("DFLASH")) | (KIMI_K3 & algorithm("DFLASH", "DSPARK"))


def _splits_linear_heads(s: Facts) -> bool:
    heads = (
        key(s, "linear_num_key_heads"),
        key(s, "linear_num_value_heads"),
        entries_at(key(s, "linear_attn_config")).get("num_heads"),
    )
    return any(int(number) % ranks(s) for number in map(string_at, heads) if number.isdecimal())


def _splits_a_bucket(s: Facts) -> bool:
    buckets, least = numbers(s, "cuda_graph_bs_prefill"), count(s, "layernorm_sp_min_tokens")
    return least not in buckets and 0 < least < max(buckets, default=0)


_BREAKABLE = graph("prefill", "breakable").unless(
    DECODE_ONLY | backend("torch_native", "flex_attention") | "enable_mis"
)
_SHORT_GRAPH = Condition(
    "graphs for less than a chunk", lambda s: count(s, "cuda_graph_max_bs_prefill") < count(s, "chunked_prefill_size")
)

CONSTRAINTS = (
    needs(PREFILL_CP, "cp_strategy", _CONTEXT),
    excludes(
        "enable_prefill_context_parallel",
        "enable_dsa_prefill_context_parallel",
        _CONTEXT,
        since=(0, 5, 13),
        before=(0, 5, 20),
    ),
    excludes(ATTENTION_CP, family("NemotronHForCausalLM", "NemotronHPuzzle"), _CONTEXT, since=(0, 5, 21)),
    excludes(_SPLIT, family("LongcatFlash"), _CONTEXT, since=(0, 5, 21)),
    excludes(PREFILL_CP & "cp_strategy=zigzag", family("DeepseekV32"), _CONTEXT, since=(0, 5, 20)),
    excludes(PREFILL_CP & "cp_strategy=interleave", family("MiMoV2For", "MiMoV2Flash"), _CONTEXT, since=(0, 5, 20)),
    needs(
        PREFILL_CP & family("MiMoV2For") & with_key("a vision tower", "vision_config") & with_key("", "audio_config"),
        "language_only language_model_only disable_multimodal",
        _CONTEXT,
        since=(0, 5, 20),
    ),
    refuses(
        "cp_kv_layout" & _SPLIT,
        "--cp-kv-layout {value}, which only a plugin can provide",
        "remove it",
        _CONTEXT,
        since=V1,
    ),
    excludes(_SPLIT, family("Qwen3Next", "Qwen3_5", "FalconH1", "Lfm2", "JetNemotron"), _SHARING, since=V1),
    excludes(
        _SHARED,
        _FEWER_CP_RANKS | Condition("ranks that do not divide its linear heads", _splits_linear_heads),
        _SHARING,
        since=V1,
    ),
    excludes(
        _SHARED, "enable_mixed_chunk moe_dp_size>1" | (PREFILL_ONLY & STAGING_BUFFER) | DECODE_ONLY, _SHARING, since=V1
    ),
    excludes(_SHARED, term("enable_dsa_cache_layer_split").unless(NPU), _SHARING, since=V1),
    excludes(
        _ZIGZAG, SPECULATION | ALL_TO_ALL | PIPELINE | _SOME_EXPERT_RANKS | "cp_strategy=interleave", _SHARING, since=V1
    ),
    excludes(_SPLIT & _KIMI, DISAGGREGATED, _SHARING, since=V1),
    excludes(_INTERLEAVED, "cp_strategy=zigzag" | algorithm_other_than("DFLASH", "EAGLE"), _SHARING, since=V1),
    excludes(_INTERLEAVED & algorithm("EAGLE"), KIMI_K31 | TREE_DRAFT | _OWN_DRAFT, _SHARING, since=V1),
    excludes(_SPLIT & GLM5 & PREFILL_ONLY, NOT_MOONCAKE | PIPELINE | term("ep_size>1").unless(NPU), _SHARING, since=V1),
    excludes(
        _K3,
        for_phase("prefill", "!=fa3|fa4") | (for_phase("prefill", "=fa4") & (HOPPER | SM120 | _OTHER_LATENT)),
        _SHARING,
        since=V1,
    ),
    needs(_SP_MEGAMOE | "layernorm_sp_min_tokens", _SP, _LAYERNORM),
    bounded("layernorm_sp_min_tokens", "at least 0", _LAYERNORM),
    needs(_SP, "tp_size>1", _LAYERNORM),
    needs(_SP, family("Qwen3ForCausalLM", "Qwen4Exp", "Glm5Next", "KimiK3", "MuseSpark"), _LAYERNORM, since=()),
    excludes(_SP, DP_ATTENTION | PIPELINE | SPECULATION.unless(_OWN_ALGORITHM), _LAYERNORM, since=V1),
    excludes(_SP, algorithm("EAGLE", "EAGLE3", "NGRAM", "STANDALONE"), _LAYERNORM, since=(0, 5, 19), before=V1),
    excludes(_SP & ATTENTION_CP, QWEN4 | KIMI_K3 | GLM5, _LAYERNORM, since=V1),
    excludes(_SP & GLM5, ALL_TO_ALL | "enable_attn_tp_input_scattered", _LAYERNORM, since=V1),
    needs(_SP & (QWEN4 | MUSE), _EQUAL_EXPERT_RANKS, _LAYERNORM, since=V1),
    excludes(
        _SP & _BREAKABLE,
        Condition("a --layernorm-sp-min-tokens inside a graph's bucket", _splits_a_bucket),
        _LAYERNORM,
        since=V1,
    ),
    needs(_SP_MEGAMOE, MUSE, _LAYERNORM, since=()),
    needs(_MUSE_SP, "tp_size=4|8&moe_runner_backend=flashinfer_trtllm", _LAYERNORM, since=V1),
    needs(
        _MUSE_SP.unless(_SP_MEGAMOE),
        "quantization=modelopt_fp4&moe_a2a_backend=flashinfer_nvlink_one_sided",
        _LAYERNORM,
        since=V1,
    ),
    excludes(_MUSE_SP.unless(_SP_MEGAMOE), switch("SGLANG_MOE_NVFP4_DISPATCH"), _LAYERNORM, since=V1),
    excludes(
        _MUSE_SP,
        "quantization!=modelopt_fp4|unquant moe_a2a_backend!=none|flashinfer_nvlink_one_sided",
        _LAYERNORM,
        since=V1,
    ),
    excludes(_SP_MEGAMOE, term("enable_mixed_chunk").unless(DETERMINISTIC | SPECULATION), _LAYERNORM, since=V1),
    excludes(
        _SP_MEGAMOE & _BREAKABLE,
        "chunked_prefill_size<1" | _SHORT_GRAPH.unless("cuda_graph_bs_prefill?"),
        _LAYERNORM,
        since=V1,
    ),
)
