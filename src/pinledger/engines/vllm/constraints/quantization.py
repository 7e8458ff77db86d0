"""What vLLM requires of --quantization, given how the checkpoint is stored."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import holds, read
from pinledger.engines.constraints import NOT_DIVISIBLE, SOME_VERSIONS, Constraint, Facts, Versions, divides, known
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.vllm.constraints.choices import is_listed
from pinledger.engines.vllm.constraints.model_kinds import architecture, keys
from pinledger.formats.document import Node, entries_at, items_at, string_at
from pinledger.formulas.tree import Formula, Named, floor

_VERIFY = "config/model.py _verify_quantization"
_SERVED_BY = {
    "awq": ("awq", "awq_marlin", "auto_awq", "cpu_awq", "marlin", "moe_wna16", "ipex"),
    "gptq": ("gptq", "gptq_marlin", "gptq_marlin_24", "auto_gptq", "marlin", "moe_wna16", "ipex", "gptq_bitblas"),
    "fp8": ("fp8", "deepseek_v4_fp8"),
    "compressed-tensors": ("compressed-tensors",),
    "bitsandbytes": ("bitsandbytes",),
}
"""The names that load each kind of checkpoint. Other kinds replace whatever is named."""
_SERVES_ANY = ("gguf", "humming", "none")
_PICK_THEIR_OWN = ("deepseek_v4", "inkling")
_NEEDS_A_CHECKPOINT = (
    "awq|awq_marlin|auto_awq|gptq|gptq_marlin|auto_gptq|moe_wna16|"
    "compressed-tensors|modelopt|modelopt_fp4|modelopt_mxfp8|modelopt_mixed|quark|inc|torchao"
)
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_NAMES_A_SCHEME = re.compile(r"awq|gptq|fp[48]|int[48]|w[48]a|bit|quant|modelopt|quark", re.IGNORECASE)
_REPLACED = re.compile(r"round|modelopt|fp4|mxfp|marlin")
"""Names that people give for the kinds of checkpoint that replace them, or that stand for a kernel."""
_DEPRECATED = "fbgemm_fp8|fp_quant|tpu_int8"


def _scheme(s: Facts) -> dict[str, Node]:
    return entries_at(keys(s).get("quantization_config") or s.model.text.get("quantization_config"))


def _stored_as(s: Facts) -> str:
    """Return the checkpoint's method, or "" if it has none or vLLM works it out some other way."""
    is_special = s.model.type.startswith(_PICK_THEIR_OWN) or "quant_algo" in _scheme(s)
    return "" if is_special else string_at(_scheme(s).get("quant_method")).lower().replace("_tensors", "-tensors")


def _named(s: Facts) -> str:
    return str(read(s, "quantization")).lower()


def _is_mismatched(s: Facts) -> bool:
    return _named(s) not in (*known(_SERVED_BY.get(_stored_as(s))), *_SERVES_ANY)


def _is_unquantized(s: Facts) -> bool:
    """Return whether nothing hints at a quantized checkpoint. Its scheme may be in a file beside the config."""
    nodes = {**keys(s), **s.model.text}
    has_scheme = any(re.search("quant|compress", key) and (entries_at(n) or string_at(n)) for key, n in nodes.items())
    return not has_scheme and bool(architecture(s)) and not _NAMES_A_SCHEME.search(str(read(s, "model")))


def _is_from_the_hub(s: Facts) -> bool:
    return _HUB_NAME.fullmatch(str(read(s, "model"))) is not None


def _computes_in(s: Facts) -> str:
    named = str(read(s, "dtype") or "auto")
    stated = (part.get(key) for part in (keys(s), s.model.text) for key in ("dtype", "torch_dtype"))
    if named == "auto":  # float32 is narrowed to whatever the card prefers
        return next((dtype for dtype in map(string_at, stated) if dtype.endswith("16")), "")
    return {"half": "float16", "float": "float32"}.get(named, named)


def _splits_fp8_blocks(s: Facts) -> bool:
    is_fp8 = _stored_as(s) == "fp8" and len(items_at(_scheme(s).get("weight_block_size"))) == 2
    return is_fp8 and not holds(s, "enable_expert_parallel") and not holds(s, "quantization=humming")


def _whole_blocks(s: Facts, width: Formula | None, ranks: Formula) -> Formula:
    block = string_at(items_at(_scheme(s)["weight_block_size"])[0])
    share = Named("each rank's share of the feed-forward width", floor(known(width) / ranks))
    return divides(int(known(block if block.isdecimal() and int(block) else None)), share)


def _has_experts(s: Facts) -> bool:
    return s.model.number("num_experts", "num_local_experts", "n_routed_experts") is not None


