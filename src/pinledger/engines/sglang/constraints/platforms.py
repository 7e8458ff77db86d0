"""The kind of device and of card that a server runs on."""

from __future__ import annotations

import re

from pinledger.engines.conditions import Condition, term
from pinledger.engines.constraints import Facts, known
from pinledger.engines.images import parse_image

_BY_VENDOR = {"NVIDIA": "cuda", "AMD": "rocm"}
_BY_TAG = {
    "rocm": re.compile(r".*rocm.*"),
    "npu": re.compile(r".*\bcann.*"),
    "xpu": re.compile(r".*\bxpu\b.*"),
    "cuda": re.compile(r"(v[0-9.]+(post[0-9]+)?|latest)(-cu[0-9]+)?(-runtime)?(-amd64|-arm64)?"),
}


def _platform(s: Facts) -> str:
    """Return the platform that --device, the official image's tag or the cards show, or else an empty string."""
    device = str(s.value("device") or "cuda").partition(":")[0]
    if device != "cuda":
        return device
    vendors = {_BY_VENDOR.get(product.vendor, "") for product in s.products}
    if len(vendors) == 1 and "" not in vendors:
        return vendors.pop()
    image = s.settings.launch.container.image
    tag = parse_image(image.value).tag if image and s.settings.is_official else ""
    return next((name for name, pattern in _BY_TAG.items() if pattern.fullmatch(tag)), "")


def _seen_on(text: str, *platforms: str) -> Condition:
    return Condition(text, lambda s: _platform(s) in platforms)


def card(text: str, *targets: str) -> Condition:
    """Return the condition that the card's target starts with one of `targets`. It is undecided if its cards differ."""

    def holds(s: Facts) -> bool:
        answers = {product.target.startswith(targets) for product in s.products}
        return known(answers.pop() if len(answers) == 1 else None)

    return Condition(text, holds)


CUDA, ROCM = _seen_on("an NVIDIA card", "cuda"), _seen_on("an AMD card", "rocm")
NPU, XPU = _seen_on("an Ascend NPU", "npu"), _seen_on("an Intel GPU", "xpu")
NOT_CUDA = _seen_on("a device that is not NVIDIA's", "rocm", "npu", "xpu", "hpu", "mlu", "mps", "musa")
OTHER_DEVICE = (term("device!=cuda").unless(CUDA | ROCM) | NPU | XPU).named("a --device other than cuda")

HOPPER = card("a Hopper card", "9.")
SM100 = card("a card of compute capability 10", "10.")
SM120 = card("a card of compute capability 12", "12.")
BLACKWELL = card("a Blackwell card", "10.", "11.", "12.")
GFX950 = card("an AMD gfx950 card", "gfx95")
