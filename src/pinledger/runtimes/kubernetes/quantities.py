"""A container's requests and limits."""

from __future__ import annotations

import math
import re
from fractions import Fraction

from msgspec import Struct

from pinledger.core.findings import Finding, Fix, Label, Rule
from pinledger.core.quantities import PLAIN, UNITS, Number, Quantity, format_number, parse_number
from pinledger.core.text import Text
from pinledger.formats.document import Node, entries_at, text_at
from pinledger.formulas.tree import Input, KnobFormat
from pinledger.formulas.values import Unknown
from pinledger.runtimes.kubernetes.nodes import FILLED_IN_LATER, unknown
from pinledger.runtimes.launch import Launch, Unresolved
from pinledger.runtimes.sizes import SMALLEST_LIKELY, size_format

BAD_QUANTITY = Rule(
    "k8s-quantity",
    "error",
    "A Kubernetes quantity is invalid, or means something far from what was meant.",
    "write a size with Mi or Gi, such as 16Gi",
)
REQUEST_AGAINST_LIMIT = Rule(
    "k8s-request-limit",
    "error",
    "A request is above its limit, or a GPU request differs from its limit, so the API server refuses the pod.",
    "lower the request, or raise the limit",
)
_SIZE_UNITS = {
    "": UNITS["B"],
    **{prefix: UNITS[f"{prefix}B"] for prefix in "kMGTP"},
    **{f"{prefix}i": UNITS[f"{prefix}iB"] for prefix in "KMGTP"},
}
_SCALES: dict[str, Number] = {
    **{suffix: unit.scale for suffix, unit in _SIZE_UNITS.items()},
    **{suffix: Fraction(1, 1000**power) for power, suffix in enumerate("mun", 1)},
    "E": 1000**6,
    "Ei": 1024**6,
}
_QUANTITY = re.compile(r"(\+?[0-9.]{1,40})(?:([eE][-+]?[0-9]{1,2})| ?([A-Za-z]{0,3}))")
GPU_RESOURCE = re.compile(
    r"(?:nvidia\.com/(?:gpu(?:\.shared)?|mig-.+)|amd\.com/gpu|gpu\.intel\.com/(?:i915|xe)|habana\.ai/gaudi"
    r"|huawei\.com/Ascend\w+|google\.com/tpu)"
)


class Amount(Struct, frozen=True):
    """A quantity as it was typed and as it is read."""

    text: Text
    number: Number | None
    """None when it is unknown, or has been reported as wrong."""
    suffix: str = ""


def parse_quantity(typed: str) -> tuple[Number, str] | None:
    """Return the number in base units and its suffix, or None if Kubernetes refuses the quantity."""
    match = _QUANTITY.fullmatch(typed)
    if not match or " " in typed:
        return None
    number, suffix = parse_number(match[1] + (match[2] or "")), match[3] or ""
    return (number * _SCALES[suffix], suffix) if number is not None and suffix in _SCALES else None


def read_amount(name: str, text: Text, launch: Launch, is_size: bool) -> Amount:
    """Read a quantity, and record on `launch` what is wrong with it or unresolved."""
    if "${" in text.value:
        text = unknown(text, FILLED_IN_LATER)
    if text.unknown:
        launch.unresolved.append(Unresolved(name, text.unknown, text.span))
        return Amount(text, None)
    parsed = parse_quantity(text.value.strip())
    if parsed is None:
        message = f"{name} is `{text.value}`, which Kubernetes refuses as a quantity"
    elif is_size and 0 < parsed[0] < SMALLEST_LIKELY:
        cause = {"m": ": m is a thousandth here, not MiB", "": ": it has no suffix"}.get(parsed[1], "")
        message = f"{name} is `{text.value}`, which is {format_number(parsed[0], 3)} bytes{cause}"
    else:
        return Amount(text, *parsed)
    launch.findings.append(_misspelt(name, text, message, is_size, is_valid=parsed is not None and parsed[1] != "m"))
    return Amount(text, None)


