"""What SGLang requires of speculative decoding in general, and of EAGLE and n-grams."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, family, term
from pinledger.engines.rows import bounded, excludes, needs
from pinledger.engines.sglang.constraints.features import (
    ADAPTIVE,
    DISAGGREGATED,
    DP_ATTENTION,
    PIPELINE,
    PREFILL_ONLY,
    SPECULATION,
    THRESHOLDS,
    TREE_DRAFT,
    V1,
    algorithm,
    backend,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import with_key

_ANY = "arg_groups/speculative_hook.py handle_speculative_decoding"
_EAGLE_AT, _NGRAM_AT = (
    "arg_groups/speculative_hook.py _handle_eagle_family",
    "arg_groups/speculative_hook.py _handle_ngram",
)
_IQUEST_AT = "arg_groups/speculative_hook.py _handle_iquest_q1_mtp_draft"
_PIPELINE_AT = "arg_groups/validation_hook.py check_pipeline_parallel_compat"

_EAGLE = algorithm("EAGLE", "EAGLE3", "STANDALONE").unless("speculative_adaptive")
_NGRAM = algorithm("NGRAM")
_REJECTION = term("speculative_use_rejection_sampling")
_CORPUS = "speculative_ngram_external_corpus_path" & _NGRAM
_PP_SPEC = switch("SGLANG_ENABLE_PP_SPEC")
_IQUEST = algorithm("EAGLE") & family("IQuestQ1ForCausalLM")
_OWN_STEPS = Condition("", lambda s: s.model_config is not None and family("IQuestQ1")(s))
_LARGE_BUDGET = Condition(
    "a --speculative-ngram-external-sam-budget that is not below the draft tokens",
    lambda s: count(s, "speculative_ngram_external_sam_budget") >= count(s, "speculative_num_draft_tokens", 12),
)
_OTHER_WIDTH = Condition(
    "draft tokens that are not one more than the steps",
    lambda s: count(s, "speculative_num_draft_tokens") != count(s, "speculative_num_steps") + 1,
)

CONSTRAINTS = (
    needs("speculative_use_block_verification", algorithm("EAGLE", "EAGLE3", "DFLASH", "DSPARK"), _ANY),
    needs("speculative_draft_sink_size?", "speculative_draft_window_size?", _ANY),
    bounded("speculative_draft_window_size", "above 0", _ANY, since=(0, 5, 12)),
    bounded("speculative_draft_sink_size", "at least 0", _ANY),
    needs("speculative_skip_dp_mlp_sync", algorithm("EAGLE"), _ANY, before=(0, 5, 23)),
    needs(
        switch("SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION"),
        algorithm("EAGLE", "EAGLE3", "DSPARK"),
        _ANY,
        since=(0, 5, 22),
    ),
    excludes(switch("SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION"), "enable_multi_layer_eagle", _ANY, since=(0, 5, 22)),
    excludes(
        ADAPTIVE.unless("speculative_adaptive_config"), "speculative_num_steps!=0|1|3|5|7", _ANY, since=(0, 5, 14)
    ),
    excludes(algorithm("STANDALONE"), DP_ATTENTION | _REJECTION, _EAGLE_AT),
    needs(
        "speculative_eagle_topk? speculative_num_draft_tokens?" & _EAGLE.unless(_OWN_STEPS),
        "speculative_num_steps?",
        _EAGLE_AT,
        since=(0, 4, 6),
    ),
    needs("speculative_num_steps?" & _EAGLE.unless(_OWN_STEPS), "speculative_eagle_topk?", _EAGLE_AT, since=(0, 5, 3)),
    excludes(TREE_DRAFT & _EAGLE, backend("trtllm_mha"), _EAGLE_AT, since=(0, 5, 3)),
    excludes(
        TREE_DRAFT & _EAGLE,
        with_key("a drafter that attends to its own chain", "dsa_draft_attends_to_own_chain"),
        _EAGLE_AT,
        since=V1,
    ),
    excludes(
        TREE_DRAFT & _EAGLE & "page_size>1", "attention_backend!=flashinfer|fa3|triton", _EAGLE_AT, since=(0, 5, 3)
    ),
    excludes(_REJECTION & _EAGLE, TREE_DRAFT | THRESHOLDS, _EAGLE_AT),
    needs(_IQUEST | (_EAGLE & family("MistralLarge4")), "speculative_draft_model_path", _EAGLE_AT, since=V1),
    excludes(_IQUEST, _OTHER_WIDTH | "speculative_token_map speculative_num_steps<1", _IQUEST_AT, since=(0, 5, 21)),
    excludes(_NGRAM, DP_ATTENTION, _NGRAM_AT),
    excludes(
        _NGRAM.unless("speculative_ngram_max_bfs_breadth<2") & "page_size>1", "attention_backend!=flashinfer", _NGRAM_AT
    ),
    needs(_CORPUS, "speculative_ngram_external_sam_budget>0", _NGRAM_AT),
    excludes(_CORPUS, _LARGE_BUDGET | "speculative_ngram_external_corpus_max_tokens<1", _NGRAM_AT, since=(0, 5, 11)),
    excludes(SPECULATION.unless(PREFILL_ONLY | _PP_SPEC), PIPELINE, _PIPELINE_AT, since=(0, 4, 8)),
    excludes(
        algorithm("EAGLE3", "STANDALONE", "NGRAM") & (PREFILL_ONLY | _PP_SPEC), PIPELINE, _PIPELINE_AT, since=(0, 4, 8)
    ),
    excludes(SPECULATION & PREFILL_ONLY, PIPELINE, _PIPELINE_AT, since=(0, 4, 8), before=(0, 5, 20)),
    excludes(algorithm("EAGLE") & PIPELINE, "enable_multi_layer_eagle", _PIPELINE_AT, since=(0, 5, 20)),
    excludes(
        SPECULATION & PIPELINE & _PP_SPEC,
        DISAGGREGATED | ADAPTIVE | algorithm("DSPARK", "DFLASH"),
        _PIPELINE_AT,
        since=(0, 5, 21),
    ),
    excludes(SPECULATION & PIPELINE & _PP_SPEC, DP_ATTENTION | "enable_return_routed_experts", _PIPELINE_AT, since=V1),
    excludes(
        "attention_backend=flex_attention",
        SPECULATION,
        "arg_groups/attention_hook.py handle_attention_backend_compatibility",
    ),
)
