"""What vLLM requires of the kernels and back ends that a deployment picks."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, entries, holds, read
from pinledger.engines.constraints import NOT_DIVISIBLE, Facts, known
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.settings import figure
from pinledger.engines.vllm.constraints.model_kinds import is_generative, keys
from pinledger.formats.document import entries_at

_POST_INIT, _PASSTHROUGH = "config/vllm.py __post_init__", "config/kernel.py bind_passthrough_all2all_backend"
_DEEP_GEMM = "flashinfer_moe_ep_mega_deep_gemm"
_DISPATCHING = f"flashinfer_moe_ep_cutedsl|{_DEEP_GEMM}"
_OPS = ("rms_norm", "fused_add_rms_norm", "gelu_and_mul_sparse", "rotary_embedding", "rotary_embedding_query_only")


def _moe_backend(names: str) -> str:
    return f"moe_backend={names} kernel_config.moe_backend={names}"


def _has_own_all2all(s: Facts) -> bool:
    return read(s, "all2all_backend") not in (None, "allgather_reducescatter", "passthrough", "naive", "pplx")


def _is_stored_quantized(s: Facts) -> bool:
    return bool(entries_at(keys(s).get("quantization_config")))


def _orders_an_op_twice(s: Facts) -> bool:
    return any(holds(s, f"ir_op_priority.{op}") and holds(s, f"kernel_config.ir_op_priority.{op}") for op in _OPS)


def _orders_by_no_names(s: Facts) -> bool:
    orders = (order for order in entries(s, "ir_op_priority").values() if isinstance(order, list))
    return not all(isinstance(name, str) for order in orders for name in order)


def _spreads_experts_unevenly(s: Facts) -> bool:
    experts = known(figure(s.model.number("num_experts", "num_local_experts", "n_routed_experts")))
    ranks = 1
    for kind in ("tensor", "data", "prefill_context"):
        ranks *= count(s, f"{kind}_parallel_size", 1)
    return is_generative(s) and (experts + count(s, "eplb_config.num_redundant_experts")) % ranks > 0


CONSTRAINTS = (
    refuses(
        "attention_backend=TORCH_SDPA attention_config.backend=TORCH_SDPA",
        "TORCH_SDPA anywhere but in a multimodal encoder",
        "use another back end, or --mm-encoder-attn-backend",
        "config/attention.py __post_init__",
        since=(0, 35),
        rule=VALUE_REFUSED,
    ),
    needs(
        "attention_config.minimax_m3_indexer_cp",
        "attention_config.indexer_kv_dtype=auto|bf16|fp8|fp8_e4m3",
        "config/attention.py __post_init__",
        since=(0, 33),
        when=lambda s: holds(s, "attention_config.indexer_kv_dtype"),
    ),
    excludes(
        "enable_lora",
        f"moe_backend={_DISPATCHING}|deep_gemm_mega_moe|aiter_mega_moe",
        "config/lora.py verify_with_kernel_config",
        since=(0, 33),
    ),
    refuses(
        f"moe_backend={_DISPATCHING}",
        "--moe-backend {value}, which dispatches by itself, with this --all2all-backend",
        "remove --all2all-backend",
        _PASSTHROUGH,
        since=(0, 32),
        when=_has_own_all2all,
    ),
    needs("all2all_backend=passthrough", _moe_backend(_DISPATCHING), _PASSTHROUGH, since=(0, 35)),
    refuses(
        f"moe_backend={_DEEP_GEMM}",
        "--moe-backend {value} for any model but DeepSeek-V4",
        "remove the flag",
        "config/kernel.py validate_flashinfer_moe_ep_model",
        since=(0, 29),
        when=is_generative,
    ),
    refuses(
        "all2all_backend=moonep",
        "--all2all-backend {value} for anything but unquantized bfloat16",
        "use another back end",
        _POST_INIT,
        when=lambda s: holds(s, "quantization", "dtype=half|float16|float|float32") or _is_stored_quantized(s),
    ),
    refuses(
        "enable_eplb",
        "experts and redundant experts that its ranks cannot share evenly",
        "change num_redundant_experts, or remove it",
        "config/model.py verify_eplb_config",
        since=(0, 35),
        rule=NOT_DIVISIBLE,
        when=_spreads_experts_unevenly,
    ),
    refuses(
        "ir_op_priority",
        "an op's priority in both --ir-op-priority and --kernel-config",
        "keep one of them",
        "engine/arg_utils.py create_engine_config",
        when=_orders_an_op_twice,
    ),
    refuses(
        "ir_op_priority",
        "an op's priority that lists something other than names",
        "put each name in quotes",
        "config/kernel.py _to_list_str",
        rule=VALUE_REFUSED,
        when=_orders_by_no_names,
    ),
    refuses(
        "monokernel",
        "--monokernel with another decode_backend in --additional-config",
        "remove one of them",
        "config/vllm.py _resolve_specialized_decode_switch",
        since=(0, 35),
        when=lambda s: read(s, "additional_config.decode_backend") not in (None, "latency_specialized"),
    ),
)
