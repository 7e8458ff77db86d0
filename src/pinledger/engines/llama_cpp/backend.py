"""Which GPUs llama-server uses, and what it does when they are too small."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from itertools import accumulate, pairwise

from pinledger.engines.devices import shows_wsl
from pinledger.engines.images import parse_image
from pinledger.engines.settings import Settings, figure, is_given, setting
from pinledger.formulas.values import Unknown

_CPU_TAG = re.compile(r"(?:server|full|light)(?:-b[0-9]+)?")
_OVERCOMMITTING = re.compile(r"vulkan|radv|amdvlk|sycl|intel|openvino", re.IGNORECASE)
_PAGING = "GGML_CUDA_ENABLE_UNIFIED_MEMORY"
_DECIMAL = re.compile(r"[0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9}")


def runs_on_cpu(settings: Settings) -> bool:
    """Return whether the server's image has no GPU backend, or its settings give it no device."""
    image, hidden = settings.launch.container.image, settings.launch.env.get("CUDA_VISIBLE_DEVICES")
    if settings.is_official and image is not None and _CPU_TAG.fullmatch(parse_image(image.value).tag):
        return True
    if setting(settings, "split_mode") == "none" and (figure(settings.knobs.get("main_gpu")) or 0) < 0:
        return True
    return hidden is not None and not hidden.unknown and hidden.value in ("", "-1") and not overcommits(settings)


def memory_beyond_cards(settings: Settings, *, is_fitted: bool) -> Unknown | None:
    """Return why the server's own cards do not bound it, if it is given other memory on purpose."""
    if is_given(settings, "rpc"):
        return Unknown("--rpc puts some of the layers on other hosts")
    paging = settings.launch.env.get(_PAGING)
    if paging is not None and paging.value != "0" and not is_fitted:
        return Unknown(f"{_PAGING} lets it page to the host's RAM")
    return None


def overcommits(settings: Settings) -> bool:
    """Return whether the driver may move what does not fit to the host's RAM, as those of Vulkan and WSL do."""
    container, names = settings.launch.container, settings.launch.env
    signs = f"{container.image.value if container.image else ''} {setting(settings, 'device')}"
    has_only_dri = "/dev/kfd" not in container.devices and any(at.startswith("/dev/dri") for at in container.devices)
    # Older builds page whenever the variable is set, even to 0.
    has_variable = _PAGING in names or any(name.startswith("GGML_VK_") for name in names)
    return bool(_OVERCOMMITTING.search(signs)) or has_only_dri or has_variable or shows_wsl(settings)


def is_certain(settings: Settings) -> bool:
    """Return whether the flags that were read and understood are all that decide where the model goes."""
    has_doubt = any(isinstance(setting(settings, name), Unknown) for name in ("cache_type_k", "fit", "kv_offload"))
    has_other_flags = any(name.startswith("-") for name in settings.unknown_names)
    return not has_doubt and not has_other_flags and not settings.is_altered


def card_shares(settings: Settings) -> list[Fraction]:
    """Return the proportions of `--tensor-split`, or none if they cannot be read."""
    parts = re.split(r"[,/]+", str(setting(settings, "tensor_split")))
    return [Fraction(part) for part in parts] if all(map(_DECIMAL.fullmatch, parts)) else []


def layers_by_card(settings: Settings, depth: int) -> list[range]:
    """Return the layers that `--tensor-split` gives each card when all are offloaded, with the output as the last.

    A layer that falls exactly on a boundary is given to neither, since rounding decides it.
    """
    shares = card_shares(settings)
    if sum(map(bool, shares)) < 2 or setting(settings, "split_mode") not in (None, "layer"):
        return []
    if most_cards(settings) != sum(map(bool, shares)):
        return []
    edges = [(depth + 1) * edge / sum(shares) for edge in accumulate(shares, initial=Fraction())]
    return [range(math.floor(low) + 1 if low else 0, math.ceil(high)) for low, high in pairwise(edges)]


def download_folder(settings: Settings) -> str:
    """Return the folder that `-hf` downloads to, where a variable sets it. The default has moved between builds."""
    folder = settings.launch.env.get("LLAMA_CACHE")
    return folder.value if folder is not None and not folder.unknown and is_given(settings, "hf_repo") else ""


def most_cards(settings: Settings) -> int | None:
    """Return the most cards that the layers are spread over, if the settings limit that."""
    if is_given(settings, "override_tensor") and re.search(r"=(?!CPU)", str(setting(settings, "override_tensor"))):
        return None
    devices = setting(settings, "device")
    limits = [
        1 if setting(settings, "split_mode") == "none" else 0,
        len(devices.split(",")) if isinstance(devices, str) else 0,
        sum(map(bool, card_shares(settings))),
    ]
    return min(filter(None, limits), default=None)
