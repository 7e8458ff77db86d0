"""What SGLang requires of its front end, scheduler and metrics."""

from __future__ import annotations

from pinledger.core.quantities import parse_number
from pinledger.engines.conditions import (
    Condition,
    Rows,
    above,
    below,
    conflict,
    needs,
    on,
    one_of,
    other_than,
    refused,
    text,
)
from pinledger.engines.constraints import Facts
from pinledger.engines.sglang.constraints.features import (
    DISAGGREGATED,
    PIPELINE,
    PREFILL_ONLY,
    RUST_SERVER,
    SPECULATION,
    enforced_in,
)

_CERTIFICATE, _KEY = on("ssl_certfile"), on("ssl_keyfile")
_LOG_LEVELS = ("notset", "debug", "info", "warn", "warning", "error", "fatal", "critical")
_WATERMARK = on("enable_watermark")
_AUX_STATES = on("enable_return_aux_hidden_states")
_AUX_LAYERS = on("return_aux_hidden_state_layer_ids")


def _has_colon(s: Facts) -> bool:
    name = text(s, "served_model_name") or text(s, "model_path")
    return ":" in name and "://" not in name


def _is_bucket_rule(words: list[str]) -> bool:
    numbers = [found for word in words[1:] if (found := parse_number(word)) is not None]
    if len(numbers) != len(words) - 1:
        return False
    if words[0] == "tse":
        return len(numbers) == 3 and numbers[0] > 0 and numbers[1] > 1 and words[3].isdigit() and numbers[2] > 0
    if words[0] == "custom" or words[0] == "customer":
        return len(set(numbers)) == len(numbers) > 0 and min(numbers) >= 0
    return words == ["default"]


def _buckets(knob: str) -> Rows:
    return refused(
        Condition("", (knob,), lambda s: not _is_bucket_rule(text(s, knob).split())),
        f"SGLang cannot make buckets from {on(knob).text} {{value}}",
        "write `default`, `custom VALUE...` or `tse MIDDLE BASE COUNT`",
    )


