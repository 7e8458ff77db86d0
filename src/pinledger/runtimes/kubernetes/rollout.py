"""Whether the update of a Deployment needs room for one more pod."""

from __future__ import annotations

import re

from pinledger.core.source import Span
from pinledger.formats.document import Node, string_at

_AMOUNT = re.compile(r"([0-9]{1,9})(%?)")


def surge_of(strategy: Node | None, replicas: int) -> Span | None:
    """Return the place of a strategy that stops no old pod until a new one is ready, or None for any other."""
    if strategy is None or string_at(strategy, "type") not in ("", "RollingUpdate"):
        return None
    unavailable = _AMOUNT.fullmatch(string_at(strategy, "rollingUpdate", "maxUnavailable") or "25%")
    if unavailable is None or string_at(strategy, "rollingUpdate", "maxSurge") in ("0", "0%"):
        return None
    stopped = int(unavailable[1]) * replicas // 100 if unavailable[2] else int(unavailable[1])
    return None if stopped else strategy.span
