"""The least GPU memory that vLLM needs: its weights, and the cache of one request of the full window."""

from __future__ import annotations

import re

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
from pinledger.engines.settings import Settings, figure, given, is_given, is_switched_on, setting, since
from pinledger.engines.vllm.arguments import AUTO_FIT, runs_v0
from pinledger.engines.vllm.ranks import RANKS
from pinledger.formats.document import items_at, string_at
from pinledger.formulas.tree import Formula, lift, minimum
from pinledger.formulas.values import Unknown
from pinledger.models.layers import LayoutError, cache_layout

OVERHEAD = Quantity.of(512, "MiB")
"""The least of activations and other memory that the logs in tests/engines/boot_figures.csv show, rounded down."""
_SMALLEST_BUDGET = 2048
_NOT_A_GPU = re.compile(r"(?<![a-z])(?:cpu|tpu|neuron|openvino|metal)(?![a-z])")
_POOLS = re.compile(
    r"embed|rerank|reward|classif|(?<![a-z])(?:e5|gte|bge|stella|pooling|score)(?![a-z])", re.IGNORECASE
)
_GENERATES = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")


def floor(context: FloorContext) -> Floor | Unknown:
    """Return the floor of the fullest rank."""
    settings, image = context.settings, context.settings.launch.container.image
    if _NOT_A_GPU.search(f"{image.value if image else ''} {setting(settings, 'device')}"):
        return Unknown("it does not run on a GPU")
    if setting(settings, "mm_encoder_only") is True or figure(given(settings, "data_parallel_size_local")) == 0:
        return Unknown("it does not load the language model")
    tensor, pools = several(settings, "tensor_parallel_size"), _may_pool(context)
    dense = product([tensor, several(settings, "pipeline_parallel_size")])
    # Experts are spread over the data-parallel ranks too, with or without --enable-expert-parallel.
    others = product([several(settings, name) for name in ("data_parallel_size", "prefill_context_parallel_size")])
    loading = WeightSettings(
        attention_ranks=dense,
        ranks=dense if context.config is None or context.config.is_dense else product([dense, others]),
        quantizers=("quantization", "quantization_config"),
        has_towers=not is_given(settings, "language_model_only", "limit_mm_per_prompt", "hf_overrides"),
        has_head=not pools,
    )
    gpu_weights, host = offloaded(settings, rank_weights(context, loading))
    cache, gpu_cache = _request_cache(context, None), rank_cache(context)
    is_sized_by_hand = is_given(settings, "num_gpu_blocks_override")
    has_no_cache = gpu_cache is NOTHING or (pools and isinstance(getattr(gpu_cache, "value", None), Unknown))
    return Floor(
        weights=all_weights(context),
        cache=cache,
        gpu_weights=gpu_weights,
        gpu_cache=NOTHING if setting(settings, "max_model_len") is AUTO_FIT else gpu_cache,
        host=host,
        spread="each-rank",
        equal_ranks=1 if tensor is None else minimum(tensor, RANKS.local(settings)),
        keeps_to_share=not (has_no_cache or is_sized_by_hand),
        may_sleep=setting(settings, "enable_sleep_mode") is True,
        when_short="refuses",
        severity=certainty(context),
        overhead=OVERHEAD,
        downloads_to=hub_cache(settings),
        remedy="lower --max-model-len, use a smaller or quantized model, or split it over more cards",
    )


def rank_cache(context: FloorContext) -> Formula:
    """Return the cache that the fullest rank needs for one request of the full window."""
    settings = context.settings
    split = CacheSplit(
        heads=several(settings, "tensor_parallel_size"),
        layers=several(settings, "pipeline_parallel_size"),
        tokens=product([several(settings, f"{phase}_context_parallel_size") for phase in ("decode", "prefill")]),
    )
    return _request_cache(context, split)


def _request_cache(context: FloorContext, split: CacheSplit | None) -> Formula:
    """Return the cache of one request, as `check_enough_kv_cache_memory` counts it but for rounding to blocks."""
    settings, config = context.settings, context.config
    if config is None:
        return unknown("its model is not in the lock")
    try:
        layout = cache_layout(config)
    except LayoutError as error:
        return unknown(str(error))
    if not (layout.attention or layout.recurrent):
        return NOTHING
    if _may_pool(context) and not (
        is_given(settings, "max_model_len") and since(settings, 0, 10) and not runs_v0(settings)
    ):
        return unknown("a pooling model may take its window from another file, or keep no cache")
    if config.is_mla and is_switched_on(settings, "VLLM_MLA_DISABLE"):
        return unknown("latent attention is turned off")
    sizes = CacheSettings(
        window=movable_window(context, "max_model_len"),
        value_size=value_size(context, layout, offered=("fp8",)),
        in_flight=_token_budget(settings),
        keeps_every_token=len(layout.attention) > 1 and setting(settings, "disable_hybrid_kv_cache_manager") is True,
    )
    return cache_of_request(context, layout, sizes, split)


def _token_budget(settings: Settings) -> Formula:
    """Return the least that the token budget can be. It is a constant, since a fix that lowers it would mislead."""
    budget = given(settings, "max_num_batched_tokens")
    if budget is not None or settings.unresolved or runs_v0(settings):
        return lift(figure(budget) or 1)
    return lift(_SMALLEST_BUDGET)


def _may_pool(context: FloorContext) -> bool:
    """Return whether the model may be run for embeddings or scores, which files outside the lock can decide."""
    settings, config = context.settings, context.config
    chosen = [setting(settings, name) for name in ("runner", "task", "convert")]
    if "generate" in chosen:
        return False
    classes = [] if config is None else [string_at(each) for each in items_at(config.top.get("architectures"))]
    is_named = _POOLS.search(f"{setting(settings, 'model')} {context.model.key if context.model else ''}") is not None
    is_asked = any(word not in (None, "auto", "none") for word in chosen)
    return is_named or is_asked or any(not name.endswith(_GENERATES) for name in classes)
