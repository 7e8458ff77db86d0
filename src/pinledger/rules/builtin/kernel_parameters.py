"""TTM and GTT parameters that the kernel never applies, or that are given in the wrong unit."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pinledger.core.findings import Finding, Fix, Rule, nearest
from pinledger.core.quantities import UNITS, Number, Quantity
from pinledger.formats.document import Mapping, Scalar, entries_at
from pinledger.formats.kernel import PARAMETER_UNITS, is_modprobe, mentions
from pinledger.formulas.tree import Input

NOT_APPLIED = Rule(
    "ttm-not-applied",
    "error",
    "A TTM or GTT parameter is misspelt, under the wrong module or in the wrong place, and the kernel ignores it.",
    "write ttm.pages_limit, ttm.page_pool_size or amdgpu.gttsize",
)
WRONG_UNIT = Rule(
    "ttm-units",
    "error",
    "TTM's parameters count pages of 4 KiB and gttsize counts MiB, and the value is in another unit.",
    "write GiB x 262144 for pages, or GiB x 1024 for gttsize",
)
_GIB = 2**30
_MODULE_OF = {"pages_limit": "ttm", "page_pool_size": "ttm", "gttsize": "amdgpu"}
_LIKE_GTTSIZE = re.compile(r"g+t+_?(?:size|siz|mem|limit|max)\w*|gtt", re.IGNORECASE)
_WHOLE = re.compile(r"\+?[0-9]{1,19}|-1|0[xX][0-9a-fA-F]{1,16}")
_SUFFIXED = re.compile(r"([0-9]{1,12})([KMGT])(?:i?B)?", re.IGNORECASE)
_PLAUSIBLE = {"pages": (_GIB + 1, 4096 * _GIB), "MiB": (256 * 2**20, 4096 * _GIB)}


def misplaced(root: Mapping) -> Iterator[Finding]:
    named = [
        (module, key, node.key_spans[key])
        for module, node in (("", root), *root.entries.items())
        if isinstance(node, Mapping)
        for key, value in node.entries.items()
        if isinstance(value, Scalar) and key not in PARAMETER_UNITS.get(module, ())
    ]
    for module, key, span in named:
        if (meant := _meant(module, key)) is not None:
            owner = module if meant in PARAMETER_UNITS.get(module, ()) else _MODULE_OF[meant]
            typed = f"{module} has no parameter {key}" if module else f"{key} names no module"
            remedy = f"write `options {owner} {meant}=...`" if is_modprobe(span.file) else f"write {owner}.{meant}"
            is_harmless = meant in entries_at(root, owner)
            message = f"{typed}, so the kernel ignores it"
            yield NOT_APPLIED.at(span, message, remedy, severity="warning" if is_harmless else None)
    yield from _lost(root)


def _meant(module: str, key: str) -> str | None:
    bare = key.rpartition(".")[2].lower()
    if _LIKE_GTTSIZE.fullmatch(bare):
        return "gttsize" if bare == "gttsize" or module in ("amdgpu", "ttm", "amdttm") else None
    if module.lower() in PARAMETER_UNITS:
        return nearest(bare, ("pages_limit", "page_pool_size"), 0.6 if module.endswith("ttm") else 0.85)
    return bare if bare in _MODULE_OF else None


def _lost(root: Mapping) -> Iterator[Finding]:
    """Parameters that the file spells out, and does not pass on."""
    file = root.span.file
    for (module, key), span in mentions(file).items():
        if key in entries_at(root, module):
            continue
        if is_modprobe(file):
            yield NOT_APPLIED.at(span, "modprobe ignores this line", f"write `options {module} {key}=...`")
        else:
            message = "this never reaches the kernel's command line"
            remedy = "put it in the last GRUB_CMDLINE_LINUX_DEFAULT"
            yield NOT_APPLIED.at(span, message, remedy, severity="warning")


def misread(name: str, scalar: Scalar, knob: Input, ram: Quantity | None) -> Finding | None:
    """`name` is `module.parameter`."""
    module, _, key = name.partition(".")
    unit, typed = UNITS[PARAMETER_UNITS[module][key]], scalar.raw
    if scalar.text.unknown:
        return None
    is_bad_octal = typed[:1] == "0" and typed != "0" and not isinstance(scalar.value, int)
    if not _WHOLE.fullmatch(typed) or is_bad_octal or (typed == "-1" and key != "gttsize"):
        suffixed = _SUFFIXED.fullmatch(typed)
        fixes = (
            [Fix(name, str(int(suffixed[1]) * UNITS[f"{suffixed[2].upper()}iB"].scale // unit.scale))]
            if suffixed
            else []
        )
        message = f"{name} takes a plain number of {unit.name}, so the kernel refuses {typed[:40]!r}"
        return WRONG_UNIT.at(scalar.span, message, fixes=fixes)
    if not isinstance(knob.value, Quantity) or knob.value.low <= 0 or key == "dma32_pages_limit":
        return None
    size, (lowest, highest) = knob.value.low, _PLAUSIBLE[unit.name]
    highest = highest if ram is None else int(2 * ram.high)
    if size <= highest and (size >= lowest or key == "page_pool_size"):  # a small pool is a choice
        return None
    number = size // unit.scale
    readings = (number * UNITS[other].scale for other in ("B", "pages", "KiB", "MiB", "GiB"))
    likely = [meant for meant in readings if 2 * _GIB <= meant <= min(highest, 1024 * _GIB)]
    message = f"{name} counts {'pages of 4 KiB' if unit.name == 'pages' else unit.name}, so this is {_spell(size)}"
    advice = [
        Fix(name, str(meant // unit.scale), f"{name}={meant // unit.scale}, if {_spell(meant)} is meant")
        for meant in likely[:1]
    ]
    return WRONG_UNIT.at(scalar.span, message, severity="warning", fixes=advice)


def _spell(size: Number) -> str:
    return str(Quantity.of(size, "B").shown_in("TiB" if size >= 1024 * _GIB else "B"))
