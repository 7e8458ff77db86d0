"""The NVIDIA cards that SGLang refuses, outright or for a kernel or format."""

from __future__ import annotations

from fractions import Fraction

from pinledger.engines.conditions import (
    Condition,
    family,
    on,
    one_of,
    other_than,
)
from pinledger.engines.constraints import CARD_TOO_OLD, SOME_VERSIONS, Constraint, Versions
from pinledger.engines.sglang.constraints.features import (
    backend,
    enforced_in,
)

_HOPPER, _BLACKWELL = 9, 10
_TRTLLM_PREFILL = one_of("prefill_attention_backend", "trtllm_mha") | one_of("attention_backend", "trtllm_mha").unless(
    on("prefill_attention_backend")
)
_TRTLLM_MLA = one_of("attention_backend", "trtllm_mla") | one_of("decode_attention_backend", "trtllm_mla")


def _needs_card(this: Condition, capability: int, versions: Versions) -> Constraint:
    return Constraint(
        knobs=this.knobs,
        when=this.holds,
        requires=lambda s: s.capability >= capability,
        message=f"SGLang needs compute capability {{right}} for {this.text}, and the card has {{left}}",
        fix="remove the flag, or use a newer card",
        upstream="",
        versions=versions,
        rule=CARD_TOO_OLD,
    )


ROWS = [
    *enforced_in(
        "model_executor/model_runner_components/load_model_utils.py",
        Constraint(
            knobs=(),
            when=lambda s: s.value("device") in (None, "cuda"),
            requires=lambda s: s.capability >= Fraction(75, 10),
            message="SGLang needs compute capability {right}, and the card has {left}, so it does not start",
            fix="use a newer card, or another engine",
            upstream="",
            versions=SOME_VERSIONS,
            rule=CARD_TOO_OLD,
        ),
    ),
    *enforced_in(
        "arg_groups/attention_hook.py handle_attention_backend_compatibility",
        _needs_card(_TRTLLM_PREFILL.named("prefill with trtllm_mha"), _BLACKWELL, Versions((0, 5, 10), (0, 5, 19))),
        _needs_card(backend("trtllm_mha"), _HOPPER, Versions((0, 5, 19))),
    ),
    *enforced_in(
        "arg_groups/overrides.py",
        _needs_card(
            one_of("attention_backend", "tokenspeed_mla") | one_of("decode_attention_backend", "tokenspeed_mla"),
            _BLACKWELL,
            Versions((0, 5, 12), (0, 5, 23)),
        ),
        _needs_card(_TRTLLM_MLA.named("the trtllm_mla attention back end"), _BLACKWELL, Versions((0, 5, 1))),
        _needs_card(backend("cutedsl_mla"), _BLACKWELL, SOME_VERSIONS),
        _needs_card(one_of("quantization", "nvfp4_online"), _BLACKWELL, SOME_VERSIONS),
    ),
    *enforced_in(
        "arg_groups/kv_cache_hook.py",
        _needs_card(one_of("kv_cache_dtype", "nvfp4"), _BLACKWELL, Versions((0, 5, 16))),
        _needs_card(one_of("kv_cache_dtype", "mxfp8").unless(family("Inkling")), _BLACKWELL, Versions((0, 5, 16))),
    ),
    *enforced_in(
        "arg_groups/serving_hook.py handle_environment_variables",
        _needs_card(on("enable_deepseek_v4_fp4_indexer") | on("enable_fp4_indexer"), _BLACKWELL, SOME_VERSIONS),
    ),
    *enforced_in(
        "arg_groups/mamba_hook.py handle_mamba_backend",
        _needs_card(
            on("enable_mamba_cache_stochastic_rounding").unless(other_than("mamba_backend", "triton")),
            _BLACKWELL,
            Versions((1, 0)),
        ),
    ),
    *enforced_in(
        "arg_groups/moe_hook.py handle_a2a_moe",
        _needs_card(one_of("moe_a2a_backend", "flashinfer_megamoe"), _BLACKWELL, Versions((1, 0))),
    ),
]
