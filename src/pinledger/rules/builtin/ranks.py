"""Several ranks: against the model's heads, against each other, and against the GPUs that they are given."""

from __future__ import annotations

import re

from pinledger.core.findings import Rule, Severity
from pinledger.core.quantities import Quantity
from pinledger.engines.server import Server
from pinledger.engines.settings import figure, file_mentions, given, is_several, setting, since
from pinledger.engines.topology import (
    RAY_MUST_BE_NAMED,
    Selector,
    device_selector,
    gpu_request,
    has_several_ranks,
    is_placed_elsewhere,
    local_ranks,
)
from pinledger.formulas.tree import Formula, Input, Named, floor, lift, maximum, minimum, remainder
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist

NOT_DIVISIBLE = Rule(
    "ranks-do-not-divide",
    "error",
    "A parallel size does not divide the model's heads, or another parallel size, so the server does not start.",
    "use a size that divides it, and pipeline parallelism for any GPUs that are left",
)
ABOVE_GPUS = Rule(
    "ranks-above-gpus",
    "error",
    "A server has more ranks on one host than it is given GPUs.",
    "give it a GPU for each rank, or lower the parallel sizes",
)
_ASSERTS_KV_HEADS = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "gemma")
"""Model types, by their start, whose code refuses KV heads that cannot be split or copied evenly."""
_SEES_EVERY_GPU = re.compile(r"WSL|Docker Desktop|privileged", re.IGNORECASE)
"""There, a container is not confined to the GPUs that it asks for."""


