"""The values whose form SGLang refuses, and the variables that it no longer takes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pinledger.core.quantities import parse_number
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import Condition, Term, parsed, read, term, text
from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.flags import Version
from pinledger.engines.rows import bounded, fails, refuses
from pinledger.engines.sglang.constraints.features import DISAGGREGATED, V1, graph
from pinledger.formulas.tree import Input

_SERVING, _CHECK = "arg_groups/serving_hook.py", "arg_groups/validation_hook.py check_server_args"
_LOG_LEVELS = "notset|debug|info|warn|warning|error|fatal|critical"
_REMOVED = {
    "SGLANG_FLASHINFER_MNNVL_CUTEDSL_AR_FUSION": "--flashinfer-allreduce-fusion-backend cutedsl",
    "SGLANG_SCHEDULER_DECREASE_PREFILL_IDLE": "--enable-prefill-delayer",
    "SGLANG_PREFILL_DELAYER_MAX_DELAY_PASSES": "--prefill-delayer-max-delay-passes",
    "SGLANG_PREFILL_DELAYER_TOKEN_USAGE_LOW_WATERMARK": "--prefill-delayer-token-usage-low-watermark",
    "SGLANG_ROCM_OPT_DSPARK_FP8_LM_HEAD": "--speculative-dspark-lm-head-dtype fp8",
    "SGLANG_USE_CUDA_IPC_TRANSPORT": "--mm-feature-transport",
    "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE": "--engram-config",
    "SGLANG_DSV41_ENGRAM_HOST_TABLE_LAYOUT": "--engram-config",
    "SGLANG_OPT_DSV41_ENGRAM_PEER_SHARDS": "--engram-config",
    "SGLANG_DISAGGREGATION_SAMPLING_MASK_MAX_TOKENS": "--sampling-mask-max-tokens",
    "SGLANG_DISABLE_CONSECUTIVE_PREFILL_OVERLAP": "SGLANG_DISABLE_OVERLAP_AFTER_PREFILL",
    "SGLANG_OPT_SWA_RELEASE_LEAF_LOCK_AFTER_WINDOW": "SGLANG_OPT_RELEASE_PREFILL_SWA",
    "SYNC_TOKEN_IDS_ACROSS_TP": "SGLANG_SYNC_TOKEN_IDS_ACROSS_TP",
    "SGLANG_K31_DECODE_MOE": "SGLANG_USE_CUDA_MXFP4_DECODE_MOE",
    "SGLANG_ROCM_K3_KDA_FUSED_BACKEND": "SGLANG_USE_HIP_K3_KDA_FUSED_BACKEND",
    "SGLANG_K3_FLYDSL_SOURCE": "SGLANG_USE_HIP_K3_FLYDSL_SOURCE",
    "SGLANG_AITER_MLA_DCP_DECODE_BACKEND": "SGLANG_AITER_MLA_DECODE_BACKEND",
    "SGLANG_EPLB_ROCM_P2P_BATCH_CHUNK_SIZE": "SGLANG_EPLB_P2P_BATCH_CHUNK_SIZE",
    "SGLANG_USE_TRITON_ROUTER_SUM": "SGLANG_USE_CUSTOM_ROUTER_SUM",
}
"""The variables with which SGLang 1.0 does not start, and what takes the place of each."""
_REMOVED |= {
    f"SGL_{name}": f"SGLANG_{name}"
    for name in (
        *("CHUNKED_PREFIX_CACHE_THRESHOLD", "CPU_QUANTIZATION", "DG_CACHE_DIR", "DG_USE_NVRTC", "ENABLE_JIT_DEEPGEMM"),
        *("FORCE_SHUTDOWN", "JIT_DEEPGEMM_PRECOMPILE", "USE_DEEPGEMM_BMM", "DSA_TOPK_ROW_SPLIT"),
    )
}
_WITHOUT_SUCCESSOR = re.compile(
    r"SGLANG_(ENABLE_CP_V2|TRACE_QWEN35_FINAL_NORM|OPT_SM120_MTP_ROUTER_TOP22|DSPARK_(FAST|FOLDED)_SAMPLING|USE_SGL_XPU"
    r"|Q35MF_(BK_VEC_COPY|MKH_N3[BC]|EDGE_(CHAIN_TREE|SPARSE_VERIFY_SAMPLING|PACKED_VERIFY_BCAST|MULTIHOST_TCP"
    r"|SHM_SYNC(_MULTIHOST)?)))"
)


def _removed(s: Facts) -> list[str]:
    return [name for name in s.settings.launch.env if name in _REMOVED or _WITHOUT_SUCCESSOR.fullmatch(name)]


def _sets_removed_variable(s: Facts) -> bool:
    for name in (names := _removed(s)):
        value = s.settings.launch.env[name]
        s.consulted.append(Input(name, "", value.span, "knob"))
    return bool(names)


def _name_removed_variables(s: Facts) -> str:
    each = (f"{name} (now {_REMOVED[name]})" if name in _REMOVED else name for name in _removed(s))
    return f"from 1.0, SGLang does not start while this is set: {', '.join(each)}"


def _is_bucket_rule(words: list[str]) -> bool:
    numbers = [found for word in words[1:] if (found := parse_number(word)) is not None]
    if len(numbers) != len(words) - 1:
        return False
    if words[0] == "tse":
        return len(numbers) == 3 and numbers[0] > 0 and numbers[1] > 1 and words[3].isdigit() and numbers[2] > 0
    if words[0] == "custom" or words[0] == "customer":
        return len(set(numbers)) == len(numbers) > 0 and min(numbers) >= 0
    return words == ["default"]


def _buckets(knob: str) -> Constraint:
    return fails(
        knob,
        f"SGLang cannot make buckets from {term(knob).text} {{value}}",
        "write `default`, `custom VALUE...` or `tse MIDDLE BASE COUNT`",
        _CHECK,
        when=lambda s: not _is_bucket_rule(text(s, knob).split()),
    )


def _malformed(path: str, form: str, is_right: Callable[[Any], bool], upstream: str, since: Version) -> Constraint:
    """Return the row by which the JSON at `path` has some form."""
    return refuses(
        f"{path}?",
        f"{term(path).text} unless it is {form}",
        VALUE_REFUSED.remedy,
        upstream,
        since=since,
        rule=VALUE_REFUSED,
        when=lambda s: not is_right(read(s, path) if "." in path else parsed(text(s, path))),
    )


def _is_object(value: Any) -> bool:
    return value is None or isinstance(value, dict)


def _is_words(value: Any) -> bool:
    return value is None or (isinstance(value, list) and all(isinstance(word, str) for word in value))


def _names_a_device(knob: str, is_read: Term) -> Constraint:
    return refuses(
        term(f"{knob}?") & is_read,
        f"{term(knob).text} without a device",
        "name one, or remove the flag",
        "arg_groups/validation_hook.py validate_ib_devices",
        since=(0, 5, 10),
        when=lambda s: not text(s, knob).strip(" ,{}"),
    )


def _cannot_publish_load(s: Facts) -> bool:
    if not text(s, "kv_events_config").lstrip().startswith("{"):
        return True
    own, events = text(s, "load_publish_endpoint"), text(s, "kv_events_config.endpoint", "tcp://*:5557")
    return not events.startswith("tcp://") or not re.match(
        r"tcp://(\*|0\.0\.0\.0|\[::\]):", events if own.lower() == "auto" else own
    )


CONSTRAINTS = (
    fails(
        Condition("", _sets_removed_variable),
        _name_removed_variables,
        "unset it",
        "arg_groups/validation_hook.py validate_removed_options",
        since=V1,
        rule=VALUE_REFUSED,
    ),
    fails(
        f"log_level!={_LOG_LEVELS}",
        "{value} is not one of Python's log levels, so SGLang does not start",
        "use debug, info, warning or error",
        "server_args.py prepare_server_args",
    ),
    refuses(
        "enable_strict_thinking&enable_strict_thinking!=true|false",
        "--enable-strict-thinking {value}",
        "write true or false, or nothing",
        "arg_groups/fields/serving.py _parse_strict_thinking",
        since=V1,
    ),
    refuses(
        "gc_threshold?",
        "more than three numbers in --gc-threshold",
        "give one for each generation",
        _CHECK,
        when=lambda s: len(text(s, "gc_threshold").split()) > 3,
    ),
    _buckets("prompt_tokens_buckets"),
    _buckets("generation_tokens_buckets"),
    refuses(
        "load_publish_endpoint!=off&kv_events_config",
        "to publish its load unless --kv-events-config is JSON with a TCP endpoint, and its own has a wildcard host",
        "use an endpoint such as tcp://*:5600",
        "arg_groups/validation_hook.py check_load_publish_args",
        when=_cannot_publish_load,
    ),
    refuses(
        "preferred_sampling_params.watermark?",
        "a watermark in --preferred-sampling-params",
        "use --watermark-config",
        _SERVING,
        since=(0, 5, 22),
    ),
    refuses(
        " ".join(
            f"cuda_graph_config.{phase}.backend!=full|breakable|disabled|tc_piecewise"
            for phase in ("decode", "prefill")
        ),
        "an unknown backend in --cuda-graph-config",
        "use full, breakable or disabled",
        "arg_groups/cuda_graph_hook.py validate_cuda_graph_config",
    ),
    refuses(
        graph("decode", "tc_piecewise") | graph("prefill", "tc_piecewise"),
        "tc_piecewise, which it has removed",
        "use breakable",
        "model_executor/cuda_graph_config.py",
        since=(0, 5, 22),
        when=term("cuda_graph_config?"),
    ),
    *(
        _malformed(f"mm_process_config{inner}", "a JSON object", _is_object, _SERVING, (0, 5, 11))
        for inner in ("", ".image", ".video", ".audio")
    ),
    _malformed("default_chat_template_kwargs", "a JSON object", _is_object, _SERVING, (0, 5, 16)),
    _malformed("sidecar_args", "a JSON list of strings", _is_words, _SERVING, (0, 5, 16)),
    bounded("uocr_doc_page_window", "at least 1", "configs/unlimited_ocr_v2.py"),
    bounded("uocr_max_page_tokens", "at least 0", "configs/unlimited_ocr_v2.py"),
    _names_a_device("disaggregation_ib_device", DISAGGREGATED.unless("disaggregation_transfer_backend!=mooncake")),
    _names_a_device("mooncake_ib_device", "elastic_ep_backend=mooncake"),
    refuses(
        "paged_experts_num_resident!=auto",
        "--paged-experts-num-resident {value}",
        "write auto, or a count above 0",
        "arg_groups/fields/exec_.py _paged_experts_num_resident",
        rule=VALUE_REFUSED,
        when=lambda s: not re.fullmatch(r"\s*\+?0*[1-9][0-9_]*\s*", text(s, "paged_experts_num_resident")),
    ),
)
