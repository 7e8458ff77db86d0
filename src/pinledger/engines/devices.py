"""Which GPUs a server sees, and whose they are."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pinledger.core.text import Text
from pinledger.engines.settings import Settings, figure

_SELECTORS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_GPU_DEVICES = ("/dev/kfd", "/dev/dri", "/dev/nvidia")
_WSL_PATHS = ("/dev/dxg", "/usr/lib/wsl")
_AMD = re.compile(r"rocm|amd\.com/|\bgfx[0-9]|strix", re.IGNORECASE)
_NVIDIA = re.compile(r"cuda|\bcu1[0-9]{2}|nvidia|nvcr\.io|vllm/vllm-openai(?![-\w])", re.IGNORECASE)


class Selector(NamedTuple):
    """A variable that picks among the GPUs that a server can see."""

    name: str
    text: Text
    devices: list[str]


def device_selector(server: Settings) -> Selector | None:
    """Return the variable that narrows the GPUs that the server sees, if one is set."""
    for name in _SELECTORS:
        text = server.launch.env.get(name)
        if text is not None and text.value.strip() not in ("", "all", "-1"):
            return Selector(name, text, [device.strip() for device in text.value.split(",") if device.strip()])
    return None


def shows_wsl(server: Settings) -> bool:
    """Return whether a server's variables, devices or volumes show that its host is WSL."""
    launch = server.launch
    paths = (*launch.container.devices, *launch.volumes)
    return any("WSL" in name for name in launch.env) or any(path.startswith(_WSL_PATHS) for path in paths)


def asks_for_gpu(server: Settings) -> bool:
    """Return whether a server is given a GPU. One that runs outside a container has those of its host."""
    container, hidden = server.launch.container, server.launch.env.get(_SELECTORS[0])
    if figure(container.gpu_count) == 0 or (hidden is not None and not hidden.unknown and hidden.value in ("", "-1")):
        return False
    is_given = container.gpu_count is not None or container.gpu_resource or container.gpu_ids
    has_device = any(device.startswith(_GPU_DEVICES) for device in container.devices)
    return bool(is_given) or has_device or container.image is None


def vendor(server: Settings) -> Literal["amd", "nvidia"] | None:
    """Return the maker of the server's GPUs, as far as its image, devices and variables show it."""
    container = server.launch.container
    signs = f"{container.image.value if container.image else ''} {container.gpu_resource}"
    has_variables = any(name.startswith(("HSA_", "HIP_", "ROCR_")) for name in server.launch.env)
    if "/dev/kfd" in container.devices or has_variables or _AMD.search(signs):
        return "amd"
    return "nvidia" if _NVIDIA.search(signs) else None
