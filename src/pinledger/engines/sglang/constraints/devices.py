"""The settings that SGLang refuses because of the kind of device that it runs on."""

from __future__ import annotations

from pinledger.engines.conditions import (
    conflict,
    on,
    one_of,
    other_than,
)
from pinledger.engines.sglang.constraints.features import (
    NVIDIA_CARD,
    SPECULATION,
    backend_other_than,
    enforced_in,
)

_MLU = one_of("device", "mlu")
# Each is for another vendor's devices: the place that says so, and the setting.
_NOT_FOR_NVIDIA = (
    ("kernel_plugins/amd/binding.py", on("enable_amd_monokernel")),
    ("arg_groups/kv_cache_hook.py", one_of("kv_cache_dtype", "int8")),
    ("arg_groups/kv_cache_hook.py", on("indexer_kv_cache_dtype")),
    ("arg_groups/moe_hook.py", one_of("moe_a2a_backend", "ascend_ops")),
    ("arg_groups/serving_hook.py", on("enable_dsa_fp4_indexer")),
    ("arg_groups/validation_hook.py", on("enable_quant_communications")),
    ("arg_groups/validation_hook.py", one_of("model_impl", "mindspore")),
    ("arg_groups/validation_hook.py", one_of("sampling_backend", "intel_xpu")),
    ("arg_groups/validation_hook.py", one_of("lora_backend", "intel_xpu")),
)

ROWS = [
    *(row for place, this in _NOT_FOR_NVIDIA for row in enforced_in(place, conflict(this, NVIDIA_CARD, since=()))),
    *enforced_in(
        "arg_groups/platform_hook.py",
        conflict(
            _MLU,
            other_than("quantization", "unquant"),
            SPECULATION,
            other_than("sampling_backend", "pytorch"),
            backend_other_than("mlu", "triton"),
            since=(1, 0),
        ),
    ),
]
