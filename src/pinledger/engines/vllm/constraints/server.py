"""What vLLM requires of its API server, its logging and its profiling."""

from __future__ import annotations

import re

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, read, variable
from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.rows import excludes, needs, refuses

_ARGUMENTS = "entrypoints/common/cli_args.py validate_parsed_serve_args"
_GRPC = "entrypoints/common/cli_args.py validate_grpc_port_arg"
_OUTPUTS = "config/structured_outputs.py _validate_structured_output_config"
_PROFILER = "config/profiler.py _validate_profiler_config"
_PROTON = (
    "proton_profiler_dir proton_context=python proton_data=trace proton_backend proton_mode proton_hook "
    "proton_output_format proton_graph_attribution"
)
_ATTRIBUTION = "profiler_config.proton_graph_attribution"


def _has_proton_mode(s: Facts, mode: str) -> bool:
    return str(read(s, "profiler_config.proton_mode")).partition(":")[0].lower() == mode


def _profiles_graphs_blindly(s: Facts) -> bool:
    has_graphs = not holds(s, "enforce_eager", "optimization_level=0", "compilation_config")
    return has_graphs and (not holds(s, _ATTRIBUTION) or _has_proton_mode(s, "pcsampling"))


CONSTRAINTS = (
    needs("enable_auto_tool_choice", "tool_call_parser", _ARGUMENTS),
    needs("enable_log_outputs", "enable_log_requests !disable_log_requests", _ARGUMENTS, since=(0, 11)),
    needs(
        "enable_reasoning",
        "reasoning_parser",
        "entrypoints/openai/cli_args.py validate_parsed_serve_args",
        before=(0, 9),
    ),
    excludes("enable_per_request_metrics", "disable_log_stats", _ARGUMENTS),
    refuses(
        "sse_keep_alive_interval",
        "--sse-keep-alive-interval {value}",
        "make it at least 0",
        _ARGUMENTS,
        rule=VALUE_REFUSED,
        when=lambda s: count(s, "sse_keep_alive_interval") < 0,
    ),
    excludes("grpc_port?", "grpc headless api_server_count=0 data_parallel_multi_port_external_lb", _GRPC),
    refuses(
        "grpc_port",
        "--grpc-port {value}, which is its HTTP port too",
        "use another port",
        _GRPC,
        when=lambda s: count(s, "grpc_port") == count(s, "port", 8000) and not holds(s, "uds"),
    ),
    refuses(
        "lora_modules",
        "an entry of --lora-modules that gives no path",
        "write NAME=PATH",
        "entrypoints/common/cli_args.py LoRAParserAction",
        rule=VALUE_REFUSED,
        when=lambda s: not re.search(r'=|"path"|\A(?:None)?\Z', str(read(s, "lora_modules"))),
    ),
    needs(
        "collect_detailed_traces",
        "otlp_traces_endpoint",
        "config/observability.py _validate_tracing_config",
        since=(0, 11, 1),
    ),
    refuses(
        "show_hidden_metrics_for_version",
        "--show-hidden-metrics-for-version {value}, which is no version",
        "write one such as 0.21",
        "config/observability.py _validate_show_hidden_metrics_for_version",
        since=(0, 11, 1),
        rule=VALUE_REFUSED,
        when=lambda s: not re.match(r"v?[0-9]", str(read(s, "show_hidden_metrics_for_version"))),
    ),
    needs(
        "structured_outputs_config.disable_any_whitespace",
        "structured_outputs_config.backend=xgrammar|guidance",
        _OUTPUTS,
        when=lambda s: not holds(s, "guided_decoding_backend"),
    ),
    needs(
        "structured_outputs_config.disable_additional_properties",
        "structured_outputs_config.backend=guidance",
        _OUTPUTS,
        when=lambda s: not holds(s, "guided_decoding_backend"),
    ),
    needs("profiler_config.torch_profiler_dir", "profiler_config.profiler=torch", _PROFILER, since=(0, 16)),
    needs("profiler_config.profiler=torch", "profiler_config.torch_profiler_dir", _PROFILER, since=(0, 16)),
    needs(
        "profiler_config.capture_torch_profiler profiler_config.torch_profiler_activities",
        "profiler_config.profiler=torch",
        _PROFILER,
    ),
    needs("profiler_config.profiler=proton", "profiler_config.proton_profiler_dir", _PROFILER),
    Constraint(
        knobs=("lora_modules",),
        requires=lambda s: holds(s, "enable_lora"),
        message="without --enable-lora, vLLM cannot load these adapters",
        fix="add --enable-lora",
        upstream="entrypoints/openai/models/serving.py init_static_loras",
        effect="likely-refused",
    ),
    refuses(
        "grpc_port",
        "--grpc-port {value}",
        "make it 0 to 65535",
        _GRPC,
        rule=VALUE_REFUSED,
        when=lambda s: count(s, "grpc_port") not in range(2**16),
    ),
    *(needs(f"profiler_config.{term}", "profiler_config.profiler=proton", _PROFILER) for term in _PROTON.split()),
    excludes(_ATTRIBUTION, "profiler_config.proton_data=trace", _PROFILER),
    refuses(
        _ATTRIBUTION,
        "Proton's graph attribution with periodic flushing",
        "remove one of them",
        _PROFILER,
        when=lambda s: _has_proton_mode(s, "periodic_flushing"),
    ),
    refuses(
        "profiler_config.profiler=proton",
        "Proton with CUDA graphs, unless it attributes them and does no PC sampling",
        "add --enforce-eager, or set proton_graph_attribution",
        "config/vllm.py _validate_profiler_config",
        since=(0, 30),
        effect="likely-refused",
        when=_profiles_graphs_blindly,
    ),
    refuses(
        "grpc_port?",
        "--grpc-port without its Rust front end",
        "set VLLM_USE_RUST_FRONTEND=1",
        _GRPC,
        when=lambda s: variable(s, "VLLM_USE_RUST_FRONTEND") in ("", "0"),
    ),
    needs("profiler_config.proton_output_format=chrome_trace", "profiler_config.proton_data=trace", _PROFILER),
    excludes(
        "profiler_config.proton_output_format=hatchet|hatchet_msgpack", "profiler_config.proton_data=trace", _PROFILER
    ),
)
