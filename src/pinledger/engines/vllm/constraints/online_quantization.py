"""What vLLM requires of --quantization-config, by which it quantizes a model as it loads it."""

from __future__ import annotations

import re
import warnings

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import entries, read
from pinledger.engines.constraints import Facts
from pinledger.engines.rows import excludes, refuses

_CONFIG, _LAYERS = "quantization_config", ("linear", "moe")
_SHORTHANDS = (
    *("fp8_per_tensor", "fp8_per_block", "fp8_per_channel", "mxfp8", "mxfp4", "mxfp4_hadamard32", "lut_b_moe"),
    *("int8_per_channel_weight_only", "nvfp4_per_token", "nvfp4_weight_only"),
)
_SCHEMES = (
    *("fp8_per_tensor_static", "fp8_per_tensor_dynamic", "fp8_per_token", "fp8_per_channel_static", "lut_b"),
    *("fp8_per_block_static", "fp8_per_block_dynamic", "mxfp8", "mxfp4", "nvfp4_per_token"),
    *("int8_per_channel_static", "int8_per_group_32", "int4_per_group_32", "int4_per_group_32_asym"),
)
"""These two hold the names of every release, so a name that only another release has is not stopped."""


def _names_no_scheme(s: Facts) -> bool:
    specs = [read(s, f"{_CONFIG}.{layers}") for layers in _LAYERS]
    parts = [read(s, f"{_CONFIG}.{layers}.{part}") for layers in _LAYERS for part in ("weight", "activation")]
    has_unknown_spec = any(isinstance(spec, str) and spec not in (*_SHORTHANDS, *_SCHEMES) for spec in specs)
    return has_unknown_spec or any(part not in (None, *_SCHEMES) for part in parts)


def _has_odd_hadamard_size(s: Facts) -> bool:
    sizes = (read(s, f"{_CONFIG}.{layers}.hadamard_size") for layers in _LAYERS)
    return any(isinstance(size, int) and (size < 0 or size.bit_count() != 1) for size in sizes)


def _has_malformed_targets(s: Facts) -> bool:
    targets = read(s, f"{_CONFIG}.targets")
    return not isinstance(targets, dict) or any(
        type(to) is not dict and to not in _SHORTHANDS for to in targets.values()
    )


def _has_broken_pattern(s: Facts) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            for pattern in entries(s, f"{_CONFIG}.targets"):
                if pattern.startswith("re:"):
                    re.compile(pattern[3:])
    except (re.error, OverflowError, RecursionError):
        return True
    return False


CONSTRAINTS = (
    refuses(
        _CONFIG,
        "a scheme in --quantization-config that it does not know",
        "use one such as fp8_per_block, or fp8_per_block_static for a weight",
        "config/quantization.py _coerce_quant_key",
        since=(0, 22),
        rule=VALUE_REFUSED,
        when=_names_no_scheme,
    ),
    refuses(
        f"{_CONFIG}.linear=int8_per_channel_weight_only",
        "int8_per_channel_weight_only for linear layers",
        "give it for moe only",
        "config/quantization.py _coerce_spec",
        since=(0, 22),
        before=(0, 23),
        rule=VALUE_REFUSED,
    ),
    refuses(
        _CONFIG,
        "a hadamard_size that is no power of two",
        "correct the value",
        "config/quantization.py _check_hadamard_size",
        since=(0, 34),
        rule=VALUE_REFUSED,
        when=_has_odd_hadamard_size,
    ),
    refuses(
        "quantization=mxfp4_hadamard32",
        "another weight scheme for --quantization {value}",
        "remove linear.weight from --quantization-config",
        "config/quantization.py merge_quantization_config",
        when=lambda s: read(s, f"{_CONFIG}.linear.weight") not in (None, "mxfp4"),
    ),
    excludes(
        f"{_CONFIG}.targets?",
        f"{_CONFIG}.linear? {_CONFIG}.moe?",
        "config/quantization.py _validate_targets_exclusivity",
        since=(0, 30),
    ),
    refuses(
        f"{_CONFIG}.targets?",
        "quantization targets that do not map each pattern to a scheme",
        'write {"PATTERN": "fp8_per_block"}',
        "config/quantization.py _validate_targets",
        since=(0, 30),
        rule=VALUE_REFUSED,
        when=_has_malformed_targets,
    ),
    refuses(
        f"{_CONFIG}.targets?",
        "a quantization target that is no regular expression after re:",
        "correct the pattern",
        "config/quantization.py _validate_targets",
        since=(0, 30),
        rule=VALUE_REFUSED,
        effect="likely-refused",  # vLLM's `regex` package takes more than `re` does
        when=_has_broken_pattern,
    ),
)
