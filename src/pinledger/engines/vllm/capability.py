"""The types and quantization methods that vLLM refuses on older NVIDIA cards."""

from __future__ import annotations

from fractions import Fraction

from pinledger.engines.constraints import CARD_TOO_OLD, SOME_VERSIONS, Constraint, Facts, Versions, known
from pinledger.engines.flags import Version
from pinledger.engines.settings import since
from pinledger.formats.document import string_at

_LEAST: dict[str, dict[Version, int]] = {
    **{method: {(): 80, (0, 14): 75} for method in ("fp8", "awq_marlin", "gptq_marlin")},
    **{method: {(): 80} for method in ("mxfp4", "gpt_oss_mxfp4", "fbgemm_fp8", "experts_int8")},
    **{method: {(): 70} for method in ("bitsandbytes", "compressed-tensors", "moe_wna16")},
    "awq": {(): 75},
    "modelopt FP8": {(): 89, (0, 27): 80},
    "modelopt NVFP4": {(): 100, (0, 9): 80, (0, 14): 75},
    "modelopt MXFP8": {(): 100, (0, 20): 80},
    "modelopt MIXED_PRECISION": {(): 89, (0, 24): 75},
}
"""What each method's `get_min_capability` returns, from each release on. Marlin's kernels account for the low ones."""


def _least_for_quantization(s: Facts) -> Fraction:
    scheme = None if s.model_config is None else s.model_config.top.get("quantization_config")
    stated, chosen = string_at(scheme, "quant_method"), s.value("quantization")
    s.has("model")
    method = str(chosen or stated)
    if stated.startswith("modelopt"):
        method = f"modelopt {string_at(scheme, 'quant_algo')}"
    elif method == "gptq_marlin" and since(s.settings, 0, 22):
        method = "gptq"  # from here on, one class picks the kernel
    rows = known(_LEAST.get(method))
    return Fraction([least for first, least in rows.items() if since(s.settings, *first)][-1], 10)


def _takes_bfloat16_from_model(s: Facts) -> bool:
    parts = (s.model.top, s.model.text)
    stated = next((word for part in parts if (word := string_at(part.get("torch_dtype")))), "")
    return s.value("dtype") in (None, "auto") and not s.settings.unresolved and s.has("model") and stated == "bfloat16"


CONSTRAINTS = (
    Constraint(
        knobs=("dtype",),
        when=lambda s: s.value("dtype") == "bfloat16",
        requires=lambda s: s.capability >= 8,
        message="bfloat16 needs compute capability {right}, and the card has {left}, so vLLM does not start",
        fix="use --dtype half",
        upstream="platforms/cuda.py check_if_supports_dtype",
        rule=CARD_TOO_OLD,
    ),
    Constraint(
        knobs=(),
        when=_takes_bfloat16_from_model,
        requires=lambda s: s.capability >= 8,
        message="the model's bfloat16 needs compute capability {right}, and the card has {left}, "
        "so vLLM does not start",
        fix="use --dtype half, or vLLM 0.9 or later, which falls back to it",
        upstream="worker/worker.py _check_if_gpu_supports_dtype",
        versions=Versions(before=(0, 9)),
        rule=CARD_TOO_OLD,
    ),
    Constraint(
        knobs=(),
        requires=lambda s: s.capability >= _least_for_quantization(s),
        message="the model's quantization needs compute capability {right}, and the card has {left}, "
        "so vLLM does not start",
        fix="use a model that is quantized another way, such as GPTQ",
        upstream="config/vllm.py _get_quantization_config",
        versions=SOME_VERSIONS,
        rule=CARD_TOO_OLD,
    ),
)
