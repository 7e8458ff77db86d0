"""The features that rows of several topics ask about, as they stand once SGLang has applied its own overrides."""

from __future__ import annotations

from pinledger.core.findings import joined_with_or
from pinledger.engines.conditions import Condition, count, term, text, variable
from pinledger.engines.constraints import Facts, UndecidedError, known

_BACKENDS = ("attention_backend", "prefill_attention_backend", "decode_attention_backend")
_TRUE = "1|true|yes|y"
V1 = (1, 0)


def switch(name: str) -> Condition:
    """Return the condition that a variable is switched on."""
    return term(f"{name}={_TRUE}").named(f"{name}=1")


def switched_off(name: str) -> Condition:
    return term(f"{name}=0|false|no|n").named(f"{name}=0")


def whole_variable(s: Facts, name: str, default: int) -> int:
    """Return a variable's number, or its default. Raises UndecidedError if that is not known."""
    value = variable(s, name) or str(default)
    return known(int(value) if value.removeprefix("-").isdecimal() and len(value) < 20 else None)


def ranks(s: Facts) -> int:
    return _positive(count(s, "tp_size", 1))


def group_count(s: Facts) -> int:
    """Return the number of groups of DP attention."""
    return _positive(count(s, "dp_size" if term("enable_dp_attention")(s) else "attn_dp_size", 1))


def attention_ranks(s: Facts) -> int:
    """Return the tensor-parallel ranks of one attention group. Prefill CP and DWDP have sizes of their own."""
    if term("enable_prefill_cp dwdp_size>1")(s):
        raise UndecidedError
    return _positive(ranks(s) // group_count(s) // _positive(count(s, "attn_cp_size", 1)))


def expert_ranks(s: Facts) -> int:
    """Return the expert parallel size, which an all-to-all back end or DWDP widens to all tensor-parallel ranks."""
    return ranks(s) if (ALL_TO_ALL | "dwdp_size>1")(s) else count(s, "ep_size", 1)


def _positive(number: int) -> int:
    return known(number if number > 0 else None)


def _has_dp_attention(s: Facts) -> bool:
    if term("enable_dp_attention")(s):
        if count(s, "dp_size", 1) == 1:
            raise UndecidedError  # releases differ in whether they switch it off before they look at it
        return True
    return term("attn_dp_size>1 dwdp_size>1")(s)


def algorithm(*names: str) -> Condition:
    """Return the condition that the server speculates with one of `names`. NEXTN is another name for EAGLE."""
    aliases = ("NEXTN",) if "EAGLE" in names else ()
    words = f"--speculative-algorithm {joined_with_or(names)}"
    return (SPECULATION & f"speculative_algorithm={'|'.join(names + aliases)}").named(words)


def algorithm_other_than(*names: str) -> Condition:
    return SPECULATION.unless(algorithm(*names)).named(f"a --speculative-algorithm other than {joined_with_or(names)}")


def for_phase(phase: str, test: str, kind: str = "attention") -> Condition:
    """Return the condition that the back end given for `prefill` or `decode` passes a test such as `=fa3|fa4`."""
    own = f"{phase}_attention_backend" if kind == "attention" else f"{kind}_{phase}_backend"
    return term(own + test) | term(f"{kind}_backend{test}").unless(own)


def backend(*names: str) -> Condition:
    """Return the condition that one of `names` is the attention back end for prefill or for decode."""
    return Condition(f"the {joined_with_or(names)} attention back end", lambda s: bool(_given(s) & {*names}), _BACKENDS)


def backend_other_than(*names: str) -> Condition:
    words = f"an attention back end other than {joined_with_or(names)}"
    return Condition(words, lambda s: bool(_given(s) - {*names}), _BACKENDS)


def _given(s: Facts) -> set[str]:
    both, *phases = _BACKENDS
    return {text(s, phase) or text(s, both) for phase in phases} - {""}


def graph(phase: str, backends: str) -> Condition:
    """Return the condition that the CUDA graphs of `prefill` or `decode` are given one of `backends`."""
    in_json = f"cuda_graph_config.{phase}.backend"
    return term(f"{in_json}={backends}") | term(f"cuda_graph_backend_{phase}={backends}").unless(in_json)


def runner(*names: str) -> Condition:
    """Return the condition that the MoE runner is one of `names`. SGLang replaces one that cannot serve MXFP8."""
    return term(f"moe_runner_backend={'|'.join(names)}").unless("quantization=mxfp8")


def all_to_all(*names: str) -> Condition:
    """Return the condition that the all-to-all back end is one of `names`, and that nothing replaces it."""
    replaced = "enable_waterfill enable_deepep_waterfill dwdp_size>1 moe_runner_backend=megamoe"
    return term(f"moe_a2a_backend={'|'.join(names)}").unless(replaced)


PIPELINE, DECODE_CP, ATTENTION_CP = term("pp_size>1"), term("dcp_size>1"), term("attn_cp_size>1")
PREFILL_CP = term("enable_prefill_cp")
DP_ATTENTION = Condition("DP attention", _has_dp_attention, ("attn_dp_size", "enable_dp_attention", "dwdp_size"))
ALL_TO_ALL = term(
    "moe_a2a_backend!=none|customized moe_runner_backend=megamoe enable_waterfill enable_deepep_waterfill "
    "enable_deepep_moe enable_ep_moe"
).named("an all-to-all --moe-a2a-backend")
EXPERT_PARALLEL = Condition("--ep-size above 1", lambda s: expert_ranks(s) > 1, ("ep_size", *ALL_TO_ALL.knobs))
MOVED_EXPERTS = term("enable_eplb ep_num_redundant_experts>0 init_expert_location!=trivial")
OVERLAP = term("enable_two_batch_overlap enable_single_batch_overlap")

PREFILL_ONLY, DECODE_ONLY = term("disaggregation_mode=prefill"), term("disaggregation_mode=decode")
DISAGGREGATED = term("disaggregation_mode=prefill|decode")
OTHER_TRANSFER = term("disaggregation_transfer_backend!=mooncake|mooncake_tcp|nixl")
NOT_MOONCAKE = term("disaggregation_transfer_backend!=mooncake|mooncake_tcp")
STAGING_BUFFER = switch("SGLANG_DISAGG_STAGING_BUFFER")

HICACHE, UNIFIED_MEMORY = term("enable_hierarchical_cache"), term("enable_unified_memory")
# A decode server decides for itself whether it has a radix cache.
NO_RADIX_CACHE = term("disable_radix_cache").unless("disaggregation_decode_enable_radix_cache")

# Capturing auxiliary hidden states borrows the algorithm's name, and then switches speculation off.
SPECULATION = term("speculative_algorithm!=NONE").unless("enable_return_aux_hidden_states")
SPECULATION = SPECULATION.named("speculative decoding")
TREE_DRAFT = term("speculative_eagle_topk>1")
THRESHOLDS = term("speculative_accept_threshold_single!=1 speculative_accept_threshold_acc!=1")
RAGGED_VERIFY = term("SGLANG_RAGGED_VERIFY_MODE!=static")
# SGLang switches adaptive speculation off where it cannot work.
ADAPTIVE = ("speculative_adaptive" & algorithm("EAGLE", "EAGLE3")).unless(
    DP_ATTENTION | "speculative_eagle_topk!=1 enable_multi_layer_eagle enable_two_batch_overlap"
)

LORA = term("enable_lora lora_paths").named("LoRA")
DETERMINISTIC = term("enable_deterministic_inference rl_on_policy_target").named("deterministic inference")
RUST_SERVER = switch("SGLANG_RUST_SERVER")
