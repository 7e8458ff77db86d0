"""What a running SGLang tells, after `server_info` and `available_models` in srt/entrypoints/http_server.py."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pinledger.engines.live import Comparison, Inquiry, LiveApi, ModelList, NoSuchPathError, UnreachedError
from pinledger.engines.settings import text_of
from pinledger.engines.sglang.logs import LOGS


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    settings, cards = inquiry.settings, inquiry.json("/v1/models", ModelList).data
    try:
        info = inquiry.json("/get_server_info", dict[str, Any])
    except NoSuchPathError:  # that name is deprecated, and early releases have no other
        info = inquiry.json("/server_info", dict[str, Any])
    if not isinstance(model := info.get("model_path"), str) or not cards:
        raise UnreachedError("its answers name no model, so they are not SGLang's own", "ask the server itself")
    yield inquiry.model(model, text_of(settings, "model_path"))
    yield from inquiry.names([card.id for card in cards], text_of(settings, "served_model_name"))
    window = cards[0].max_model_len or info.get("context_length")
    if isinstance(window, int):
        yield inquiry.derived("window", window)
    if isinstance(slots := info.get("max_running_requests"), int):
        yield inquiry.derived("slots", slots)
    if "version" in info:
        yield inquiry.version(str(info["version"]))
    listing = LOGS.arguments
    skipped = {name for name, (other, value) in listing.rewritten_under.items() if str(info.get(other)) == value}
    skipped |= {listing.model, listing.window, "max_running_requests"}
    yield from inquiry.knobs({name: info.get(name) for name in listing.compared if name not in skipped})
    inquiry.keep({"max_total_num_tokens": info.get("max_total_num_tokens")})


LIVE = LiveApi(ask=_ask)
