"""The NVIDIA cards that SGLang refuses, outright or for a kernel or format."""

from __future__ import annotations

from fractions import Fraction

from pinledger.engines.conditions import Term, family, term
from pinledger.engines.constraints import CARD_TOO_OLD, SOME_VERSIONS, Constraint, Versions
from pinledger.engines.rows import excludes
from pinledger.engines.sglang.constraints.features import ATTENTION_CP, V1, algorithm, backend, for_phase
from pinledger.engines.sglang.constraints.model_kinds import INKLING2
from pinledger.engines.sglang.constraints.platforms import HOPPER, SM120

_ATTENTION = "arg_groups/attention_hook.py handle_attention_backend_compatibility"
_OVERRIDES, _CACHE = "arg_groups/overrides.py", "arg_groups/kv_cache_hook.py"
_SERVING = "arg_groups/serving_hook.py handle_environment_variables"
_HOPPER, _BLACKWELL = 9, 10

_TRTLLM_PREFILL = for_phase("prefill", "=trtllm_mha").named("prefill with trtllm_mha")
_TRTLLM_MLA = term("attention_backend=trtllm_mla decode_attention_backend=trtllm_mla")
_TOKENSPEED = term("attention_backend=tokenspeed_mla decode_attention_backend=tokenspeed_mla")
_ROUNDING = term("enable_mamba_cache_stochastic_rounding").unless("mamba_backend!=triton")
_MEGAMOE = term("moe_a2a_backend=megamoe moe_runner_backend=megamoe")


def _needs_card(this: Term, capability: int, upstream: str, versions: Versions = SOME_VERSIONS) -> Constraint:
    condition = term(this)
    return Constraint(
        knobs=condition.knobs,
        when=condition,
        requires=lambda s: s.capability >= capability,
        message=lambda s: (
            f"SGLang needs compute capability {{right}} for {condition.describe(s)}, and the card has {{left}}"
        ),
        fix="remove the flag, or use a newer card",
        upstream=upstream,
        versions=versions,
        rule=CARD_TOO_OLD,
    )


CONSTRAINTS = (
    Constraint(
        knobs=(),
        when=lambda s: s.value("device") in (None, "cuda"),
        requires=lambda s: s.capability >= Fraction(75, 10),
        message="SGLang needs compute capability {right}, and the card has {left}, so it does not start",
        fix="use a newer card, or another engine",
        upstream="model_executor/model_runner_components/load_model_utils.py",
        versions=SOME_VERSIONS,
        rule=CARD_TOO_OLD,
    ),
    _needs_card(_TRTLLM_PREFILL, _BLACKWELL, _ATTENTION, Versions((0, 5, 10), (0, 5, 19))),
    _needs_card(backend("trtllm_mha"), _HOPPER, _ATTENTION, Versions((0, 5, 19))),
    _needs_card(
        for_phase("decode", "=trtllm_mha").unless(_TRTLLM_PREFILL),
        _HOPPER,
        _ATTENTION,
        Versions((0, 5, 10), (0, 5, 19)),
    ),
    _needs_card(_TOKENSPEED, _BLACKWELL, _OVERRIDES, Versions((0, 5, 12), (0, 5, 23))),
    _needs_card(_TRTLLM_MLA, _BLACKWELL, _OVERRIDES, Versions((0, 5, 1))),
    _needs_card(backend("cutedsl_mla") | "quantization=nvfp4_online", _BLACKWELL, _OVERRIDES),
    _needs_card(
        "kv_cache_dtype=nvfp4" | term("kv_cache_dtype=mxfp8").unless(family("Inkling")),
        _BLACKWELL,
        _CACHE,
        Versions((0, 5, 16)),
    ),
    _needs_card("kv_cache_dtype=mxfp8" & INKLING2, _HOPPER, _CACHE, Versions(V1)),
    _needs_card("enable_deepseek_v4_fp4_indexer enable_fp4_indexer", _BLACKWELL, _SERVING),
    _needs_card(_ROUNDING, _BLACKWELL, "arg_groups/mamba_hook.py handle_mamba_backend", Versions((0, 5, 15))),
    _needs_card(
        "moe_a2a_backend=flashinfer_megamoe", _BLACKWELL, "arg_groups/moe_hook.py handle_a2a_moe", Versions(V1)
    ),
    _needs_card(_MEGAMOE, _HOPPER, "arg_groups/mega_moe_hook.py check_mega_moe_compat", Versions((0, 5, 21))),
    _needs_card(
        "speculative_dspark_lm_head_dtype=mxfp8" & algorithm("DSPARK"), _BLACKWELL, "arg_groups/speculative_hook.py"
    ),
    # Compute capability 12 is higher than 10, and lacks some of its kernels.
    excludes(_TRTLLM_PREFILL, SM120, _ATTENTION, since=(0, 5, 10), before=(0, 5, 19)),
    excludes(_TRTLLM_PREFILL & "kv_cache_dtype=fp8_e4m3", SM120, _ATTENTION, since=(0, 5, 19)),
    excludes(_TRTLLM_PREFILL & ATTENTION_CP, HOPPER | SM120, _ATTENTION, since=(0, 5, 19)),
    excludes(backend("cutedsl_mla") | "quantization=nvfp4_online", SM120, _OVERRIDES, since=(0, 5, 13)),
    excludes("enable_fp4_indexer", SM120, _SERVING, since=V1),
    excludes(_MEGAMOE, SM120, "arg_groups/mega_moe_hook.py check_mega_moe_compat", since=(0, 5, 21)),
)
