"""The tensors of a GGUF that llama.cpp puts on a GPU. It follows `load_tensors` and `create_tensor`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from pinledger.core.quantities import UNITS, Quantity
from pinledger.formulas.tree import Formula, Operand, computed
from pinledger.formulas.values import Value
from pinledger.models.lock_file import LockedModel, size_fact

EXPERTS = r"\.ffn_(up|down|gate|gate_up)_(ch|)exps"
DENSE_FFN = r"\.ffn_(up|down|gate)\."

_EXPERTS = re.compile(EXPERTS)
_LAYER = re.compile(r"blk\.([0-9]+)\.")
_TIED = "token_embd.weight"
_TYPES_WITHOUT_KERNELS = ("TQ1_0", "TQ2_0")


class Override(NamedTuple):
    """One `PATTERN=BUFFER` of `--override-tensor`."""

    pattern: re.Pattern[str]
    is_on_gpu: bool


class _Share(NamedTuple):
    """The bytes of one tensor that may go to a GPU."""

    layer: int
    """The output counts as the layer after the last."""
    size: int
    is_expert: bool
    is_forced: bool
    """Whether an override puts it on a GPU, wherever its layer is."""


class GpuTensors(Struct, frozen=True):
    """The tensors that go to a GPU with their layer. The input embeddings never do, unless they are the output too."""

    model: LockedModel
    shares: Sequence[_Share]

    @classmethod
    def of(
        cls, model: LockedModel, depth: int, used: int, *, ties_output: bool, overrides: Sequence[Override] = ()
    ) -> GpuTensors:
        """Return those of a model with `depth` layers, of which the first `used` are loaded."""
        has_output = any(group.pattern == "output.weight" for group in model.tensors)
        outputs = ("output.weight", "output_norm.weight", *([_TIED] if ties_output and not has_output else []))
        shares = []
        for group in model.tensors:
            # A layer's own table of embeddings may be read from the host.
            in_layers = group.pattern.startswith("blk.{}.") and "embd" not in group.pattern
            if group.type in _TYPES_WITHOUT_KERNELS or not (in_layers or group.pattern in outputs):
                continue
            for name, _, _, size in group.tensors():
                layer = int(found[1]) if (found := _LAYER.match(name)) else depth
                override = next((each for each in overrides if each.pattern.search(name)), None)
                if (found is None or layer < used) and (override is None or override.is_on_gpu):
                    shares.append(_Share(layer, size, bool(_EXPERTS.search(name)), override is not None))
        return cls(model, shares)

    def size(
        self, name: str, first: Formula | None = None, last: Operand = 0, cpu_experts: Formula | None = None
    ) -> Formula:
        """Return the bytes of the layers from `first` to `last`, without the experts below the layer `cpu_experts`.

        With neither limit, it is the bytes of all, as an input called `name`.
        """
        if first is None and cpu_experts is None:
            return size_fact(name, sum(share.size for share in self.shares), self.model.span)
        limits = (0 if first is None else first, last, 0 if cpu_experts is None else cpu_experts)
        return computed("weights_of_layers", self._between, *limits)

    def _between(self, *limits: Value) -> Value:
        first, last, cpu_experts = (limit.low for limit in limits if isinstance(limit, Quantity))
        placed = (share for share in self.shares if share.is_forced or first <= share.layer <= last)
        size = sum(share.size for share in placed if not (share.is_expert and share.layer < cpu_experts))
        return Quantity.of(size, UNITS["B"])
