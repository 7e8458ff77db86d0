"""Finds products by the names that people, drivers and clouds give them.

A name is reduced to a key by dropping the words that never tell two cards apart. Keys must then be equal, so `L4` is
never taken for `L40S`, and an unknown word such as `Mini` gives no match instead of a wrong one.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from pinledger.core.findings import nearest
from pinledger.hardware.products import Product, catalogue

_VENDOR_WORDS = {
    "NVIDIA": "nvidia|geforce|tesla",
    "AMD": "amd|radeon|instinct",
    "Intel": "intel|habana",
    "Apple": "apple|macbook pro|macbook air|mac studio|mac mini",
}
_FILLER = re.compile(
    rf"\b(?:{'|'.join(_VENDOR_WORDS.values())}|gpu|graphics|generation|edition|blackwell|lovelace|server|workstation|ws"
    r"|data center|developer kit|tensor core|nvlink|fhhl|dgxs|oam|vf|hf|active|lc|lhr|oem|shared|vws|r|tm)\b"
    r"|(?:pcie|sxm\d?|hbm\d?e?)\b"
)
_LAPTOP = re.compile(r"\b(?:mobile|notebook|with max q design)\b")
_SIZE = re.compile(r"\b(\d{1,3}) ?g(?:i?b)?\b")
_MIG = re.compile(r"\b(?:mig )?(?:\dc )?\dg (\d{1,3})gb(?: (?:me|all|gfx))*\b")
_SERIES = re.compile(r"\A(?:rtx|gtx|rx|arcpro|arc|aipro|pro|quadro|jetson|ryzen)")
"""People leave these out, as in `4090` and `7900 XTX`."""
_LONGEST_NAME = 200


def find_products(name: str) -> list[Product]:
    """Return the products that `name` can mean: none if it is unknown, and several if it is ambiguous.

    A name with a MIG profile, such as `A100-SXM4-40GB-MIG-1g.5gb`, gives that slice of the card.
    """
    if len(name) > _LONGEST_NAME:
        return []
    words = _words(name)
    if gb := mig_size(words):
        return sliced(find_products(_MIG.sub("", words)), gb)
    vendors = [vendor for vendor, pattern in _VENDOR_WORDS.items() if re.search(rf"\b(?:{pattern})\b", words)]
    sizes = {int(size) for size in _SIZE.findall(words)}
    for index in _indexes():
        # Some names hold a size that is not the card's own, as `GH200 480GB` does.
        found = index.get(_key(words)) or [p for p in index.get(_key(_SIZE.sub("", words)), ()) if sizes == {p.gb}]
        if found := [product for product in found if not vendors or product.vendor in vendors]:
            return found
    return []


def mig_size(name: str) -> int:
    """Return the GB of the MIG profile in a name such as `nvidia.com/mig-1g.5gb`, or 0 if it has none."""
    profile = _MIG.search(_words(name))
    return int(profile[1]) if profile else 0


def sliced(products: Iterable[Product], gb: int) -> list[Product]:
    """Return a MIG slice of each product that is large enough. Cards that give the same slice count once."""
    wholes = (product for product in products if gb <= product.gb and not product.is_slice)
    slices = (replace(p, family=f"{p.family} MIG", gb=gb, reported_mib=None, is_slice=True) for p in wholes)
    return list({product.name: product for product in slices}.values())


def nearest_products(name: str) -> list[Product]:
    """Return each size of the product that an unknown name most likely stands for."""
    full, short = _indexes()
    known = short | full
    key = nearest(_key(_SIZE.sub("", _words(name[:_LONGEST_NAME]))), known, cutoff=0.7)
    return known[key] if key else []


@cache
def _words(name: str) -> str:
    return _LAPTOP.sub("laptop", " ".join(re.findall(r"[^\W_]+", name.casefold())))


def _key(words: str) -> str:
    return _FILLER.sub("", _SIZE.sub(r"\1gb", words)).replace(" ", "")


@cache
def _indexes() -> tuple[dict[str, list[Product]], dict[str, list[Product]]]:
    """Return the products by their full keys, and by their keys without the series."""
    full: dict[str, list[Product]] = {}
    short: dict[str, list[Product]] = {}
    for product in catalogue():
        keys = {_key(_words(name)) for name in (product.family, *product.also_called)}
        for key in keys:
            full.setdefault(key, []).append(product)
        for key in {_SERIES.sub("", key) for key in keys}:
            short.setdefault(key, []).append(product)
    return full, short