def _misspelt(name: str, text: Text, message: str, is_size: bool, is_valid: bool) -> Finding:
    if not is_size:
        return BAD_QUANTITY.at(text.span, message, "write a plain number, or thousandths such as 500m")
    match = _QUANTITY.fullmatch(text.value.strip())
    binary = f"{match[3][:1].upper()}i" if match and match[3] and not is_valid else ""
    fixes = [Fix(name, match[1] + binary)] if match and binary in _SCALES and binary else []
    # A pod with a tiny request still starts.
    is_harmless = is_valid and name.endswith("request")
    remedy = f"write {fixes[0].value}" if fixes else ""
    return BAD_QUANTITY.at(text.span, message, remedy, fixes=fixes, severity="warning" if is_harmless else None)


def size_knob(name: str, amount: Amount | None) -> Input | None:
    """Return a size as a knob, or None for no size and for zero, which Kubernetes takes as not set."""
    if amount is None or amount.number == 0:
        return None
    text, unit = amount.text, _SIZE_UNITS.get(amount.suffix)
    knob = Input(name, _unknown(text, "B"), text.span, origin=text.origin, typed=text)
    if amount.number is not None:
        knob.value = Quantity.of(math.ceil(amount.number), "B").shown_in(unit or "B")
        if unit:
            knob.format = size_format(name, unit, amount.suffix)
    return knob


def stated_size(text: Text | None) -> Input | None:
    """Return a volume's size as a knob, which is Unknown where `text` is no quantity."""
    if text is None:
        return None
    parsed = None if text.unknown else parse_quantity(text.value.strip())
    return size_knob("storage", Amount(text, *parsed) if parsed else Amount(text, None))


def _unknown(text: Text, unit: str = "") -> Unknown:
    return Unknown(text.unknown or f"`{text.value}` is not a usable quantity", unit=UNITS.get(unit, PLAIN))


def read_limits(resources: Node | None, launch: Launch, is_complete: bool) -> None:
    """Add to `launch` a container's memory and GPUs, with the faults of its requests and limits."""
    requests, limits = (_amounts(resources, side, launch) for side in ("request", "limit"))
    container = launch.container
    container.memory_limit = size_knob("memory_limit", limits.get("memory"))
    container.memory_request = size_knob("memory_request", requests.get("memory"))
    gpus = {
        name: amount
        for name, amount in (requests | limits).items()
        if GPU_RESOURCE.fullmatch(name) and amount.number != 0
    }
    if gpus:
        container.gpu_resource, container.gpu_count = next(iter(gpus)), _gpu_count(list(gpus.values()), launch)
    for name, request in requests.items():
        limit, is_gpu = limits.get(name), bool(GPU_RESOURCE.fullmatch(name))
        asked = f"the request for {name}, {request.text.value},"
        if limit is None and is_gpu and is_complete and request.number:
            remedy = f"put `{name}: {request.text.value}` under limits"
            launch.findings.append(REQUEST_AGAINST_LIMIT.at(request.text.span, f"{asked} has no limit", remedy))
        if limit is None or request.number is None or limit.number is None:
            continue
        if request.number > limit.number or (is_gpu and request.number != limit.number):
            message = f"{asked} {'differs from' if is_gpu else 'is above'} its limit, {limit.text.value}"
            remedy = "make them equal, or give only the limit" if is_gpu else ""
            related = [Label(limit.text.span, "the limit")]
            launch.findings.append(REQUEST_AGAINST_LIMIT.at(request.text.span, message, remedy, related=related))


def _amounts(resources: Node | None, side: str, launch: Launch) -> dict[str, Amount]:
    return {
        name: read_amount(f"{name}_{side}", text, launch, is_size=name in ("memory", "ephemeral-storage"))
        for name, node in entries_at(resources, f"{side}s").items()
        if (text := text_at(node))
    }


def _gpu_count(gpus: list[Amount], launch: Launch) -> Input:
    text = gpus[0].text
    knob = Input("gpu_count", _unknown(text), text.span, origin=text.origin, typed=text)
    counts = [gpu.number for gpu in gpus if gpu.number is not None]
    for gpu in gpus:
        if gpu.number is not None and gpu.number.denominator != 1:
            message = f"the GPU count is `{gpu.text.value}`, and Kubernetes hands out whole GPUs only"
            launch.findings.append(BAD_QUANTITY.at(gpu.text.span, message, "ask for a whole number"))
            return knob
    if len(counts) == len(gpus):
        knob.value = Quantity.of(sum(counts))
        knob.format = KnobFormat("gpu_count", minimum=1) if len(gpus) == 1 else None
    return knob
