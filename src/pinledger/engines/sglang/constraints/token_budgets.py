"""The buffers of all-to-all back ends, which must hold the most tokens that one rank sends in a step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

from pinledger.engines.conditions import Condition, Term, count, family, holds, term
from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.rows import RowScope, excludes, fails, needs
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DECODE_ONLY,
    PREFILL_ONLY,
    V1,
    all_to_all,
    backend,
    group_count,
    ranks,
    runner,
    whole_variable,
)
from pinledger.engines.sglang.constraints.model_kinds import KIMI_K3, MUSE
from pinledger.engines.sglang.constraints.platforms import CUDA, ROCM

_A2A, _MEGAMOE_AT = "arg_groups/moe_hook.py", "arg_groups/mega_moe_hook.py validate_mega_moe_token_budget"
_MEGAMOE_LIMIT = "SGLANG_OPT_DEEPGEMM_MEGA_MOE_NUM_MAX_TOKENS_PER_RANK"
_DEEPEP_V2_LIMIT = "SGLANG_DEEPEP_V2_NUM_MAX_DISPATCH_TOKENS_PER_RANK"
_FLASHINFER_LIMIT = "SGLANG_FLASHINFER_NUM_MAX_DISPATCH_TOKENS_PER_RANK"
_FLYDSL_LIMIT = "SGLANG_AMD_FLYDSL_MEGA_MOE_DECODE_MTPR"
_DEFAULTS = ((160, 16384, 512), (60, 8192, 256), (0, 2048, 8))
"""By a card's GiB, the least that any release takes for the prefill chunk and for the largest graph for decode."""


def _defaults(s: Facts) -> tuple[int, int]:
    gib = min((product.memory_mib for product in s.products), default=0) / 1024
    return next((chunk, batch) for least, chunk, batch in _DEFAULTS if gib >= least)


def _chunk(s: Facts) -> int:
    """Return the prefill chunk, or the least that it can be by default."""
    return count(s, "chunked_prefill_size", _defaults(s)[0])


def _group_chunk(s: Facts) -> int:
    return _chunk(s) // group_count(s)


def _rank_chunk(s: Facts) -> int:
    return _chunk(s) // ranks(s)


def _running(s: Facts) -> int:
    return count(s, "max_running_requests") // group_count(s)


def _decode_batch(s: Facts) -> int:
    """Return the least that the largest graph for decode can hold."""
    if not holds(s, "max_running_requests?"):
        return count(s, "cuda_graph_max_bs_decode", _defaults(s)[1])
    return min(_running(s), count(s, "cuda_graph_max_bs_decode", _running(s)))


def _fits(
    this: Term, tokens: Callable[[Facts], int], name: str, default: int, upstream: str, **scope: Unpack[RowScope]
) -> Constraint:
    """Return the row by which `tokens` are no more than the variable `name`."""
    condition = term(this)
    scope["when"] = lambda s: tokens(s) > whole_variable(s, name, default)
    return fails(
        condition,
        lambda s: (
            f"a rank may send {tokens(s):,} tokens in one step, "
            f"and {name} allows {whole_variable(s, name, default):,}, so SGLang does not start"
        ),
        f"raise {name}, or lower the prefill chunk or the batch",
        upstream,
        **scope,
    )


