"""Where a server's ranks run: how many are on this host, and on whose GPUs."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pinledger.core.quantities import PLAIN
from pinledger.core.text import Text
from pinledger.engines.server import Server
from pinledger.engines.settings import file_mentions, given, is_given, is_several, setting
from pinledger.formulas.tree import Formula, ceil, lift, minimum
from pinledger.formulas.values import Unknown

PARALLEL_SIZES = (
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "data_parallel_size",
    "data_parallel_size_local",
    "prefill_context_parallel_size",
    "tp_size",
    "pp_size",
    "dp_size",
)
RAY_MUST_BE_NAMED = (0, 13)
"""Before this, vLLM turns to Ray by itself when the host has too few GPUs."""
_RAY = re.compile(r"\bray\b|\bRAY_|\bRay[A-Z]|multi-node-serving")
_SELECTORS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_AMD = re.compile(r"rocm|amd\.com/|\bgfx[0-9]|strix", re.IGNORECASE)
_NVIDIA = re.compile(r"cuda|\bcu1[0-9]{2}|nvidia|nvcr\.io|vllm/vllm-openai(?![-\w])", re.IGNORECASE)


class Selector(NamedTuple):
    """A variable that picks among the GPUs that a server can see."""

    name: str
    text: Text
    devices: list[str]


def has_several_ranks(server: Server) -> bool:
    sizes = server.knobs.keys() & PARALLEL_SIZES
    return server.engine.name in ("vllm", "sglang") and any(is_several(server, name) for name in sizes)


def is_placed_elsewhere(server: Server) -> bool:
    """Whether Ray or a launcher places the ranks, on hosts that the flags do not tell."""
    backend = given(server, "distributed_executor_backend")
    if backend is not None:
        return backend.value not in ("mp", "uni")
    if setting(server, "use_ray") is True or setting(server, "data_parallel_backend") == "ray":
        return True
    may_fall_back = server.engine.name == "vllm" and (server.version is None or server.version < RAY_MUST_BE_NAMED)
    return may_fall_back and file_mentions(server, _RAY)


def local_ranks(server: Server) -> Formula:
    """The ranks of one replica on this host."""
    knobs, ranks = server.knobs, server.derived["ranks"]
    if not has_several_ranks(server):
        return ranks
    if is_several(server, "prefill_context_parallel_size"):
        ranks = ranks * knobs["prefill_context_parallel_size"]
    if is_placed_elsewhere(server):
        gpus = server.launch.container.gpu_count
        return lift(Unknown("its ranks may be on other hosts", "", PLAIN)) if gpus is None else minimum(ranks, gpus)
    if not is_several(server, "nnodes"):
        return ranks
    is_fleet = server.engine.name == "vllm" and is_several(server, "data_parallel_size")
    if is_fleet and not is_given(server, "data_parallel_rank", "data_parallel_external_lb"):
        engine = knobs["tensor_parallel_size"] * knobs["pipeline_parallel_size"]
        return minimum(ranks, ceil(engine * knobs["data_parallel_size"] / knobs["nnodes"]))
    return ceil(ranks / knobs["nnodes"])


def device_selector(server: Server) -> Selector | None:
    for name in _SELECTORS:
        text = server.launch.env.get(name)
        if text is not None and text.value.strip() not in ("", "all", "-1"):
            return Selector(name, text, [device.strip() for device in text.value.split(",") if device.strip()])
    return None


def gpu_request(server: Server) -> str:
    """The line that asks for GPUs, which in Kubernetes names their kind."""
    count = server.launch.container.gpu_count
    return count.span.file.line_span(count.span.line).text if count is not None and count.span else ""


def vendor(server: Server) -> Literal["amd", "nvidia"] | None:
    container = server.launch.container
    signs = f"{container.image.value if container.image else ''} {gpu_request(server)}"
    has_variables = any(name.startswith(("HSA_", "HIP_", "ROCR_")) for name in server.launch.env)
    if "/dev/kfd" in container.devices or has_variables or _AMD.search(signs):
        return "amd"
    return "nvidia" if _NVIDIA.search(signs) else None
