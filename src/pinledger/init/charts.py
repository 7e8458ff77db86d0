"""Works out the ledger source that renders a server of a Helm chart."""

from __future__ import annotations

from typing import NamedTuple

from pinledger.core.findings import InputError
from pinledger.engines.server import Server
from pinledger.ledger.charts import ChartSource
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.helm.alternatives import Installs


class ChartKeys(NamedTuple):
    """The `chart`, `values` and `release` of a source."""

    path: str
    values: tuple[str, ...] = ()
    release: str = ""


def chart_of(workspace: Workspace, path: str) -> tuple[ChartKeys, list[Server]]:
    """Return the source that comes nearest to how a file's servers are installed, and the servers that it renders."""
    chart = ChartKeys(path)
    try:
        for install in (Installs.of(workspace).in_file(path) or [])[:1]:
            chart = ChartKeys(install.chart, tuple(values.node.span.path for values in install.values), install.release)
        return chart, ChartSource(workspace, *chart, workspace.file(path).start).rendered().defined.servers
    except InputError:
        return chart, []
