"""Fits the interpreter to one short run."""

from __future__ import annotations

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_PLUGIN_LOADER = "pydantic.plugin._loader"


def tune() -> None:
    # A run makes millions of small objects and few cycles, so the usual collections cost a fifth of its time.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.modules.setdefault(_PLUGIN_LOADER, _NoPlugins(_PLUGIN_LOADER))


class _NoPlugins(ModuleType):
    """pydantic's own loader takes a twentieth of a small check to import, even with its plugins switched off."""

    def get_plugins(self) -> tuple[()]:
        return ()

    def __getattr__(self, name: str) -> Any:
        """Gives way to the real loader, should a later pydantic want more of it."""
        if name.startswith("__"):
            raise AttributeError(name)
        del sys.modules[_PLUGIN_LOADER]
        return getattr(import_module(_PLUGIN_LOADER), name)