ROWS = [
    *enforced_in(
        "server_args.py prepare_server_args",
        refused(
            Condition("", ("log_level",), lambda s: text(s, "log_level").lower() not in _LOG_LEVELS),
            "{value} is not one of Python's log levels, so SGLang does not start",
            "use debug, info, warning or error",
        ),
    ),
    *enforced_in(
        "arg_groups/serving_hook.py handle_ssl_validation",
        conflict(on("enable_http2"), above("tokenizer_worker_num", 1), since=(0, 5, 11), before=(0, 5, 14)),
        needs(_KEY, _CERTIFICATE),
        needs(_CERTIFICATE, _KEY),
        needs(on("ssl_ca_certs") | on("ssl_keyfile_password") | on("enable_ssl_refresh"), _CERTIFICATE),
        needs(on("enable_http_worker_reuseport"), above("tokenizer_worker_num", 1)),
        conflict(on("enable_http2"), on("enable_http_worker_reuseport"), on("enable_ssl_refresh")),
        conflict(on("enable_http2"), below("http2_max_concurrent_streams", 1)),
        conflict(on("enable_http2"), below("http2_initial_connection_window_size", 1024)),
    ),
    *enforced_in(
        "arg_groups/serving_hook.py handle_grpc_args",
        needs(on("grpc_mode"), on("encoder_only"), since=(1, 0)),
        needs(on("sidecar_args"), on("sidecar")),
        needs(on("sidecar"), (on("grpc_port") | on("SGLANG_GRPC_PORT"))),
        conflict(
            on("grpc_port"), on("use_ray"), on("encoder_only"), on("api_key"), on("admin_api_key"), since=(0, 5, 16)
        ),
        needs(on("grpc_port"), RUST_SERVER, since=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/serving_hook.py handle_tokenizer_batching",
        conflict(on("enable_tokenizer_batch_encode"), on("enable_dynamic_batch_tokenizer"), since=(0, 5, 3)),
    ),
    *enforced_in(
        "arg_groups/serving_hook.py handle_multimodal_feature_transport",
        conflict(one_of("mm_feature_transport", "cuda_vmm").unless(on("encoder_only")), PIPELINE),
        conflict(one_of("mm_feature_transport", "cuda_ipc").unless(on("encoder_only")), above("nnodes", 1)),
    ),
    *enforced_in(
        "arg_groups/validation_hook.py check_server_args",
        refused(
            Condition("", ("served_model_name", "model_path"), _has_colon),
            "SGLang refuses a colon in the served model's name, where it would select a LoRA adapter",
            "set --served-model-name to a name without one",
            since=(0, 5, 6),
        ),
        conflict(on("disable_cuda_graph_padding"), on("enable_torch_compile"), since=(0, 5, 12)),
        needs(on("checkpoint_prepare_on_startup"), on("enable_memory_saver")),
        needs(on("checkpoint_prepare_on_startup"), on("admin_api_key") | on("SGLANG_ADMIN_API_KEY")),
        conflict(on("disable_multimodal"), on("enable_multimodal")),
        conflict(on("max_running_requests_cap"), PIPELINE),
        conflict(on("enable_uniboost_gamma_ada") & PREFILL_ONLY, PIPELINE),
        conflict(
            on("enable_priority_scheduling"),
            other_than("schedule_policy", "fcfs", "lof", "lpm", "shortest-prefill-first"),
        ),
        conflict(on("enable_priority_scheduling"), one_of("schedule_policy", "lpm"), before=(1, 0)),
        needs(one_of("retraction_policy", "priority"), on("enable_priority_scheduling")),
        needs(on("export_metrics_to_file"), on("export_metrics_to_file_dir")),
        needs(on("enable_quant_communications"), above("tp_size", 1)),
        needs(above("kv_canary_sweep_interval", 0), other_than("kv_canary", "none")),
        refused(
            Condition("", ("gc_threshold",), lambda s: len(text(s, "gc_threshold").split()) > 3),
            "SGLang refuses more than three numbers in --gc-threshold",
            "give one for each generation",
        ),
        _buckets("prompt_tokens_buckets"),
        _buckets("generation_tokens_buckets"),
        needs(other_than("load_publish_endpoint", "off"), on("kv_events_config")),
    ),
    *enforced_in(
        "server_args.py check_server_args",
        needs(
            on("enable_pdmux").unless(SPECULATION | on("dllm_algorithm"))
            & Condition("a plain transformer", (), lambda s: s.model.has_plain_attention),
            on("disable_overlap_schedule"),
            since=(0, 5, 4),
            before=(1, 0),
        ),
        conflict(on("enable_pdmux"), PIPELINE, DISAGGREGATED, since=(0, 5, 4), before=(1, 0)),
        needs(on("enable_pdmux"), below("chunked_prefill_size", 0), since=(0, 5, 4), before=(1, 0)),
    ),
    *enforced_in(
        "arg_groups/validation_hook.py validate_response_store", conflict(on("enable_response_store"), DISAGGREGATED)
    ),
    *enforced_in(
        "arg_groups/validation_hook.py check_watermark_server_args",
        needs(on("watermark_config"), _WATERMARK),
        conflict(_WATERMARK, on("enable_custom_logit_processor"), on("dllm_algorithm"), DISAGGREGATED),
        conflict(_WATERMARK & SPECULATION, PIPELINE),
    ),
    *enforced_in(
        "arg_groups/validation_hook.py handle_aux_hidden_state_capture",
        needs(_AUX_LAYERS, _AUX_STATES),
        needs(_AUX_STATES, on("speculative_algorithm")),
        conflict(_AUX_STATES, on("speculative_draft_model_path"), PIPELINE),
        needs(_AUX_STATES & other_than("speculative_algorithm", "EAGLE3", "eagle3"), _AUX_LAYERS),
    ),
    *enforced_in(
        "arg_groups/cuda_graph_hook.py handle_cuda_graph_persistence",
        needs(on("cuda_graph_persistence_config"), on("cuda_graph_persistence")),
    ),
    *enforced_in(
        "arg_groups/cuda_graph_hook.py _resolve_max_context_size",
        refused(
            below("cuda_graph_prefill_max_context", 1),
            "SGLang refuses a graph context of {value} tokens",
            "use 1 or more",
        ),
    ),
    *enforced_in(
        "arg_groups/fields/serving.py _parse_strict_thinking",
        refused(
            Condition(
                "",
                ("enable_strict_thinking",),
                lambda s: text(s, "enable_strict_thinking").lower() not in ("", "true", "false"),
            ),
            "SGLang refuses --enable-strict-thinking {value}",
            "write true or false, or nothing",
            since=(1, 0),
        ),
    ),
]
