"""The settings that llama-server refuses. A version's bound is the nearest build that was seen to refuse."""

from __future__ import annotations

import re

from pinledger.engines.allowed import value_table
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.constraints import SOME_VERSIONS, Constraint, Facts, UndecidedError, Versions, divides, known
from pinledger.engines.devices import shows_wsl
from pinledger.engines.llama_cpp.arguments import GRAMMAR
from pinledger.engines.llama_cpp.conditions import (
    NEWEST,
    QUANTIZED,
    cache_types,
    items,
    may_use_flash_attention,
    names_a_template,
    stock_backend,
    uses_jinja,
)
from pinledger.engines.llama_cpp.pitfalls import PITFALLS
from pinledger.engines.llama_cpp.value_constraints import VALUE_CONSTRAINTS
from pinledger.engines.settings import figure, since

_NEWEST_ONLY = Versions(since=NEWEST)
_INIT = "src/llama-context.cpp llama_init_from_model"
_LOOPBACK = re.compile(r"localhost|\[?::1\]?|127\..*|.*\.sock")
_WITHOUT_TENSOR_SPLIT = re.compile(
    r"bitnet|deepseek_v[23]|falcon.h1|gemma3n|glm.dsa|glm_moe_dsa|granite(moe)?hybrid|grok|jamba|kimi.linear|mamba2?"
    r"|minicpm3|minimax.m2|mistral4|mpt|nemotron_h(_moe)?|olmo[2e]|plamo2|t5"
)


def _is_tensor_split(s: Facts) -> bool:
    return s.value("split_mode") == "tensor"


def _gpus(s: Facts) -> int:
    """Return the number of GPUs that the container is sure to see. Raises UndecidedError if it may see more."""
    launch = s.settings.launch
    may_see_more = launch.privileges.may_have("ALL") or "NVIDIA_VISIBLE_DEVICES" in launch.env or shows_wsl(s.settings)
    if may_see_more or s.has("rpc") or stock_backend(s) != "cuda":
        raise UndecidedError
    return int(known(figure(launch.container.gpu_count) or None))


def _devices(s: Facts) -> list[tuple[str, int]]:
    """Return the kind and the number of each local GPU that is named, as a device or as a tensor's buffer."""
    buffers = [item.partition("=")[2] for item in items(s, "override_tensor")]
    names = (name.lower() for name in (*items(s, "device"), *items(s, "spec_draft_device"), *buffers))
    found = (re.fullmatch(r"(cuda|rocm|vulkan|sycl|musa)([0-9]{1,3})", name) for name in names)
    return [(match[1], int(match[2])) for match in found if match]


def _is_built_in(s: Facts) -> bool:
    sides = known(value_table(GRAMMAR)).at("built_in_template", s.settings.version)
    return any("choice" not in side or s.value("chat_template") in side["choice"] for side in sides)


def _offers_tools(s: Facts) -> bool:
    has_servers = s.has("mcp_servers_config") or s.has("mcp_servers_json")
    return bool(items(s, "tools")) or has_servers or s.is_on("agent") or s.is_on("ui_mcp_proxy")


def _is_guarded(s: Facts) -> bool:
    launch, host = s.settings.launch, known(s.settings.launch.listen).host
    if host.unknown or launch.may_have_more_variables or s.settings.unresolved:
        raise UndecidedError
    is_local = all(_LOOPBACK.fullmatch(name.strip()) for name in host.value.split(","))
    return is_local or s.has("api_key") or s.has("api_key_file") or s.is_on("allow_unauthenticated_tools")


def _slot_limit(most: int, versions: Versions | None) -> Constraint:
    return Constraint(
        knobs=("parallel",),
        when=lambda s: s.number("parallel") > most and since(s.settings, 5590),
        requires=lambda s: s["parallel"] <= most,
        message="llama-server refuses more than {right} slots",
        fix="lower --parallel",
        upstream="src/llama-context.cpp llama_context",
        versions=versions,
        group="slots",
    )


def _whole_blocks(knob: str) -> Constraint:
    return Constraint(
        knobs=(knob,),
        when=lambda s: s.value(knob) in QUANTIZED and may_use_flash_attention(s) and not s.model.is_mla,
        requires=lambda s: divides(32, known(s.model.head_size)),
        message="{value} stores blocks of 32 values, which do not divide the model's head size",
        fix="use f16",
        upstream=_INIT,
        group="block size",
    )


