"""Every rule that pinledger can report."""

from __future__ import annotations

import pkgutil
from importlib import import_module

import pinledger
from pinledger.core.findings import CATALOGUE, Rule

_DECLARE_NO_RULES = ("pinledger.__main__", "pinledger.pytest_plugin", "pinledger.testing")


def all_rules() -> dict[str, Rule]:
    """A rule is declared beside the code that raises it, and most of that is imported only on demand."""
    for module in pkgutil.walk_packages(pinledger.__path__, "pinledger."):
        if not module.name.startswith(_DECLARE_NO_RULES):
            import_module(module.name)
    return dict(sorted(CATALOGUE.items()))
