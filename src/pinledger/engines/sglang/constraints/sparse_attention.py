"""What SGLang requires of models with DeepSeek's sparse attention, and of HiSparse."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, family, term, text
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import excludes, needs
from pinledger.engines.settings import figure
from pinledger.engines.sglang.constraints.features import (
    ADAPTIVE,
    ALL_TO_ALL,
    DECODE_CP,
    DECODE_ONLY,
    DETERMINISTIC,
    DISAGGREGATED,
    DP_ATTENTION,
    HICACHE,
    OTHER_TRANSFER,
    OVERLAP,
    PIPELINE,
    PREFILL_CP,
    PREFILL_ONLY,
    RAGGED_VERIFY,
    SPECULATION,
    TREE_DRAFT,
    V1,
    algorithm,
    algorithm_other_than,
)
from pinledger.engines.sglang.constraints.model_kinds import (
    DSA,
    KIMI_K31,
    PLAIN_ATTENTION,
    SHARED_KV,
    SPARSE_ATTENTION,
    V4,
    key,
    size,
    with_key,
)
from pinledger.engines.sglang.constraints.platforms import CUDA, HOPPER, NPU, OTHER_DEVICE, ROCM, SM120, XPU, card
from pinledger.formats.document import items_at, string_at

_FAMILY = "arg_groups/model_overrides/deepseek_v2.py"
_ADJUST = "arg_groups/model_hook.py handle_model_specific_adjustments"
_KERNELS = "arg_groups/overrides.py _dsa_split_backend_resolution"
_TYPES = "arg_groups/overrides.py _dsa_kv_cache_dtype_default"
_HISPARSE_AT = "arg_groups/hisparse_hook.py validate_hisparse"


def _kernel(test: str) -> Condition:
    return term(f"dsa_prefill_backend{test} dsa_decode_backend{test}")


def _shares_an_index(s: Facts) -> bool:
    kinds = map(string_at, items_at(key(s, "indexer_types")))
    is_periodic = (figure(s.model.number("index_topk_freq")) or 1) > 1
    return is_periodic or "S" in string_at(key(s, "index_topk_pattern")) or "shared" in kinds


_HISPARSE, _LAYER_SPLIT = term("enable_hisparse"), term("enable_dsa_cache_layer_split")
_SPARSE_CP = (PREFILL_CP | "enable_dsa_prefill_context_parallel").named("prefill context parallelism")
_SHARED_INDEX = Condition("layers that share an index", _shares_an_index)
_POOLED_INDEX = Condition("a pooled index", lambda s: size(s, "index_kpool") > 1)
_SINKS = DSA & with_key("attention sinks", "learnable_sink")
_ONLY_SPARSE = SHARED_KV | (DSA & with_key("SSMax scaling", "ssmax_scaling"))
_OTHER_ATTENTION = term(" ".join(f"{phase}attention_backend!=dsa" for phase in ("", "prefill_", "decode_")))
_ON_GPU = DSA.unless(OTHER_DEVICE)
_FP8, _BF16 = term("kv_cache_dtype=fp8_e4m3"), term("kv_cache_dtype=bf16|bfloat16")
_BF16 |= HOPPER.unless("kv_cache_dtype!=auto").named("a Hopper card's default cache type")
# On these cards, GLM's own choice of kernels comes before the checks.
_CHECKED = _ON_GPU.unless(_SINKS).unless(family("GlmMoeDsa") & SM120)
_FP8_TILELANG = _kernel("=tilelang") & _FP8 & CUDA
_Q8_THEN_TILELANG = term("dsa_prefill_backend=flashmla_sparse_q8&dsa_decode_backend=tilelang")
_TWO_KERNELS = Condition(
    "different kernels for prefill and decode",
    lambda s: text(s, "dsa_prefill_backend") != text(s, "dsa_decode_backend"),
)
_ONE_TRTLLM = term("dsa_prefill_backend=trtllm|prims_ts&dsa_decode_backend!=trtllm|prims_ts")
_ONE_TRTLLM |= "dsa_prefill_backend!=trtllm|prims_ts&dsa_decode_backend=trtllm|prims_ts"
_HYV4_FLASH = family("HYV4Flash")
_DP = DP_ATTENTION.unless("dwdp_size>1")

CONSTRAINTS = (
    excludes("kv_cache_dtype!=auto|bf16|bfloat16|fp8_e4m3", _ON_GPU, _TYPES, since=(0, 5, 9)),
    excludes(_FP8, _SINKS.unless(OTHER_DEVICE), _TYPES, since=(0, 5, 20)),
    excludes("kv_cache_dtype!=auto|fp8_e4m3", KIMI_K31.unless(OTHER_DEVICE), _TYPES, since=V1),
    excludes(_kernel("=triton"), _CHECKED & CUDA, _KERNELS, since=(0, 5, 20)),
    excludes(_kernel("=prims_ts") & _CHECKED, _BF16 | ROCM, _KERNELS, since=V1),
    excludes(_kernel("!=triton") & DECODE_CP, _CHECKED & ROCM, _KERNELS, since=V1),
    excludes(_ONE_TRTLLM & _FP8, (SHARED_KV & CUDA).unless(DISAGGREGATED), _KERNELS, since=V1),
    excludes(_FP8_TILELANG & _CHECKED, _TWO_KERNELS.unless(_Q8_THEN_TILELANG), _KERNELS, since=V1),
    excludes(
        _FP8_TILELANG & _CHECKED,
        DECODE_CP | _HISPARSE | card("an Ampere card", "8.0", "8.6"),
        _KERNELS,
        since=(0, 5, 22),
    ),
    needs(_Q8_THEN_TILELANG & _FP8 & CUDA & _CHECKED, HOPPER, _KERNELS, since=V1),
    excludes(_kernel("!=flashmla_sparse"), _SINKS.unless(OTHER_DEVICE), _KERNELS, since=(0, 5, 20)),
    excludes(_kernel("!=flashmla_kv|trtllm|prims_ts"), KIMI_K31 & CUDA, _KERNELS, since=V1),
    excludes("dsa_prefill_backend&dsa_decode_backend" & _TWO_KERNELS, KIMI_K31 & CUDA, _KERNELS, since=V1),
    excludes(_HISPARSE | _kernel("!=triton"), KIMI_K31 & ROCM, _KERNELS, since=V1),
    excludes(_HISPARSE & _kernel("!=flashmla_kv"), KIMI_K31 & CUDA, _KERNELS, since=V1),
    excludes(DECODE_CP & DSA, _HISPARSE | TREE_DRAFT | (algorithm("DSPARK") & RAGGED_VERIFY), _FAMILY, since=V1),
    excludes(DECODE_CP & DSA, (HICACHE & CUDA) | (DISAGGREGATED & (CUDA | ROCM)), _FAMILY, since=V1),
    excludes(DECODE_CP, DSA & _POOLED_INDEX & (CUDA | NPU), _FAMILY, since=(0, 5, 22)),
    excludes(_OTHER_ATTENTION, _ONLY_SPARSE, _FAMILY, since=V1),
    excludes(_SPARSE_CP & "tp_size>8", _ON_GPU, _FAMILY, since=(0, 5, 13)),
    excludes(PREFILL_CP & "dp_size>1", _ON_GPU | family("DeepseekV3", "KimiK25").unless(DSA), _FAMILY, since=V1),
    excludes(
        term("enable_dsa_prefill_context_parallel&dp_size>1").unless("dsa_prefill_cp_mode=in-seq-split"),
        _ON_GPU,
        _FAMILY,
        since=(0, 5, 13),
        before=(0, 5, 14),
    ),
    excludes(PREFILL_CP | DECODE_CP, family("HYV4"), _FAMILY, since=(0, 5, 20)),
    excludes(algorithm_other_than("DFLY") | _DP | OVERLAP | DISAGGREGATED | HICACHE, _HYV4_FLASH, _FAMILY, since=V1),
    excludes(_HISPARSE | ALL_TO_ALL, _HYV4_FLASH, _FAMILY, since=V1),
    excludes("enable_two_batch_overlap", DSA & _SHARED_INDEX, _ADJUST, since=(0, 5, 13)),
    excludes(_SPARSE_CP & DECODE_ONLY, DSA, _ADJUST, since=(0, 5, 13)),
    needs(_LAYER_SPLIT, SPARSE_ATTENTION, _ADJUST, since=()),
    needs(_LAYER_SPLIT.unless(V4), PREFILL_ONLY, _ADJUST, since=()),
    needs(_LAYER_SPLIT & DSA, PREFILL_CP & "cp_strategy=interleave", _ADJUST, since=(0, 5, 16)),
    excludes(_LAYER_SPLIT & DSA, OTHER_TRANSFER | (PIPELINE & (CUDA | ROCM)), _ADJUST, since=(0, 5, 16)),
    excludes(_LAYER_SPLIT, V4 & (CUDA | ROCM), _ADJUST, since=V1),
    excludes(DECODE_CP & NPU, PLAIN_ATTENTION, _ADJUST, since=(0, 5, 22)),
    needs(_HISPARSE, "disable_radix_cache" | DECODE_ONLY, _HISPARSE_AT),
    needs(_HISPARSE, SPARSE_ATTENTION, _HISPARSE_AT, since=(0, 5, 10)),
    excludes(
        _HISPARSE,
        term("enable_mixed_chunk").unless(SPECULATION | DETERMINISTIC | "dllm_algorithm"),
        _HISPARSE_AT,
        since=V1,
    ),
    excludes(_HISPARSE, algorithm("NGRAM", "STANDALONE", "DSPARK", "DFLY") | ADAPTIVE, _HISPARSE_AT, since=V1),
    excludes(_HISPARSE, TREE_DRAFT & algorithm("EAGLE", "EAGLE3"), _HISPARSE_AT, since=V1),
    excludes(
        _HISPARSE,
        (PREFILL_CP & SHARED_KV) | (DECODE_ONLY & "disaggregation_enable_kv_checksum"),
        _HISPARSE_AT,
        since=V1,
    ),
    excludes(_HISPARSE, "SGLANG_HACK_FLASHMLA_BACKEND=unified_kv_triton" & V4 & ROCM, _HISPARSE_AT, since=(0, 5, 14)),
    excludes(_HISPARSE & DSA & CUDA, _BF16 & _kernel("!=flashmla_sparse"), _HISPARSE_AT, since=(0, 5, 13)),
    excludes(
        _HISPARSE & DSA & CUDA, _FP8 & _kernel("!=flashmla_kv|flashinfer_sparse_mla"), _HISPARSE_AT, since=(0, 5, 13)
    ),
    excludes(_HISPARSE & DSA & ROCM, _kernel("!=tilelang|triton|aiter"), _HISPARSE_AT, since=V1),
    excludes(_HISPARSE & DSA & XPU, "kv_cache_dtype!=auto|bf16|bfloat16", _HISPARSE_AT, since=V1),
)