CONSTRAINTS = (
    _slot_limit(64, Versions(before=(6432,))),
    _slot_limit(256, None),
    Constraint(
        knobs=("ctx_size",),
        requires=lambda s: s.number("ctx_size") >= 0,
        message="llama-server reads a negative --ctx-size as a huge or empty one, and does not start",
        fix="write 0 for the model's own length",
        upstream="src/llama-context.cpp llama_context",
        rule=VALUE_REFUSED,
    ),
    Constraint(
        knobs=("batch_size",),
        when=lambda s: s.number("ubatch_size") != 0,
        requires=lambda s: s.number("batch_size") != 0,
        message="llama-server aborts with --batch-size 0",
        fix="leave it out",
        upstream="src/llama-context.cpp graph_reserve",
        versions=Versions(since=(7423,)),
        rule=VALUE_REFUSED,
    ),
    Constraint(
        knobs=("ubatch_size",),
        when=lambda s: (s.is_on("embedding") or s.is_on("rerank")) and s.number("batch_size") != 0,
        requires=lambda s: s.number("ubatch_size") != 0,
        message="an embedding server lowers its batch to --ubatch-size, and refuses both at 0",
        fix="set --ubatch-size to the window",
        upstream="tools/server/server.cpp; src/llama-context.cpp llama_init_from_model",
        versions=Versions(since=(7698,)),
    ),
    Constraint(
        knobs=("batch_size",),
        when=lambda s: s.number("batch_size") == 0,
        requires=lambda s: s.number("ubatch_size") != 0,
        message="llama-server refuses --batch-size and --ubatch-size both at 0",
        fix="leave both out",
        upstream=_INIT,
    ),
    Constraint(
        knobs=("sleep_idle_seconds",),
        requires=lambda s: s.number("sleep_idle_seconds") != 0,
        message="llama-server refuses --sleep-idle-seconds 0",
        fix="write -1 for a server that never sleeps",
        upstream="common/arg.cpp common_params_parser_init",
        rule=VALUE_REFUSED,
    ),
    Constraint(
        knobs=("mirostat",),
        requires=lambda s: s.number("mirostat") in (0, 1, 2),
        message="llama-server aborts on a --mirostat other than 0, 1 or 2",
        fix="write 0 to turn it off, or the version, 1 or 2",
        upstream="common/sampling.cpp common_sampler_init",
        versions=Versions(since=(9222,)),
        rule=VALUE_REFUSED,
    ),
    # The cache
    Constraint(
        knobs=("cache_type_v",),
        when=lambda s: s.value("cache_type_v") in QUANTIZED,
        requires=may_use_flash_attention,
        message="llama-server refuses a quantized V cache with flash attention off",
        fix="turn flash attention on and give K the same type, or quantize only the K cache",
        upstream=_INIT,
    ),
    _whole_blocks("cache_type_k"),
    _whole_blocks("cache_type_v"),
    Constraint(
        knobs=("cache_type_k", "cache_type_v"),
        when=lambda s: s.model.is_mla,
        requires=lambda s: len(set(cache_types(s))) == 1,
        message="from b10361, llama-server refuses different K and V cache types for an MLA model",
        fix="give both the same type",
        upstream=_INIT,
        versions=Versions(since=(10361,)),
    ),
    Constraint(
        knobs=("cache_type_k", "cache_type_v"),
        when=lambda s: "f8_e4m3" in cache_types(s),
        requires=lambda s: not s.model.is_mla,
        message="llama-server refuses an FP8 cache for an MLA model",
        fix="use q8_0",
        upstream=_INIT,
    ),
    # Several GPUs
    Constraint(
        knobs=("split_mode",),
        when=_is_tensor_split,
        requires=may_use_flash_attention,
        message="llama-server refuses --split-mode tensor with flash attention off",
        fix="turn flash attention on",
        upstream=_INIT,
    ),
    Constraint(
        knobs=("split_mode",),
        when=_is_tensor_split,
        requires=lambda s: set(cache_types(s)).isdisjoint(QUANTIZED),
        message="this llama-server refuses --split-mode tensor with a quantized cache",
        fix="use f16, or b9842 or later",
        upstream=_INIT,
        versions=Versions((8647,), (9223,)),
    ),
    Constraint(
        knobs=("split_mode",),
        when=_is_tensor_split,
        requires=lambda s: not _WITHOUT_TENSOR_SPLIT.fullmatch(s.model.type),
        message="llama-server has no --split-mode tensor for this model's architecture",
        fix="use --split-mode layer",
        upstream="src/llama-model.cpp llama_model_create; src/llama-arch.cpp llm_arch_supports_sm_tensor",
        versions=SOME_VERSIONS,
    ),
    Constraint(
        knobs=("main_gpu",),
        when=lambda s: s.value("split_mode") == "none",
        requires=lambda s: s["main_gpu"] < (_gpus(s) if not s.has("device") else len(items(s, "device")) or 1),
        message="--main-gpu is {left} and counts from 0, and the number of GPUs is {right}",
        fix="count among the GPUs that the server is given",
        upstream="src/llama.cpp llama_prepare_model_devices",
    ),
    Constraint(
        knobs=("device", "spec_draft_device", "override_tensor"),
        requires=lambda s: all(kind == known(stock_backend(s)) for kind, _ in _devices(s)),
        message="a device is named for a back end that this image does not have, so llama-server does not start",
        fix="use the image for that back end, or a name that `llama-server --list-devices` prints",
        upstream="common/arg.cpp parse_device_list, parse_tensor_buffer_overrides",
    ),
    Constraint(
        knobs=("device", "spec_draft_device", "override_tensor"),
        requires=lambda s: all(number < _gpus(s) for _, number in _devices(s)),
        message="a device is named beyond the GPUs that the container is given, so llama-server does not start",
        fix="count from CUDA0, whichever of the host's GPUs the container has",
        upstream="common/arg.cpp parse_device_list, parse_tensor_buffer_overrides",
    ),
    # What it serves
    Constraint(
        knobs=("spec_type",),
        when=lambda s: "draft-mtp" in items(s, "spec_type") and "none" not in items(s, "spec_type"),
        requires=lambda s: (
            any(map(s.has, ("model_draft", "spec_draft_hf", "hf_repo")))
            or not s.model.has_plain_attention
            or s.model.type.startswith("glm")
        ),
        message="the model has no layers for --spec-type draft-mtp, so llama-server does not start",
        fix="remove it, or name a draft that has them",
        upstream=_INIT,
    ),
    Constraint(
        knobs=("chat_template",),
        when=lambda s: names_a_template(s) and uses_jinja(s) is False,
        requires=_is_built_in,
        message="without Jinja, llama-server takes only its built-in chat templates, and {value} is none of them",
        fix="use a name that --help lists, or --jinja with --chat-template-file",
        upstream="common/arg.cpp common_params_parse_ex",
        versions=SOME_VERSIONS,
    ),
    Constraint(
        knobs=("rerank",),
        when=lambda s: s.is_on("rerank"),
        requires=lambda s: not s.is_on("embedding"),
        message="this llama-server refuses --reranking together with --embeddings",
        fix="keep only --reranking",
        upstream="common/arg.cpp common_params_parse_ex",
        versions=Versions(before=(5641,)),
    ),
    Constraint(
        knobs=("ignore_eos",),
        requires=lambda s: not any(map(s.value, ("grammar", "grammar_file", "json_schema", "json_schema_file"))),
        message="from 1.0, llama-server refuses --ignore-eos with a grammar or a JSON schema",
        fix="remove --ignore-eos",
        upstream="common/arg.cpp common_params_parse_ex",
        versions=_NEWEST_ONLY,
    ),
    Constraint(
        knobs=("tools", "agent", "ui_mcp_proxy", "mcp_servers_config", "mcp_servers_json"),
        when=_offers_tools,
        requires=_is_guarded,
        message="from 1.0, llama-server refuses to offer tools or MCP beyond loopback without an API key",
        fix="set LLAMA_API_KEY, or pass --allow-unauthenticated-tools on a trusted network",
        upstream="tools/server/server.cpp",
        versions=_NEWEST_ONLY,
    ),
    *VALUE_CONSTRAINTS,
    *PITFALLS,
)
