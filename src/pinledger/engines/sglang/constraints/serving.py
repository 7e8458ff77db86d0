"""What SGLang requires of its front end, scheduler and metrics."""

from __future__ import annotations

from pinledger.engines.conditions import Condition, count, numbers, read, term, text
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import at_most, bounded, excludes, needs, refuses
from pinledger.engines.sglang.constraints.features import (
    DISAGGREGATED,
    DP_ATTENTION,
    PIPELINE,
    PREFILL_ONLY,
    RUST_SERVER,
    SPECULATION,
    THRESHOLDS,
    V1,
    algorithm,
    backend_other_than,
    switch,
)
from pinledger.engines.sglang.constraints.model_kinds import PLAIN_ATTENTION

_SSL, _GRPC = "arg_groups/serving_hook.py handle_ssl_validation", "arg_groups/serving_hook.py handle_grpc_args"
_SERVING, _CHECK = "arg_groups/serving_hook.py", "arg_groups/validation_hook.py check_server_args"
_WATERMARK_AT = "arg_groups/validation_hook.py check_watermark_server_args"
_AUX_AT = "arg_groups/validation_hook.py handle_aux_hidden_state_capture"
_LOADING, _GRAPHS = "arg_groups/model_path_hook.py handle_load_format", "arg_groups/cuda_graph_hook.py"

_HTTP2, _GRPC_PORT = term("enable_http2"), term("grpc_port? SGLANG_GRPC_PORT")
_WATERMARK, _PDMUX = term("enable_watermark"), term("enable_pdmux")
_AUX_STATES, _AUX_LAYERS = term("enable_return_aux_hidden_states"), term("return_aux_hidden_state_layer_ids?")
_SAME_PORT = Condition("the same --port", lambda s: count(s, "grpc_port") == count(s, "port", 30000))
_REPEATED_LAYER = Condition(
    "a layer that is named twice", lambda s: len(ids := numbers(s, "return_aux_hidden_state_layer_ids")) > len(set(ids))
)
_NOT_FOR_RUST = term(
    "ssl_keyfile ssl_certfile allowed_local_media_paths? enable_trace completion_template hf_chat_template_name "
    "enable_custom_logit_processor enable_return_routed_experts enable_return_indexer_topk enable_mis enable_lora "
    "lora_paths tokenizer_mode!=auto tokenizer_backend!=huggingface tokenizer_metrics_allowed_custom_labels "
    "mm_preprocess_cache_size_mb checkpoint_engine_wait_weights_before_ready delete_ckpt_after_loading "
    "checkpoint_prepare_on_startup return_input_ids return_output_ids SGLANG_TOOL_STRICT_LEVEL=1|2"
)
_NOT_WITH_LOOP = term(
    "enable_return_aux_hidden_states enable_two_batch_overlap cpu_offload_gb>0 offload_group_size>0 enable_eplb "
    "expert_distribution_recorder_mode enable_torch_compile model_impl!=auto|sglang"
)
_LOOP = term("training_free_loop").unless("training_free_loop.k=1")


def _has_colon(s: Facts) -> bool:
    name = text(s, "served_model_name") or text(s, "model_path")
    return ":" in name and "://" not in name


