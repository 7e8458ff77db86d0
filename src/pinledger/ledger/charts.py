"""Opens a source that names a chart, or a release of one."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from pinledger.core.source import Span
from pinledger.discovery.servers import FileServers, defined_by, defined_in
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.helm.chart import load_chart
from pinledger.runtimes.kubernetes.helm.reader import files_of_releases, read_chart
from pinledger.runtimes.kubernetes.rendering import CHART_FILE


def rendered_servers(
    workspace: Workspace, path: str, values: Sequence[str], release: str, named_at: Span, files: list[str]
) -> FileServers:
    """Return what Helm renders from `path`, and add to `files` all that this rests on. Raises InputError."""
    is_release = workspace.tree.is_file(path) and posixpath.basename(path) != CHART_FILE
    if not is_release:
        folder = posixpath.dirname(path) if workspace.tree.is_file(path) else path
        workspace.file(posixpath.join(folder, CHART_FILE), named_at)
        files += dict.fromkeys([*reversed(values), *load_chart(workspace, folder).files.values()])
        return defined_by(read_chart(workspace, folder, values, release), workspace)
    workspace.file(path, named_at)
    if not (read := files_of_releases(workspace, path)):
        message = f"{path} is no Flux or Argo CD release of a chart in this repository"
        raise INVALID_LEDGER.error(named_at, message, "name the chart's folder, or read this file with `file:`")
    if values or release:
        message = f"{path} is a release, which states its own name and values"
        raise INVALID_LEDGER.error(named_at, message, "remove `values:` and `release:`, or name the chart's folder")
    files += dict.fromkeys([path, *read])
    return defined_in(workspace, path)
