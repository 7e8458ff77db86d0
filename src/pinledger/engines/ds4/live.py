"""What a running ds4-server tells, after `append_model_json_values` in ds4_server.c. Its model's name is fixed."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from pinledger.engines.live import Comparison, Inquiry, LiveApi


class _Model(Struct):
    context_length: int


class _Models(Struct):
    data: list[_Model]


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    for model in inquiry.json("/v1/models", _Models).data[:1]:
        yield inquiry.derived("window", model.context_length)


LIVE = LiveApi(ask=_ask)