def check_ranks(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    if server.engine.name not in ("vllm", "sglang"):
        return
    selector = device_selector(server)
    if selector is not None and not selector.text.unknown and not is_placed_elsewhere(server):
        _against_selector(checks, entry, selector)
    if is_several(server, "decode_context_parallel_size"):
        _decode_context(checks, entry)
    if server.engine.name == "sglang":
        _sglang_groups(checks, entry)
    if not has_several_ranks(server):
        return
    if entry.model is not None and setting(server, "device") != "cpu":
        _against_heads(checks, entry)
    if not is_placed_elsewhere(server):
        _against_gpus(checks, entry)


def _divides(
    checks: Checklist, entry: ServerEntry, part: Formula, whole: Formula, message: str, subject: str = "heads"
) -> None:
    that = remainder(whole, part) == 0
    checks.require(Check(NOT_DIVISIBLE, that, message, entry, subject=subject, is_about_ranks=True))


def _attention_ranks(server: Server) -> Formula:
    if server.engine.name == "vllm":
        return server.knobs["tensor_parallel_size"]
    groups = _attention_groups(server)
    return server.knobs["tp_size"] if groups is None else maximum(floor(server.knobs["tp_size"] / groups), 1)


def _attention_groups(server: Server) -> Input | None:
    """SGLang's DP attention carves these out of the tensor-parallel ranks."""
    if is_several(server, "attn_dp_size"):
        return server.knobs["attn_dp_size"]
    return server.knobs["dp_size"] if setting(server, "enable_dp_attention") is True else None


def _against_heads(checks: Checklist, entry: ServerEntry) -> None:
    from pinledger.engines.model_config import HEADS, KV_HEADS

    model, ranks = entry.model, _attention_ranks(entry.server)
    assert model is not None
    if is_several(entry.server, "attn_cp_size"):
        return
    count = checks.number(ranks)
    if (heads := model.number(*HEADS)) is not None:
        _divides(
            checks, entry, ranks, heads, f"{count} ranks do not divide the model's {figure(heads)} attention heads"
        )
    if (kv_heads := model.number(*KV_HEADS)) is not None and not model.is_mla:
        that = remainder(maximum(kv_heads, ranks), minimum(kv_heads, ranks)) == 0
        message = f"the model's {figure(kv_heads)} KV heads can be neither split nor copied evenly over {count} ranks"
        severity: Severity = "error" if model.type.startswith(_ASSERTS_KV_HEADS) else "warning"
        checks.require(Check(NOT_DIVISIBLE, that, message, entry, "", severity, subject="heads", is_about_ranks=True))


def _decode_context(checks: Checklist, entry: ServerEntry) -> None:
    server, model = entry.server, entry.model
    if is_several(server, "prefill_context_parallel_size"):
        return
    ranks, split = server.knobs["tensor_parallel_size"], server.knobs["decode_context_parallel_size"]
    _divides(
        checks, entry, split, ranks, "the decode context parallel size does not divide the tensor parallel size", "dcp"
    )
    if model is None or model.is_mla or not since(server, 0, 11, 1):
        return
    from pinledger.engines.model_config import HEADS, KV_HEADS

    heads, kv_heads = model.number(*HEADS), model.number(*KV_HEADS)
    if heads is not None and kv_heads is not None:
        copies = Named("copies of each KV head", maximum(floor(ranks / kv_heads), 1))
        message = "decode context parallelism of {left} needs as many copies of each KV head, and there are {right}"
        checks.require(
            Check(NOT_DIVISIBLE, split <= copies, message, entry, "lower it", subject="dcp", is_about_ranks=True)
        )
        message = "the decode context parallel size does not divide the query heads of each KV head"
        _divides(checks, entry, split, floor(heads / kv_heads), message, "dcp")


def _sglang_groups(checks: Checklist, entry: ServerEntry) -> None:
    server, knobs = entry.server, entry.server.knobs
    if (groups := _attention_groups(server)) is not None:
        message = "with DP attention, the data parallel size must divide the tensor parallel size"
        _divides(checks, entry, groups, knobs["tp_size"], message, "groups")
    if is_several(server, "nnodes"):
        message = "the ranks cannot be shared evenly among the nodes"
        _divides(checks, entry, knobs["nnodes"], knobs["tp_size"] * knobs["pp_size"], message, "nodes")


def _require_gpus(checks: Checklist, entry: ServerEntry, gpus: Formula, whose: str, is_certain: bool) -> None:
    server, ranks = entry.server, local_ranks(entry.server)
    may_find_ray = server.engine.name == "vllm" and not (server.version and server.version >= RAY_MUST_BE_NAMED)
    is_refused = is_certain and (not may_find_ray or given(server, "distributed_executor_backend") is not None)
    message = f"the server needs {{left}} GPU{'' if checks.number(ranks) == 1 else 's'} here, and {whose} {{right}}"
    severity: Severity = "error" if is_refused else "warning"
    checks.require(Check(ABOVE_GPUS, ranks <= gpus, message, entry, severity=severity, is_about_ranks=True))


def _against_gpus(checks: Checklist, entry: ServerEntry) -> None:
    launch = entry.server.launch
    count = launch.container.gpu_count
    if count is not None and figure(count) != 0:
        # Some chips hold two devices, and the variable can show a pod more GPUs than it asks for.
        is_loose = any(kind in gpu_request(entry.server) for kind in ("google.com/", "intel.com/", "huawei.com/"))
        if not is_loose and not (launch.runtime == "kubernetes" and "NVIDIA_VISIBLE_DEVICES" in launch.env):
            _require_gpus(
                checks, entry, count, "its container is given", not file_mentions(entry.server, _SEES_EVERY_GPU)
            )
    elif checks.ledger is not None and (cards := checks.ledger.host.cards):
        listed = Named("its cards in host.gpus", lift(sum(entry in card.runs for card in cards) or len(cards)))
        _require_gpus(checks, entry, listed, "the ledger gives it", is_certain=False)


def _against_selector(checks: Checklist, entry: ServerEntry, selector: Selector) -> None:
    server, (name, text, devices) = entry.server, selector
    if has_several_ranks(server):
        listed = Input(name, Quantity.of(len(devices)), text.span, origin=text.origin, typed=text)
        _require_gpus(checks, entry, listed, f"{name} lists", is_certain=True)
    # A container numbers its GPUs from 0, whichever of the host's they are. CUDA stops at the first that is not there.
    count = figure(server.launch.container.gpu_count)
    absent = [at for at, device in enumerate(devices) if count and device.isdecimal() and int(device[:9]) >= count]
    if absent and "NVIDIA_VISIBLE_DEVICES" not in server.launch.env and not file_mentions(server, _SEES_EVERY_GPU):
        found = Input(name, Quantity.of(absent[0]), text.span, origin=text.origin, typed=text)
        _require_gpus(checks, entry, found, f"a container numbers its own from 0, so {name} finds", is_certain=False)
