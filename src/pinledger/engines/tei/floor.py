"""The least GPU memory that Text Embeddings Inference needs: its weights, on one card. It keeps no cache."""

from __future__ import annotations

from pinledger.core.quantities import Quantity
from pinledger.engines.checkpoint_weights import WeightSettings, all_weights, certainty, rank_weights
from pinledger.engines.floors import NOTHING, Floor, FloorContext
from pinledger.engines.tei.images import cache_of, is_for_cpu

_LOADING = WeightSettings(attention_ranks=None, ranks=None, quantizers=(), has_head=False)


def floor(context: FloorContext) -> Floor:
    """Return its floor. What a batch takes is not counted."""
    cache = cache_of(context.settings)
    return Floor(
        weights=all_weights(context),
        cache=NOTHING,
        gpu_weights=NOTHING if is_for_cpu(context.settings) else rank_weights(context, _LOADING),
        gpu_cache=NOTHING,
        spread="each-rank",
        when_short="refuses",
        severity=certainty(context),
        overhead=Quantity.of(0, "MiB"),
        downloads_to=cache.value if cache else "",
        remedy="use a smaller model, or run it on the CPU",
    )
