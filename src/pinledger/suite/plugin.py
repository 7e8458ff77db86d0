"""The hooks that `--ledger` switches on."""

from __future__ import annotations

import pytest

from pinledger.suite.items import items_of
from pinledger.suite.run import Run


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pinledger")
    group.addoption("--update", action="store_true", help="accept new pins, unless anything blocks or CI is set")
    group.addoption("--settled", action="store_true", help="fail on guards that are still owed")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> bool | None:
    """Takes the place of pytest's own walk, so that the repository's other tests are not imported."""
    config = session.config
    if config.pluginmanager.has_plugin("dsession"):
        return None  # xdist's controller leaves collection to its workers
    wanted = [name.partition("::")[2] for name in config.args]
    items = [item for item in items_of(session, Run(config)) if not all(wanted) or item.name in wanted]
    session.items = items
    for item in items:
        config.hook.pytest_itemcollected(item=item)
    config.hook.pytest_collectreport(report=pytest.CollectReport("", "passed", None, list(items)))
    config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
    session.testscollected = len(items)
    config.hook.pytest_collection_finish(session=session)
    return True
