"""How an engine splits a model over GPUs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from pinledger.core.quantities import PLAIN
from pinledger.engines.settings import Settings
from pinledger.formulas.tree import Formula, lift, minimum
from pinledger.formulas.values import Unknown

Placement = Literal["here", "here-if-they-fit", "elsewhere"]
"""Where the ranks run. `elsewhere` means that a cluster places them, on hosts that the flags do not tell."""

SPLIT_KV_HEADS_EVENLY = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "gemma")
"""Model types whose code, which vLLM and SGLang share, asserts that KV heads can be split or copied evenly."""


class Ranks(Struct, frozen=True, kw_only=True):
    """An engine's declaration of its parallelism."""

    sizes: tuple[str, ...]
    """The knobs that multiply the ranks, with the tensor parallel size first and the pipeline size second."""
    local: Callable[[Settings], Formula]
    """Returns the ranks of one replica on this host."""
    attention: Callable[[Settings], Formula | None]
    """Returns the ranks that share the model's attention heads, or None where the heads are not split."""
    placement: Callable[[Settings], Placement]
    nodes: str = ""
    """The knob that counts hosts, if there is one."""
    device_knobs: tuple[str, ...] = ()
    """Knobs that move the ranks off the first of the visible GPUs."""
    gpu_share_variable: str = ""
    """The variable that lets several ranks of a Ray cluster share one GPU, if there is one."""
    strict_kv_heads: tuple[str, ...] = ()
    """Model types, by their start, for which uneven KV heads are certainly refused."""


ONE_RANK = Ranks(
    sizes=(),
    local=lambda settings: settings.derived["ranks"],
    attention=lambda settings: None,
    placement=lambda settings: "here",
)
"""For an engine that is one process, however many GPUs it uses."""


def placed_by_cluster(settings: Settings, ranks: Formula) -> Formula:
    """Return how many of `ranks` can be on this host when a cluster places them."""
    gpus = None if settings.launch.job else settings.launch.container.gpu_count
    return lift(Unknown("its ranks may be on other hosts", "", PLAIN)) if gpus is None else minimum(ranks, gpus)
