"""The least memory that `mlx_lm.server` needs: its weights. Its cache starts empty."""

from __future__ import annotations

from pinledger.core.quantities import Quantity
from pinledger.engines.checkpoint_weights import WeightSettings, all_weights, rank_weights
from pinledger.engines.floors import NOTHING, Floor, FloorContext, unknown

_LOADING = WeightSettings(attention_ranks=None, ranks=None, quantizers=())


def floor(context: FloorContext) -> Floor:
    """Return its floor. A shortfall is only a warning, since macOS can swap unified memory out."""
    return Floor(
        weights=all_weights(context),
        cache=unknown("it grows with each request"),
        gpu_weights=rank_weights(context, _LOADING),
        gpu_cache=NOTHING,
        spread="each-rank",
        when_short="refuses",
        severity="warning",
        overhead=Quantity.of(0, "MiB"),
        remedy="use a smaller or more quantized model",
    )
