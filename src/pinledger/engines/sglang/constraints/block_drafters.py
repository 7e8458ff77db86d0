"""What SGLang requires of the drafters that propose a block at once: DFlash, DSpark, DFly and UNO."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term, text
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    ALL_TO_ALL,
    ATTENTION_CP,
    DETERMINISTIC,
    DISAGGREGATED,
    DP_ATTENTION,
    LORA,
    OTHER_TRANSFER,
    PIPELINE,
    PREFILL_ONLY,
    RAGGED_VERIFY,
    THRESHOLDS,
    TREE_DRAFT,
    V1,
    algorithm,
    all_to_all,
    backend,
    backend_other_than,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import ERGO, INKLING2, PLAIN_ATTENTION, V4, key
from pinledger.engines.sglang.constraints.platforms import BLACKWELL, NPU
from pinledger.formats.document import entries_at

_DFLASH_AT, _DSPARK_AT, _DFLY_AT, _UNO_AT = (
    f"arg_groups/speculative_hook.py _handle_{name}" for name in ("dflash", "dspark", "dfly", "uno")
)
_DRAFT_AT = "configs/model_config.py _config_draft_model"
_TOKENS = "speculative_num_draft_tokens"

_DFLASH, _DSPARK, _DFLY, _UNO = map(algorithm, ("DFLASH", "DSPARK", "DFLY", "UNO"))
_DRAFT = term("speculative_draft_model_path")
_COORDINATION = switch("SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION")
_DSPARK_DP, _UNO_TREE = (_DSPARK & DP_ATTENTION).unless(NPU), _UNO & TREE_DRAFT
_BUNDLED = _DSPARK.unless(_DRAFT)
_QUANTIZED_DRAFT = Condition(
    "a quantized drafter", lambda s: bool(entries_at(key(s, "dspark_config"), "quantization_config"))
)
_BAILING = family("BailingMoeV3")
_WITH_DEEPEP = V4 | _BAILING | family("Ernie5_5_Moe")


def _other_block(name: str, extra: int = 0) -> Condition:
    """Return the condition that an algorithm's own flag for its block size is below 1, or contradicts the other."""
    knob = f"speculative_{name}_block_size"
    words = f"a --speculative-num-draft-tokens that is not {term(knob).text}{' and one more' if extra else ''}"
    return f"{knob}<1" | Condition(words, lambda s: count(s, knob) + extra != count(s, _TOKENS))


def _is_impossible_tree(s: Facts) -> bool:
    tokens, steps, top = count(s, _TOKENS), count(s, "speculative_num_steps"), count(s, "speculative_eagle_topk")
    return not steps < tokens <= min(128, 2048 // top, top * (steps - 1) + 2) or steps < 1


_SHORT_WINDOW = Condition(
    "a --speculative-draft-window-size below the draft tokens",
    lambda s: count(s, "speculative_draft_window_size") < count(s, _TOKENS),
)
_OWN_DRAFT = Condition(
    "a separate drafter", lambda s: text(s, "speculative_draft_model_path") not in ("", text(s, "model_path"))
)
_OTHER_EXCHANGE = Condition(
    "a --speculative-moe-a2a-backend other than the model's",
    lambda s: text(s, "speculative_moe_a2a_backend") not in ("", text(s, "moe_a2a_backend", "none")),
).unless("enable_waterfill moe_runner_backend=megamoe" | ERGO | INKLING2)
_NO_RING = (DISAGGREGATED & OTHER_TRANSFER) | "disaggregation_decode_host_receive_threshold<1 enable_unified_memory"

CONSTRAINTS = (
    needs(_DFLASH, _DRAFT, _DFLASH_AT),
    excludes(_DFLASH, _other_block("dflash") | _SHORT_WINDOW, _DFLASH_AT, since=(0, 5, 12)),
    excludes(_DFLASH, DP_ATTENTION, _DFLASH_AT, since=(0, 5, 11), before=(0, 5, 20)),
    excludes(_DFLASH & PREFILL_ONLY, PIPELINE, _DFLASH_AT, since=(0, 5, 20), before=V1),
    needs((_DFLASH & DP_ATTENTION).unless(NPU), "enable_dp_lm_head", _DFLASH_AT, since=(0, 5, 20)),
    excludes((_DFLASH & DP_ATTENTION).unless(NPU), ATTENTION_CP, _DFLASH_AT, since=(0, 5, 23)),
    excludes(_DFLASH & switch("SGLANG_ENABLE_DFLASH_DRAFT_KV_RING"), _NO_RING, _DFLASH_AT, since=V1),
    excludes(_DFLASH | _DSPARK | _DFLY, "speculative_num_steps!=1", _DFLASH_AT, since=V1),
    needs(_DSPARK & DP_ATTENTION, "enable_dp_lm_head", _DSPARK_AT),
    excludes(_DSPARK, _other_block("dspark", 1) | f"{_TOKENS}<2", _DSPARK_AT),
    excludes(
        _DSPARK_DP,
        ATTENTION_CP | _OTHER_EXCHANGE | (RAGGED_VERIFY & (ALL_TO_ALL | _COORDINATION)),
        _DSPARK_AT,
        since=(0, 5, 22),
    ),
    excludes(
        _DSPARK_DP,
        all_to_all("mooncake", "nixl", "pplx", "flashinfer_nvlink_one_sided", "flashinfer_megamoe"),
        _DSPARK_AT,
        since=V1,
    ),
    excludes(_DSPARK_DP, all_to_all("deepep").unless(_WITH_DEEPEP), _DSPARK_AT, since=V1),
    excludes(_DSPARK_DP & all_to_all("deepep") & _BAILING, BLACKWELL | _COORDINATION, _DSPARK_AT, since=V1),
    excludes(_DFLY, DP_ATTENTION | DISAGGREGATED | _OWN_DRAFT | "pp_size>1 attn_cp_size>1 enable_lora", _DFLY_AT),
    excludes(_DFLY, "speculative_draft_attention_backend speculative_eagle_topk!=1" | _other_block("dfly"), _DFLY_AT),
    excludes(_DFLY, f"{_TOKENS}<2 {_TOKENS}>17 speculative_dfly_block_size=1 speculative_dfly_block_size>17", _DFLY_AT),
    needs(_UNO, f"uno_lora_path&{_TOKENS}>0", _UNO_AT),
    excludes(_UNO, _DRAFT | DETERMINISTIC | LORA | "enable_strict_thinking!=false tp_size>1 pp_size>1", _UNO_AT),
    excludes(_UNO, backend_other_than("fa3") | "speculative_use_rejection_sampling speculative_eagle_topk<1", _UNO_AT),
    excludes(_UNO, switch("SGLANG_SANITIZE_NAN_LOGITS"), _UNO_AT, since=V1),
    needs(_UNO_TREE, "speculative_num_steps?", _UNO_AT),
    needs(_UNO_TREE & PLAIN_ATTENTION, backend("fa3"), _UNO_AT, since=V1),
    excludes(_UNO_TREE, THRESHOLDS | "enable_two_batch_overlap", _UNO_AT),
    refuses(
        _UNO_TREE,
        "a UNO tree unless its draft tokens are above the steps, "
        "and at most 128, 2048 / top-k and top-k x (steps - 1) + 2",
        "change --speculative-num-draft-tokens",
        _UNO_AT,
        when=_is_impossible_tree,
    ),
    excludes(_BUNDLED & INKLING2, "speculative_draft_model_quantization!=unquant", _DRAFT_AT, since=V1),
    excludes(_BUNDLED & _QUANTIZED_DRAFT, "speculative_draft_model_quantization=unquant", _DRAFT_AT, since=V1),
)
