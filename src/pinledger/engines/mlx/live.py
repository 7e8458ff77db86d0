"""What a running `mlx_lm.server` tells, after `handle_models_request`. It never says which model is loaded."""

from __future__ import annotations

from pinledger.engines.live import Comparison, Inquiry, LiveApi, ModelList


def _ask(inquiry: Inquiry) -> list[Comparison]:
    """See only that it answers. It lists every model on its disk, so its process alone shows what it serves."""
    inquiry.json("/v1/models", ModelList)
    return []


LIVE = LiveApi(ask=_ask)
