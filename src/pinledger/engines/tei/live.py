"""What a running Text Embeddings Inference tells, after `Info` in router/src/lib.rs."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from pinledger.engines.live import Comparison, Inquiry, LiveApi
from pinledger.engines.settings import text_of


class _Info(Struct):
    model_id: str
    version: str
    max_concurrent_requests: int
    max_batch_tokens: int
    max_client_batch_size: int
    model_sha: str | None = None
    """The revision as it was given, and not the commit that it stands for."""
    served_model_name: str | None = None


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    settings, info = inquiry.settings, inquiry.json("/info", _Info)
    yield inquiry.model(info.model_id, text_of(settings, "model_id"))
    if (revision := text_of(settings, "revision")) and not revision.unknown:
        agrees = info.model_sha == revision.value
        yield Comparison("revision", info.model_sha or "not set", revision.value, agrees, revision.span)
    if info.served_model_name:
        yield from inquiry.names([info.served_model_name], text_of(settings, "served_model_name"))
    yield inquiry.version(info.version)
    yield inquiry.derived("slots", info.max_concurrent_requests)
    yield from inquiry.knobs({name: getattr(info, name) for name in ("max_batch_tokens", "max_client_batch_size")})


LIVE = LiveApi(ask=_ask)
