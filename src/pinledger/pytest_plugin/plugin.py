"""Defines the hooks that `--ledger` switches on."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest
from msgspec.structs import replace

from pinledger.check.root import absolute
from pinledger.core.findings import InputError
from pinledger.output.ledger_summary import summary_lines
from pinledger.output.style import Style, printable
from pinledger.output.text import closing_lines, findings_text
from pinledger.pytest_plugin.items import items_of
from pinledger.pytest_plugin.run import SessionRun
from pinledger.repo.submodules import SUBMODULE_UNCHECKED
from pinledger.rules.workflow import PATH_NOT_CHECKED

_RUN = pytest.StashKey[SessionRun]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pinledger")
    group.addoption("--update", action="store_true", help="accept new pins, unless anything blocks or CI is set")
    group.addoption("--settled", action="store_true", help="fail on guards that are still owed")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> bool | None:
    """Collect the ledger tests in place of pytest's own walk, so that the repository's tests are not imported."""
    config = session.config
    if config.pluginmanager.has_plugin("dsession"):
        return None  # xdist's controller leaves collection to its workers
    try:
        run = config.stash[_RUN] = SessionRun(config)
    except InputError as error:
        raise pytest.UsageError(findings_text(error.findings, Style()).rstrip()) from None
    # As a test, this could be deselected by `-k` or by a test's name.
    never_deselected = (PATH_NOT_CHECKED.id, SUBMODULE_UNCHECKED.id)
    if unchecked := [finding for finding in run.report.findings if finding.rule in never_deselected]:
        raise pytest.UsageError(findings_text(unchecked, run.style).rstrip())
    items = _selected(list(items_of(session, run)), config)
    session.items = items
    for item in items:
        config.hook.pytest_itemcollected(item=item)
    config.hook.pytest_collectreport(report=pytest.CollectReport("", "passed", None, list(items)))
    config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
    session.testscollected = len(items)
    config.hook.pytest_collection_finish(session=session)
    return True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> Iterator[None]:
    """End the run with the ledger of each deployment that had a test."""
    yield
    reports = (report for reports in terminalreporter.stats.values() for report in reports)
    tested = {report.nodeid.partition("::")[0] for report in reports if isinstance(report, pytest.TestReport)}
    if tested:
        run = config.stash.get(_RUN, None)
        if run is None or run.is_asked_to_write:  # xdist's controller has checked nothing, and new pins mend errors.
            run = SessionRun(config)
        style = replace(run.style, colour=terminalreporter.hasmarkup)
        terminalreporter.section("ledger")
        for line in summary_lines(run.report, style, lambda path: printable(style.path(path)) in tested):
            terminalreporter.line(line)
        for line in closing_lines(run.report, style):
            terminalreporter.line(line)


def _selected(items: list[pytest.Item], config: pytest.Config) -> list[pytest.Item]:
    """Return the tests that the arguments select. Raises UsageError for a `PATH::NAME` that is no test."""
    chosen: set[pytest.Item] = set()
    for argument in config.args:
        place, _, name = argument.partition("::")
        if name:
            path = absolute(Path(config.invocation_params.dir, place))
            named = [item for item in items if item.name == name]
            if not (found := [item for item in named if item.path.is_relative_to(path)] or named):
                raise pytest.UsageError(f"not found: {argument}")
            chosen.update(found)
    return [item for item in items if item in chosen] if all("::" in name for name in config.args) and chosen else items
