"""A launch, as its engine understands it."""

from __future__ import annotations

from pinledger.engines.engine import Engine
from pinledger.engines.settings import Settings


class Server(Settings, kw_only=True):
    """A launch's settings, with the engine that reads them."""

    engine: Engine
