"""Adds `--ledger` to pytest. It imports nothing more, so it is inert until that flag is given."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pinledger").addoption(
        "--ledger",
        action="store_true",
        help="run pinledger's guards and pins in place of other tests; add --update to accept new pins",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.ledger:
        early_config.pluginmanager.import_plugin(f"{__name__}.plugin")
