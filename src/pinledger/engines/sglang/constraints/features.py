"""The features that rows of several topics ask about, as they stand once SGLang has applied its own overrides."""

from __future__ import annotations

from pinledger.core.quantities import Number
from pinledger.engines.conditions import (
    Condition,
    EngineSource,
    above,
    family,
    number,
    on,
    one_of,
    other_than,
    text,
    variable,
)
from pinledger.engines.constraints import Facts, UndecidedError
from pinledger.engines.settings import figure
from pinledger.formats.document import string_at

enforced_in = EngineSource("SGLang", "sglang/srt").enforced_in


def _has_dp_attention(s: Facts) -> bool:
    if on("enable_dp_attention").holds(s):
        if number(s, "dp_size", 1) == 1:
            raise UndecidedError  # releases differ in whether they switch it off before they look at it
        return True
    return number(s, "attn_dp_size", 1) > 1 or number(s, "dwdp_size", 1) > 1


def expert_ranks(s: Facts) -> Number:
    """Return the expert parallel size, which an all-to-all back end or DWDP widens to all tensor-parallel ranks."""
    return s.number("tp_size") if (ALL_TO_ALL | above("dwdp_size", 1)).holds(s) else number(s, "ep_size", 1)


def algorithm(*names: str) -> Condition:
    """Return the condition that the server speculates with one of `names`. NEXTN is another name for EAGLE."""

    def holds(s: Facts) -> bool:
        return SPECULATION.holds(s) and text(s, "speculative_algorithm").upper().replace("NEXTN", "EAGLE") in names

    return Condition(one_of("speculative_algorithm", *names).text, SPECULATION.knobs, holds)


def backend(*names: str) -> Condition:
    """Return the condition that one of `names` is the attention back end for prefill or for decode."""
    return Condition(f"the {' or '.join(names)} attention back end", _BACKENDS, lambda s: bool(_backends(s) & {*names}))


def backend_other_than(*names: str) -> Condition:
    words = f"an attention back end other than {', '.join(names)}"
    return Condition(words, _BACKENDS, lambda s: bool(_backends(s) - {*names}))


def _backends(s: Facts) -> set[str]:
    both, *phases = _BACKENDS
    return {text(s, phase) or text(s, both) for phase in phases} - {""}


def checkpoint_quantization(s: Facts) -> str:
    return string_at(s.model.top.get("quantization_config"), "quant_method").lower()


_BACKENDS = ("attention_backend", "prefill_attention_backend", "decode_attention_backend")

PIPELINE = above("pp_size", 1)
DECODE_CP = above("dcp_size", 1)
ATTENTION_CP = above("attn_cp_size", 1)
DP_ATTENTION = Condition("DP attention", ("attn_dp_size", "enable_dp_attention", "dwdp_size"), _has_dp_attention)
ALL_TO_ALL = (
    (other_than("moe_a2a_backend", "none", "customized") | on("enable_waterfill") | on("enable_deepep_waterfill"))
    | on("enable_deepep_moe")
    | on("enable_ep_moe")
).named("an all-to-all --moe-a2a-backend")
EXPERT_PARALLEL = Condition("--ep-size above 1", ("ep_size", *ALL_TO_ALL.knobs), lambda s: expert_ranks(s) > 1)
TWO_BATCH_OVERLAP = on("enable_two_batch_overlap")

PREFILL_ONLY = one_of("disaggregation_mode", "prefill")
DECODE_ONLY = one_of("disaggregation_mode", "decode")
DISAGGREGATED = one_of("disaggregation_mode", "prefill", "decode")

HICACHE = on("enable_hierarchical_cache")
UNIFIED_MEMORY = on("enable_unified_memory")
# A decode server decides for itself whether it has a radix cache.
NO_RADIX_CACHE = on("disable_radix_cache").unless(on("disaggregation_decode_enable_radix_cache"))

# Capturing auxiliary hidden states borrows the algorithm's name, and then switches speculation off.
SPECULATION = other_than("speculative_algorithm", "NONE", "none").unless(on("enable_return_aux_hidden_states"))
SPECULATION = SPECULATION.named("speculative decoding")
LORA = (on("enable_lora") | on("lora_paths")).named("LoRA")
DETERMINISTIC = (on("enable_deterministic_inference") | on("rl_on_policy_target")).named("deterministic inference")
RUST_SERVER = variable("SGLANG_RUST_SERVER")
SPARSE_ATTENTION = Condition(
    "a model with sparse attention",
    (),
    lambda s: "index_topk" in s.model.text or family("DeepseekV4", "MiniMaxM3", "KimiK31", "Glm5").holds(s),
)
NVIDIA_CARD = Condition("an NVIDIA card", (), lambda s: figure(s.capability) is not None)
HOPPER_CARD = Condition("a Hopper card", (), lambda s: figure(s.capability) == 9)
OTHER_DEVICE = other_than("device", "cuda")
LATENT_ATTENTION = Condition("a model with latent attention", (), lambda s: s.model.is_mla)
PREFILL_CP = on("enable_prefill_cp")
TREE_DRAFT = above("speculative_eagle_topk", 1)
STAGING_BUFFER = variable("SGLANG_DISAGG_STAGING_BUFFER")
