"""Finds the cards that a Kubernetes node can have, from the labels that a pod requires of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.hardware.names import find_products, mig_size, sliced
from pinledger.hardware.products import Product, read_table

Placed = dict[Product, Span | None]
"""Products, each with the place that names it."""

_NEAR = 0.12
"""How far a label's memory may be from a product's, through ECC and rounding."""
_GKE_NAMES = {"nvidia-tesla-a100": "A100 40GB", "nvidia-tesla-v100": "V100 16GB", "nvidia-tesla-p100": "P100 16GB"}


def _named(value: str) -> list[Product]:
    found = find_products(value)
    # Azure's label and some drivers call the 94 GB card just H100.
    is_bare_h100 = re.fullmatch(r"(?:nvidia.)?h100(?:-shared)?", value, re.IGNORECASE)
    return [*found, *find_products("H100 NVL")] if is_bare_h100 else found


def _on_gke(value: str) -> list[Product]:
    return find_products(_GKE_NAMES.get(value, value))


def in_machine(machine_type: str) -> list[Product]:
    """Return the card of a cloud's machine type or family, or nothing if the type is not known."""
    return next((find_products(card) for pattern, card in _machines() if pattern.fullmatch(machine_type)), [])


@cache
def _machines() -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(row["pattern"], re.IGNORECASE), row["card"]) for row in read_table("machines.csv")]


_CARD_LABELS: dict[str, Callable[[str], list[Product]]] = {
    # The labels that say most come first.
    r"nvidia\.com/gpu\.product|(beta\.)?amd\.com/gpu\.product-name|gpu\.intel\.com/product": _named,
    r"cloud\.google\.com/gke-accelerator": _on_gke,
    r"(node|beta)\.kubernetes\.io/instance-type|karpenter\.azure\.com/sku-name": in_machine,
    r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-family": in_machine,
    r"gpu\.nvidia\.com/(class|model)|aliyun\.accelerator/nvidia_name": _named,
    r"(.+/)?(accelerator|(instance-|sku-)?gpu([-_.](name|type|model|product))?)": _named,
}
_REPORTED_MEMORY = "nvidia.com/gpu.memory"
_ROUNDED_MEMORY = r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-gpu-memory|(beta\.)?amd\.com/gpu\.vram"
_MIG_PROFILE = "cloud.google.com/gke-gpu-partition-size"


def products_on_node(required: Iterable[tuple[str, Sequence[Text]]]) -> Placed:
    """Return the products that a node can have if each label has one of its values, or nothing if that is open.

    A label with a value that is not understood says nothing, since that value could be any card.
    """
    labels = [(key, values) for key, values in required if values and not any(value.unknown for value in values)]
    found: Placed = {}
    for pattern, look_up in _CARD_LABELS.items():
        for values in (values for key, values in labels if re.fullmatch(pattern, key)):
            options = [(look_up(value.value), value.span) for value in values]
            if all(products for products, _ in options):
                named: Placed = {product: span for products, span in options for product in products}
                found = {product: span for product, span in found.items() if product in named} or found or named
    for key, values in labels:
        if key == _MIG_PROFILE and all(sizes := [mig_size(value.value) for value in values]):
            found = {part: span for gb in sizes for whole, span in found.items() for part in sliced([whole], gb)}
        elif key == _REPORTED_MEMORY and all(map(_mib, values)):
            found = {product: value.span for value in values for product in _reporting(found, _mib(value))}
        elif re.fullmatch(_ROUNDED_MEMORY, key) and all(map(_mib, values)):
            found = {p: span for p, span in found.items() if any(_is_near(p, _mib(v)) for v in values)} or found
    return found


def _mib(value: Text) -> int:
    """Return a memory label's MiB, or 0 if it is not a size. AMD's labeller writes whole GiB, as in `192G`."""
    size = re.fullmatch(r"([0-9]{1,7})(G?)", value.value)
    return int(size[1]) * (1024 if size[2] else 1) if size else 0


def _is_near(product: Product, mib: int) -> bool:
    """Return whether the product could report `mib`. An APU reports only the part of its RAM that is set aside."""
    return product.unified or abs(product.memory_mib - mib) <= _NEAR * product.memory_mib


def _reporting(products: Iterable[Product], mib: int) -> list[Product]:
    """Return the products that could report `mib`, with that as their memory, or else a card of no known name."""
    near = [product for product in products if _is_near(product, mib)] or [Product("NVIDIA", "GPU", round(mib / 1024))]
    return [replace(product, reported_mib=mib, ecc_mib=None) for product in near]