_NO_PREFILL = DECODE_ONLY | "enable_mis enable_prefill_cp"
_NO_GRAPH = PREFILL_ONLY | backend("torch_native", "flex_attention") | "cuda_graph_backend_decode=disabled"
_NO_GRAPH |= "disable_decode_cuda_graph cuda_graph_config? cuda_graph_bs_decode? enable_mis"
_WITHOUT_FALLBACK = family(
    *(
        "DeepseekV4",
        "Ernie5_5_Moe",
        "KimiK31",
        "InternS2Preview",
        "MellumFor",
        "Qwen2MoeFor",
        "Qwen3MoeFor",
        "Qwen3Next",
        "Qwen3VLMoe",
        "Qwen3_5Moe",
    )
)
_MEGAMOE = term("moe_a2a_backend=megamoe moe_runner_backend=megamoe").unless("encoder_only dwdp_size>1")
_BOUNDED = _MEGAMOE & CUDA.named("") & (_WITHOUT_FALLBACK | "quantization=modelopt_fp4|minimax_m3_nvfp4").named("")
_BOUNDED_PREFILL = _BOUNDED.unless(_NO_PREFILL | "pp_size>1&enable_dynamic_chunking")
_FLYDSL = (_MEGAMOE & ROCM).unless(PREFILL_ONLY) & Condition(
    _FLYDSL_LIMIT,
    lambda s: 0 < whole_variable(s, _FLYDSL_LIMIT, 0) < whole_variable(s, "SGLANG_AMD_FLYDSL_MEGA_MOE_MTPR", 8192),
)
_ONE_SIDED, _DEEPEP_V2 = all_to_all("flashinfer_nvlink_one_sided"), all_to_all("deepep_v2")
_MUSE = "enable_megamoe_for_layernorm_sp&enable_layernorm_sp" & MUSE

CONSTRAINTS = (
    _fits(
        all_to_all("mori").unless(_NO_PREFILL),
        _group_chunk,
        "SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK",
        4096,
        _A2A,
        since=(0, 5, 10),
    ),
    _fits(
        all_to_all("pplx").unless(_NO_PREFILL),
        _group_chunk,
        "SGLANG_PPLX_NUM_MAX_DISPATCH_TOKENS_PER_RANK",
        128,
        _A2A,
        since=(0, 5, 17),
    ),
    _fits(_DEEPEP_V2.unless(_NO_PREFILL), _rank_chunk, _DEEPEP_V2_LIMIT, 128, _A2A, since=(0, 5, 19)),
    _fits(_DEEPEP_V2.unless(_NO_GRAPH), _decode_batch, _DEEPEP_V2_LIMIT, 128, _A2A, since=V1),
    _fits(
        (_ONE_SIDED & f"{_FLASHINFER_LIMIT}?").unless(_NO_PREFILL), _group_chunk, _FLASHINFER_LIMIT, 0, _A2A, since=V1
    ),
    _fits(
        (all_to_all("flashinfer") & runner("flashinfer_cutedsl")).unless(DECODE_ONLY),
        lambda s: count(s, "max_prefill_tokens", 16384) // ranks(s),
        _FLASHINFER_LIMIT,
        1024,
        "server_args.py _validate_cutedsl_a2a_token_budget",
        since=(0, 5, 13),
        before=(0, 5, 22),
    ),
    excludes(_ONE_SIDED.unless(DECODE_ONLY), "chunked_prefill_size<1", _A2A, since=V1),
    excludes(_BOUNDED_PREFILL, "chunked_prefill_size<1", _MEGAMOE_AT, since=(0, 5, 21)),
    _fits(_BOUNDED_PREFILL.unless(KIMI_K3), _group_chunk, _MEGAMOE_LIMIT, 8192, _MEGAMOE_AT, since=V1),
    _fits(
        _BOUNDED_PREFILL & KIMI_K3,
        lambda s: max(_group_chunk(s), count(s, "max_prefill_tokens", 16384)) // ranks(s),
        _MEGAMOE_LIMIT,
        8192,
        _MEGAMOE_AT,
        since=V1,
    ),
    _fits(_BOUNDED.unless(_NO_GRAPH | family("Ernie5")), _decode_batch, _MEGAMOE_LIMIT, 8192, _MEGAMOE_AT, since=V1),
    _fits(_MUSE, _rank_chunk, _MEGAMOE_LIMIT, 8192, "arg_groups/layernorm_sp_hook.py", since=(0, 5, 23)),
    excludes(_FLYDSL, ATTENTION_CP, _MEGAMOE_AT, since=(0, 5, 23)),
    needs(_FLYDSL, "max_running_requests?", _MEGAMOE_AT, since=(0, 5, 23)),
    _fits(_FLYDSL, _running, _FLYDSL_LIMIT, 0, _MEGAMOE_AT, since=(0, 5, 23)),
)
