"""What llama-server's settings say about which layers and tensors go to a GPU."""

from __future__ import annotations

import re

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.quantities import Quantity
from pinledger.engines.llama_cpp.weights import DENSE_FFN, EXPERTS, Override
from pinledger.engines.settings import Settings, figure, setting, since
from pinledger.formulas.tree import Formula, KnobFormat, lift, maximum, minimum
from pinledger.formulas.values import Unknown
from pinledger.models.lock_file import LONGEST_LIST

_OFFLOADS_BY_DEFAULT = 6402
_MAY_OFFLOAD_BY_DEFAULT = 6192
_OUTPUT_FIRST = 7700
_OUTPUT_LAST_BEFORE = 7328
"""Between these two builds, the output began to count as the first layer that is offloaded, and not the last."""
_GPU_BUFFER = re.compile(r"(?:CUDA|ROCm|Vulkan|SYCL|MUSA|MTL)[0-9]+")
_COUNT = re.compile(r"\+?[0-9]{1,9}")


class OffloadKnobs(Struct, frozen=True):
    """The knobs that place one model."""

    layers: str
    overrides: str
    cpu_moe: str
    n_cpu_moe: str
    device: str
    n_cpu_ffn: str = ""


MODEL = OffloadKnobs("n_gpu_layers", "override_tensor", "cpu_moe", "n_cpu_moe", "device", "n_cpu_ffn")
DRAFT = OffloadKnobs(
    "spec_draft_ngl", "spec_draft_override_tensor", "spec_draft_cpu_moe", "spec_draft_n_cpu_moe", "spec_draft_device"
)


class Offload(Struct, frozen=True):
    """The part of one model that is offloaded. The output counts as the layer after the last."""

    first: Formula | None
    """The first layer on a GPU, or None where all are and no knob could change that."""
    last: Formula
    cpu_experts: Formula | None
    """The layers below this keep their experts on the host."""
    overrides: list[Override]


def read_offload(settings: Settings, knobs: OffloadKnobs, depth: int) -> Offload | Unknown | None:
    """Return what is offloaded of a model with `depth` layers, before `--fit`. None stands for nothing at all."""
    for name in (knobs.layers, knobs.overrides, knobs.cpu_moe, knobs.n_cpu_moe, knobs.n_cpu_ffn, knobs.device):
        if isinstance(value := setting(settings, name), Unknown) and settings.knobs[name].origin != "engine-default":
            return value
    layers = settings.knobs.get(knobs.layers)
    count = figure(layers)
    if count == 0 or setting(settings, knobs.device) == "none":
        return None
    if count is None and not since(settings, _OFFLOADS_BY_DEFAULT):
        is_unclear = since(settings, _MAY_OFFLOAD_BY_DEFAULT)
        return Unknown("the default of --n-gpu-layers changed at about this build") if is_unclear else None
    overrides, cpu_experts = _overrides(settings, knobs), _layer_count(settings, knobs.n_cpu_moe, depth)
    if isinstance(overrides, Unknown):
        return overrides
    if layers is None or count is None or count < 0:
        return Offload(None, lift(depth), cpu_experts, overrides)
    layers = replace(layers, format=layers.format and replace(layers.format, minimum=1, maximum=max(count, depth + 1)))
    skipped = depth if not since(settings, _OUTPUT_LAST_BEFORE) else depth + 1
    last = lift(depth) if since(settings, _OUTPUT_FIRST) else maximum(depth - 1, minimum(layers - 1, depth))
    return Offload(maximum(skipped - layers, 0), last, cpu_experts, overrides)


def leaves_layers_to_fit(settings: Settings) -> bool:
    """Return whether `--fit` may move layers to the host. It gives up once any of them is placed by a flag."""
    layers = settings.knobs.get(MODEL.layers)
    is_auto = layers is None or layers.origin == "engine-default" or layers.value == "auto" or figure(layers) == -1
    counts = [*_counts(settings, MODEL.n_cpu_moe), *_counts(settings, MODEL.n_cpu_ffn)]
    is_placed = _words(settings, MODEL.overrides) or setting(settings, MODEL.cpu_moe) is True or any(counts)
    fits = setting(settings, "fit") not in (None, False) and setting(settings, "split_mode") != "tensor"
    return fits and is_auto and not is_placed


def _words(settings: Settings, name: str) -> list[str]:
    """Return the items of a flag that may be repeated. Its variable adds to them, and is not replaced."""
    value, variable = setting(settings, name), settings.launch.env.get(f"LLAMA_ARG_{name.upper()}")
    texts = [variable.value if variable is not None else "", value if isinstance(value, str) else ""]
    return list(dict.fromkeys(" ".join(texts).replace(",", " ").split()))


def _counts(settings: Settings, name: str) -> list[int]:
    return [int(found[0]) for word in _words(settings, name) if (found := _COUNT.match(word))]


def _layer_count(settings: Settings, name: str, depth: int) -> Formula | None:
    """Return the layers that a flag such as `--n-cpu-moe` covers. A fix may raise it, if it is given once."""
    counts, knob = _counts(settings, name), settings.knobs.get(name)
    if len(counts) != 1 or knob is None:
        return lift(max(counts)) if counts else None
    return replace(knob, value=Quantity.of(counts[0]), format=KnobFormat(name, maximum=max(depth, *counts)))


def _overrides(settings: Settings, knobs: OffloadKnobs) -> list[Override] | Unknown:
    """Return the overrides, of which the first that matches a tensor counts.

    Where flags disagree about a tensor, it is taken to stay on the host, whichever of them comes first.
    """
    patterns = [(EXPERTS, "CPU")] if setting(settings, knobs.cpu_moe) is True else []
    if dense := max(_counts(settings, knobs.n_cpu_ffn), default=0):
        patterns.append((rf"blk\.({'|'.join(map(str, range(min(dense, LONGEST_LIST))))}){DENSE_FFN}", "CPU"))
    patterns += [(word.partition("=")[0], word.partition("=")[2]) for word in _words(settings, knobs.overrides)]
    unreadable = Unknown("a pattern of --override-tensor cannot be read")
    # Python reads a class such as [[:digit:]] differently.
    if any("[[" in pattern or not buffer for pattern, buffer in patterns):
        return unreadable
    try:
        return [Override(re.compile(pattern), bool(_GPU_BUFFER.fullmatch(buffer))) for pattern, buffer in patterns]
    except (re.error, OverflowError, RecursionError):
        return unreadable
