"""What SGLang requires of speculative decoding."""

from __future__ import annotations

from pinledger.engines.conditions import (
    Condition,
    above,
    below,
    conflict,
    differs,
    needs,
    number,
    on,
    one_of,
    other_than,
    variable,
)
from pinledger.engines.sglang.constraints.features import (
    ATTENTION_CP,
    DETERMINISTIC,
    DISAGGREGATED,
    DP_ATTENTION,
    LORA,
    PIPELINE,
    PREFILL_ONLY,
    SPECULATION,
    TREE_DRAFT,
    algorithm,
    backend,
    backend_other_than,
    enforced_in,
)

_EAGLE_FAMILY = algorithm("EAGLE", "EAGLE3", "STANDALONE").unless(on("speculative_adaptive"))
_NGRAM, _DFLASH, _DSPARK, _DFLY, _UNO = map(algorithm, ("NGRAM", "DFLASH", "DSPARK", "DFLY", "UNO"))
_DRAFT = on("speculative_draft_model_path")
_STEPS, _TOP_K, _TOKENS = map(on, ("speculative_num_steps", "speculative_eagle_topk", "speculative_num_draft_tokens"))
_REJECTION = on("speculative_use_rejection_sampling")
_PAGED = above("page_size", 1)
_CORPUS = on("speculative_ngram_external_corpus_path")
_WIDE_NGRAM = _NGRAM.unless(below("speculative_ngram_max_bfs_breadth", 2))
_OTHER_BLOCK_SIZE = Condition(
    "a --speculative-num-draft-tokens that differs from --speculative-dflash-block-size",
    ("speculative_dflash_block_size",),
    lambda s: s.number("speculative_dflash_block_size") != s.number("speculative_num_draft_tokens"),
)
_SHORT_WINDOW = Condition(
    "a --speculative-draft-window-size below the draft tokens",
    ("speculative_draft_window_size",),
    lambda s: s.number("speculative_draft_window_size") < s.number("speculative_num_draft_tokens"),
)
_LARGE_BUDGET = Condition(
    "a --speculative-ngram-external-sam-budget that is not below the draft tokens",
    ("speculative_ngram_external_sam_budget",),
    lambda s: s.number("speculative_ngram_external_sam_budget") >= number(s, "speculative_num_draft_tokens", 12),
)

ROWS = [
    *enforced_in(
        "arg_groups/speculative_hook.py handle_speculative_decoding",
        needs(on("speculative_use_block_verification"), algorithm("EAGLE", "EAGLE3", "DFLASH", "DSPARK")),
        needs(on("speculative_draft_sink_size"), on("speculative_draft_window_size")),
        needs(on("speculative_skip_dp_mlp_sync"), algorithm("EAGLE"), before=(0, 5, 23)),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_eagle_family",
        conflict(algorithm("STANDALONE"), DP_ATTENTION),
        needs((_TOP_K | _TOKENS) & _EAGLE_FAMILY, _STEPS, since=(0, 4, 6)),
        needs(_STEPS & _EAGLE_FAMILY, _TOP_K, since=(0, 5, 3)),
        conflict(TREE_DRAFT & _EAGLE_FAMILY, backend("trtllm_mha"), since=(0, 5, 3)),
        conflict(
            TREE_DRAFT & _EAGLE_FAMILY & _PAGED,
            other_than("attention_backend", "flashinfer", "fa3", "triton"),
            since=(0, 5, 3),
        ),
        conflict(_REJECTION, algorithm("STANDALONE")),
        conflict(_REJECTION & _EAGLE_FAMILY, TREE_DRAFT),
        conflict(_REJECTION & _EAGLE_FAMILY, differs("speculative_accept_threshold_single", 1)),
        conflict(_REJECTION & _EAGLE_FAMILY, differs("speculative_accept_threshold_acc", 1)),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_ngram",
        conflict(_CORPUS & _NGRAM, _LARGE_BUDGET, since=(0, 5, 13)),
        conflict(_NGRAM, DP_ATTENTION),
        conflict(_WIDE_NGRAM & _PAGED, other_than("attention_backend", "flashinfer")),
        needs(_CORPUS & _NGRAM, above("speculative_ngram_external_sam_budget", 0)),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_dflash",
        conflict(_DFLASH, _SHORT_WINDOW, since=(0, 5, 13)),
        conflict(_DFLASH, DP_ATTENTION, PIPELINE, since=(0, 5, 13), before=(0, 5, 14)),
        needs(_DFLASH, _DRAFT),
        needs(_DFLASH & DP_ATTENTION, on("enable_dp_lm_head"), since=(0, 5, 11)),
        conflict(_DFLASH, differs("speculative_num_steps", 1), since=(1, 0)),
        conflict(_DFLASH, below("speculative_dflash_block_size", 1), _OTHER_BLOCK_SIZE),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_dspark",
        needs(_DSPARK & DP_ATTENTION, on("enable_dp_lm_head")),
        conflict(_DSPARK, differs("speculative_num_steps", 1), since=(1, 0)),
        conflict(_DSPARK, below("speculative_dspark_block_size", 1), below("speculative_num_draft_tokens", 2)),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_dfly",
        conflict(_DFLY, DP_ATTENTION, PIPELINE, ATTENTION_CP, DISAGGREGATED, on("enable_lora")),
        conflict(_DFLY, on("speculative_draft_attention_backend"), differs("speculative_num_steps", 1), TREE_DRAFT),
    ),
    *enforced_in(
        "arg_groups/speculative_hook.py _handle_uno",
        needs(_UNO, on("uno_lora_path"), _TOKENS),
        conflict(_UNO, _DRAFT, DETERMINISTIC, on("enable_strict_thinking"), above("tp_size", 1), PIPELINE, LORA),
        conflict(_UNO, _REJECTION, backend_other_than("fa3")),
    ),
    *enforced_in(
        "arg_groups/validation_hook.py check_pipeline_parallel_compat",
        conflict(SPECULATION.unless(PREFILL_ONLY | variable("SGLANG_ENABLE_PP_SPEC")), PIPELINE, since=(0, 4, 8)),
        conflict(algorithm("EAGLE3", "STANDALONE", "NGRAM") & PREFILL_ONLY, PIPELINE, since=(0, 4, 8)),
    ),
    *enforced_in(
        "arg_groups/attention_hook.py handle_attention_backend_compatibility",
        conflict(one_of("attention_backend", "flex_attention"), SPECULATION),
    ),
]