_WITHOUT_A_SCHEME = refuses(
    f"quantization={_NEEDS_A_CHECKPOINT}",
    "--quantization {value} for a model that is not stored that way",
    "serve a quantized checkpoint, or remove the flag",
    "model_executor/model_loader/weight_utils.py get_quant_config",
    when=lambda s: _is_unquantized(s) and _is_from_the_hub(s),
)
_DTYPES = "config/vllm.py _get_quantization_config"

CONSTRAINTS = (
    refuses(
        "quantization",
        "--quantization {value}, since the model's config names another method",
        "remove the flag: vLLM reads the method from the model",
        _VERIFY,
        when=_is_mismatched,
    ),
    refuses(
        "quantization",
        "--quantization {value}, which is not one of its methods",
        "remove the flag: vLLM reads the method from the model",
        _VERIFY,
        since=(),
        rule=VALUE_REFUSED,
        when=lambda s: _is_unquantized(s) and s.settings.is_official and not is_listed(s, "quantization"),
    ),
    Constraint(
        knobs=("quantization",),
        when=lambda s: s.model_config is None and s.settings.is_version_sure and not _REPLACED.search(_named(s)),
        requires=lambda s: is_listed(s, "quantization"),
        message="{value} is not one of vLLM's quantization methods, so it starts only if the checkpoint replaces it",
        fix="remove the flag: vLLM reads the method from the model",
        upstream=f"vllm/{_VERIFY}",
        versions=SOME_VERSIONS,
        effect="likely-refused",
        rule=VALUE_REFUSED,
    ),
    _WITHOUT_A_SCHEME,
    replace(
        _WITHOUT_A_SCHEME, requires=lambda s: not _is_unquantized(s) or _is_from_the_hub(s), effect="likely-refused"
    ),
    needs(
        f"quantization={_DEPRECATED}",
        "allow_deprecated_quantization",
        _VERIFY,
        since=(0, 14),
        when=lambda s: not _scheme(s),
    ),
    refuses(
        "quantization=awq",
        "--quantization awq in anything but float16",
        "remove the flag, so that vLLM picks its Marlin kernel, or add --dtype half",
        _DTYPES,
        before=(0, 23),
        when=lambda s: _stored_as(s) == "awq" and _computes_in(s) in ("bfloat16", "float32"),
    ),
    refuses(
        "dtype=float|float32",
        "float32 for quantized weights",
        "use auto",
        _DTYPES,
        when=lambda s: _stored_as(s) in ("awq", "gptq", "fp8", "mxfp4") or holds(s, "quantization=fp8"),
    ),
    refuses(
        "dtype=half|float16",
        "float16 for MXFP4 weights",
        "use bfloat16",
        _DTYPES,
        when=lambda s: _stored_as(s) == "mxfp4" or holds(s, "quantization=mxfp4"),
    ),
    # These two are not certain: a checkpoint may leave those layers unquantized, and some kernels pad them.
    Constraint(
        knobs=("tensor_parallel_size",),
        when=lambda s: _splits_fp8_blocks(s) and _has_experts(s),
        requires=lambda s: _whole_blocks(
            s,
            s.model.number("moe_intermediate_size", "intermediate_size"),
            s["tensor_parallel_size"] * s["data_parallel_size"],
        ),
        message="these ranks split each expert inside a block of its FP8 weights, which vLLM refuses as it loads them",
        fix="use fewer ranks, or add --enable-expert-parallel",
        upstream="model_executor/layers/quantization/fp8.py Fp8MoEMethod.create_weights",
        versions=Versions(before=(0, 29)),
        effect="likely-refused",
        rule=NOT_DIVISIBLE,
        group="FP8 blocks",
    ),
    Constraint(
        knobs=("tensor_parallel_size",),
        when=lambda s: (
            _splits_fp8_blocks(s)
            and s.model.is_dense
            and s.model.has_plain_attention
            and s.is_several("tensor_parallel_size")
        ),
        requires=lambda s: _whole_blocks(s, s.model.number("intermediate_size"), s["tensor_parallel_size"]),
        message="these ranks split each layer inside a block of its FP8 weights, which vLLM refuses as it loads them",
        fix=NOT_DIVISIBLE.remedy,
        upstream="model_executor/layers/quantization/utils/fp8_utils.py validate_fp8_block_shape",
        versions=SOME_VERSIONS,
        effect="likely-refused",
        rule=NOT_DIVISIBLE,
        group="FP8 blocks",
    ),
    excludes(
        "quantization_config",
        "quantization=fp8|awq|gptq|compressed-tensors|modelopt",
        "config/quantization.py resolve_quantization_config",
        before=(0, 30),
    ),
)