CONSTRAINTS = (
    needs("ssl_keyfile ssl_ca_certs ssl_keyfile_password enable_ssl_refresh", "ssl_certfile", _SSL),
    needs("ssl_certfile", "ssl_keyfile", _SSL),
    needs("enable_http_worker_reuseport", "tokenizer_worker_num>1", _SSL),
    excludes(_HTTP2, "tokenizer_worker_num>1", _SSL, since=(0, 5, 11), before=(0, 5, 14)),
    excludes(_HTTP2, "enable_http_worker_reuseport enable_ssl_refresh", _SSL),
    bounded("http2_max_concurrent_streams", f"above 0 and below {2**32}", _SSL, when=_HTTP2),
    bounded("http2_initial_connection_window_size", f"at least 1024 and below {2**31}", _SSL, when=_HTTP2),
    needs("grpc_mode", "encoder_only", _GRPC, since=V1),
    needs("sidecar_args?", "sidecar", _GRPC),
    needs("sidecar", _GRPC_PORT, _GRPC),
    bounded("grpc_port", "at least 1 and at most 65535", _GRPC, since=(0, 5, 16)),
    bounded("SGLANG_GRPC_PORT", "at least 1 and at most 65535", _GRPC, since=(0, 5, 11), when=~term("grpc_port?")),
    bounded("port", "at most 55535", _GRPC, since=(0, 5, 11), before=(0, 5, 14), when=~term("SGLANG_GRPC_PORT")),
    excludes("grpc_port?", _SAME_PORT | "use_ray encoder_only api_key admin_api_key", _GRPC, since=(0, 5, 16)),
    needs(_GRPC_PORT, RUST_SERVER, _GRPC, since=V1),
    excludes(
        RUST_SERVER, _NOT_FOR_RUST, "arg_groups/validation_hook.py validate_rust_server_unsupported_args", since=V1
    ),
    excludes("enable_tokenizer_batch_encode", "enable_dynamic_batch_tokenizer", _SERVING, since=(0, 5, 3)),
    excludes(term("mm_feature_transport=cuda_vmm").unless("encoder_only"), PIPELINE, _SERVING),
    excludes(term("mm_feature_transport=cuda_ipc").unless("encoder_only"), "nnodes>1", _SERVING),
    refuses(
        "served_model_name model_path",
        "a colon in the served model's name, where it would select a LoRA adapter",
        "set --served-model-name to a name without one",
        _CHECK,
        since=(0, 5, 6),
        when=_has_colon,
    ),
    excludes("disable_cuda_graph_padding", "enable_torch_compile", _CHECK, since=(0, 5, 12)),
    needs("checkpoint_prepare_on_startup", "enable_memory_saver", _CHECK),
    needs("checkpoint_prepare_on_startup", "admin_api_key SGLANG_ADMIN_API_KEY", _CHECK),
    excludes("disable_multimodal", "enable_multimodal", _CHECK),
    bounded("max_running_requests_cap", "at least 1", _CHECK),
    excludes("max_running_requests_cap?" | ("enable_uniboost_gamma_ada" & PREFILL_ONLY), PIPELINE, _CHECK),
    excludes("enable_priority_scheduling", "schedule_policy!=fcfs|lof|lpm|shortest-prefill-first", _CHECK),
    excludes("enable_priority_scheduling", "schedule_policy=lpm", _CHECK, before=V1),
    needs("retraction_policy=priority", "enable_priority_scheduling", _CHECK),
    needs("export_metrics_to_file", "export_metrics_to_file_dir?", _CHECK),
    excludes(
        "tokenizer_metrics_allowed_custom_labels",
        Condition(
            "an empty --tokenizer-metrics-custom-labels-header",
            lambda s: read(s, "tokenizer_metrics_custom_labels_header") == "",
        ),
        _CHECK,
    ),
    needs("enable_quant_communications", "tp_size>1", _CHECK),
    needs("kv_canary_sweep_interval>0", "kv_canary!=none", _CHECK),
    needs("load_publish_endpoint!=off", "kv_events_config.publisher!=null", _CHECK),
    needs(
        _PDMUX.unless(SPECULATION | "dllm_algorithm") & PLAIN_ATTENTION,
        "disable_overlap_schedule",
        _CHECK,
        since=(0, 5, 4),
        before=V1,
    ),
    excludes(_PDMUX, PIPELINE | DISAGGREGATED, _CHECK, since=(0, 5, 4), before=V1),
    needs(_PDMUX, "chunked_prefill_size<0", _CHECK, since=(0, 5, 4), before=V1),
    excludes("enable_response_store", DISAGGREGATED, "arg_groups/validation_hook.py validate_response_store"),
    excludes(
        _LOOP,
        _NOT_WITH_LOOP | SPECULATION | DP_ATTENTION | DISAGGREGATED,
        "arg_groups/validation_hook.py validate_training_free_loop",
    ),
    needs("watermark_config", _WATERMARK, _WATERMARK_AT),
    excludes(_WATERMARK, DISAGGREGATED | RUST_SERVER | "enable_custom_logit_processor dllm_algorithm", _WATERMARK_AT),
    excludes(_WATERMARK, (SPECULATION & PIPELINE) | algorithm("STANDALONE", "UNO", "DFLY"), _WATERMARK_AT),
    excludes(_WATERMARK & algorithm("DFLASH"), THRESHOLDS | "SGLANG_SIMULATE_ACC_LEN=1|2|3|4|5|6|7|8", _WATERMARK_AT),
    needs(_AUX_LAYERS, _AUX_STATES, _AUX_AT),
    needs(_AUX_STATES, "speculative_algorithm=EAGLE3|DFLASH|DSPARK", _AUX_AT),
    excludes(_AUX_STATES, _REPEATED_LAYER | "speculative_draft_model_path pp_size>1", _AUX_AT),
    needs(_AUX_STATES & "speculative_algorithm=DFLASH|DSPARK", _AUX_LAYERS, _AUX_AT),
    bounded("return_aux_hidden_state_layer_ids", "at least 0", _AUX_AT),
    excludes("weight_cache_mode!=off", SPECULATION | "elastic_ep_backend enable_eplb", _LOADING, since=V1),
    needs("cuda_graph_persistence_config", "cuda_graph_persistence", _GRAPHS),
    bounded("cuda_graph_prefill_max_context", "at least 1", _GRAPHS),
    at_most("cuda_graph_prefill_max_context", "window", _GRAPHS),
    excludes(
        "cuda_graph_prefill_max_context?", term("page_size<1").unless(backend_other_than("fa3", "triton")), _GRAPHS
    ),
    refuses(
        "sidecar?",
        "an empty --sidecar",
        "name one, or remove the flag",
        _GRPC,
        when=lambda s: not text(s, "sidecar").strip(),
    ),
    excludes(
        switch("SGLANG_ENABLE_GRPC"),
        Condition(
            "the same SGLANG_GRPC_PORT as --port", lambda s: text(s, "SGLANG_GRPC_PORT") == text(s, "port", "30000")
        ),
        _CHECK,
        since=(0, 5, 13),
        before=(0, 5, 14),
    ),
)
