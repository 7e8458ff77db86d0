"""What a KV pool must never be worked out from."""

from __future__ import annotations

import re

from msgspec import Struct

from pinledger.logs.capture import Capture

POOL = "kv_pool"


class WrongPool(Struct, frozen=True):
    """A figure that is often mistaken for the pool."""

    title: str
    pattern: str
    """What a name for it looks like."""
    cause: str

    @property
    def refusal(self) -> str:
        return f"{self.title} is not a source of the KV pool: {self.cause}"


WRONG_POOLS = {
    "interpolation": WrongPool(
        "interpolation", r"interpol|extrapol|between|scale|estimat", "the pool does not move in step with any knob"
    ),
    "concurrency": WrongPool("the concurrency line", r"concurren", "it is a rounded ratio, for one window"),
    "format": WrongPool("the format line", r"format|dtype", "it names a layout, and no size"),
    "blocks": WrongPool("blocks x block size", r"block", "it is far off for hybrid, MLA and data-parallel servers"),
    "utilization": WrongPool(
        "utilization x memory",
        r"utili[sz]|fraction|memory|vram",
        "weights, activations and graphs come out of it first",
    ),
}
"""By the name of its line class, where it has one."""


def wrong_pools_in(*captures: Capture) -> list[WrongPool]:
    """Return the wrong sources of a pool whose lines the captures hold."""
    names = {line_class.name for capture in captures for line_class in capture.first_hits}
    return [wrong for name, wrong in WRONG_POOLS.items() if name in names]


def why_not_a_pool(name: str) -> str | None:
    """Return the refusal for a name, such as `num_gpu_blocks`, that stands for a wrong source of a KV pool."""
    return next((one.refusal for one in WRONG_POOLS.values() if re.search(one.pattern, name, re.IGNORECASE)), None)
