"""The GPUs and devices that a service is given."""

from __future__ import annotations

import re

from pinledger.core.findings import Finding
from pinledger.core.quantities import Quantity
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, items_at, node_at, string_at, text_at
from pinledger.formulas.tree import Input, KnobFormat
from pinledger.formulas.values import Unknown
from pinledger.runtimes.compose.container import whole_number
from pinledger.runtimes.compose.traps import REFUSED
from pinledger.runtimes.launch import ANY_GPU, Container, Launch

_CDI_PREFIX = re.compile(r"[\w.-]+/gpu=")


def read_gpus(service: Mapping, launch: Launch, refusals: list[Finding]) -> None:
    """Add to `launch` the service's GPUs and devices. A request that Compose refuses is added to `refusals`."""
    container = launch.container
    devices = [text for item in items_at(service, "devices") if (text := text_at(item) or text_at(item, "source"))]
    container.devices = tuple(dict.fromkeys(text.value.partition(":")[0] for text in devices if text.value[:1] == "/"))
    reserved = items_at(service, "deploy", "resources", "reservations", "devices")
    for request in [*reserved, *items_at(service, "gpus")]:
        if node_at(request, "count") and node_at(request, "device_ids"):
            message = "Compose refuses this: a GPU request has both `count` and `device_ids`"
            refusals.append(REFUSED.at(request.span, message, "keep one of the two"))
    requests = [*filter(_asks_for_gpus, reserved), *items_at(service, "gpus")]
    ids = [text for request in requests for item in items_at(request, "device_ids") if (text := text_at(item))]
    ids += [text for text in devices if _CDI_PREFIX.match(text.value)]
    counts = [node_at(request, "count") for request in requests if not items_at(request, "device_ids")]
    kinds = [text.value.partition("=")[0] for text in ids if _CDI_PREFIX.match(text.value)]
    container.gpu_resource = next(filter(None, [*kinds, *(string_at(one, "driver") for one in requests)]), "")
    if not container.gpu_resource and (
        requests or string_at(service, "gpus") or string_at(service, "runtime") == "nvidia"
    ):
        container.gpu_resource = ANY_GPU
    if string_at(service, "gpus") or any(_means_all(count) for count in counts):
        return
    if not ids and not counts and string_at(service, "runtime") == "nvidia":
        ids = [visible] if (visible := launch.env.get("NVIDIA_VISIBLE_DEVICES")) else []
    if counts and (text := text_at(counts[0])):
        number = whole_number(counts[0])
        knob = container.gpu_count = _count(text, number or 0)
        if number is None or ids or len(counts) > 1:
            knob.value = Unknown(text.unknown or "several requests for GPUs may name the same cards")
        else:
            knob.format = KnobFormat("count", minimum=1)
    elif ids:
        _name_cards(container, ids)


def _asks_for_gpus(request: Node) -> bool:
    capabilities = {string_at(item) for item in items_at(request, "capabilities")}
    return string_at(request, "driver") == "nvidia" or not capabilities.isdisjoint({"gpu", "nvidia", "compute"})


def _means_all(count: Node | None) -> bool:
    return count is None or string_at(count).lower() == "all" or (whole_number(count) or 0) < 0


def _count(text: Text, number: int) -> Input:
    return Input("gpus", Quantity.of(number), text.span, origin=text.origin, typed=text)


def _name_cards(container: Container, ids: list[Text]) -> None:
    """Record the cards that `ids` name. One item may name several, as in `0,1`."""
    if unknown := next((text for text in ids if text.unknown), None):
        container.gpu_count = Input("gpus", Unknown(unknown.unknown), unknown.span, typed=unknown)
        return
    names = [_CDI_PREFIX.sub("", name.strip()) for text in ids for name in text.value.split(",")]
    if "all" not in names:
        container.gpu_ids = tuple(dict.fromkeys(name for name in names if name not in ("", "none", "void")))
        # The text is a list of names, so there is no number in it to turn.
        container.gpu_count = Input("gpus", Quantity.of(len(container.gpu_ids)), ids[0].span, origin=ids[0].origin)
