"""What vLLM requires of its compilation, CUDA graph and kernel settings."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, read
from pinledger.engines.constraints import Facts, known
from pinledger.engines.rows import excludes, needs, refuses

_POST_INIT, _SIZES = "config/compilation.py __post_init__", "config/vllm.py _set_cudagraph_sizes"
_GIVEN_TWICE = {
    "attention_backend": "attention_config.backend",
    "cudagraph_capture_sizes": "compilation_config.cudagraph_capture_sizes",
    "max_cudagraph_capture_size": "compilation_config.max_cudagraph_capture_size",
    "enable_flashinfer_autotune": "kernel_config.enable_flashinfer_autotune",
}
_LARGEST = "max_cudagraph_capture_size? compilation_config.max_cudagraph_capture_size?"
_SMALLEST_BUDGET = 2048
_BY_PHASE = (
    "compilation_config.prefill_cudagraph_capture_token_sizes? "
    "compilation_config.max_prefill_cudagraph_capture_tokens? "
    "compilation_config.decode_cudagraph_capture_request_sizes? "
    "compilation_config.max_decode_cudagraph_capture_requests?"
)
_ATTENTION_OPS = (
    "unified_attention_with_output unified_mla_attention_with_output mamba_mixer2 short_conv zaya_cca "
    "qwen4_exp_ple_short_conv qwen4_exp_qsa_with_output qwen4_exp_qsa_prepare_with_output linear_attention "
    "qwen_gdn_attention_core qwen_gdn_attention_core_fused_norm_packed qwen_gdn_attention_core_fused_norm_rocm "
    "gdn_attention_core_xpu olmo_hybrid_gdn_full_forward nemotron_shortcut_gdp nemotron_shortcut_sdsa_indexer "
    "sparse_attn_indexer rocm_aiter_sparse_attn_indexer deepseek_v4_attention hpc_rope_norm_forward "
    "step5_csa_attention "
)


def _custom_ops(s: Facts) -> list[str]:
    ops = read(s, "compilation_config.custom_ops")
    return [*map(str, known(ops if isinstance(ops, list) else None))]


def _captures_graphs(s: Facts) -> bool:
    is_changed = holds(s, "compilation_config.cudagraph_mode=NONE|0", "compilation_config.mode=0|1|2|NONE")
    return not is_changed and not holds(s, "enforce_eager", "optimization_level=0")


def _largest(s: Facts) -> int:
    flag = "max_cudagraph_capture_size"
    return count(s, flag if s.has(flag) else _GIVEN_TWICE[flag])


def _ends_elsewhere(s: Facts) -> bool:
    """Return whether the listed sizes end at another size than the largest that is named."""
    listed = read(s, "compilation_config.cudagraph_capture_sizes") or (read(s, "cudagraph_capture_sizes") or "").split()
    sizes = [int(size) for size in map(str, listed if isinstance(listed, list) else ()) if size.isdecimal()]
    # Sizes above the token budget are dropped first.
    return bool(sizes) and _largest(s) != max(sizes) <= count(s, "max_num_batched_tokens", _SMALLEST_BUDGET)


def _has_unknown_compile_size(s: Facts) -> bool:
    sizes = read(s, "compilation_config.compile_sizes")
    return isinstance(sizes, list) and any(
        isinstance(size, str) and size != "cudagraph_capture_sizes" for size in sizes
    )


def _splits_at_all_attention(s: Facts) -> bool:
    ops = read(s, "compilation_config.splitting_ops")
    is_compiled = not holds(s, "enforce_eager", "optimization_level=0", "compilation_config.mode!=3|VLLM_COMPILE")
    return is_compiled and isinstance(ops, list) and all(f"vllm::{op}" in ops for op in _ATTENTION_OPS.split())


CONSTRAINTS = (
    refuses(
        "compilation_config.pass_config.fuse_attn_quant&!compilation_config.use_inductor_graph_partition",
        "fuse_attn_quant while splitting_ops has every attention op",
        "empty splitting_ops, or switch on use_inductor_graph_partition",
        "config/compilation.py set_splitting_ops_for_attn_fusion",
        since=(0, 35),
        when=_splits_at_all_attention,
    ),
    excludes(
        _BY_PHASE,
        f"{_LARGEST} cudagraph_capture_sizes? compilation_config.cudagraph_capture_sizes?",
        "config/vllm.py _split_cudagraph_capture_sizes",
        since=(0, 35),
        effect="likely-refused",  # unless both describe the same graphs
        when=_captures_graphs,
    ),
    *(
        excludes(f"{flag}?", f"{key}?", "engine/arg_utils.py create_engine_config")
        for flag, key in _GIVEN_TWICE.items()
    ),
    refuses(
        "compilation_config.custom_ops",
        "a custom op that is not all or none, and has no + or - before it",
        "write +name or -name",
        _POST_INIT,
        since=(0, 11),
        rule=VALUE_REFUSED,
        when=lambda s: any(op[:1] not in "+-" and op not in ("all", "none") for op in _custom_ops(s)),
    ),
    refuses(
        "compilation_config.custom_ops",
        "both all and none in custom_ops",
        "keep one of them",
        _POST_INIT,
        when=lambda s: {"all", "none"} <= set(_custom_ops(s)),
    ),
    needs(
        "compilation_config.backend",
        "compilation_config.backend=eager|inductor",
        _POST_INIT,
        since=(0, 11, 1),
        when=lambda s: holds(s, "compilation_config.mode=3|VLLM_COMPILE"),
    ),
    refuses(
        "cudagraph_capture_sizes",
        "--cudagraph-capture-sizes {value}",
        "write whole numbers, each as an argument of its own",
        "engine/arg_utils.py collection_to_kwargs",
        rule=VALUE_REFUSED,
        when=lambda s: (
            not all(size.lstrip("-").isdecimal() for size in str(read(s, "cudagraph_capture_sizes")).split())
        ),
    ),
    refuses(
        _LARGEST,
        "a largest CUDA graph size below 1",
        "raise it, or add --enforce-eager",
        _SIZES,
        since=(0, 11, 1),
        before=(0, 34),
        when=lambda s: _largest(s) < 1 and _captures_graphs(s),
    ),
    refuses(
        _LARGEST,
        "a largest CUDA graph size that is not the largest of the sizes listed",
        "keep only the list",
        _SIZES,
        since=(0, 11, 1),
        when=lambda s: _ends_elsewhere(s) and _captures_graphs(s),
    ),
    refuses(
        "compilation_config.cudagraph_capture_sizes=[]",
        "an empty list of CUDA graph sizes",
        "list one, or add --enforce-eager",
        _SIZES,
        since=(0, 11, 1),
        when=_captures_graphs,
    ),
    refuses(
        "compilation_config.compile_sizes",
        "a compile size that is neither a number nor cudagraph_capture_sizes",
        "correct the list",
        "config/compilation.py post_init_cudagraph_sizes",
        since=(0, 11, 1),
        rule=VALUE_REFUSED,
        when=_has_unknown_compile_size,
    ),
    refuses(
        "compilation_config.custom_ops",
        "a custom op that is both turned on and off",
        "keep one of them",
        _POST_INIT,
        since=(0, 27),
        when=lambda s: any(f"-{op[1:]}" in _custom_ops(s) for op in _custom_ops(s) if op[:1] == "+"),
    ),
)
