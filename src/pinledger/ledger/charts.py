"""Opens a source that names a chart, or a release of one."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from pinledger.clients.calls import Call
from pinledger.core.source import Span
from pinledger.discovery.servers import FileServers, defined_by, defined_in
from pinledger.discovery.wiring import calls_in_rendering
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.helm.chart import defaults_path
from pinledger.runtimes.kubernetes.helm.reader import files_of_chart, files_of_releases, read_chart, rendered_resources
from pinledger.runtimes.kubernetes.rendering import CHART_FILE


class Rendered(Struct):
    """What a chart renders."""

    defined: FileServers
    calls: list[Call]
    is_release: bool
    """True if the first of its source's files is a release's, which may hold other resources too."""


class ChartSource:
    """The `chart:` of a source, which is at `path`. Raises InputError if no chart or release is there."""

    def __init__(self, workspace: Workspace, path: str, values: Sequence[str], release: str, named_at: Span) -> None:
        self._workspace, self._values, self._release = workspace, values, release
        is_file = workspace.tree.is_file(path)
        self._folder = (
            path if not is_file else posixpath.dirname(path) if posixpath.basename(path) == CHART_FILE else None
        )
        if self._folder is not None:
            workspace.file(posixpath.join(self._folder, CHART_FILE), named_at)
            read = [*reversed(values), defaults_path(workspace, self._folder), *files_of_chart(workspace, self._folder)]
        elif not (read := files_of_releases(workspace, workspace.file(path, named_at).path)):
            message = f"{path} is no Flux or Argo CD release of a chart in this repository"
            raise INVALID_LEDGER.error(named_at, message, "name the chart's folder, or read this file with `file:`")
        elif values or release:
            message = f"{path} is a release, which states its own name and values"
            raise INVALID_LEDGER.error(named_at, message, "remove `values:` and `release:`, or name the chart's folder")
        self.paths = list(dict.fromkeys(read if self._folder is not None else [path, *read]))
        """The files that it is rendered from. Its servers belong to the first."""

    def rendered(self) -> Rendered:
        """Run Helm. Raises InputError."""
        workspace, home = self._workspace, self.paths[0]
        if self._folder is None:
            defined, resources = defined_in(workspace, home), list(rendered_resources(workspace, home))
        else:
            launches, resources = read_chart(workspace, self._folder, self._values, self._release)
            defined = defined_by(launches, workspace)
        return Rendered(defined, calls_in_rendering(defined, resources, home), self._folder is None)
