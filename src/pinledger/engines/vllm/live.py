"""What a running vLLM tells, after `show_available_models` and `CacheConfig.metrics_info`. It never tells its slots."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from pinledger.engines.live import Comparison, Inquiry, LiveApi, ModelList, UnreachedError
from pinledger.engines.settings import text_of

_CACHE_INFO, _PREEMPTIONS = "vllm:cache_config_info{", "vllm:num_preemptions_total"
_LABEL = re.compile(r'(\w{1,80})="([^"]{0,200})"')


class _Version(Struct):
    version: str


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    settings, cards = inquiry.settings, inquiry.json("/v1/models", ModelList).data
    if not cards or cards[0].max_model_len is None:
        raise UnreachedError("/v1/models states no window, so the answer is not vLLM's own", "ask the server itself")
    names, served, model = [card.id for card in cards], text_of(settings, "served_model_name"), cards[0].root
    # Early releases give the served name as the root.
    if model and not (served and model in served.value.split()):
        yield inquiry.model(model, text_of(settings, "model"))
    if served is None and not settings.doubt:
        own = inquiry.model(names[0], text_of(settings, "model"))
        yield Comparison("served name", own.running, own.declared, own.agrees, own.span)
    yield from inquiry.names(names, served)
    yield inquiry.derived("window", cards[0].max_model_len)
    if answer := inquiry.optional("/version", lambda path: inquiry.json(path, _Version)):
        yield inquiry.version(answer.version)
    metrics = (inquiry.optional("/metrics", inquiry.get) or b"").decode(errors="replace").splitlines()
    inquiry.lines += [line for line in metrics if line.startswith((_CACHE_INFO, _PREEMPTIONS))]
    yield from _of_cache(inquiry, dict(_LABEL.findall(next((x for x in metrics if x.startswith(_CACHE_INFO)), ""))))


def _of_cache(inquiry: Inquiry, labels: dict[str, str]) -> Iterator[Comparison]:
    settings = inquiry.settings
    if text_of(settings, "gpu_memory_utilization") or "enable_extensible_kv_cache" not in settings.knobs:
        yield from inquiry.knobs({"gpu_memory_utilization": labels.get("gpu_memory_utilization")})
    declared, running = text_of(settings, "kv_cache_dtype"), labels.get("cache_dtype")
    # A checkpoint may choose the type where that is `auto`, and a backend may choose a kind of `fp8`.
    if declared and running and not declared.unknown and declared.value != "auto":
        agrees = running.partition("_")[0] == declared.value.partition("_")[0]
        yield Comparison("kv_cache_dtype", running, declared.value, agrees, declared.span)


LIVE = LiveApi(ask=_ask, key_variable="VLLM_API_KEY")
