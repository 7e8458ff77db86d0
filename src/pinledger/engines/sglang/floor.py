"""The least GPU memory that SGLang needs. It starts with any pool, so only its weights must fit."""

from __future__ import annotations

from pinledger.core.quantities import Quantity
from pinledger.engines.checkpoint_cache import (
    CacheSettings,
    CacheSplit,
    cache_of_request,
    movable_window,
    product,
    value_size,
)
from pinledger.engines.checkpoint_weights import (
    WeightSettings,
    all_weights,
    certainty,
    hub_cache,
    offloaded,
    rank_weights,
)
from pinledger.engines.floors import NOTHING, Floor, FloorContext, several, unknown
from pinledger.engines.settings import is_given, setting
from pinledger.engines.sglang.ranks import RANKS, attention_groups
from pinledger.formulas.tree import Formula, minimum
from pinledger.formulas.values import Unknown
from pinledger.models.layers import LayoutError, cache_layout

OVERHEAD = Quantity.of(384, "MiB")
"""The least that the logs in tests/engines/boot_figures.csv show SGLang to take after its pool, rounded down."""


def floor(context: FloorContext) -> Floor | Unknown:
    """Return the floor of the fullest rank."""
    settings = context.settings
    if setting(settings, "device") == "cpu":
        return Unknown("it does not run on a GPU")
    if is_given(settings, "encoder_only", "weight_cache_mode"):
        return Unknown("it may not load the language model itself")
    tensor, stages, groups = several(settings, "tp_size"), several(settings, "pp_size"), attention_groups(settings)
    every = product([tensor, stages])
    attention = tensor if tensor is None or groups is None else tensor / groups
    loading = WeightSettings(
        attention_ranks=every if attention is tensor else product([attention, stages]),
        ranks=every,
        quantizers=("quantization", "torchao_config", "modelopt_quant", "speculative_draft_model_quantization"),
        has_head=setting(settings, "is_embedding") is not True,
        has_experts=not is_given(settings, "kt_weight_path", "kt_amx_weight_path"),
    )
    gpu_weights, host = offloaded(settings, rank_weights(context, loading))
    tokens = product([several(settings, name) for name in ("dcp_size", "attn_cp_size")])
    is_asked = is_given(settings, "context_length") and not is_given(settings, "enable_hisparse", "is_embedding")
    return Floor(
        weights=all_weights(context),
        cache=_request_cache(context, None),
        gpu_weights=gpu_weights,
        gpu_cache=NOTHING,
        window_cache=_request_cache(context, CacheSplit(heads=attention, layers=stages, tokens=tokens))
        if is_asked
        else None,
        host=host,
        spread="each-rank",
        equal_ranks=1 if tensor is None else minimum(tensor, RANKS.local(settings)),
        may_sleep=setting(settings, "enable_memory_saver") is True,
        when_short="refuses",
        severity=certainty(context),
        # The overhead lies outside the share, so it counts only where the room is the whole card.
        overhead=Quantity.of(0, "MiB") if is_given(settings, "mem_fraction_static") else OVERHEAD,
        downloads_to=hub_cache(settings),
        remedy="use a smaller or quantized model, or split it over more cards",
    )


def _request_cache(context: FloorContext, split: CacheSplit | None) -> Formula:
    if context.config is None:
        return unknown("its model is not in the lock")
    try:
        layout = cache_layout(context.config)
    except LayoutError as error:
        return unknown(str(error))
    window, size = movable_window(context, "context_length"), value_size(context, layout, offered=("fp8_e5m2",))
    return cache_of_request(context, layout, CacheSettings(window=window, value_size=size), split)
